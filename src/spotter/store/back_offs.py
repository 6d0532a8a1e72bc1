"""How a judge has been failing. It is stored so that it outlives an idle worker."""

import time
from dataclasses import asdict, dataclass

from spotter.store.database import Database


@dataclass(frozen=True)
class BackOff:
    """All of it counts from the judge's last answer."""

    failures: int = 0
    called_off: int = 0
    unanswered_seconds: float = 0
    """How long the calls that were called off had been open, together."""
    retry_at: float = 0


def get(db: Database, key: str) -> BackOff:
    rows = db.query("SELECT failures, called_off, unanswered_seconds, retry_at FROM back_offs WHERE key = ?", key)
    return BackOff(*rows[0]) if rows else BackOff()


def save(db: Database, key: str, back_off: BackOff) -> None:
    db.replace("back_offs", key=key, changed_at=time.time(), **asdict(back_off))


def clear(db: Database, key: str) -> None:
    db.change("DELETE FROM back_offs WHERE key = ?", key)
