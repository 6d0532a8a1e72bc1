"""JSON-RPC messages, one to a line."""

from __future__ import annotations

import json
from typing import Any

Message = dict[str, Any]
HOOK_TOOL = "hook"  # Callable but never listed, so the model cannot reach it.
COURIER_TOOL = "courier"  # For the hooks module, which can call only a tool that is listed.
MORE_TIME = "spotter/more_time"  # The worker's notice that it holds a hook on purpose.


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
