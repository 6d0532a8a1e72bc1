"""Lets Codex change a separate worktree, then checks what it changed."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from spotter.judges import codex_exec
from spotter.second_pass.passes import GivenFinding, Pass, ask_codex, prompt_for
from spotter.settings import spotter_home
from spotter.support.errors import SpotterError
from spotter.support.processes import find_program
from spotter.support.text import one_line

_CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache")
_SYMLINK = "120000"
_NESTED_REPOSITORY = "160000"


async def run_work(
    record: Pass,
    items: Sequence[GivenFinding],
    instruction: str,
    paths: Sequence[str],
    folder: Path,
    seconds: float,
    keeps_worktree: bool,
) -> None:
    repository = Path(_git(folder, "rev-parse", "--show-toplevel").strip())
    allowed = [_path_in_repository(repository, folder, path) for path in paths]
    base = _git(repository, "rev-parse", "--verify", "HEAD").strip()
    prompt = prompt_for("work", items, instruction=instruction, allowed_paths=[*map(str, allowed)])
    if record.status == "dry-run":
        codex_exec.require_codex()
        record.prompt = prompt
        return
    await codex_exec.credential()
    home = spotter_home()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    (home / "work").mkdir(mode=0o700, exist_ok=True)
    tree = Path(tempfile.mkdtemp(dir=home / "work")).resolve()
    _git(repository, "worktree", "add", "--detach", str(tree), base)
    # Find the git directory now, since Codex could rewrite the worktree's `.git` file to point elsewhere.
    location = ("--git-dir", _git(tree, "rev-parse", "--absolute-git-dir").strip(), "--work-tree", str(tree))
    record.worktree = str(tree)
    problems = []
    try:
        record.result = await ask_codex(prompt, tree, seconds, may_write=True)
    except SpotterError as error:
        problems.append(str(error))
    try:
        changes = _stage(tree, location, base)
        record.changed_files = list(changes)
        if changes:
            record.patch = f"{tree}.patch"
            plain = ("--binary", "--no-color", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/")
            _git(tree, *location, "diff", "--cached", *plain, f"--output={record.patch}", base)
        strays = [path for path, mode in changes.items() if not _stays_within(tree, path, mode, allowed)]
        if strays:
            problems.append(f"Changes leave the allowed paths: {', '.join(strays[:20])}. Nothing was applied.")
        if not keeps_worktree and _NESTED_REPOSITORY not in changes.values():  # A patch cannot hold a repository.
            _git(repository, "worktree", "remove", "--force", str(tree))
            record.worktree = None
    except SpotterError as error:
        problems.append(f"{error} The worktree is kept.")
    if problems:
        record.status = "error"
        record.error = " ".join(problems)


def _stage(tree: Path, location: Sequence[str], base: str) -> dict[str, str]:
    """Stage everything, ignored files too, and map each changed path to its new mode. A rename gives both paths."""
    _git(tree, *location, "add", "--all", "--force", "--", ".", *(f":(exclude,glob)**/{name}/**" for name in _CACHES))
    fields = _git(tree, *location, "diff", "--cached", "--raw", "--no-renames", "-z", base).split("\0")
    return {path: status.split()[1] for status, path in zip(fields[::2], fields[1::2], strict=False)}


def _stays_within(tree: Path, path: str, mode: str, allowed: Sequence[PurePosixPath]) -> bool:
    paths = [tree / path]
    if mode == _SYMLINK:
        paths.append(Path(os.path.realpath(tree / path)))
    return all(any(each.is_relative_to(tree / root) for root in allowed) for each in paths)


def _path_in_repository(repository: Path, folder: Path, path: str) -> PurePosixPath:
    full = Path(os.path.normpath(folder / path.removesuffix("/**")))
    if not path.strip() or not full.is_relative_to(repository) or ".git" in full.relative_to(repository).parts:
        raise SpotterError(f"--allowed-path {path!r} is not in {repository}'s files. Give a file or folder there.")
    return PurePosixPath(full.relative_to(repository).as_posix())


def _git(folder: Path, *arguments: str) -> str:
    git = find_program("git")
    if not git:
        raise SpotterError("git was not found. Install it, or put it on PATH.")
    command = [git, "-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", *arguments]
    env = {
        name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
    }
    try:
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, timeout=600, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SpotterError(f"git could not run ({type(error).__name__}). Check that it is installed.") from error
    if done.returncode:
        cause = one_line(done.stderr.decode(errors="replace"))
        raise SpotterError(f"git failed ({cause}). `work` needs a git repository with at least one commit.")
    return done.stdout.decode(errors="replace")
