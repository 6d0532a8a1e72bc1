"""Deletes the Python environments that the relay builds in the home, one for each version of the requirements.

An environment stays while a process runs from it, the home's `spotter` script starts it, or a copy of the plugin
that is open or installed names it. Released versions announce none of this, so it is read from what they leave.
"""

import os
import shlex
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import FileLock

UNUSED_SECONDS = 30 * 24 * 3600
SCRIPTS = ("spotter", "spotter.cmd", "start.py")
_BUILD_LOGS = "[0-9a-f]" * 16 + ".log"


def remove_environments(home: Path) -> list[Path]:
    """Delete all the environments. Return those that remain, since Windows cannot delete one in use."""
    for name in SCRIPTS:
        (home / "bin" / name).unlink(missing_ok=True)
    in_use = []
    # The home may hold other programs' folders too, so only a folder with a build log is deleted.
    for log in list(home.glob("envs/*.log")):
        environment = log.with_suffix("")
        if _remove(environment):
            log.with_suffix(".lock").unlink(missing_ok=True)
        else:
            in_use.append(environment)
    shutil.rmtree(home / "envs" / "pythons", ignore_errors=True)
    for folder in (home / "envs", home / "bin"):
        with suppress(OSError):
            folder.rmdir()
    return in_use


def remove_unused(home: Path) -> None:
    """Delete the environments and downloaded Pythons that nothing needs. This can take seconds."""
    scripts = "".join(_read(home / "bin" / name) for name in SCRIPTS)
    for environment in _environments(home):
        with suppress(OSError):  # A build or another worker has it. The next tidying tries again.
            if environment.name not in scripts and not _is_installed(environment):
                _remove_unless_running(environment)
    with suppress(OSError):
        _remove_unused_pythons(home)


def _environments(home: Path) -> list[Path]:
    return [log.with_suffix("") for log in (home / "envs").glob(_BUILD_LOGS)]


def _is_installed(environment: Path) -> bool:
    """Whether a host may yet start a copy of the plugin that names this environment."""
    traces = (environment / "ready", environment.with_suffix(".log"))
    last_used = max((trace.stat().st_mtime for trace in traces if trace.exists()), default=0)
    if time.time() - last_used > UNUSED_SECONDS:
        return False
    for server in _server_folders(environment):
        is_replaced = (server.parent / ".orphaned_at").exists()  # Claude Code keeps such a copy for days.
        if _environment_named_in(server) == environment.name and not is_replaced:
            return True
    return False


def _server_folders(environment: Path) -> Iterator[Path]:
    """Yield `mcp_server` of each copy of the plugin that may have used the environment."""
    yield from map(Path, _read(environment / "plugins.txt").splitlines())
    # A version before 0.8.0 writes no such list. Look where hosts usually install it, and at who ran the build.
    yield from Path.home().glob(".*/plugins/cache/*/spotter/*/mcp_server")
    for line in _read(environment.with_suffix(".log")).splitlines():
        if line.startswith("$ ") and "requirements.txt" in line:
            with suppress(ValueError):
                yield Path(shlex.split(line)[-1]).parent


def _environment_named_in(server: Path) -> str:
    return _read(server / "environment-name.txt").strip()


def _remove_unless_running(environment: Path) -> None:
    lock = environment.with_suffix(".lock")
    with FileLock(lock, timeout=0):  # A build holds this lock.
        is_removed = not _is_running(environment) and _remove(environment)
    if is_removed:
        lock.unlink(missing_ok=True)


def _is_running(environment: Path) -> bool:
    """Whether a process runs from the environment, or an open relay would start its next worker from it."""
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if _uses(psutil.Process(pid), environment.name):
                return True
    return False


def _uses(process: psutil.Process, name: str) -> bool:
    for argument in process.cmdline():
        if f"envs{os.sep}{name}{os.sep}" in argument:
            return True
        # The script may be a relay, a build or a worker. On macOS a worker's first argument is the base Python.
        if argument.endswith(("launch.py", "run.py")):
            script = Path(argument) if Path(argument).is_absolute() else Path(process.cwd(), argument)
            if _environment_named_in(script.parent) == name:
                return True
    return False


def _remove(environment: Path) -> bool:
    """Delete an environment, and return whether it is gone. Its log goes last, so a deletion cut short is resumed."""
    (environment / "ready").unlink(missing_ok=True)  # A half-deleted environment must never be used.
    for folder in (environment, environment.with_suffix(".uv")):
        shutil.rmtree(folder, ignore_errors=True)
    if environment.exists():
        return False
    environment.with_suffix(".log").unlink(missing_ok=True)
    return True


def _remove_unused_pythons(home: Path) -> None:
    environments = _environments(home)
    if not all((environment / "ready").exists() for environment in environments):
        return  # A build may be about to use one.
    bases = [_base_of(environment) for environment in environments]
    for python in list(home.glob("envs/pythons/cpython-*")):
        if not any(base.is_relative_to(python.resolve()) for base in bases):
            # It is moved away first, since uv would take a half-deleted Python for a whole one.
            (home / "envs" / "pythons" / ".unused").mkdir(exist_ok=True)
            python.rename(python.parent / ".unused" / python.name)
    shutil.rmtree(home / "envs" / "pythons" / ".unused", ignore_errors=True)


def _base_of(environment: Path) -> Path:
    """The folder of the Python that the environment was built on."""
    for line in _read(environment / "pyvenv.cfg").splitlines():
        key, _, value = line.partition("=")
        if key.strip() == "home":
            return Path(value.strip()).resolve()
    return environment


def _read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8", errors="surrogateescape")
    except (FileNotFoundError, NotADirectoryError):
        return ""
