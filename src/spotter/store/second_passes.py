"""Results of second passes, and which findings each was about."""

import json
import time
from collections.abc import Iterable
from typing import Any

from spotter.store.database import Database
from spotter.store.retention import QUEUE_SECONDS


def add(db: Database, record: str, findings: Iterable[int]) -> None:
    db.insert("second_passes", created_at=time.time(), findings=json.dumps(list(findings)), record=record)


def of_finding(db: Database, finding: int, limit: int) -> list[dict[str, Any]]:
    sql = "SELECT record FROM second_passes p, json_each(p.findings) WHERE value = ? ORDER BY p.id DESC LIMIT ?"
    return [json.loads(row[0]) for row in db.query(sql, finding, limit)]


def claim_unsent(db: Database, conversation: str) -> list[int]:
    where = "WHERE conversation = ? AND NOT was_sent AND created_at > ?"
    since = time.time() - QUEUE_SECONDS
    with db.transaction():
        rows = db.query(f"SELECT id FROM findings {where}", conversation, since)
        db.change(f"UPDATE findings SET was_sent = 1 {where}", conversation, since)
    return [row[0] for row in rows]
