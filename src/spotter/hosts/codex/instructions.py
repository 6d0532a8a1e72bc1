"""The instruction files that Codex loads when a conversation starts, and no others."""

from pathlib import Path

from spotter.catalog.disk import Disk, strings
from spotter.hosts.codex.config import Config

DEFAULT_BYTES = 32 * 1024
_NAMES = ("AGENTS.override.md", "AGENTS.md")


def instructions(folder: Path, disk: Disk) -> list[str]:
    """Their texts, the nearest first."""
    config = Config(folder, disk)
    return [*reversed(_project_texts(config)), _personal_text(config)]


def _personal_text(config: Config) -> str:
    for name in _NAMES:
        text = config.disk.text(config.home / name) or ""
        if text.strip():
            return text
    return ""


def _project_texts(config: Config) -> list[str]:
    """One file from each folder, from the root down, until they fill their allowance."""
    if config.trust_level == "untrusted":
        return []
    names = [*_NAMES, *strings(config.settings.get("project_doc_fallback_filenames"))]
    allowance = config.settings.get("project_doc_max_bytes")
    bytes_left = allowance if isinstance(allowance, int) else DEFAULT_BYTES
    texts = []
    for place in _places(config):
        files = [place / name for name in names if config.disk.is_file(place / name)]
        if files and bytes_left > 0:
            texts.append(config.disk.text(files[0], bytes_left) or "")
            bytes_left -= len(texts[-1].encode())
    return texts


def _places(config: Config) -> list[Path]:
    markers = strings(config.settings.get("project_root_markers", [".git"]))
    places: list[Path] = []
    for place in (config.folder, *config.folder.parents):
        places.insert(0, place)
        if any((place / marker).exists() for marker in markers):
            return places
    return [config.folder]
