"""Codex's transcript. The format is not a stable interface, so whatever is not understood is passed over."""

from pathlib import Path
from typing import Any

from spotter.catalog.disk import strings, table, tables
from spotter.events import Event
from spotter.hosts.jsonl import Message, last_exchanges, lines_backwards, parse_object, written_at
from spotter.model import Exchange

_ROLES = {"UserMessage": "user", "AgentMessage": "assistant"}


def exchanges(transcript: Path, end: int) -> list[Exchange]:
    lines = (line for line in lines_backwards(transcript, end) if b'Message"' in line)
    return last_exchanges(_message(parse_object(line)) for line in lines)


def _message(row: dict[str, Any]) -> Message:
    item = table(table(row.get("payload")).get("item"))
    return Message(_ROLES.get(str(item.get("type")), ""), _text(item, "text"), written_at(row))


def agent_task(event: Event) -> str:
    if event.transcript is None or not event.transcript.is_file():
        return ""
    for line in lines_backwards(event.transcript, event.transcript.stat().st_size):
        if b"NEW_TASK" in line and (item := table(parse_object(line).get("payload"))).get("type") == "agent_message":
            return _text(item, "encrypted_content") or _text(item, "text").partition("Payload:")[2]
    return ""


def _text(item: dict[str, Any], key: str) -> str:
    return "\n".join(strings([part.get(key) for part in tables(item.get("content"))]))
