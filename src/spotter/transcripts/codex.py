"""Codex's transcripts, or rollouts: where they are, and what is looked up in them. `codex_rows` reads their rows."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from spotter.catalog.checkouts import signs_of_repository
from spotter.catalog.disk import Disk
from spotter.events import Call, CallResult, Event
from spotter.model import Period
from spotter.support.json_values import parse_object, strings, table, tables, text_field
from spotter.transcripts import codex_windows
from spotter.transcripts.base import LastSeen, PastConversation, Transcripts
from spotter.transcripts.codex_rows import entries_of, injected_skill, item_in, number_of, result_of
from spotter.transcripts.entries import (
    Entry,
)
from spotter.transcripts.jsonl import Row, lines_backwards, rows, written_at
from spotter.transcripts.turns import changed_since, conversation_in

_ACCEPTED_PLAN = re.compile(r"Read the approved plan at .{0,1000}?[/\\]([\w-]{36})[/\\]approved-plan\.md")
PLAN_SECONDS = 7 * 24 * 3600
MAX_ROLLOUTS = 50
LAST_ROWS = 30

RECENT_CALLS = 6
# Codex writes the rollout separately, usually but not always some milliseconds before the hook runs.
RETRY_PAUSES = (0.005, 0.02, 0.05)

_TURN_END = re.compile(rb'"(?:task_complete|turn_aborted)"')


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
            if cut_at := written_at(_row_at(old, number_of(base.get("end_byte_offset")))):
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
                found += injected_skill(table(parse_object(line).get("payload")))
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
        return entries_of(row, transcript)

    def planned_in(self, prompt: str) -> str:
        """Find the latest rollout that ends with the plan which the prompt refers to."""
        attached = _ACCEPTED_PLAN.match(prompt)
        if not attached:
            return ""
        plan = (Disk().text(self._home() / "attachments" / attached[1] / "approved-plan.md") or "").strip()
        rollouts = changed_since((self._home() / "sessions").rglob("rollout-*.jsonl"), time.time() - PLAN_SECONDS)
        for rollout in islice(rollouts, MAX_ROLLOUTS) if plan else ():
            items = (item_in(parse_object(line)) for line in islice(lines_backwards(rollout), LAST_ROWS))
            if any(item.get("type") == "Plan" and text_field(item, "text").strip() == plan for item in items):
                return text_field(table(_row_at(rollout, 0).get("payload")), "id")
        return ""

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


def _part_text(item: dict[str, Any], key: str) -> str:
    return "\n".join(strings([part.get(key) for part in tables(item.get("content"))]))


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


def _recent_results(rollout: Path) -> list[CallResult]:
    # Read back to the last turn's end, not to this turn's start: a slow command may have finished in between.
    lines = takewhile(lambda line: not _TURN_END.search(line[:200]), lines_backwards(rollout))
    completed = (parse_object(line) for line in lines if b'"event_msg"' in line[:200])
    found = map(result_of, map(item_in, completed))
    return list(islice(filter(None, found), RECENT_CALLS))[::-1]
