"""Codex's transcript. The format is not a stable interface, so whatever is not understood is passed over."""

from pathlib import Path
from typing import Any

from spotter.catalog.disk import strings, table, tables
from spotter.events import Event
from spotter.hosts.jsonl import last_exchanges, lines_backwards, parse_object
from spotter.model import Exchange

_ROLES = {"UserMessage": "user", "AgentMessage": "assistant"}


def exchanges(transcript: Path, end: int) -> list[Exchange]:
    lines = (line for line in lines_backwards(transcript, end) if b'Message"' in line)
    items = (table(table(parse_object(line).get("payload")).get("item")) for line in lines)
    return last_exchanges((_ROLES.get(str(item.get("type")), ""), _text(item, "text")) for item in items)


def agent_task(event: Event) -> str:
    if event.transcript is None or not event.transcript.is_file():
        return ""
    for line in lines_backwards(event.transcript, event.transcript.stat().st_size):
        if b"NEW_TASK" in line and (item := table(parse_object(line).get("payload"))).get("type") == "agent_message":
            return _text(item, "encrypted_content") or _text(item, "text").partition("Payload:")[2]
    return ""


def _text(item: dict[str, Any], key: str) -> str:
    return "\n".join(strings([part.get(key) for part in tables(item.get("content"))]))
