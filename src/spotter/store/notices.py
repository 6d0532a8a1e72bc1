"""What happens only once, however many workers serve a conversation. A task posts a notice, and a hook shows it."""

import time

from spotter.store.database import Database

ANY_CONVERSATION = ""


def post(db: Database, scope: str, topic: str, text: str) -> None:
    if not db.query("SELECT 1 FROM notices WHERE scope = ? AND topic = ?", scope, topic):
        db.query("INSERT OR IGNORE INTO notices VALUES (?, ?, ?, ?, 0)", scope, topic, text, time.time())


def take(db: Database, conversation: str, is_headless: bool) -> list[str]:
    """Take a conversation's untold notices. Those for any conversation are left for one that a person reads."""
    scopes = conversation, conversation if is_headless else ANY_CONVERSATION
    where = "WHERE scope IN (?, ?) AND NOT told"
    if not db.query(f"SELECT 1 FROM notices {where}", *scopes):
        return []  # The usual case takes no write lock.
    with db.transaction():
        rows = db.query(f"SELECT text FROM notices {where} ORDER BY rowid", *scopes)
        db.change(f"UPDATE notices SET told = 1 {where}", *scopes)
    return [row[0] for row in rows]


def claim_once(db: Database, conversation: str, key: str) -> bool:
    """Claim a topic. It returns True for the first caller only."""
    return bool(db.change("INSERT OR IGNORE INTO once VALUES (?, ?, ?)", conversation, key, time.time()))


def renew_claim(db: Database, conversation: str, key: str) -> None:
    """Claim it as of now, whoever did before. Claims expire."""
    db.replace("once", conversation=conversation, key=key, created_at=time.time())


def is_claimed(db: Database, conversation: str, key: str) -> bool:
    return bool(db.query("SELECT 1 FROM once WHERE conversation = ? AND key = ?", conversation, key))
