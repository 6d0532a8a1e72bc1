"""Copies what is new in a transcript into the archive. Any process may do so at any time, and repeats are safe.

A turn that a pause touched, or that the user took back, is left out.
"""

import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from anyio import to_thread

from spotter.catalog.checkouts import all_checkouts
from spotter.handoff import conversations, dialogue
from spotter.handoff.conversations import ArchivedConversation
from spotter.hosts.base import Host
from spotter.project import Project
from spotter.store.database import Database
from spotter.store.mutes import pauses_of
from spotter.support.json_values import parse_object, timestamp_of
from spotter.support.shell import is_search
from spotter.support.text import clip, one_line
from spotter.transcripts.entries import (
    Answered,
    Attempted,
    Branched,
    Called,
    Detached,
    Entry,
    Finished,
    Interrupted,
    Replied,
    Returned,
    Said,
    Step,
    TaskChanged,
    TasksListed,
    TurnBegan,
)
from spotter.transcripts.jsonl import Row, written_at

BATCH_BYTES = 1024 * 1024
LINE_BYTES = 64 * 1024 * 1024
FINGERPRINT_BYTES = 200
SAVED_OUTPUT_BYTES = 16 * 1024 * 1024

SUBJECT_CHARS = 200


async def catch_up(archive: Database, project: Project, behind: Iterable[ArchivedConversation]) -> None:
    for conversation in behind:
        while await _archive_batch(archive, project, conversation.id):
            continue
        _leave_out_private_turns(archive, project, conversation)  # Also without new rows, as a rewind adds none.


def _leave_out_private_turns(archive: Database, project: Project, conversation: ArchivedConversation) -> None:
    """Delete the messages, calls and steps of paused and withdrawn turns. The turns' rows stay, to keep the order."""
    checkouts = project.checkouts
    if conversation.project not in checkouts:
        checkouts = [str(checkout) for checkout in all_checkouts(Path(conversation.project))]
    pauses = pauses_of(project.db, checkouts, conversation.key)
    sql = "SELECT id, at, last_at, is_undone FROM turns WHERE conversation = ? AND last_at IS NOT NULL"
    private = [
        number
        for number, at, last_at, is_undone in archive.query(sql, conversation.id)
        if is_undone or pauses.overlap(timestamp_of(at) or last_at, last_at)
    ]
    for table in ("messages", "calls", "steps") if private else ():
        archive.erase(f"DELETE FROM {table} WHERE turn IN (SELECT value FROM json_each(?))", json.dumps(private))


async def _archive_batch(archive: Database, project: Project, number: int) -> bool:
    """Archive some rows, and return whether more may be left. Reading comes before the lock, to keep that short."""
    before = conversations.get(archive, number)
    if not before or not before.transcript or not os.path.isfile(before.transcript):  # noqa: PTH113 - never raises
        return False
    batch = await to_thread.run_sync(_read_batch, project.host, Path(before.transcript), before)
    if not batch.last_bytes:
        return False
    with archive.transaction():
        now = conversations.get(archive, number)
        if not now or (now.read_to, now.read_last) != (before.read_to, before.read_last):
            return True  # Another task or process archived these lines meanwhile.
        for at, entry in batch.entries:
            _archive_entry(archive, number, entry, batch.whole_outputs)
            if isinstance(entry, Said | Called | Returned):
                archive.update("turns", _current_turn(archive, number), last_at=at or time.time())
        _leave_out_private_turns(archive, project, now)
        archive.update("conversations", number, read_to=batch.end_offset, read_last=batch.last_bytes)
    return batch.size >= BATCH_BYTES


@dataclass
class _Batch:
    end_offset: int
    last_bytes: bytes = b""
    size: int = 0
    entries: list[tuple[float, Entry]] = field(default_factory=list)
    """Each entry with the time of its row, or 0 if the row has none."""
    whole_outputs: dict[str, str] = field(default_factory=dict)
    """The full output of each call for which the transcript holds only a preview, by the call's key."""


