"""The plugin's own files."""

import json
from functools import cache
from pathlib import Path


def bundle_root() -> Path:
    package = Path(__file__).resolve().parents[1]
    packaged = package / "bundle"
    return packaged if packaged.is_dir() else package.parents[1]


@cache
def version() -> str:
    return str(json.loads((bundle_root() / ".claude-plugin" / "plugin.json").read_bytes())["version"])
