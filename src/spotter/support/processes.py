"""Finds programs, runs them so that they cannot outlive their time limit or this process, and releases freed memory."""

import contextlib
import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Self

import anyio
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream

from spotter.support.files import bundle_root

Message = dict[str, Any]

OUTPUT_BYTES = 4_000_000
ERROR_BYTES = 2000
# A host that is killed outright while it refreshes a login leaves a lock behind, and may spend the refresh token.
GRACE_SECONDS = 3
_WINDOWS_PROGRAMS = (".exe", ".cmd", ".bat")


class ProcessEndedError(Exception):
    """A child process ended before it answered. The message is the end of its stderr, or says what went wrong."""


async def run_process(
    command: Sequence[str], *, cwd: Path, env: Mapping[str, str], stdin: str = ""
) -> subprocess.CompletedProcess[str]:
    """Run a command, then end its whole process group. The caller sets the time limit."""
    # Files, not pipes: a grandchild that holds a pipe open would hold us too.
    with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        source.write(stdin.encode("utf-8", "replace"))
        source.seek(0)
        process = await anyio.open_process(
            command, stdin=source, stdout=out, stderr=err, cwd=cwd, env=env, start_new_session=True
        )
        with ending_group_if_we_die(process.pid):
            try:
                status = await process.wait()
            finally:
                await _end_group(process)
        return subprocess.CompletedProcess(command, status, _text_of(out), _text_of(err))


class JsonProcess:
    """A child process that talks in lines of JSON. Whoever starts one must call `end`."""

    def __init__(self, process: Process, errors: IO[bytes]) -> None:
        assert process.stdout
        self._process = process
        self._errors = errors
        self.output = BufferedByteReceiveStream(process.stdout)
        self._cleanup = contextlib.ExitStack()
        self._cleanup.enter_context(errors)
        self._cleanup.enter_context(ending_group_if_we_die(process.pid))

    @classmethod
    async def start(cls, command: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Self:
        errors = tempfile.TemporaryFile()  # noqa: SIM115 - `end` closes it
        process = await anyio.open_process(command, stderr=errors, cwd=cwd, env=env, start_new_session=True)
        return cls(process, errors)

    @property
    def is_running(self) -> bool:
        return self._process.returncode is None

    async def send(self, message: Message) -> None:
        await self.write(json.dumps(message).encode() + b"\n")

    async def write(self, data: bytes) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError, anyio.BrokenResourceError):  # `read_until` reports a dead process.
            await self._process.stdin.send(data)

    async def read_until(self, is_last: Callable[[Message], bool]) -> list[Message]:
        """Read messages up to and including the first that `is_last` accepts. Raises `ProcessEndedError`."""
        messages: list[Message] = []
        while not messages or not is_last(messages[-1]):
            try:
                line = await self.output.receive_until(b"\n", OUTPUT_BYTES)
            except anyio.IncompleteRead:
                raise ProcessEndedError(self._stderr_tail()) from None
            except anyio.DelimiterNotFound:
                raise ProcessEndedError("it wrote a line that is too long") from None
            with contextlib.suppress(ValueError):  # A wrapper script may print a banner.
                if isinstance(message := json.loads(line), dict):
                    messages.append(message)
        return messages

    async def end(self) -> None:
        """End the process. This can take seconds, since it is first asked to exit by itself."""
        with self._cleanup:
            await _end_group(self._process)

    def _stderr_tail(self) -> str:
        size = self._errors.seek(0, os.SEEK_END)
        return _text_of(self._errors, max(size - ERROR_BYTES, 0)).strip() or "it ended without a word"


def _text_of(file: IO[bytes], start: int = 0) -> str:
    file.seek(start)
    return file.read(OUTPUT_BYTES).decode("utf-8", "replace")


@contextlib.contextmanager
def ending_group_if_we_die(group: int) -> Iterator[None]:
    """End a process group even if this process is killed. A shell does it once our pipe to that shell closes."""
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


async def _end_group(leader: Process) -> None:
    """Ask the leader to exit, then kill whatever is left of its process group."""
    with anyio.CancelScope(shield=True):
        if sys.platform != "win32":
            with anyio.move_on_after(GRACE_SECONDS), contextlib.suppress(ProcessLookupError):
                leader.terminate()
                await leader.wait()
        kill_group(leader.pid)
        await leader.aclose()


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
    """Find a program on PATH, never in the working directory, where Windows looks first."""
    folders = path.split(os.pathsep) if path else os.get_exec_path()
    suffixes: tuple[str, ...] = ("",)
    if sys.platform == "win32" and not name.lower().endswith(_WINDOWS_PROGRAMS):
        suffixes = _WINDOWS_PROGRAMS  # `npx` is `npx.cmd` there.
    for folder in map(Path, folders):
        for suffix in suffixes:
            if folder.is_absolute() and (found := shutil.which(str(folder / (name + suffix)))):
                return found
    return None


def release_freed_memory() -> None:
    """Give freed memory back to the system. glibc keeps what is in the middle of its heap."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
