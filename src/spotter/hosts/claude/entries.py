"""One line of the transcript, for the archive."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from spotter.audit.prompts import is_machine_text
from spotter.catalog.disk import table, tables
from spotter.entries import Called, Compacted, Entry, Returned, Said, TurnBegan
from spotter.hosts.jsonl import parse_object, text_of

SAVED_OUTPUT_BYTES = 16 * 1024 * 1024

_NOT_SAID = ("<command-name>", "<local-command-", "[Request interrupted")
_OWN_SHELL = ("<bash-input>", "<bash-stdout>", "<bash-stderr>")
_TYPED = re.compile(
    r"<command-message>.*?<command-name>(.*?)</command-name>(?:\s*<command-args>(.*)</command-args>)?", re.S
)
_SAVED = re.compile(
    r"(?:<persisted-output>\n|Error: result \().{0,200}? saved to:? .{0,1000}?tool-results[/\\]([\w.-]*\w)"
)


def entries(line: bytes, transcript: Path) -> Iterator[Entry]:
    row = parse_object(line) if b'"uuid"' in line else {}
    key, message, attachment = str(row.get("uuid")), table(row.get("message")), table(row.get("attachment"))
    if row.get("subtype") == "compact_boundary":
        yield Compacted()
    elif any(row.get(flag) for flag in ("isMeta", "isCompactSummary", "isSidechain", "isApiErrorMessage")):
        return
    elif attachment.get("type") == "queued_command":  # It arrived in the middle of a turn.
        yield from _from_user(key, text_of(attachment.get("prompt")), None)
    elif row.get("type") == "assistant" and message.get("model") != "<synthetic>":
        yield from _from_agent(key, message)
    elif row.get("type") == "user":
        results = [block for block in tables(message.get("content")) if block.get("type") == "tool_result"]
        for block in results:
            shown = text_of(block.get("content"))
            yield Returned(str(block.get("tool_use_id")), _in_full(shown, transcript), len(shown))
        if not results:
            turn = TurnBegan(key, str(row.get("timestamp") or ""), str(row.get("parentUuid")))
            yield from _from_user(key, text_of(message.get("content")), turn)


def _from_user(key: str, text: str, turn: TurnBegan | None) -> Iterator[Entry]:
    if not text or text.startswith(_NOT_SAID):
        return
    if is_machine_text(text) or text.startswith(_OWN_SHELL):
        yield from (Called(key, "host", "", 0), Returned(key, text, len(text)))
        return
    if turn:
        yield turn
    typed = _TYPED.match(text)
    yield Said(key, "user", " ".join(filter(None, typed.groups())) if typed else text)


def _from_agent(key: str, message: dict[str, Any]) -> Iterator[Entry]:
    for number, block in enumerate(tables(message.get("content"))):
        if block.get("type") == "text" and isinstance(text := block.get("text"), str) and text:
            yield Said(f"{key} {number}", "agent", text)
        elif block.get("type") == "tool_use":
            arguments = json.dumps(block.get("input"), ensure_ascii=False)
            yield Called(str(block.get("id")), str(block.get("name")), arguments, len(arguments))


def _in_full(shown: str, transcript: Path) -> str:
    """The host swaps a long output for a preview. A tool could print one too, so only its own folder is read."""
    if saved := _SAVED.match(shown):
        path = transcript.with_suffix("") / "tool-results" / saved[1]
        with suppress(OSError):  # The preview then says where the output was.
            if path.is_file() and not path.is_symlink() and path.stat().st_size <= SAVED_OUTPUT_BYTES:
                return path.read_bytes().decode("utf-8", "replace")
    return shown
