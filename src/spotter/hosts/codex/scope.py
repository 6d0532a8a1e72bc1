"""The list of projects that Spotter is installed for, kept by Spotter since Codex enables a plugin everywhere."""

import hashlib
import json
import os
from pathlib import Path

from spotter.catalog.disk import Disk
from spotter.hosts.codex.launch import codex_home
from spotter.support.files import replace_file
from spotter.support.json_values import strings


def projects(home: Path) -> list[str] | None:
    """The listed projects, or None if Spotter is installed for all. A damaged list counts as empty."""
    path = _list_path(home)
    return strings(Disk().json(path).get("projects")) if path.exists() else None


def set_projects(home: Path, chosen: list[str] | None) -> None:
    path = _list_path(home)
    if chosen is None:
        path.unlink(missing_ok=True)
        return
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    replace_file(path, json.dumps({"projects": sorted(set(chosen))}))


def covers(home: Path, folder: Path) -> bool:
    chosen = projects(home)
    return chosen is None or any(folder.resolve().is_relative_to(project) for project in chosen)


def _list_path(home: Path) -> Path:
    """Each Codex home has a list of its own."""
    return home / f"codex-projects-{hashlib.sha256(os.fsencode(codex_home().resolve())).hexdigest()[:12]}.json"
