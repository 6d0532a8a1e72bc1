"""What the user said should hold for the rest of a conversation."""

import time
from typing import NamedTuple

from spotter.store.database import Database


class Instruction(NamedTuple):
    number: int
    text: str
    was_asked_for: bool
    """The user had it kept by the command. Any other was captured from a prompt."""
    is_private: bool = False
    """It was typed during a pause, so no judge may see it."""
    typed_at: float = 0
    """When the prompt that it was captured from entered this conversation. Otherwise 0."""


def of_conversation(db: Database, conversation: str) -> list[Instruction]:
    sql = f"SELECT {', '.join(Instruction._fields)} FROM standing WHERE conversation = ? ORDER BY number"
    return [Instruction(*row) for row in db.query(sql, conversation)]


def put(db: Database, conversation: str, instruction: Instruction) -> None:
    db.replace("standing", conversation=conversation, said_at=time.time(), **instruction._asdict())


def remove(db: Database, conversation: str, instruction: Instruction) -> None:
    db.erase("DELETE FROM standing WHERE conversation = ? AND number = ?", conversation, instruction.number)


def note_said(db: Database, conversation: str) -> None:
    """Mark a conversation's instructions as fresh. They expire only once it has been left alone."""
    db.change("UPDATE standing SET said_at = ? WHERE conversation = ?", time.time(), conversation)
