"""What may happen only once in a conversation, however many workers serve it."""

import time

from spotter.store.database import Database


def claim(db: Database, conversation: str, key: str) -> bool:
    """True for the first caller only."""
    return bool(db.change("INSERT OR IGNORE INTO once VALUES (?, ?, ?)", conversation, key, time.time()))
