"""Where Claude Code keeps its transcripts, and what their rows say of prompts and calls."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from spotter.catalog.disk import strings, table, tables
from spotter.events import Call
from spotter.hosts.claude.calling import call_of
from spotter.hosts.claude.config import config_dir
from spotter.hosts.claude.entries import as_typed
from spotter.hosts.claude.transcript import spoken_text
from spotter.hosts.entries import Interrupted
from spotter.hosts.jsonl import text_of
from spotter.hosts.past import (
    Answered,
    PastConversation,
    PastEvent,
    Prompted,
    Row,
    Shown,
    Used,
    changed_since,
    conversation_in,
)

FOLDER_NAME_CHARS = 200  # The host cuts a longer one, and adds a hash.


def conversations(since: float, checkouts: Sequence[str]) -> Iterator[PastConversation]:
    prefixes = tuple(_letters_of(checkout[:FOLDER_NAME_CHARS]) for checkout in checkouts or [""])
    folders = [folder for folder in config_dir().glob("projects/*") if _letters_of(folder.name).startswith(prefixes)]
    for transcript in changed_since((file for folder in folders for file in folder.glob("*.jsonl")), since):
        conversation, _ = conversation_in(transcript, lambda row: row.get("cwd"))
        if conversation:
            sub_agents = changed_since(transcript.with_suffix("").glob("subagents/**/agent-*.jsonl"), since)
            yield replace(conversation, sub_agents=tuple(sub_agents))


def _letters_of(path: str) -> str:
    """The host names a project's folder after its path, with dashes for everything else."""
    return re.sub(r"[^A-Za-z0-9]", "", path)


def events(row: Row) -> Iterator[PastEvent]:
    message = table(row.get("message"))
    if row.get("type") == "attachment":
        yield from _from_attachment(table(row.get("attachment")))
    elif row.get("type") == "agent-setting":  # The whole conversation runs as this agent.
        yield Used(str(row.get("sessionId")), Call("agent", str(row.get("agentSetting"))))
    elif row.get("type") == "assistant" and message.get("model") != "<synthetic>":
        yield Answered()
        for block in tables(message.get("content")):
            if block.get("type") == "tool_use":
                call = call_of(str(block.get("name")), table(block.get("input")))
                if call.kind:
                    yield Used(str(block.get("id")), call)
    elif row.get("type") == "user" and not row.get("isSidechain"):
        yield from _from_user(row, message.get("content"))


def _from_user(row: Row, content: object) -> Iterator[PastEvent]:
    key, text = str(row.get("uuid")), spoken_text(row)
    if any(block.get("type") == "tool_result" for block in tables(content)):
        return
    if text_of(content).startswith("[Request interrupted"):
        yield Interrupted()
    elif text.startswith(("<command-message>", "/")):  # A skill that forks is written down just as it was typed.
        command = as_typed(text)
        yield Prompted(key, command)
        yield Used(key, Call("skill", command.split()[0].removeprefix("/")))
    elif text:
        yield Prompted(key, text)


def _from_attachment(attachment: dict[str, Any]) -> Iterator[Shown]:
    def names(key: str) -> list[str]:
        return strings(attachment.get(key))

    match attachment.get("type"):
        case "skill_listing":
            yield Shown("skill", names("names"))
        case "agent_listing_delta":
            yield Shown("agent", names("addedTypes"), names("removedTypes"))
        case "deferred_tools_delta":
            yield Shown("mcp", names("addedNames") + names("readdedNames"), names("removedNames"))
