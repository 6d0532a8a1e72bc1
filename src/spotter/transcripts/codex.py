"""Codex's transcripts, or rollouts: where they are, and what their rows say. The format is not a stable interface."""

import json
import re
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from spotter.catalog.checkouts import signs_of_repository
from spotter.catalog.skill_files import SKILL_FILE, skills_read
from spotter.events import Call, CallResult, CallState, Event
from spotter.model import Period
from spotter.support.json_values import parse_object, strings, table, tables
from spotter.transcripts import codex_windows
from spotter.transcripts.base import LastSeen, PastConversation, Transcripts
from spotter.transcripts.codex_calls import as_id_part, skills_mentioned
from spotter.transcripts.codex_windows import created_at
from spotter.transcripts.entries import (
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
    TurnOrigin,
    Used,
)
from spotter.transcripts.jsonl import Row, lines_backwards, rows, text_of, written_at
from spotter.transcripts.turns import changed_since, conversation_in

_LISTED_SKILL = re.compile(r"^- (.+?): .*\(file: ", re.MULTILINE)
_INJECTED_SKILL = re.compile(r"<skill>\s*<name>([^<]+)</name>")
_WORKDIR = re.compile(r"""\bworkdir["']?\s*:\s*["'`]([^"'`]+)""")
_LEGACY_ID = "item-"
_ENDED_BY_CODEX = -1
_COMMAND = re.compile(r"""\bcmd["']?\s*:\s*(["'`])((?:\\.|(?!\1)[^\\]){1,1000})""")
_STILL_RUNNING = re.compile(
    r'(?:"wall_time_seconds":[\d.]+,"session_id":|^Process running with session ID )(\d+)', re.M
)

RECENT_CALLS = 6
# Codex writes the rollout separately, usually but not always some milliseconds before the hook runs.
RETRY_PAUSES = (0.005, 0.02, 0.05)

_TURN_END = re.compile(rb'"(?:task_complete|turn_aborted)"')
_STATES: dict[str, CallState] = {"completed": "succeeded", "failed": "failed"}


