"""Encodes parts of the judge's document, and measures what they cost on the wire."""

import json
from collections.abc import Iterable
from typing import TypeVar

from spotter.support.text import byte_size

_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))

Item = TypeVar("Item")


def encode(value: object) -> str:
    text = _ENCODER.encode(value)
    # Claude Code would attach the file that `@path` names, and Codex the skill that `$name` does.
    return text.replace("@", "\\u0040").replace("$", "\\u0024")


def size(value: object) -> int:
    """A value's bytes on the wire, with a comma. It travels as a string inside other JSON, so it is escaped twice."""
    return byte_size(_ENCODER.encode(encode(value))) - 1


def first_that_fit(items: Iterable[Item], room: int) -> list[Item]:
    kept = []
    for item in items:
        room -= size(item)
        if room < 0:
            break
        kept.append(item)
    return kept
