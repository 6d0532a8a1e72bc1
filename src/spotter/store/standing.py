"""Standing instructions: what the user said should hold for the rest of a conversation."""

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
