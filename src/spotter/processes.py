"""Child processes that cannot outlive their deadline."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

OUTPUT_BYTES = 4_000_000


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
            _kill_group(process)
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
    command = ["/bin/sh", "-c", f"read -r line; kill -s KILL -- -{group}"]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True) as guard:
        try:
            yield
        finally:
            guard.kill()


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True, check=False)
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def host_executable() -> Path | None:
    """The binary that started the relay, where the system can tell and no update has removed it."""
    path = remember_host_executable()
    return path if path and path.exists() else None


@cache
def remember_host_executable() -> Path | None:
    """Called at the start, since the last judge of a conversation may start after its host has exited."""
    with contextlib.suppress(OSError, KeyError):
        return Path("/proc", os.environ["SPOTTER_HOST_PID"], "exe").resolve(strict=True)
    return None
