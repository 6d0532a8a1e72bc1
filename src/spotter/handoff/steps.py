"""Where the work stands: changed files, the last failing command, and jobs in the background."""

from collections.abc import Sequence
from dataclasses import dataclass

from spotter.handoff.conversations import ArchivedConversation
from spotter.hosts.entries import Attempted, Detached, Finished, Step
from spotter.store.database import Database
from spotter.support.text import clip, one_line

SUBJECT_CHARS = 200


@dataclass(frozen=True)
class Failure:
    command: str
    turn: int
    has_passed_since: bool


@dataclass(frozen=True)
class Progress:
    """The latest comes first in each list."""

    files: list[str]
    failure: Failure | None
    jobs: list[str]


def file(archive: Database, conversation: int, turn: int, entry: Step) -> None:
    match entry:
        case Attempted(key, kind, subject):
            sql = "INSERT OR IGNORE INTO steps (conversation, key, turn, kind, subject) VALUES (?, ?, ?, ?, ?)"
            archive.query(sql, conversation, key, turn, kind, clip(one_line(subject), SUBJECT_CHARS))
        case Detached(key, job):
            sql = "UPDATE steps SET state = 'running', job = ? WHERE conversation = ? AND key = ? AND job IS NULL"
            archive.query(sql, job, conversation, key)
        case Finished(key, outcome):
            archive.query("UPDATE steps SET state = ? WHERE conversation = ? AND key = ?", outcome, conversation, key)
            # A job outlives a `/clear`, so another conversation may hear of its end.
            archive.query("UPDATE steps SET state = ? WHERE state = 'running' AND job = ?", outcome, key)


def progress(archive: Database, lineage: Sequence[ArchivedConversation]) -> Progress:
    """Turns that were taken back count too, since what they did may still be so."""
    sql = "SELECT * FROM steps WHERE conversation = ? AND state != 'attempted' ORDER BY id DESC"
    files, jobs, passed, failure = [], [], set(), None
    for conversation in lineage:
        for step in archive.query(sql, conversation.id):
            subject, kind, state = step["subject"], step["kind"], step["state"]
            if state == "running":
                jobs.append(f"{kind} {step['job']}: {subject}")
            elif (kind, state) == ("file", "succeeded"):
                files.append(subject.removeprefix(f"{conversation.project}/"))
            elif (kind, state) == ("command", "succeeded"):
                passed.add(subject)
            elif (kind, state) == ("command", "failed") and failure is None:
                failure = Failure(subject, step["turn"], subject in passed)
    return Progress(list(dict.fromkeys(files)), failure, jobs)