class CodexTranscripts(Transcripts):
    def __init__(self, codex_home: Callable[[], Path]) -> None:
        self._home = codex_home

    def past_conversations(self, since: float, checkouts: Sequence[str]) -> Iterator[PastConversation]:
        """All projects' rollouts share one folder, and only a rollout's first row shows that it is a sub-agent's."""
        roots: list[tuple[PastConversation, str]] = []
        sub_agents: dict[str, list[Path]] = defaultdict(list)
        signs = signs_of_repository(Path(checkouts[0])) if checkouts else frozenset()
        folders = (self._home() / name for name in ("sessions", "archived_sessions"))
        for rollout in changed_since((file for folder in folders for file in folder.rglob("rollout-*.jsonl*")), since):
            if rollout.suffix != ".jsonl":
                if rollout.suffix == ".zst":
                    yield PastConversation(rollout, None, why_unread="it is compressed, and was skipped")
                continue
            conversation, row = conversation_in(rollout, lambda row: table(row.get("payload")).get("cwd"))
            about = table(row.get("payload"))
            if "subagent" in table(about.get("source")):
                sub_agents[str(about.get("session_id"))].append(rollout)
            elif conversation:
                if _was_a_checkout(conversation, table(about.get("git")), signs):
                    conversation = replace(conversation, folder=Path(checkouts[0]))
                roots.append((conversation, str(about.get("id"))))
        for conversation, key in roots:
            yield replace(conversation, sub_agents=tuple(sub_agents[key]))

    def folder_of(self, transcript: Path) -> Path | None:
        conversation, _ = conversation_in(transcript, lambda row: table(row.get("payload")).get("cwd"))
        return conversation.folder if conversation else None

    def withdrawn_period(self, event: Event) -> Period | None:
        """After a rewind, a thread goes on in a new rollout, whose first row says where the old one was cut."""
        if event.transcript is None or f"{event.conversation}_" not in event.transcript.name:
            return None
        first_row = _row_at(event.transcript, 0)
        base = table(table(first_row.get("payload")).get("history_base"))
        if not base:
            return Period(0, written_at(first_row))
        for old in (self._home() / "sessions").glob(f"*/*/*/rollout-*{base.get('thread_id')}.jsonl"):
            if cut_at := written_at(_row_at(old, _number(base.get("end_byte_offset")))):
                return Period(cut_at, written_at(first_row))
        return None

    def skills_attached(self, event: Event) -> tuple[Call, ...]:
        """A client can send a skill as an item of the prompt, which no hook shows."""
        if event.transcript is None:
            return ()
        found: list[Call] = []
        for line in lines_backwards(event.transcript):
            if b'"task_started"' in line[:200]:
                break
            if b'"<skill>' in line[:600]:
                found += _injected_skill(table(parse_object(line).get("payload")))
        return tuple(found)

    def agent_task(self, event: Event) -> str:
        if event.transcript is None:
            return ""
        for line in lines_backwards(event.transcript):
            if b"NEW_TASK" not in line:
                continue
            item = table(parse_object(line).get("payload"))
            if item.get("type") == "agent_message":
                return _part_text(item, "encrypted_content") or _part_text(item, "text").partition("Payload:")[2]
        return ""

    def may_hold_dialogue(self, line: bytes) -> bool:
        return b'Message"' in line or b'_message"' in line[:200]

    def entries(self, row: Row, transcript: Path) -> Iterator[Entry]:
        """A script and each command that it ran are separate calls, since the model saw only the script's output."""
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
        elif payload.get("type") == "task_started":
            began = created_at(str(payload.get("turn_id")))
            yield TurnOrigin(is_copy=0 < began < created_at(transcript.stem[-36:]))
        elif payload.get("type") == "item_completed":
            yield from _from_item(row, payload.get("turn_id"), table(payload.get("item")))
        elif row.get("type") == "event_msg":
            yield from _from_item(row, None, _item_of_legacy_event(payload))

    def window(self, conversation: str) -> str:
        return codex_windows.window(self._home(), conversation)

    def predecessor(self, conversation: str, nearby: Mapping[str, LastSeen], ruled_out: Collection[str]) -> str | None:
        return codex_windows.predecessor(self._home(), conversation, nearby, ruled_out)


def _was_a_checkout(conversation: PastConversation, git: dict[str, Any], signs: frozenset[str]) -> bool:
    """Whether a conversation's folder is gone but held this repository, as a worktree or under an earlier name."""
    if conversation.folder is None or conversation.folder.exists():
        return False
    return not signs.isdisjoint(strings([git.get("commit_hash"), git.get("repository_url")]))


def _row_at(rollout: Path, offset: int) -> Row:
    if not rollout.is_file():
        return {}
    _, row = next(rows(rollout, offset), (0, {}))
    return row


def _injected_skill(message: dict[str, Any]) -> list[Call]:
    injected = _INJECTED_SKILL.match(text_of(message.get("content"))) if message.get("role") == "user" else None
    return [Call("skill", injected[1])] if injected else []


def _part_text(item: dict[str, Any], key: str) -> str:
    return "\n".join(strings([part.get(key) for part in tables(item.get("content"))]))


def _item_of_legacy_event(event: dict[str, Any]) -> dict[str, Any]:
    """Convert an event to an item. A thread in the `legacy` history mode has events in place of items."""
    match event.get("type"):
        case "user_message":
            return {"type": "UserMessage", "id": _LEGACY_ID, "content": event.get("message")}
        case "agent_message":
            return {"type": "AgentMessage", "id": _LEGACY_ID, "content": event.get("message")}
        case "mcp_tool_call_end":
            result = table(event.get("result"))
            status = "completed" if "Ok" in result else "failed"
            call = {"type": "McpToolCall", "id": event.get("call_id"), "status": status, "result": result.get("Ok")}
            return table(event.get("invocation")) | call
    return {}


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
        # Until a command ends and its item is written, only the call shows what it is.
        if commands := _COMMAND.findall(text):
            yield Attempted(key, "command", "; ".join(command for _, command in commands))
        yield from (Used(key, call) for call in _skills_read_by(text))
    elif kind == "message":
        yield from (Used(key, call) for call in _injected_skill(item))
    elif kind.endswith("_call_output"):
        output = text_of(item.get("output"))
        yield Returned(key, output)
        if "session" in output and (running := _STILL_RUNNING.search(output)):  # The search is slow on long output.
            yield Detached(key, running[1])


