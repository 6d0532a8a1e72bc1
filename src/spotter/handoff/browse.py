"""Searches and reads the archive, in pages small enough that no host truncates them."""

import json
import re
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field

from spotter.handoff import dialogue
from spotter.handoff.conversations import ArchivedConversation
from spotter.store.database import Database
from spotter.support.budget import Budget
from spotter.support.errors import SpotterError
from spotter.support.text import clip, one_line

PAGE_BYTES = 12_000
PART_BYTES = 80
EXCERPT_CHARS = 200
MAX_WORDS = 20

Kind = Literal["user", "agent", "call"]

_IN_SCOPE = "conversation IN (SELECT value FROM json_each(?))"
# Calls of the archive's own tools are left out, or each search would find the results of earlier ones.
_NOT_OURS = "instr(tool || input, 'spotter__archive_') = 0"


class Hit(BaseModel):
    turn: int
    call: int | None
    kind: Kind
    at: str
    excerpt: str
    offset: int = Field(description="Where in the turn or call the excerpt starts.")
    is_undone: bool = Field(description="The user went back to before this turn.")


class Hits(BaseModel):
    hits: list[Hit]
    next_offset: int | None


class Part(BaseModel):
    kind: Kind | Literal["input", "output"]
    text: str
    call: int | None = None
    continues: bool = False


class Page(BaseModel):
    turn: int
    parts: list[Part]
    total_chars: int
    next_offset: int | None


def search(archive: Database, scope: Sequence[ArchivedConversation], query: str, limit: int, offset: int) -> Hits:
    """Find the messages and calls with every word or "quoted phrase", newest first. No query lists the prompts."""
    words = [phrase or word for phrase, word in re.findall(r'"([^"]+)"|(\S+)', query)]
    if len(words) > MAX_WORDS or len(query) > 2000:
        raise SpotterError(f"That query is too long. Give at most {MAX_WORDS} words, or a short phrase in quotes.")

    def has_words(text: str, otherwise: str) -> str:
        return " AND ".join([f"instr(lower({text}), lower(?))"] * len(words)) or otherwise  # LIKE stops at a NUL.

    sql = f"""SELECT turn, role AS kind, id FROM messages WHERE {_IN_SCOPE} AND {has_words("text", "role = 'user'")}
        UNION ALL SELECT turn, 'call', id FROM calls WHERE {_IN_SCOPE} AND {_NOT_OURS}
            AND {has_words("tool || ' ' || input || coalesce(output, '')", "0")}
        ORDER BY turn DESC, kind DESC, id DESC LIMIT ? OFFSET ?"""
    values = [_ids(scope), *words]
    rows = archive.query(sql, *values, *values, limit + 1, offset)
    hits: list[Hit] = []
    budget = Budget(_json_bytes, PAGE_BYTES)
    for turn, kind, number in rows[:limit]:
        hit = _hit(archive, turn, kind, number, words)
        if not budget.fits(hit.model_dump_json()):
            break
        hits.append(hit)
        budget = budget.after(hit.model_dump_json())
    return Hits(hits=hits, next_offset=offset + len(hits) if len(rows) > len(hits) else None)


def read(
    archive: Database, scope: Sequence[ArchivedConversation], turn: int | None, call: int | None, offset: int
) -> Page:
    if turn is None and call is None:
        raise SpotterError("Give a turn or a call. archive_search finds their numbers.")
    noun, number = ("turn", turn) if call is None else ("call", call)
    sql = f"SELECT {'id' if call is None else 'turn'} FROM {noun}s WHERE id = ? AND {_IN_SCOPE}"
    if not (rows := archive.query(sql, number, _ids(scope))):
        raise SpotterError(f"This project's archive has no {noun} {number}. It may have expired. Try archive_search.")
    parts = _parts_of_turn(archive, rows[0][0]) if call is None else _parts_of_call(archive, call)
    total = sum(len(part.text) for part in parts)
    if offset and offset >= total:
        raise SpotterError(f"That {noun} has only {total} characters. Give a smaller offset.")
    shown = _page_from(parts, offset)
    end = offset + sum(len(part.text) for part in shown)
    return Page(turn=rows[0][0], parts=shown, total_chars=total, next_offset=end if end < total else None)


def _parts_of_turn(archive: Database, turn: int) -> list[Part]:
    parts = [Part(kind=role, text=text) for role, text in dialogue.turn(archive, turn).messages]
    sql = "SELECT id, tool, substr(input, 1, 300), output_chars FROM calls WHERE turn = ? ORDER BY id"
    for call, tool, given, chars in archive.query(sql, turn):
        result = "no result" if chars is None else f"{chars} characters of output"
        parts.append(Part(kind="call", text=f"{tool} {clip(one_line(given), 150)} ({result})", call=call))
    return parts


def _parts_of_call(archive: Database, call: int) -> list[Part]:
    tool, given, output = archive.query("SELECT tool, input, output FROM calls WHERE id = ?", call)[0]
    parts = [Part(kind="call", text=f"{tool} ", call=call), Part(kind="input", text=given)]
    return parts if output is None else [*parts, Part(kind="output", text=output)]


def _page_from(parts: list[Part], offset: int) -> list[Part]:
    page = []
    left = PAGE_BYTES
    for part in parts:
        if offset and offset >= len(part.text):
            offset -= len(part.text)
            continue
        text = _prefix_that_fits(part.text[offset : offset + PAGE_BYTES], left - PART_BYTES)
        continues = offset + len(text) < len(part.text)
        if text or not continues:
            page.append(part.model_copy(update={"text": text, "continues": continues}))
        if continues:
            break
        offset = 0
        left = left - PART_BYTES - _json_bytes(text)
    return page


def _prefix_that_fits(text: str, size: int) -> str:
    return Budget(_json_bytes, size).fill(lambda chars: text[:chars], range(len(text) + 1))


def _hit(archive: Database, turn: int, kind: Kind, number: int, words: list[str]) -> Hit:
    at, is_undone = archive.query("SELECT at, is_undone FROM turns WHERE id = ?", turn)[0]
    if kind == "call":
        before = ""
        text = "".join(part.text for part in _parts_of_call(archive, number))
    else:
        rows = archive.query("SELECT text FROM messages WHERE turn = ? AND id <= ? ORDER BY id", turn, number)
        before = "".join(row[0] for row in rows[:-1])
        text = rows[-1][0]
    start = max(_position_of(words, text) - EXCERPT_CHARS // 4, 0)
    return Hit(
        turn=turn,
        call=number if kind == "call" else None,
        kind=kind,
        at=at,
        excerpt=one_line(text[start : start + EXCERPT_CHARS]),
        offset=len(before) + start,
        is_undone=is_undone,
    )


def _position_of(words: list[str], text: str) -> int:
    """Find the words as a phrase in the text, or else the longest of them. Return 0 if neither occurs."""
    for phrase in (" ".join(words), max(reversed(words), key=len, default="")):
        if found := re.search(re.escape(phrase), text, re.IGNORECASE):
            return found.start()
    return 0


def _ids(scope: Sequence[ArchivedConversation]) -> str:
    return json.dumps([conversation.id for conversation in scope])


def _json_bytes(text: str) -> int:
    return len(json.dumps(text, ensure_ascii=False).encode())
