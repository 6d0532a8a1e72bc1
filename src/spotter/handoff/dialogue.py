"""Reads the archive's turns, and the work's state: changed files, the last failure, jobs and open tasks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from spotter import prompts
from spotter.handoff.conversations import ArchivedConversation
from spotter.store.database import Database
from spotter.transcripts.entries import Role

TASK_LIST_TURNS = 20
"""A task list that the agent has not touched for this many turns counts as abandoned."""

_FAILURES = (("command", "failed"), ("command", "failed_silently"), ("search", "failed"))


@dataclass(frozen=True)
class ArchivedTurn:
    id: int
    messages: tuple[tuple[Role, str], ...]
    calls: int
    is_interrupted: bool

    @property
    def is_unanswered(self) -> bool:
        return not (self.said_by("agent") or self.calls or self.is_interrupted)

    def said_by(self, role: Role) -> list[str]:
        return [text for speaker, text in self.messages if speaker == role]


def turn(archive: Database, number: int) -> ArchivedTurn:
    rows = archive.query("SELECT role, text FROM messages WHERE turn = ? ORDER BY id", number)
    calls = archive.query("SELECT count(*) FROM calls WHERE turn = ?", number)[0][0]
    is_interrupted = bool(archive.query("SELECT 1 FROM turns WHERE id = ? AND is_interrupted", number))
    return ArchivedTurn(number, tuple((role, text) for role, text in rows), calls, is_interrupted)


def _as_typed(found: ArchivedTurn) -> ArchivedTurn:
    """Strip an editor's context from a turn's prompts. The archive keeps it, but a briefing has no room for it."""
    messages = ((role, prompts.separate(text).in_full if role == "user" else text) for role, text in found.messages)
    return replace(found, messages=tuple((role, text) for role, text in messages if text))


def kept_turns(
    archive: Database, lineage: Sequence[ArchivedConversation], oldest_first: bool = False
) -> Iterator[ArchivedTurn]:
    """Yield the turns to quote, by default newest first. Rewound turns and Spotter's own commands are skipped."""
    sql = """SELECT id FROM turns WHERE conversation = ? AND NOT is_undone AND coalesce(position < ?, 1)
        ORDER BY id DESC"""
    ends = [None, *(conversation.forked_at for conversation in lineage)]
    numbers = [row[0] for c, end in zip(lineage, ends, strict=False) for row in archive.query(sql, c.id, end)]
    for number in reversed(numbers) if oldest_first else numbers:
        found = _as_typed(turn(archive, number))
        if found.messages and not prompts.own_command(found.messages[0][1]):
            yield found


def requests(archive: Database, lineage: Sequence[ArchivedConversation], oldest_first: bool = False) -> Iterator[str]:
    """Yield the user's messages that are requests in their own right."""
    for found in kept_turns(archive, lineage, oldest_first):
        said = found.said_by("user")
        yield from filter(prompts.is_request, said if oldest_first else reversed(said))


def opening(archive: Database, lineage: Sequence[ArchivedConversation]) -> str:
    return next(requests(archive, lineage, oldest_first=True), "")


def latest_turn(archive: Database, conversation: int) -> int:
    return archive.query("SELECT max(id) FROM turns WHERE conversation = ?", conversation)[0][0] or 0


def lost_its_briefing(archive: Database, own: ArchivedConversation, was_answered: bool) -> bool:
    """Whether the prompt that carried the briefing was replaced or got no answer. The host then drops the briefing."""
    sql = "SELECT id, is_undone, follows FROM turns WHERE conversation = ? AND id > ? ORDER BY id LIMIT 1"
    for number, is_undone, follows in archive.query(sql, own.id, own.briefed_after):
        return bool(is_undone or (follows and not was_answered and turn(archive, number).is_unanswered))
    return False


@dataclass(frozen=True)
class FailedCommand:
    command: str
    turn: int
    has_passed_since: bool


@dataclass(frozen=True)
class Progress:
    """The state of the work. In each list the latest comes first."""

    files: list[str]
    failure: FailedCommand | None
    jobs: list[str]
    tasks: list[str]
    """The open items of the task list, in its own order."""


def progress(archive: Database, lineage: Sequence[ArchivedConversation]) -> Progress:
    sql = "SELECT * FROM steps WHERE conversation = ? AND state != 'attempted' ORDER BY id DESC"
    files = []
    jobs = []
    passed = set()
    failure = None
    for conversation in lineage:
        for step in archive.query(sql, conversation.id):
            subject = step["subject"]
            kind = step["kind"]
            state = step["state"]
            if state == "running":
                jobs.append(f"{'agent' if kind == 'agent' else 'command'} {step['job']}: {subject}")
            elif (kind, state) == ("file", "succeeded"):
                files.append(subject.removeprefix(f"{conversation.project}/"))
            elif kind in ("command", "search") and state == "succeeded":
                passed.add(subject)
            elif (kind, state) in _FAILURES and failure is None:
                failure = FailedCommand(subject, step["turn"], subject in passed)
    return Progress(list(dict.fromkeys(files)), failure, jobs, _open_tasks(archive, lineage))


def _open_tasks(archive: Database, lineage: Sequence[ArchivedConversation]) -> list[str]:
    """The open items of the task list. They are handed over once, since the next conversation cannot close them."""
    sql = "SELECT subject, state, turn FROM steps WHERE conversation = ? AND kind = 'task' ORDER BY id"
    idle_turns = 0
    for conversation in lineage:
        tasks = archive.query(sql, conversation.id)
        touched_in = max((task["turn"] for task in tasks), default=0)
        latest = islice(kept_turns(archive, [conversation]), TASK_LIST_TURNS)
        idle_turns += sum(found.id > touched_in for found in latest)
        if idle_turns >= TASK_LIST_TURNS:
            break
        if tasks:
            return [task["subject"] for task in tasks if task["state"] == "open"]
        is_fork = conversation.forked_at is not None  # A fork goes on with its source's list.
        if idle_turns and not is_fork:
            break
    return []
