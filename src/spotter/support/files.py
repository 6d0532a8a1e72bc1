"""Helpers for files and paths, and the location and version of the plugin's own files."""

import json
import os
import shutil
import uuid
from functools import cache
from pathlib import Path


def replace_file(path: Path, text: str) -> None:
    """Write a file atomically, so that a reader sees the old content or the new, never a part."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def short_path(path: str) -> str:
    for base, prefix in ((Path.cwd(), "./"), (Path.home(), "~/")):
        if base in Path(path).parents:
            return prefix + Path(path).relative_to(base).as_posix()
    return path


def size_of(path: Path) -> int:
    """A file's size, or 0 if it is not there."""
    try:
        return path.stat().st_size
    except (OSError, ValueError):
        return 0


def path_key(path: Path | str) -> str:
    """Normalize a path for comparison. On Windows, Codex writes some paths in lower case and some with a prefix."""
    return os.path.normcase(str(path).removeprefix("\\\\?\\"))


def bundle_root() -> Path:
    package = Path(__file__).resolve().parents[1]
    packaged = package / "bundle"
    return packaged if packaged.is_dir() else package.parents[1]


@cache
def version() -> str:
    return str(json.loads((bundle_root() / ".claude-plugin" / "plugin.json").read_bytes())["version"])
