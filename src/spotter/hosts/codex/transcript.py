"""Codex's transcripts, or rollouts: where they are, and what their rows say. The format is not a stable interface."""

import json
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from spotter.catalog.disk import strings, table, tables
from spotter.events import Call, CallResult, CallState, Event
from spotter.hosts.codex.calling import skills_mentioned, skills_read
from spotter.hosts.codex.launch import codex_home
from spotter.hosts.codex.servers import spell
from spotter.hosts.entries import (
    Attempted,
    Branched,
    Called,
    Compacted,
    Detached,
    Entry,
    Finished,
    Interrupted,
    Prompted,
    Returned,
    Said,
    Shown,
    TurnBegan,
    Used,
)
from spotter.hosts.jsonl import Row, lines_backwards, parse_object, text_of
from spotter.hosts.turns import PastConversation, changed_since, conversation_in

_LISTED_SKILL = re.compile(r"^- (.+?): .*\(file: ", re.MULTILINE)
_ENDED_BY_CODEX = -1
_COMMAND = re.compile(r"""\bcmd["']?\s*:\s*(["'`])((?:\\.|(?!\1)[^\\]){1,1000})""")
_STILL_RUNNING = re.compile(
    r'(?:"wall_time_seconds":[\d.]+,"session_id":|^Process running with session ID )(\d+)', re.M
)

RECENT_CALLS = 6
# The rollout has its own writer, which is usually some milliseconds ahead of the hook.
PAUSES = (0.005, 0.02, 0.05)

_TURN_END = re.compile(rb'"(?:task_complete|turn_aborted)"')
_STATES: dict[str, CallState] = {"completed": "succeeded", "failed": "failed"}


def conversations(since: float, checkouts: Sequence[str]) -> Iterator[PastConversation]:
    """Find past conversations.

    All projects share one folder, and a sub-agent's rollout is known only by its first row.
    """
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


def agent_task(event: Event) -> str:
    if event.transcript is None or not event.transcript.is_file():
        return ""
    for line in lines_backwards(event.transcript, event.transcript.stat().st_size):
        if b"NEW_TASK" in line and (item := table(parse_object(line).get("payload"))).get("type") == "agent_message":
            return _text(item, "encrypted_content") or _text(item, "text").partition("Payload:")[2]
    return ""


def _text(item: dict[str, Any], key: str) -> str:
    return "\n".join(strings([part.get(key) for part in tables(item.get("content"))]))


def may_hold_dialogue(line: bytes) -> bool:
    return b'Message"' in line


def entries(row: Row, transcript: Path) -> Iterator[Entry]:
    """What one row says.

    A script and the commands that it ran are each a call: the model saw only what the script printed.
    """
    payload = table(row.get("payload"))
    if row.get("type") == "compacted":
        yield Compacted()
    elif row.get("type") == "session_meta":
        yield from _from_session(payload)
    elif row.get("type") == "world_state":
        yield from _from_state(table(payload.get("state")))
    elif row.get("type") == "response_item":
        yield from _from_model(payload)
    elif payload.get("type") == "turn_aborted":
        yield Interrupted()
    elif payload.get("type") == "item_completed":
        yield from _from_item(row, payload)


def _from_session(session: dict[str, Any]) -> Iterator[Entry]:
    if base := table(session.get("history_base")):
        yield Branched(_number(base.get("end_ordinal_exclusive")), str(session.get("forked_from_id") or ""))
    if role := session.get("agent_role"):
        yield Used(str(session.get("id")), Call("agent", str(role)))


def _from_state(state: dict[str, Any]) -> Iterator[Shown]:
    if listing := table(state.get("host_skills")).get("body"):
        yield Shown("skill", _LISTED_SKILL.findall(str(listing)))
    if namespaces := table(state.get("tools")):
        yield Shown("mcp", list(namespaces))


def _from_model(item: dict[str, Any]) -> Iterator[Entry]:
    kind = str(item.get("type"))
    key = str(item.get("call_id") or item.get("id"))
    if kind.endswith("_call"):
        given = item.get("input") or item.get("arguments") or item.get("action") or ""
        text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
        tool = "__".join(str(part) for part in (item.get("namespace"), item.get("name") or kind) if part)
        yield Called(key, tool, text)
        yield from _step_of_call(key, text)
    elif kind.endswith("_call_output"):
        output = text_of(item.get("output"))
        yield Returned(key, output)
        yield from _step_of_output(key, output)


