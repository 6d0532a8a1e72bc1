"""One line of the rollout, for the archive.

A script and the commands that it ran are each a call: the model saw only what the script printed.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from spotter.catalog.disk import table
from spotter.hosts.codex import results, steps
from spotter.hosts.entries import Branched, Called, Compacted, Entry, Interrupted, Returned, Said, TurnBegan
from spotter.hosts.jsonl import parse_object, text_of


def entries(line: bytes, transcript: Path) -> Iterator[Entry]:
    row = parse_object(line)
    payload = table(row.get("payload"))
    if row.get("type") == "compacted":
        yield Compacted()
    elif row.get("type") == "session_meta" and (base := table(payload.get("history_base"))):
        yield Branched(_number(base.get("end_ordinal_exclusive")), str(payload.get("forked_from_id") or ""))
    elif payload.get("type") == "turn_aborted":
        yield Interrupted()
    elif row.get("type") == "response_item":
        yield from _from_model(payload)
    elif payload.get("type") == "item_completed":
        item = table(payload.get("item"))
        key, text = f"item {payload.get('turn_id')} {item.get('id')}", text_of(item.get("content"))
        if item.get("type") == "UserMessage":
            at = str(row.get("timestamp") or "")
            yield TurnBegan(str(payload.get("turn_id")), at, position=_number(row.get("ordinal")))
            yield Said(key, "user", text)
        elif item.get("type") == "AgentMessage" and text:
            yield Said(key, "agent", text)
        elif outcome := results.read(item):
            yield from (Called(key, outcome.tool, outcome.action, 0), Returned(key, outcome.output, 0))
            yield from steps.of_item(key, item, outcome)


def _number(value: object) -> int:
    return value if isinstance(value, int) else 0


def _from_model(item: dict[str, Any]) -> Iterator[Entry]:
    kind, key = str(item.get("type")), str(item.get("call_id") or item.get("id"))
    if kind.endswith("_call"):
        given = item.get("input") or item.get("arguments") or item.get("action") or ""
        text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
        tool = "__".join(str(part) for part in (item.get("namespace"), item.get("name") or kind) if part)
        yield Called(key, tool, text, len(text))
        yield from steps.of_call(key, text)
    elif kind.endswith("_call_output"):
        output = text_of(item.get("output"))
        yield Returned(key, output, len(output))
        yield from steps.of_output(key, output)
