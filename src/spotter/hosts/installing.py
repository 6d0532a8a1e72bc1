"""The installer interface, and the steps that all hosts' installers share."""

import json
import os
import shutil
import sys
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import anyio

from spotter.catalog.disk import Disk
from spotter.support.errors import SpotterError
from spotter.support.files import bundle_root
from spotter.support.processes import run_process
from spotter.support.text import clip, one_line

PLUGIN_ID = "spotter@spotter"
MARKETPLACE = "spotter"
COMMAND_SECONDS = 120


@dataclass(frozen=True)
class Check:
    name: str
    state: Literal["ok", "note", "fault"]
    detail: str
    """The detail of a note or a fault ends with the remedy."""


class Installer(Protocol):
    title: str

    def find_binary(self) -> str | None: ...

    async def install(self, home: Path, folder: Path, user: bool) -> str:
        """Register the plugin. Return what happened, and what the user still has to do."""
        ...

    async def uninstall(self, home: Path, folder: Path, user: bool) -> str: ...

    def is_enabled(self, home: Path, folder: Path) -> bool: ...

    def checks(self, home: Path, folder: Path) -> AsyncIterator[Check]: ...

    def node_hook_files(self, folder: Path) -> list[Path]: ...


async def run_host(command: Sequence[str], folder: Path) -> str:
    shown = " ".join((Path(command[0]).stem, *command[1:]))
    try:
        with anyio.fail_after(COMMAND_SECONDS):
            done = await run_process(command, cwd=folder, env=os.environ)
    except (OSError, TimeoutError) as error:
        raise SpotterError(f"`{shown}` did not finish ({type(error).__name__}). Run it by hand to see why.") from error
    if done.returncode:
        raise SpotterError(f"`{shown}` failed: {clip(one_line(done.stderr or done.stdout), 400)}")
    return done.stdout


def local_marketplace(home: Path, host: str) -> Path:
    return home / "plugins" / host


def write_local_marketplace(home: Path, host: str, manifest_folder: str) -> Path:
    """Write a marketplace with a copy of the plugin that this interpreter starts.

    The code is not copied, so upgrading the package upgrades the plugin.
    """
    target = local_marketplace(home, host)
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in ("hooks", "skills", "agents"):
        shutil.rmtree(target / name, ignore_errors=True)
        shutil.copytree(bundle_root() / name, target / name)
    manifest = json.loads((bundle_root() / manifest_folder / "plugin.json").read_bytes())
    server = manifest["mcpServers"]["spotter"]
    server.update(
        command=sys.executable,
        args=["-I", "-S", str(bundle_root() / "mcp_server" / "launch.py"), "--host", host],
        env=server.get("env", {}) | {"SPOTTER_WORKER_PYTHON": sys.executable, "SPOTTER_HOME": str(home)},
    )
    for folder in (".claude-plugin", manifest_folder):
        (target / folder).mkdir(exist_ok=True)
    (target / manifest_folder / "plugin.json").write_text(json.dumps(manifest, indent=2), encoding="utf-8")
    shutil.copy(bundle_root() / ".claude-plugin" / "marketplace.json", target / ".claude-plugin")  # All hosts read it.
    return target


def node_spotter_checks(files: Iterable[Path]) -> Iterator[Check]:
    for path in dict.fromkeys(files):
        if "spotter.mjs" in (Disk().text(path, 1_000_000) or ""):
            detail = (
                f"{path} has the Node Spotter's hooks, so both would audit. "
                "Delete the hook entries there whose command mentions spotter.mjs."
            )
            yield Check("Node Spotter", "note", detail)
