"""JSON-RPC messages, one to a line."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import IO, Any

Message = dict[str, Any]

HOOK_TOOL = "hook"  # The host's hooks call this tool. It is never listed, so the model cannot.
BRIDGE_TOOL = "bridge"  # The hooks module calls this one, since it can call only a tool that is listed.

# Events that the hooks module sends in the shape of a hook.
COMMAND_EVENT = "Command"
ENTERED_EVENT = "PromptEntered"

# Arguments of those two tools.
TIMEOUT = "timeout_seconds"  # How long the host waits for the answer.
NO_REPLY = "no_reply"  # True if the host does not read the answer.
SENT_AT = "sent_at"  # The time from which that timeout counts. The worker may be slow to read the call.

MORE_TIME = "spotter/more_time"  # The worker sends this to move a hook's deadline.
FOLDER = "spotter/folder"  # The latest hook's folder, added to a call of the user's tools, which names none.
IS_SPARE = "spotter/is_spare"  # In the first ping: nothing is happening, so the worker only waits for a call.
WAS_CUT = "spotter/was_cut"  # Marks a message that was over `LINE_BYTES`, and has lost its middle.
LINE_BYTES = 4 * 2**20

_PART_BYTES = LINE_BYTES // 4
# Matches a position outside any escape or multi-byte character, even in a string that holds JSON text of its own.
_SAFE_CUT = re.compile(rb"(?<=[^\\])(?=\\)|(?<=[^\\]{6})(?![\x80-\xbf])")
_ID_AT_THE_START = re.compile(rb'\{(?:"jsonrpc": ?"2.0", ?)?"id": ?(\d+|"[\w-]+")')
_ID_AT_THE_END = re.compile(rb'"id": ?(\d+|"[\w-]+")\}\s*$')
_TOOL_NAME = re.compile(rb'"name": ?"(\w+)", ?"arguments"')


def messages(stream: IO[bytes]) -> Iterator[Message]:
    """Read a stream's messages. A hook can carry a tool's whole output, so only the ends of a long line are kept."""
    while line := stream.readline(LINE_BYTES):
        if len(line) < LINE_BYTES or line.endswith(b"\n"):
            message = decode(line)
        else:
            head = line[:_PART_BYTES]
            tail = line[-_PART_BYTES:]
            while not tail.endswith(b"\n") and (line := stream.readline(_PART_BYTES)):
                tail = (tail + line)[-_PART_BYTES:]
            message = _without_middle(head, tail)
        if message:
            yield message


def _without_middle(head: bytes, tail: bytes) -> Message | None:
    """Join a long line's two ends.

    Both cuts usually fall inside one huge string. If they do not, the call loses its arguments.
    """
    end = _SAFE_CUT.search(head, len(head) - 1000)
    start = _SAFE_CUT.search(tail)
    if end and start and (message := decode(head[: end.start()] + " … ".encode() + tail[start.start() :])):
        return {**message, WAS_CUT: True}
    key = _ID_AT_THE_START.match(head) or _ID_AT_THE_END.search(tail[-200:])
    if key is None:
        return None
    name = _TOOL_NAME.search(head)
    params = {"name": name[1].decode()} if name else {}
    return {"id": json.loads(key[1]), "method": "tools/call", "params": params, WAS_CUT: True}


def decode(line: bytes) -> Message | None:
    try:
        message = json.loads(line.decode("utf-8", "replace"))
    except (ValueError, RecursionError):
        return None
    if isinstance(message, dict) and isinstance(message.get("id", 0), (int, str)):
        return message
    return None


def encode(message: Message) -> bytes:
    # "replace" drops lone surrogates, which the worker's parser would reject.
    return json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False).encode("utf-8", "replace") + b"\n"


def member(message: Message, key: str) -> Message:
    value = message.get(key)
    return value if isinstance(value, dict) else {}


def text_result(text: str, is_error: bool = False) -> Message:
    return {"content": [{"type": "text", "text": text}] if text else [], "isError": is_error}
