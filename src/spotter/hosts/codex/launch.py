"""Finds Codex, and reads the flags that it was started with."""

import os
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from spotter.hosts.process import FlagParser, HostProcess, binary_of, host_process
from spotter.support.errors import SpotterError

NOT_FOUND = "`codex` was not found. Install the Codex CLI, or put it on PATH."
_FLAGS_WITH_A_NAME = ("-p", "--profile", "-C", "--cd", "--add-dir", "-m", "--model")


@dataclass(frozen=True)
class CodexLaunch:
    profile: str = ""
    overrides: tuple[str, ...] = ()
    """The `key=value` arguments of the `-c` flags."""
    uses_local_model: bool = False

    @property
    def override_flags(self) -> list[str]:
        return [f"--config={override}" for override in self.overrides]


def codex_home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def find_codex() -> str | None:
    return binary_of(_running_codex(), "codex")


def require_codex() -> str:
    if codex := find_codex():
        return codex
    raise SpotterError(NOT_FOUND)


def current_launch() -> CodexLaunch:
    """Read the host's flags from the relay's parent. A Codex with any flag bypasses its daemon."""
    host = _running_codex()
    if host is None:
        return CodexLaunch()
    parser = FlagParser()
    parser.add_argument("-p", "--profile", default="")
    parser.add_argument("--oss", action="store_true")
    parser.add_argument("-c", "--config", action="append", default=[])
    parser.add_argument("--enable", dest="config", action="append", type=lambda name: f"features.{name}=true")
    parser.add_argument("--disable", dest="config", action="append", type=lambda name: f"features.{name}=false")
    try:
        flags, _ = parser.parse_known_args(host.arguments)
    except ValueError as error:
        raise SpotterError(f"Codex's flags are not understood ({error}). Write them as --flag=value.") from error
    return CodexLaunch(flags.profile, tuple(flags.config), flags.oss)


def is_headless() -> bool:
    host = _running_codex()
    return host is not None and has_headless_command(host.arguments)


def has_headless_command(arguments: tuple[str, ...]) -> bool:
    words = {word for before, word in pairwise(("", *arguments)) if before not in _FLAGS_WITH_A_NAME}
    return not words.isdisjoint(("exec", "e", "review"))


def _running_codex() -> HostProcess | None:
    host = host_process()
    return host if host and host.executable.name.startswith("codex") else None
