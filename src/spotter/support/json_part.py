"""Picks a part out of JSON. Run as `json_part FILE SHAPE`, it prints that part of a file."""

import json
import sys
from pathlib import Path
from typing import Any

Shape = dict[str, "Shape | None"]
"""The keys to keep, each with the shape of its value, or None for all of it. The key `*` stands for any."""


def part_of(value: Any, shape: Shape | None) -> Any:
    if shape is None or not isinstance(value, dict):
        return value
    if "*" in shape:
        return {key: part_of(inner, shape["*"]) for key, inner in value.items()}
    return {key: part_of(value[key], inner) for key, inner in shape.items() if key in value}


if __name__ == "__main__":
    whole = json.loads(Path(sys.argv[1]).read_bytes())
    print(json.dumps(part_of(whole, json.loads(sys.argv[2]))))
