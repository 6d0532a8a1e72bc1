"""How another process reaches a session's relay: a hook that is a command, or the relay of a sub-agent.

The relay listens on a socket, or a named pipe on Windows. Both ends prove that they know a random key, which is in a
file that only this user can read.
"""

from __future__ import annotations

import contextlib
import io
import itertools
import os
import socket
import sys
import threading
import zlib
from collections.abc import Callable
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Listener, answer_challenge, deliver_challenge
from pathlib import Path
from typing import Any

from spotter_relay.paths import make_private_dir
from spotter_relay.wire import Message, decode, encode, messages

FOLDER = "sessions"
_MACHINE = f"{zlib.crc32(socket.gethostname().encode()):08x}"  # In a shared home, another machine's socket looks dead.
_BROKEN = (OSError, EOFError, AuthenticationError)


class Channel:
    """The relay's end. It passes each hook's call to `deliver`, and `answer` takes the reply back to that hook."""

    def __init__(self, home: Path, session: str, deliver: Callable[[Message], None]) -> None:
        self._deliver = deliver
        self._waiting: dict[str, Any] = {}
        self._key = os.urandom(32)
        os.chdir(make_private_dir(home, FOLDER))  # A socket's path may have only about 100 bytes, so it is relative.
        _remove_dead_channels()
        # Two windows may have the same session open.
        key_file = Path(f"{_as_file_name(session)}.{os.urandom(4).hex()}.{_MACHINE}.key")
        self._listener = Listener(_address(key_file), backlog=64)
        key_file.touch(mode=0o600)
        key_file.write_bytes(self._key)

    def start(self) -> None:
        threading.Thread(target=self._accept, daemon=True).start()

    def answer(self, message: Message) -> bool:
        """Send a reply to the hook that waits for it. Return False if the reply is not for a hook."""
        connection = self._waiting.pop(message["id"], None)
        if connection is None:
            return False
        threading.Thread(target=_send_and_close, args=(connection, encode(message)), daemon=True).start()
        return True

    def _accept(self) -> None:
        for number in itertools.count():
            connection = self._listener.accept()
            threading.Thread(target=self._receive, args=(connection, f"spotter-hook-{number}"), daemon=True).start()

    def _receive(self, connection: Any, call_id: str) -> None:
        with contextlib.suppress(*_BROKEN, StopIteration):
            deliver_challenge(connection, self._key)
            answer_challenge(connection, self._key)
            call = next(messages(io.BytesIO(connection.recv_bytes())))
            self._waiting[call_id] = connection
            self._deliver({**call, "id": call_id})


def connect(home: Path, session: str) -> Any:
    """Connect to the relay of a session, or return None. This changes the working directory."""
    with contextlib.suppress(OSError):
        os.chdir(home / FOLDER)
        key_files = Path().glob(f"{_as_file_name(session)}.*.key")
        for key_file in sorted(key_files, key=lambda file: file.stat().st_mtime, reverse=True):
            with contextlib.suppress(*_BROKEN):
                return Client(_address(key_file), authkey=key_file.read_bytes() or b"not written yet")
    return None


def call_tool(connection: Any, params: Message) -> Message:
    """Make one call over a connection from `connect`. The result is empty if no proper answer came."""
    with contextlib.suppress(*_BROKEN), connection:
        connection.send_bytes(encode({"id": 0, "method": "tools/call", "params": params}))
        return decode(connection.recv_bytes()) or {}
    return {}


def _send_and_close(connection: Any, data: bytes) -> None:
    with contextlib.suppress(OSError), connection:
        connection.send_bytes(data)


def _remove_dead_channels() -> None:
    """Delete the files of relays that have ended. A host kills its relay, which therefore cannot tidy up itself."""
    for key_file in Path().glob(f"*.{_MACHINE}.key"):
        try:
            Client(_address(key_file)).close()
        except (FileNotFoundError, ConnectionRefusedError):
            key_file.unlink(missing_ok=True)
            key_file.with_suffix(".sock").unlink(missing_ok=True)
        except OSError:
            continue


def _address(key_file: Path) -> str:
    return rf"\\.\pipe\spotter-{key_file.stem}" if sys.platform == "win32" else f"{key_file.stem}.sock"


def _as_file_name(session: str) -> str:
    return "".join(filter(str.isalnum, session))[:64]
