"""The instruction files that Claude Code loads when a conversation starts, and no others."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from spotter.catalog import frontmatter
from spotter.catalog.disk import Disk
from spotter.hosts.claude.config import MANAGED_DIR, ClaudeConfig
from spotter.support.json_values import strings, table

IMPORT_DEPTH = 4
IMPORTED_SUFFIXES = ("", ".md", ".txt", ".rst", ".adoc", ".org")
"""The host also imports source code, but Spotter skips it, as it holds no prose."""

_CLAUDE_FILES = ("CLAUDE.md", ".claude/CLAUDE.md")
_LOCAL_FILE = "CLAUDE.local.md"
_AGENTS_FILES = ("AGENTS.md", ".claude/AGENTS.md")
_AGENTS_PLUGIN = "cc-plugin-agents-md@builtin"
_IMPORT = re.compile(r"(?<!\S)@((?:[^\s\\#]|\\ )+)")


def instructions(folder: Path, disk: Disk) -> list[str]:
    config = ClaudeConfig(folder, disk)
    if _is_on(config, "CLAUDE_CODE_DISABLE_CLAUDE_MDS"):
        return []
    managed = _Loader(config, excludes=[], may_leave_folder=True)
    managed.add_file(MANAGED_DIR / "CLAUDE.md")
    managed.add_rules(MANAGED_DIR / ".claude" / "rules")
    if _agents_mode(config) == "managed-only":
        return managed.texts
    return _project_texts(config) + _user_texts(config) + managed.texts


def _user_texts(config: ClaudeConfig) -> list[str]:
    loader = _Loader(config, _excludes(config), may_leave_folder=True)
    if "user" in config.launch.sources:
        loader.add_file(config.user_dir / "CLAUDE.md")
        loader.add_rules(config.user_dir / "rules")
    return loader.texts


def _project_texts(config: ClaudeConfig) -> list[str]:
    is_approved = config.project_state.get("hasClaudeMdExternalIncludesApproved") is True
    loader = _Loader(config, _excludes(config), may_leave_folder=is_approved)
    folders = [config.folder, *config.folder.parents]
    names = _CLAUDE_FILES + _AGENTS_FILES if _reads_agents_files(config, folders) else _CLAUDE_FILES
    if _is_on(config, "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD"):
        folders += config.launch.added_dirs
    for parent in folders:
        if "local" in config.launch.sources:
            loader.add_file(parent / _LOCAL_FILE)
        if "project" not in config.launch.sources or _is_in_outer_checkout(parent, config):
            continue
        for name in names:
            loader.add_file(parent / name)
        loader.add_rules(parent / ".claude" / "rules")
    return loader.texts


def _is_in_outer_checkout(parent: Path, config: ClaudeConfig) -> bool:
    """Whether a folder belongs to the main checkout that surrounds a worktree. The worktree has its own copies."""
    return parent.is_relative_to(config.main_checkout) and parent in config.root.parents


def _reads_agents_files(config: ClaudeConfig, folders: list[Path]) -> bool:
    mode = _agents_mode(config)
    if config.merged("enabledPlugins").get(_AGENTS_PLUGIN) is False:
        return False
    if mode != "claude-md-or-agents-md":
        return mode == "claude-md-and-agents-md"
    files = (parent / name for parent in folders for name in (*_CLAUDE_FILES, _LOCAL_FILE))
    return not any(config.disk.is_file(file) for file in files if file != config.user_dir / "CLAUDE.md")


def _agents_mode(config: ClaudeConfig) -> str:
    options = table(table(config.merged("pluginConfigs").get(_AGENTS_PLUGIN)).get("options"))
    return str(options.get("instructionFiles", "claude-md-or-agents-md"))


def _excludes(config: ClaudeConfig) -> list[str]:
    layers = [*config.layers(with_project=True), *config.policies]
    return [pattern for layer in layers for pattern in strings(layer.get("claudeMdExcludes"))]


def _is_on(config: ClaudeConfig, variable: str) -> bool:
    return config.environment.get(variable, "").strip().lower() in ("1", "true", "yes", "on")


class _Loader:
    """Collects the texts of instruction files, and of the files that they import."""

    def __init__(self, config: ClaudeConfig, excludes: list[str], may_leave_folder: bool) -> None:
        self.texts: list[str] = []
        self._disk = config.disk
        self._excludes = excludes
        self._may_leave_folder = may_leave_folder
        self._folder = _real(config.folder)
        self._seen: set[Path] = set()

    def add_file(self, path: Path, depth: int = 0) -> None:
        text = self._disk.text(path)
        if text is None or _real(path) in self._seen or self._is_excluded(path):
            return
        self._seen.add(_real(path))
        parsed = frontmatter.parse(text)
        if set(parsed.items("paths")) <= {"**"}:  # A rule for some paths loads only when one is opened.
            self.texts.append(parsed.body)
        if depth == IMPORT_DEPTH:
            return
        for name in _imports(parsed.body):
            imported = Path(os.path.normpath(_real(path).parent / os.path.expanduser(name)))  # noqa: PTH111 - never raises
            if imported.suffix.lower() in IMPORTED_SUFFIXES and self._may_follow(imported):
                self.add_file(imported, depth + 1)

    def add_rules(self, folder: Path) -> None:
        for file in self._disk.markdown_files(folder):
            is_linked = _real(file) != _real(folder.parents[1]) / file.relative_to(folder.parents[1])
            if not is_linked or self._may_follow(file):
                self.add_file(file)

    def _may_follow(self, path: Path) -> bool:
        return self._may_leave_folder or _real(path).is_relative_to(self._folder)

    def _is_excluded(self, path: Path) -> bool:
        if not self._excludes:
            return False
        from wcmatch import glob

        flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.EXTGLOB | glob.NEGATE | glob.NEGATEALL | glob.FORCEUNIX
        names = (path.as_posix(), _real(path).as_posix())
        return any(glob.globmatch(name, pattern, flags=flags) for name in names for pattern in self._excludes)


def _imports(markdown: str) -> Iterator[str]:
    """The paths that a file imports with `@path`. An `@` in code or in a comment is not an import."""
    if "@" not in markdown:
        return
    from markdown_it import MarkdownIt

    for block in MarkdownIt().parse(markdown):
        for token in block.children or ():
            if token.type == "text":
                yield from (name.replace("\\ ", " ").rstrip(".") for name in _IMPORT.findall(token.content))


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