def _read_batch(host: Host, path: Path, conversation: ArchivedConversation) -> _Batch:
    batch = _Batch(conversation.read_to)
    with path.open("rb") as file:
        file.seek(batch.end_offset - len(conversation.read_last))
        if file.read(len(conversation.read_last)) != conversation.read_last:  # The file was rewritten.
            batch.end_offset = file.seek(0)
        while batch.size < BATCH_BYTES:
            line = file.readline(LINE_BYTES)
            row: Row = {}
            if line.endswith(b"\n"):
                row = parse_object(line)
                entries = list(host.transcripts.entries(row, path))
            elif len(line) == LINE_BYTES:
                text = f"[A line of the transcript, at byte {batch.end_offset}, is too long to archive.]"
                entries = [Called(text, "host", ""), Returned(text, text)]
            else:
                break
            for entry in entries:
                if isinstance(entry, Attempted) and entry.kind == "command" and is_search(entry.subject):
                    entry.kind = "search"  # Only now is the whole line at hand.
                if isinstance(entry, Returned) and entry.saved_at and (output := _saved_output(entry.saved_at)):
                    batch.whole_outputs[entry.key] = output
                    batch.size += len(output)
            batch.entries += [(written_at(row), entry) for entry in entries]
            batch.end_offset += len(line)
            batch.size += len(line)
            batch.last_bytes = line[-FINGERPRINT_BYTES:]
    return batch


def _saved_output(path: Path) -> str:
    with suppress(OSError):  # On failure the preview is archived, which says where the output was.
        if path.is_file() and not path.is_symlink() and path.stat().st_size <= SAVED_OUTPUT_BYTES:
            return path.read_bytes().decode("utf-8", "replace")
    return ""


def _archive_entry(archive: Database, conversation: int, entry: Entry, whole_outputs: dict[str, str]) -> None:
    match entry:
        case TurnBegan():
            _begin_turn(archive, conversation, entry)
        case Branched():
            _branch(archive, conversation, entry)
        case Interrupted():
            archive.update("turns", _current_turn(archive, conversation), is_interrupted=True)
        case Replied():
            _archive_reply(archive, conversation, entry)
        case Answered(key, text):
            _archive_entry(archive, conversation, Said(key, "user", text), whole_outputs)
        case Said(key, role, text):
            sql = "INSERT OR IGNORE INTO messages (conversation, key, turn, role, text) VALUES (?, ?, ?, ?, ?)"
            archive.query(sql, conversation, key, _current_turn(archive, conversation), role, text)
        case Called(key, tool, text=text):
            sql = "INSERT OR IGNORE INTO calls (conversation, key, turn, tool, input) VALUES (?, ?, ?, ?, ?)"
            archive.query(sql, conversation, key, _current_turn(archive, conversation), tool, text)
        case Returned(key, shown):
            output = whole_outputs.get(key, shown)
            sql = "UPDATE calls SET output = ?, output_chars = ? WHERE conversation = ? AND key = ? AND output IS NULL"
            archive.query(sql, output, len(output), conversation, key)
        case Attempted() | Detached() | Finished() | TaskChanged() | TasksListed():
            _archive_step(archive, conversation, _current_turn(archive, conversation), entry)


def _archive_reply(archive: Database, conversation: int, reply: Replied) -> None:
    """Quote a reply with its question, unless the host's own record of the dialog is quoted already."""
    sql = "SELECT subject, turn FROM steps WHERE conversation = ? AND key = ? AND kind = 'question'"
    for question, turn in archive.query(sql, conversation, reply.key):
        answered = Answered.to_question(reply.key, question, reply.answer)
        if not archive.query("SELECT 1 FROM messages WHERE turn = ? AND text = ?", turn, answered.text):
            _archive_entry(archive, conversation, answered, {})


