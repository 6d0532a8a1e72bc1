"""Starts a stdio server for a probe, and leaves nothing of it behind."""

import errno
import os
import signal
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from shutil import which
from typing import Any

from mcp import StdioServerParameters
from mcp.client.stdio import stdio_client

from spotter.catalog.sources import Connection

# The SDK ends a server's process group only if the server itself will not exit, and it keeps the id to itself.
# This reports the id on stderr, closes stderr, which may carry secrets, and then becomes the server.
_REPORT_PID = (
    "import os, sys; os.write(2, b'%d' % os.getpid()); os.dup2(os.open(os.devnull, os.O_WRONLY), 2); "
    "os.execvp(sys.argv[1], sys.argv[1:])"
)


@asynccontextmanager
async def stdio_streams(connection: Connection) -> AsyncIterator[Any]:
    command, env = list(connection.command), {**connection.inherited_env, **connection.env}
    if sys.platform != "win32":  # There, the SDK's job object ends the whole tree.
        program = connection.cwd / command[0] if connection.cwd and os.sep in command[0] else command[0]
        if not which(program, path=env.get("PATH")):
            raise OSError(errno.ENOENT, "not found, or not executable")
        command = [sys.executable, "-I", "-S", "-c", _REPORT_PID, *command]
    parameters = StdioServerParameters(command=command[0], args=command[1:], env=env, cwd=connection.cwd)
    with tempfile.TemporaryFile("w+", encoding="utf-8") as report:
        try:
            async with stdio_client(parameters, report) as streams:
                yield streams
        finally:
            if sys.platform != "win32":
                report.seek(0)
                with suppress(OSError, ValueError):
                    os.killpg(int(report.read()), signal.SIGKILL)
