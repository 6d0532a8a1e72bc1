"""Notices and claims, which make something happen only once however many workers serve a conversation.

A background task posts a notice, and a later hook shows it.
"""

import time
from typing import NamedTuple

from spotter.model import Period
from spotter.store.database import Database

ANY_CONVERSATION = ""


def post(db: Database, scope: str, topic: str, text: str) -> None:
    if not db.query("SELECT 1 FROM notices WHERE scope = ? AND topic = ?", scope, topic):
        db.query("INSERT OR IGNORE INTO notices VALUES (?, ?, ?, ?, 0)", scope, topic, text, time.time())


class Notice(NamedTuple):
    scope: str
    topic: str
    text: str


def untold(db: Database, conversation: str, is_headless: bool) -> list[Notice]:
    """The notices still to be shown in a conversation. A headless one does not get those for `ANY_CONVERSATION`."""
    scopes = conversation, conversation if is_headless else ANY_CONVERSATION
    sql = "SELECT scope, topic, text FROM notices WHERE scope IN (?, ?) AND NOT told ORDER BY rowid"
    return [Notice(*row) for row in db.query(sql, *scopes)]


def mark_told(db: Database, notice: Notice) -> bool:
    """Mark a notice as told. It returns True for the first caller only."""
    sql = "UPDATE notices SET told = 1 WHERE scope = ? AND topic = ? AND NOT told"
    return bool(db.change(sql, notice.scope, notice.topic))


def claim_once(db: Database, conversation: str, key: str) -> bool:
    """Claim a topic. It returns True for the first caller only."""
    return bool(db.change("INSERT OR IGNORE INTO once VALUES (?, ?, ?)", conversation, key, time.time()))


def renew_claim(db: Database, conversation: str, key: str) -> None:
    """Claim a topic even if it is already claimed, which postpones the claim's expiry."""
    db.replace("once", conversation=conversation, key=key, created_at=time.time())


def release_claims(db: Database, conversation: str, period: Period) -> None:
    """Release the topics that were claimed in a part of the conversation that the user took back."""
    db.change("DELETE FROM once WHERE conversation = ? AND created_at BETWEEN ? AND ?", conversation, *period)


def is_claimed(db: Database, conversation: str, key: str) -> bool:
    return bool(db.query("SELECT 1 FROM once WHERE conversation = ? AND key = ?", conversation, key))
