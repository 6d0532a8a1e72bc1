"""Standing instructions: what the user said should hold for the rest of a conversation, or always in a project."""

import time
from typing import NamedTuple

from spotter.store.database import Database


class Instruction(NamedTuple):
    number: int
    text: str
    was_asked_for: bool
    """True if the user added the instruction with the command, and false if it was captured from a prompt."""
    is_private: bool = False
    """True if the instruction was typed during a pause, so that no judge may see it."""
    typed_at: float = 0
    """When the instruction's prompt entered this conversation, or 0 if it was not captured from one here."""
    always_id: int | None = None
    """Set if this is the conversation's copy of an `AlwaysInstruction`."""


class AlwaysInstruction(NamedTuple):
    """An instruction for all of the user's conversations in a project. Each gets a copy, under a number of its own."""

    id: int
    text: str
    is_private: bool


def of_project(db: Database, repository: str) -> list[AlwaysInstruction]:
    sql = "SELECT id, text, is_private FROM always WHERE repository = ? ORDER BY id"
    return [AlwaysInstruction(*row) for row in db.query(sql, repository)]


def add_always(db: Database, repository: str, text: str, is_private: bool) -> int:
    return db.insert("always", repository=repository, text=text, is_private=is_private)


def remove_always(db: Database, always_id: int) -> None:
    """Remove it from the project, and from every conversation."""
    db.erase("DELETE FROM always WHERE id = ?", always_id)
    db.erase("DELETE FROM standing WHERE always_id = ?", always_id)


def of_conversation(db: Database, conversation: str) -> list[Instruction]:
    sql = f"SELECT {', '.join(Instruction._fields)} FROM standing WHERE conversation = ? ORDER BY number"
    return [Instruction(*row) for row in db.query(sql, conversation)]


def put(db: Database, conversation: str, instruction: Instruction) -> None:
    db.replace("standing", conversation=conversation, said_at=time.time(), **instruction._asdict())


def remove(db: Database, conversation: str, instruction: Instruction) -> None:
    db.erase("DELETE FROM standing WHERE conversation = ? AND number = ?", conversation, instruction.number)


def note_said(db: Database, conversation: str) -> None:
    """Postpone the expiry of a conversation's instructions, so that only an idle conversation loses them."""
    db.change("UPDATE standing SET said_at = ? WHERE conversation = ?", time.time(), conversation)
