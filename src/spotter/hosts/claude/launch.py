"""Finds Claude Code and reads the flags it was started with. They decide which settings apply, for Spotter too."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from spotter.hosts.process import FlagParser, HostProcess, binary_of, host_process
from spotter.support.processes import find_program

ALL_SOURCES = ("user", "project", "local")


def running_claude() -> HostProcess | None:
    """The `claude` that started Spotter, if one did. The native installer names the binary after its version."""
    host = host_process()
    if host and (host.executable.name.startswith("claude") or host.executable.parts[-3:-1] == ("claude", "versions")):
        return host
    return None


def find_claude() -> str | None:
    installer_folders = os.pathsep.join(str(Path.home() / folder) for folder in (".local/bin", ".claude/local"))
    return binary_of(running_claude(), "claude") or find_program("claude", installer_folders)


@dataclass(frozen=True)
class ClaudeLaunch:
    is_known: bool = False
    """Whether the host's flags were read. False in a shell, or under a program other than Claude Code's binary."""
    is_headless: bool = False
    reads_a_stream: bool = False
    """Whether prompts arrive as a stream of JSON, as they do under an editor or the SDK."""
    sources: tuple[str, ...] = ALL_SOURCES
    settings: str = ""
    """The value of `--settings`: JSON, or the path of a file."""
    managed_settings: str = ""
    added_dirs: tuple[Path, ...] = ()
    plugin_dirs: tuple[Path, ...] = ()
    ignores_configured_servers: bool = False
    folder: Path = Path()
    started_at: float = 0


def current_launch() -> ClaudeLaunch:
    host = running_claude()
    return _launch_of(host) if host else ClaudeLaunch()


@cache
def _launch_of(host: HostProcess) -> ClaudeLaunch:
    try:
        flags, _ = _parser().parse_known_args(host.arguments)
    except ValueError:
        return ClaudeLaunch(sources=("user",))
    sources = tuple(source.strip() for source in flags.setting_sources.split(",") if source.strip())
    return ClaudeLaunch(
        is_known=True,
        is_headless="-p" in host.arguments or "--print" in host.arguments,
        reads_a_stream=flags.input_format == "stream-json",
        sources=() if flags.restricted else sources,
        settings=flags.settings,
        managed_settings=flags.managed_settings,
        added_dirs=tuple(host.folder / folder for folder in flags.add_dir),
        plugin_dirs=tuple(host.folder / folder for folder in flags.plugin_dir),
        ignores_configured_servers=flags.strict_mcp_config,
        folder=host.folder,
        started_at=host.started_at,
    )


def is_one_shot() -> bool:
    launch = current_launch()
    # The variable reveals print mode even when no flag does, as when the output is a pipe.
    is_print_mode = launch.is_headless or os.environ.get("CLAUDE_CODE_ENTRYPOINT") == "sdk-cli"
    return is_print_mode and not launch.reads_a_stream


def _parser() -> FlagParser:
    parser = FlagParser()
    parser.add_argument("--setting-sources", default=",".join(ALL_SOURCES))
    parser.add_argument("--input-format", default="text")
    parser.add_argument("--settings", default="")
    parser.add_argument("--managed-settings", default="")
    parser.add_argument("--add-dir", action="extend", nargs="+", default=[])
    parser.add_argument("--plugin-dir", action="append", default=[])
    parser.add_argument("--restricted", action="store_true")
    parser.add_argument("--strict-mcp-config", action="store_true")
    return parser


def startup_folder() -> Path | None:
    folder = os.environ.get("CLAUDE_PROJECT_DIR")
    return Path(folder) if folder else None
