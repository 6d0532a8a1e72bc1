"""The flags of the Claude Code that started us. They decide which settings count, for Spotter too."""

from dataclasses import dataclass
from pathlib import Path

from spotter.hosts.claude.binary import running_claude
from spotter.hosts.process import FlagParser

ALL_SOURCES = ("user", "project", "local")


@dataclass(frozen=True)
class Launch:
    is_known: bool = False
    """False in a shell, or under a program that is not Claude Code's binary."""
    is_headless: bool = False
    sources: tuple[str, ...] = ALL_SOURCES
    settings: str = ""
    """JSON, or the path of a file."""
    managed_settings: str = ""
    added_dirs: tuple[Path, ...] = ()
    plugin_dirs: tuple[Path, ...] = ()
    ignores_configured_servers: bool = False
    folder: Path = Path()
    started_at: float = 0


def current_launch() -> Launch:
    host = running_claude()
    if host is None:
        return Launch()
    try:
        flags = _parser().read(host)
    except ValueError:
        return Launch(sources=("user",))
    sources = tuple(source.strip() for source in flags.setting_sources.split(",") if source.strip())
    return Launch(
        is_known=True,
        is_headless="-p" in host.arguments or "--print" in host.arguments,
        sources=() if flags.restricted else sources,
        settings=flags.settings,
        managed_settings=flags.managed_settings,
        added_dirs=tuple(host.folder / folder for folder in flags.add_dir),
        plugin_dirs=tuple(host.folder / folder for folder in flags.plugin_dir),
        ignores_configured_servers=flags.strict_mcp_config,
        folder=host.folder,
        started_at=host.started_at,
    )


def _parser() -> FlagParser:
    parser = FlagParser()
    parser.add_argument("--setting-sources", default=",".join(ALL_SOURCES))
    parser.add_argument("--settings", default="")
    parser.add_argument("--managed-settings", default="")
    parser.add_argument("--add-dir", action="extend", nargs="+", default=[])
    parser.add_argument("--plugin-dir", action="append", default=[])
    parser.add_argument("--restricted", action="store_true")
    parser.add_argument("--strict-mcp-config", action="store_true")
    return parser
