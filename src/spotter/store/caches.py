"""What can be derived again: servers' tool lists, tools seen in transcripts, and embeddings."""

import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

from spotter.model import Tool
from spotter.store.database import Database

_BATCH = 500


class ListedTool(NamedTuple):
    name: str
    description: str
    always_loaded: bool = False
    is_untyped: bool = False
    """Its input is not declared as an object."""


@dataclass(frozen=True)
class Probe:
    """The last attempt to list a server's tools, and the last list that it gave."""

    attempted_at: float
    listed_at: float | None = None
    failure: str | None = None
    sought: str = ""
    """Identifies the missing tools that prompted the attempt, so that they prompt only one."""
    instructions: str = ""
    tools: tuple[ListedTool, ...] = ()


def load_probe(db: Database, fingerprint: str) -> Probe | None:
    for row in db.query("SELECT * FROM probes WHERE fingerprint = ?", fingerprint):
        tools = tuple(ListedTool(*tool) for tool in json.loads(row["tools"]))
        return Probe(row["attempted_at"], row["listed_at"], row["failure"], row["sought"], row["instructions"], tools)
    return None


def save_probe(db: Database, fingerprint: str, probe: Probe) -> None:
    db.replace("probes", fingerprint=fingerprint, **asdict(probe) | {"tools": json.dumps(probe.tools)})


def forget_probes(db: Database, fingerprints: Iterable[str]) -> None:
    for fingerprint in fingerprints:
        db.query("DELETE FROM probes WHERE fingerprint = ?", fingerprint)


def revision(db: Database, host: str, folder: str) -> tuple[object, ...]:
    """Changes whenever any process stores something that a catalog is built from."""
    sql = """SELECT count(*), max(attempted_at),
             (SELECT seen_at FROM seen_tools WHERE host = ? AND folder = ?) FROM probes"""
    return tuple(db.query(sql, host, folder)[0])


def load_seen(db: Database, host: str, folder: str) -> list[Tool]:
    rows = db.query("SELECT tools FROM seen_tools WHERE host = ? AND folder = ?", host, folder)
    return [Tool(**tool) for row in rows for tool in json.loads(row[0])]


def save_seen(db: Database, host: str, folder: str, tools: Iterable[Tool]) -> None:
    db.replace("seen_tools", host=host, folder=folder, seen_at=time.time(), tools=json.dumps([*map(asdict, tools)]))


def load_vectors(db: Database, digests: Sequence[bytes]) -> dict[bytes, bytes]:
    found: dict[bytes, bytes] = {}
    for start in range(0, len(digests), _BATCH):
        batch = digests[start : start + _BATCH]
        sql = f"SELECT digest, vector FROM vectors WHERE digest IN ({', '.join('?' * len(batch))})"
        found.update((row[0], row[1]) for row in db.query(sql, *batch))
    return found


def save_vectors(db: Database, vectors: dict[bytes, bytes]) -> None:
    with db.transaction():
        for digest, vector in vectors.items():
            db.replace("vectors", digest=digest, created_at=time.time(), vector=vector)


def forget_vectors(db: Database) -> None:
    db.query("DELETE FROM vectors")