def _from_item(row: Row, payload: dict[str, Any]) -> Iterator[Entry]:
    item = table(payload.get("item"))
    key = f"item {payload.get('turn_id')} {item.get('id')}"
    text = text_of(item.get("content"))
    if item.get("type") == "UserMessage":
        at = str(row.get("timestamp") or "")
        yield TurnBegan(str(payload.get("turn_id")), at, position=_number(row.get("ordinal")))
        yield Said(key, "user", text)
        yield Prompted(str(item.get("id")), text)
    elif item.get("type") == "AgentMessage" and text:
        yield Said(key, "agent", text)
    elif result := _result_of(item):
        yield Called(key, result.tool, result.action, is_in_context=False)
        yield Returned(key, result.output, is_in_context=False)
        yield from _steps_of_item(key, item, result)
    for number, call in enumerate(_tools_used(item, text)):
        yield Used(f"{item.get('id')} {number}", call)


def _tools_used(item: dict[str, Any], text: str) -> Sequence[Call]:
    match item.get("type"):
        case "UserMessage":
            return skills_mentioned(text)
        case "McpToolCall":
            return [Call("mcp", f"mcp__{spell(str(item.get('server')))}__{spell(str(item.get('tool')))}")]
        case "CommandExecution":
            return skills_read(" ".join(strings(item.get("command"))))
    return ()


def _number(value: object) -> int:
    return value if isinstance(value, int) else 0


def _steps_of_item(key: str, item: dict[str, Any], result: CallResult) -> Iterator[Entry]:
    """The steps of the work in an item, which is written only once it has ended."""
    if item.get("type") == "FileChange" and result.state == "succeeded":
        for path in table(item.get("changes")):
            yield from (Attempted(f"{key} {path}", "file", path), Finished(f"{key} {path}", "succeeded"))
    elif result.kind == "shell":
        yield Finished(str(item.get("process_id")), "stopped")
        yield Attempted(key, "command", result.action)
        if result.state == "unknown" or item.get("exit_code") == _ENDED_BY_CODEX:
            yield Finished(key, "stopped")
        else:
            yield Finished(key, result.state)


def _step_of_call(key: str, given: str) -> Iterator[Entry]:
    """The step that a call starts. Until its item is written, a job's command is known only from this."""
    if commands := _COMMAND.findall(given):
        yield Attempted(key, "command", "; ".join(command for _, command in commands))


def _step_of_output(key: str, output: str) -> Iterator[Entry]:
    if "session" in output and (running := _STILL_RUNNING.search(output)):  # The search is slow on long output.
        yield Detached(key, running[1])


def latest_results(rollout: Path | None, awaited: str) -> list[CallResult]:
    """The turn's last few calls, oldest first. No hook says how they ended, and a failed MCP call has none at all.

    `awaited` is the id of a call that should be among them.
    """
    if rollout is None or not rollout.is_file():
        return []
    recent = _recent(rollout)
    for pause in PAUSES:
        if not awaited or any(result.id == awaited for result in recent):
            break
        time.sleep(pause)
        recent = _recent(rollout)
    return recent


def _result_of(item: dict[str, Any]) -> CallResult | None:
    key = str(item.get("id"))
    state = _STATES.get(str(item.get("status")), "unknown")
    match item.get("type"):
        case "CommandExecution":
            words = strings(item.get("command"))
            command = words[2] if len(words) == 3 and words[1] in ("-lc", "-c") else " ".join(words)
            return CallResult(key, "Bash", "shell", command, text_of(item.get("aggregated_output")), state)
        case "McpToolCall":
            tool = f"mcp__{item.get('server')}__{item.get('tool')}"
            result = table(item.get("result"))
            output = text_of(result.get("content")) or text_of(table(item.get("error")).get("message"))
            if not output and (structured := result.get("structuredContent")):
                output = json.dumps(structured, ensure_ascii=False)
            action = f"{tool} {json.dumps(item.get('arguments'), ensure_ascii=False)}"
            return CallResult(key, tool, "mcp", action, output, state)
        case "FileChange":
            action = json.dumps(item.get("changes"), ensure_ascii=False)
            output = text_of(item.get("stdout")) + text_of(item.get("stderr"))
            return CallResult(key, "apply_patch", "other", action, output, state)
    return None


def _recent(rollout: Path) -> list[CallResult]:
    # Back to the last turn's end, not this one's start: a slow command may have finished in between.
    lines = takewhile(lambda line: not _TURN_END.search(line[:200]), lines_backwards(rollout, rollout.stat().st_size))
    rows = (parse_object(line) for line in lines if b'"item_completed"' in line[:200])
    found = (_result_of(table(table(row.get("payload")).get("item"))) for row in rows)
    return list(islice(filter(None, found), RECENT_CALLS))[::-1]
