"""Child processes that cannot outlive their deadline."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from spotter.support.plugin_files import bundle_root

OUTPUT_BYTES = 4_000_000
# A host that is killed outright while it refreshes a login leaves a lock behind, and may spend the refresh token.
GRACE_SECONDS = 3
_WINDOWS_PROGRAMS = (".exe", ".cmd", ".bat")


def run_bounded(
    command: Sequence[str], *, stdin: str = "", seconds: float, cwd: Path, env: Mapping[str, str]
) -> subprocess.CompletedProcess[str]:
    """Run a command, then end its whole process group. Raises `subprocess.TimeoutExpired`."""
    # Files, not pipes: a grandchild that holds a pipe open would hold us too.
    with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        source.write(stdin.encode("utf-8", "replace"))
        source.seek(0)
        process = subprocess.Popen(
            command, stdin=source, stdout=out, stderr=err, cwd=cwd, env=env, start_new_session=True
        )
        try:
            with ending_group_if_we_die(process.pid):
                status = process.wait(seconds)
        finally:
            end_group(process)
        out.seek(0)
        err.seek(0)
        output, errors = (stream.read(OUTPUT_BYTES).decode("utf-8", "replace") for stream in (out, err))
    return subprocess.CompletedProcess(command, status, output, errors)


@contextlib.contextmanager
def ending_group_if_we_die(group: int) -> Iterator[None]:
    """A shell waits on a pipe from us, which closes even if we are killed outright."""
    if sys.platform == "win32":
        yield
        return
    command = [
        "/bin/sh",
        "-c",
        f"read -r line; kill -s TERM -- -{group} && sleep {GRACE_SECONDS}; kill -s KILL -- -{group}",
    ]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True) as guard:
        try:
            yield
        finally:
            guard.kill()


def end_group(leader: "subprocess.Popen[bytes]") -> None:
    """Ask it to end, then kill whatever is left of its process group."""
    if sys.platform != "win32":
        leader.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            leader.wait(GRACE_SECONDS)
    kill_group(leader.pid)
    leader.wait()


def kill_group(leader: int) -> None:
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            taskkill = Path(os.environ["SYSTEMROOT"], "System32", "taskkill.exe")  # Not one in the working directory.
            subprocess.run([taskkill, "/F", "/T", "/PID", str(leader)], capture_output=True, check=False)
        else:
            os.killpg(leader, signal.SIGKILL)


def own_module(module: str) -> list[str]:
    """The command that runs one of our modules. Nothing is imported from the working directory."""
    return [sys.executable, "-E", "-P", "-B", "-X", "utf8", str(bundle_root() / "mcp_server" / "run.py"), module]


def find_program(name: str, path: str | None = None) -> str | None:
    """Never one in the working directory, which may be a stranger's. Windows looks there first."""
    folders = path.split(os.pathsep) if path else os.get_exec_path()
    for folder in map(Path, folders):
        if folder.is_absolute() and (found := _program_in(folder, name)):
            return found
    return None


def _program_in(folder: Path, name: str) -> str | None:
    suffixes: tuple[str, ...] = ("",)
    if sys.platform == "win32" and not name.lower().endswith(_WINDOWS_PROGRAMS):
        suffixes = _WINDOWS_PROGRAMS  # `npx` is `npx.cmd` there.
    found = (shutil.which(str(folder / (name + suffix))) for suffix in suffixes)
    return next(filter(None, found), None)
