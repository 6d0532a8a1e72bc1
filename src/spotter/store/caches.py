"""Caches of servers' tool lists, of the tools seen in transcripts, and of what `history` found."""

import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

from spotter.model import Tool
from spotter.store.database import Database


class ListedTool(NamedTuple):
    name: str
    description: str
    always_loaded: bool = False
    is_untyped: bool = False
    """True if the tool's input schema is not declared as an object."""
    is_past_empty_cursor: bool = False
    """True if an empty `nextCursor` led to the tool's page. Only some hosts follow one."""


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
    """Return a value that changes whenever any process stores something that a catalog is built from."""
    sql = """SELECT count(*), max(attempted_at),
             (SELECT seen_at FROM seen_tools WHERE host = ? AND folder = ?) FROM probes"""
    return tuple(db.query(sql, host, folder)[0])


def load_seen(db: Database, host: str, folder: str) -> list[Tool]:
    rows = db.query("SELECT tools FROM seen_tools WHERE host = ? AND folder = ?", host, folder)
    return [Tool(**tool) for row in rows for tool in json.loads(row[0])]


def save_seen(db: Database, host: str, folder: str, tools: Iterable[Tool]) -> None:
    db.replace("seen_tools", host=host, folder=folder, seen_at=time.time(), tools=json.dumps([*map(asdict, tools)]))


def load_past_record(db: Database, transcript: Path, stamp: str, since: float) -> str | None:
    """Return a transcript's cached record, if the file is unchanged and the record goes back as far as `since`."""
    sql = "SELECT record FROM past_conversations WHERE transcript = ? AND stamp = ? AND since <= ?"
    return next((row[0] for row in db.query(sql, str(transcript), stamp, since)), None)


def save_past_record(db: Database, transcript: Path, stamp: str, since: float, record: str) -> None:
    db.replace(
        "past_conversations", transcript=str(transcript), stamp=stamp, since=since, read_at=time.time(), record=record
    )


def load_past_verdict(db: Database, turn: str, tool: str) -> bool | None:
    """Whether the judge agreed that this turn missed this tool. None if it was not asked."""
    rows = db.query("SELECT is_confirmed FROM past_verdicts WHERE turn = ? AND tool = ?", turn, tool)
    return next((bool(row[0]) for row in rows), None)


def save_past_verdict(db: Database, turn: str, tool: str, is_confirmed: bool) -> None:
    db.replace("past_verdicts", turn=turn, tool=tool, is_confirmed=is_confirmed, judged_at=time.time())


def past_picks(db: Database, turn: str) -> set[str]:
    """The labels of all the tools that the judge chose for a past turn."""
    return {row[0] for row in db.query("SELECT tool FROM past_verdicts WHERE turn = ? AND is_confirmed", turn)}


def past_uses(db: Database, since: float, checkouts: Sequence[str]) -> set[str]:
    """The labels of the tools that `history` saw used in these checkouts. A use is stored as [key, time, label]."""
    sql = """SELECT DISTINCT json_extract(use.value, '$[2]') FROM past_conversations, json_each(record, '$.uses') use
             WHERE json_extract(record, '$.project') IN (SELECT value FROM json_each(?))
             AND json_extract(use.value, '$[1]') >= ?"""
    return {row[0] for row in db.query(sql, json.dumps(checkouts), since)}
