"""Where Codex keeps its rollouts, and what their rows say of prompts and calls."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from spotter.catalog.disk import strings, table
from spotter.events import Call
from spotter.hosts.codex.binary import codex_home
from spotter.hosts.codex.calling import skills_mentioned, skills_read
from spotter.hosts.codex.servers import spell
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

_LISTED_SKILL = re.compile(r"^- (.+?): .*\(file: ", re.MULTILINE)


def conversations(since: float, checkouts: Sequence[str]) -> Iterator[PastConversation]:
    """All projects share one folder, and a sub-agent's rollout is known only by its first row."""
    roots: list[tuple[PastConversation, str]] = []
    sub_agents: dict[str, list[Path]] = defaultdict(list)
    folders = (codex_home() / name for name in ("sessions", "archived_sessions"))
    for rollout in changed_since((file for folder in folders for file in folder.rglob("rollout-*.jsonl")), since):
        conversation, row = conversation_in(rollout, lambda row: table(row.get("payload")).get("cwd"))
        about = table(row.get("payload"))
        if "subagent" in table(about.get("source")):
            sub_agents[str(about.get("session_id"))].append(rollout)
        elif conversation:
            roots.append((conversation, str(about.get("id"))))
    for conversation, key in roots:
        yield replace(conversation, sub_agents=tuple(sub_agents[key]))


def events(row: Row) -> Iterator[PastEvent]:
    payload = table(row.get("payload"))
    if row.get("type") == "session_meta" and payload.get("agent_role"):
        yield Used(str(payload.get("id")), Call("agent", str(payload["agent_role"])))
    elif row.get("type") == "world_state":
        yield from _from_state(table(payload.get("state")))
    elif payload.get("type") == "turn_aborted":
        yield Interrupted()
    elif payload.get("type") == "item_completed":
        yield from _from_item(table(payload.get("item")))


def _from_state(state: dict[str, Any]) -> Iterator[Shown]:
    if listing := table(state.get("host_skills")).get("body"):
        yield Shown("skill", _LISTED_SKILL.findall(str(listing)))
    if namespaces := table(state.get("tools")):
        yield Shown("mcp", list(namespaces))


def _from_item(item: dict[str, Any]) -> Iterator[PastEvent]:
    key = str(item.get("id"))
    calls: Sequence[Call] = ()
    match item.get("type"):
        case "UserMessage":
            prompt = text_of(item.get("content"))
            calls = skills_mentioned(prompt)
            yield Prompted(key, prompt)
        case "AgentMessage":
            yield Answered()
        case "McpToolCall":
            calls = [Call("mcp", f"mcp__{spell(str(item.get('server')))}__{spell(str(item.get('tool')))}")]
        case "CommandExecution":
            calls = skills_read(" ".join(strings(item.get("command"))))
    for number, call in enumerate(calls):
        yield Used(f"{key} {number}", call)
