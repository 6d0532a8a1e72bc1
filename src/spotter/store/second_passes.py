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
    sql = "UPDATE findings SET was_sent = 1 WHERE conversation = ? AND NOT was_sent AND created_at > ? RETURNING id"
    return [row[0] for row in db.query(sql, conversation, time.time() - QUEUE_SECONDS)]
