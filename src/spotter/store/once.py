"""What may happen only once in a conversation, however many workers serve it."""

import time

from spotter.store.database import Database


def claim(db: Database, conversation: str, key: str) -> bool:
    """True for the first caller only."""
    return bool(db.change("INSERT OR IGNORE INTO once VALUES (?, ?, ?)", conversation, key, time.time()))


def renew(db: Database, conversation: str, key: str) -> None:
    """Claim it as of now, whoever did before. Claims expire."""
    db.replace("once", conversation=conversation, key=key, created_at=time.time())


def is_claimed(db: Database, conversation: str, key: str) -> bool:
    return bool(db.query("SELECT 1 FROM once WHERE conversation = ? AND key = ?", conversation, key))