def _begin_turn(archive: Database, conversation: int, turn: TurnBegan) -> None:
    if archive.query("SELECT 1 FROM turns WHERE conversation = ? AND key = ?", conversation, turn.key):
        return
    replaced = "SELECT min(id) FROM turns WHERE conversation = ? AND follows = ?"
    if first := archive.query(replaced, conversation, turn.follows)[0][0]:
        archive.query("UPDATE turns SET is_undone = 1 WHERE conversation = ? AND id >= ?", conversation, first)
    archive.insert(
        "turns", conversation=conversation, key=turn.key, at=turn.at, follows=turn.follows, position=turn.position
    )


def _branch(archive: Database, conversation: int, branch: Branched) -> None:
    if branch.position:
        sql = "UPDATE turns SET is_undone = 1 WHERE conversation = ? AND position >= ?"
        archive.query(sql, conversation, branch.position)
    own = conversations.get(archive, conversation)
    if own and not own.predecessor and (source := conversations.find(archive, own.host, branch.source)):
        archive.update("conversations", conversation, predecessor=source.id, forked_at=branch.position)


def _current_turn(archive: Database, conversation: int) -> int:
    """The id of the turn that new rows belong to. Rows that come before any prompt get a turn of their own."""
    latest = dialogue.latest_turn(archive, conversation)
    return latest or archive.insert("turns", conversation=conversation, key="", at="")


def _archive_step(archive: Database, conversation: int, turn: int, entry: Step) -> None:
    match entry:
        case Attempted(key, kind, subject):
            _add_step(archive, conversation, turn, key, kind, subject)
        case Detached(key, job):
            sql = """UPDATE steps SET state = 'running', job = ?
                     WHERE conversation = ? AND key = ? AND state = 'attempted' AND kind != 'poll'"""
            archive.query(sql, job, conversation, key)
        case Finished(key, outcome):
            archive.query("UPDATE steps SET state = ? WHERE conversation = ? AND key = ?", outcome, conversation, key)
            sql = "SELECT subject FROM steps WHERE conversation = ? AND key = ? AND kind = 'poll'"
            job = next((row[0] for row in archive.query(sql, conversation, key)), key)
            # A job outlives a `/clear`, so another conversation may hear of its end.
            archive.query("UPDATE steps SET state = ? WHERE state = 'running' AND job = ?", outcome, job)
        case TaskChanged():
            _change_task(archive, conversation, turn, entry)
        case TasksListed(key, subjects):
            archive.query("UPDATE steps SET state = 'closed' WHERE conversation = ? AND kind = 'task'", conversation)
            for number, subject in enumerate(subjects):
                _change_task(archive, conversation, turn, TaskChanged(f"{key} {number}", subject, is_open=True))
    if isinstance(entry, TaskChanged | TasksListed):  # A blank task marks that the list was in use, even if empty.
        _add_step(archive, conversation, turn, f"tasks in turn {turn}", "task", "")


def _add_step(archive: Database, conversation: int, turn: int, key: str, kind: str, subject: str) -> None:
    sql = "INSERT OR IGNORE INTO steps (conversation, key, turn, kind, subject) VALUES (?, ?, ?, ?, ?)"
    archive.query(sql, conversation, key, turn, kind, clip(one_line(subject), SUBJECT_CHARS))


def _change_task(archive: Database, conversation: int, turn: int, task: TaskChanged) -> None:
    """A new subject takes the place of the old, and belongs to this turn, so that it is left out if this turn is."""
    key = f"task {task.key}"
    where = "WHERE conversation = ? AND key = ?"
    if task.subject is not None:
        _add_step(archive, conversation, turn, key, "task", task.subject)
        subject = clip(one_line(task.subject), SUBJECT_CHARS)
        archive.query(f"UPDATE steps SET subject = ?, turn = ? {where}", subject, turn, conversation, key)
    if task.is_open is not None:
        archive.query(f"UPDATE steps SET state = ? {where}", "open" if task.is_open else "closed", conversation, key)
