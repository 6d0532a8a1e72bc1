"""Finds the checkouts that share one git repository through linked worktrees."""

import os
from pathlib import Path

from spotter.catalog.disk import Disk

REFLOG_BYTES = 4_000_000


def main_checkout(root: Path, disk: Disk) -> Path:
    """The checkout that `root` is a worktree of, or else `root`."""
    git_dir = _shared_git_dir(root, disk)
    if git_dir and git_dir.name == ".git":
        return git_dir.parent
    return root


def repository_of(root: Path) -> Path:
    """The git folder that all checkouts of `root`'s repository share."""
    return _shared_git_dir(root, Disk()) or root / ".git"


def all_checkouts(root: Path) -> list[Path]:
    """All checkouts of `root`'s repository. The first is the main one, which may be a bare repository."""
    disk = Disk()
    git_dir = repository_of(root)
    first = git_dir.parent if git_dir.name == ".git" else git_dir
    claimed = (_follow(entry / "gitdir", disk).parent for entry in disk.children(git_dir / "worktrees"))
    linked = (checkout for checkout in claimed if _shared_git_dir(checkout, disk) == git_dir)
    return list(dict.fromkeys([first, root, *linked]))


def _shared_git_dir(root: Path, disk: Disk) -> Path | None:
    """The git folder that a worktree shares with its main checkout, or None if `root` is not a worktree.

    Anyone can write a `.git` file, so its claim counts only if the repository points back.
    """
    pointer = root / ".git"
    if pointer.is_symlink() or not pointer.is_file():
        return None
    git_dir = _follow(pointer, disk)
    if git_dir.parent.name != "worktrees":
        return None
    if _follow(git_dir / "gitdir", disk) != Path(os.path.realpath(pointer)):
        return None
    return git_dir.parent.parent


def _follow(pointer: Path, disk: Disk) -> Path:
    text = disk.text(pointer) or ""
    target = text.removeprefix("gitdir:").strip().replace("\0", "")
    return Path(os.path.realpath(pointer.parent / target))


def signs_of_repository(root: Path) -> frozenset[str]:
    """The words in a repository's git configuration and reflogs, which include its remotes and past commits."""
    git = root / ".git"
    files = [git / "config", git / "logs" / "HEAD", *git.glob("logs/refs/heads/**/*")]
    return frozenset(word for file in files for word in (Disk().text(file, REFLOG_BYTES) or "").split())