def _skills_read_by(call: str) -> list[Call]:
    """The skills that a call's arguments or script read. A legacy thread has no item for the command itself."""
    if SKILL_FILE not in call:
        return []
    folder = _WORKDIR.search(call)
    lines = [command for _, command in _COMMAND.findall(call)]
    lines = [line.replace('\\"', '"').replace("\\n", "\n") for line in lines]
    lines += strings(parse_object(call).get("command"))[-1:]
    return [read for line in lines for read in skills_read(line, folder[1] if folder else "")]


def _from_item(row: Row, turn: object, item: dict[str, Any]) -> Iterator[Entry]:
    at = str(row.get("timestamp") or "")
    text = text_of(_without_skills(item.get("content")))
    if str(item.get("id")).startswith(_LEGACY_ID):  # When Codex migrates such an item, only its time is kept.
        turn = at
        item = item | {"id": f"{item.get('type')} {len(text)}"}
    key = f"item {turn} {item.get('id')}"
    if item.get("type") == "UserMessage":
        yield TurnBegan(str(turn), at, position=_number(row.get("ordinal")))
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


def _without_skills(content: object) -> object:
    if isinstance(content, list):
        return [part for part in tables(content) if part.get("type") != "skill"]
    return content


def _tools_used(item: dict[str, Any], text: str) -> Sequence[Call]:
    match item.get("type"):
        case "UserMessage":
            return skills_mentioned(text)
        case "McpToolCall":
            return [Call("mcp", f"mcp__{as_id_part(str(item.get('server')))}__{as_id_part(str(item.get('tool')))}")]
        case "CommandExecution":
            return skills_read(_command_of(item), str(item.get("cwd") or ""))
    return ()


def _number(value: object) -> int:
    return value if isinstance(value, int) else 0


def _steps_of_item(key: str, item: dict[str, Any], result: CallResult) -> Iterator[Entry]:
    """The steps of the work in an item. Codex writes an item only once it has ended."""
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


def latest_results(rollout: Path | None, awaited: str) -> list[CallResult]:
    """The results of the turn's last few calls, oldest first. Wait briefly for the call with the id `awaited`.

    They are read from the rollout because no hook says how a call ended, and a failed MCP call runs no hook at all.
    """
    if rollout is None or not rollout.is_file():
        return []
    recent = _recent_results(rollout)
    for pause in RETRY_PAUSES:
        if not awaited or any(result.id == awaited for result in recent):
            break
        time.sleep(pause)
        recent = _recent_results(rollout)
    return recent


def _command_of(item: dict[str, Any]) -> str:
    words = strings(item.get("command"))
    return words[2] if len(words) == 3 and words[1] in ("-lc", "-c", "-Command") else " ".join(words)


def _result_of(item: dict[str, Any]) -> CallResult | None:
    key = str(item.get("id"))
    state = _STATES.get(str(item.get("status")), "unknown")
    match item.get("type"):
        case "CommandExecution":
            return CallResult(key, "Bash", "shell", _command_of(item), text_of(item.get("aggregated_output")), state)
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


def _recent_results(rollout: Path) -> list[CallResult]:
    # Read back to the last turn's end, not to this turn's start: a slow command may have finished in between.
    lines = takewhile(lambda line: not _TURN_END.search(line[:200]), lines_backwards(rollout))
    completed = (parse_object(line) for line in lines if b'"item_completed"' in line[:200])
    found = (_result_of(table(table(row.get("payload")).get("item"))) for row in completed)
    return list(islice(filter(None, found), RECENT_CALLS))[::-1]
