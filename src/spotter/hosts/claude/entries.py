"""One line of the transcript, for the archive."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from spotter.catalog.disk import table, tables
from spotter.hosts.claude import steps
from spotter.hosts.entries import Branched, Called, Compacted, Entry, Interrupted, Returned, Said, TurnBegan
from spotter.hosts.jsonl import parse_object, text_of
from spotter.hosts.prompts import is_machine_text

SAVED_OUTPUT_BYTES = 16 * 1024 * 1024

_NOT_SAID = ("<command-name>", "<local-command-")
_OWN_SHELL = re.compile(r"<bash-input>(.*)</bash-input>", re.S)
_TYPED = re.compile(
    r"<command-message>.*?<command-name>(.*?)</command-name>(?:\s*<command-args>(.*)</command-args>)?", re.S
)
_SAVED = re.compile(
    r"(?:<persisted-output>\n|Error: result \().{0,200}? saved to:? .{0,1000}?tool-results[/\\]([\w.-]*\w)"
)


def entries(line: bytes, transcript: Path) -> Iterator[Entry]:
    row = parse_object(line) if b'"uuid"' in line else {}
    key = str(row.get("uuid"))
    message, attachment = table(row.get("message")), table(row.get("attachment"))
    if (source := table(row.get("forkedFrom")).get("sessionId")) and not row.get("parentUuid"):
        yield Branched(0, str(source))  # The turns are copied, so only what the source continues is missing.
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
            yield from steps.of_result(block, table(row.get("toolUseResult")))
        if not results:
            turn = TurnBegan(key, str(row.get("timestamp") or ""), str(row.get("parentUuid")))
            yield from _from_user(key, text_of(message.get("content")), turn)


def _from_user(key: str, text: str, turn: TurnBegan | None) -> Iterator[Entry]:
    if text.startswith("[Request interrupted"):
        yield Interrupted()
    elif text.startswith(("<bash-stdout>", "<bash-stderr>")):
        yield from _from_host(key, text)
    elif text and not text.startswith(_NOT_SAID):
        if turn:
            yield turn
        yield from _from_host(key, text) if is_machine_text(text) else [Said(key, "user", as_typed(text))]


def _from_host(key: str, text: str) -> list[Entry]:
    return [Called(key, "host", "", 0), Returned(key, text, len(text)), *steps.of_notification(text)]


def as_typed(text: str) -> str:
    if command := _TYPED.match(text):
        return " ".join(filter(None, command.groups()))
    return f"!{shell[1]}" if (shell := _OWN_SHELL.match(text)) else text


def _from_agent(key: str, message: dict[str, Any]) -> Iterator[Entry]:
    for number, block in enumerate(tables(message.get("content"))):
        if block.get("type") == "text" and isinstance(text := block.get("text"), str) and text:
            yield Said(f"{key} {number}", "agent", text)
        elif block.get("type") == "tool_use":
            arguments = json.dumps(block.get("input"), ensure_ascii=False)
            yield Called(str(block.get("id")), str(block.get("name")), arguments, len(arguments))
            yield from steps.of_call(block)


def _in_full(shown: str, transcript: Path) -> str:
    """The host swaps a long output for a preview. A tool could print one too, so only its own folder is read."""
    if saved := _SAVED.match(shown):
        path = transcript.with_suffix("") / "tool-results" / saved[1]
        with suppress(OSError):  # The preview then says where the output was.
            if path.is_file() and not path.is_symlink() and path.stat().st_size <= SAVED_OUTPUT_BYTES:
                return path.read_bytes().decode("utf-8", "replace")
    return shown
