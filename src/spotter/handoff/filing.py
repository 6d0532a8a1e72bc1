"""Copies what is new in a transcript into the archive. Any process may do it at any time, or twice."""

import os
from collections.abc import Iterable
from pathlib import Path

from anyio import to_thread

from spotter.handoff import conversations, dialogue, steps
from spotter.handoff.conversations import ArchivedConversation
from spotter.hosts.base import Host
from spotter.hosts.entries import (
    Attempted,
    Branched,
    Called,
    Compacted,
    Detached,
    Entry,
    Finished,
    Interrupted,
    Returned,
    Said,
    TurnBegan,
)
from spotter.store.database import Database

BATCH_BYTES = 1024 * 1024
LINE_BYTES = 64 * 1024 * 1024
FINGERPRINT_BYTES = 200


async def catch_up(archive: Database, host: Host, behind: Iterable[ArchivedConversation]) -> None:
    for conversation in behind:
        while await _file_batch(archive, host, conversation.id):
            continue


async def _file_batch(archive: Database, host: Host, number: int) -> bool:
    """Whether more may be left. The lock is taken only after the reading, so hooks hardly wait for it."""
    before = conversations.get(archive, number)
    if not before or not before.transcript or not os.path.isfile(before.transcript):  # noqa: PTH113 - never raises
        return False
    entries, end, last, is_full = await to_thread.run_sync(_read_batch, host, Path(before.transcript), before)
    if not last:
        return False
    with archive.transaction():
        now = conversations.get(archive, number)
        if not now or (now.read_to, now.read_last) != (before.read_to, before.read_last):
            return True  # Someone else filed these lines meanwhile.
        for entry in entries:
            _file(archive, number, entry)
        archive.update("conversations", number, read_to=end, read_last=last)
    return is_full


def _read_batch(host: Host, path: Path, conversation: ArchivedConversation) -> tuple[list[Entry], int, bytes, bool]:
    """The new entries, where they end, the bytes just before that, and whether the batch is full."""
    entries: list[Entry] = []
    end, last, size = conversation.read_to, b"", 0
    with path.open("rb") as file:
        file.seek(end - len(conversation.read_last))
        if file.read(len(conversation.read_last)) != conversation.read_last:  # The file was rewritten.
            end = file.seek(0)
        while size < BATCH_BYTES:
            line = file.readline(LINE_BYTES)
            if line.endswith(b"\n"):
                found = list(host.entries(line, path))
            elif len(line) == LINE_BYTES:
                found = _too_long(end)
            else:
                break
            entries += found
            end, last = end + len(line), line[-FINGERPRINT_BYTES:]
            # A short line may stand for a long output in another file.
            output_chars = sum(len(entry.output) for entry in found if isinstance(entry, Returned))
            size += max(len(line), output_chars)
    return entries, end, last, size >= BATCH_BYTES


def _too_long(position: int) -> list[Entry]:
    text = f"[A line of the transcript, at byte {position}, is too long to archive.]"
    return [Called(text, "host", "", 0), Returned(text, text, 0)]


def _file(archive: Database, conversation: int, entry: Entry) -> None:
    def count(column: str, chars: int, sql: str, *values: str | int) -> None:
        if archive.change(sql, *values):
            archive.query(f"UPDATE conversations SET {column} = {column} + ? WHERE id = ?", chars, conversation)

    match entry:
        case TurnBegan():
            _begin_turn(archive, conversation, entry)
        case Branched():
            _branch(archive, conversation, entry)
        case Interrupted():
            archive.update("turns", _current_turn(archive, conversation), is_interrupted=True)
        case Said(key, role, text):
            sql = "INSERT OR IGNORE INTO messages (conversation, key, turn, role, text) VALUES (?, ?, ?, ?, ?)"
            count("dialogue_chars", len(text), sql, conversation, key, _current_turn(archive, conversation), role, text)
        case Called(key, tool, given, chars):
            sql = "INSERT OR IGNORE INTO calls (conversation, key, turn, tool, input) VALUES (?, ?, ?, ?, ?)"
            count("traffic_chars", chars, sql, conversation, key, _current_turn(archive, conversation), tool, given)
        case Returned(key, output, chars):
            sql = "UPDATE calls SET output = ?, output_chars = ? WHERE conversation = ? AND key = ? AND output IS NULL"
            count("traffic_chars", chars, sql, output, len(output), conversation, key)
        case Attempted() | Detached() | Finished():
            steps.file(archive, conversation, _current_turn(archive, conversation), entry)
        case Compacted():
            archive.update("conversations", conversation, dialogue_chars=0, traffic_chars=0)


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
    """What comes before any prompt gets a turn of its own."""
    latest = dialogue.latest_turn(archive, conversation)
    return latest or archive.insert("turns", conversation=conversation, key="", at="")
