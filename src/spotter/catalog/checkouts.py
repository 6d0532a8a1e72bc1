"""Git's linked worktrees."""

import os
from pathlib import Path

from spotter.catalog.disk import Disk


def main_checkout(root: Path, disk: Disk) -> Path:
    """The checkout that `root` is a worktree of, or else `root`.

    Anyone can write a `.git` file, so the claim counts only if that checkout points back.
    """
    pointer = root / ".git"
    if pointer.is_symlink() or not pointer.is_file():
        return root
    git_dir = _follow(pointer, disk)
    if git_dir.parts[-3:-1] != (".git", "worktrees"):
        return root
    if _follow(git_dir / "gitdir", disk) != Path(os.path.realpath(pointer)):
        return root
    return git_dir.parents[2]


def _follow(pointer: Path, disk: Disk) -> Path:
    text = disk.text(pointer) or ""
    target = text.removeprefix("gitdir:").strip().replace("\0", "")
    return Path(os.path.realpath(pointer.parent / target))
