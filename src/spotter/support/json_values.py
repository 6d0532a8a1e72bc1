"""Lenient readers for JSON and TOML that other programs write. A value of the wrong type counts as absent."""

import json
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any


def parse_object(line: str | bytes) -> dict[str, Any]:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return row if isinstance(row, dict) else {}


def table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def tables(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def strings(value: object) -> list[str]:
    """The strings in a value that is one string or a list of them."""
    values = value if isinstance(value, list) else [value]
    return [item for item in values if isinstance(item, str)]


def text_field(values: Mapping[str, object], key: str) -> str:
    value = values.get(key)
    return value if isinstance(value, str) else ""


def path_field(values: Mapping[str, object], key: str) -> Path | None:
    text = text_field(values, key)
    return Path(text) if text else None


def merge(weaker: dict[str, Any], stronger: dict[str, Any], join_lists: bool = False) -> dict[str, Any]:
    """Merge two layers of settings, table by table."""
    merged = dict(weaker)
    for key, value in stronger.items():
        before = merged.get(key)
        if isinstance(before, dict) and isinstance(value, dict):
            merged[key] = merge(before, value, join_lists)
        elif join_lists and isinstance(before, list) and isinstance(value, list):
            merged[key] = before + value
        else:
            merged[key] = value
    return merged


def timestamp_of(value: object) -> float:
    """The time in an ISO 8601 text, or 0."""
    try:
        return datetime.fromisoformat(str(value)).timestamp()
    except (ValueError, OverflowError):
        return 0
