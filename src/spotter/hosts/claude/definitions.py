"""Reads skill, command and agent files, giving each the name and description that Claude Code gives it."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from spotter.catalog import frontmatter
from spotter.catalog.disk import Disk
from spotter.catalog.frontmatter import FrontMatter
from spotter.catalog.skill_files import SKILL_FILE
from spotter.model import Tool
from spotter.support.text import valid_unicode

HEADLINE_CHARS = 100
DESCRIPTION_CHARS = 8000


@dataclass(frozen=True)
class Skill:
    tool: Tool
    is_for_model: bool = True
    needs_matching_file: bool = False
    is_described: bool = True
    is_in_plugin: bool = False


class Reader:
    """Reads definition files: those of the named plugin, or the user's own if no plugin is named."""

    def __init__(self, disk: Disk, plugin: str = "") -> None:
        self._disk = disk
        self._plugin = plugin
        self._real_paths: set[str] = set()

    def skills(self, folder: Path) -> Iterator[Skill]:
        for child in self._disk.children(folder):
            if self._disk.is_dir(child):
                yield from self._skill(child / SKILL_FILE, child.name)

    def single_skill(self, folder: Path) -> Iterator[Skill]:
        """Read the one skill in this folder. Its id comes from its front matter, or else from the folder's name."""
        return self._skill(folder / SKILL_FILE, folder.name, use_declared_name=True)

    def commands(self, path: Path, name: str = "") -> Iterator[Skill]:
        if self._disk.is_file(path):
            yield from self._skill(path, name or path.stem)
        files = self._disk.markdown_files(path)
        skill_folders = {file.parent for file in files if file.name.lower() == SKILL_FILE.lower()}
        for file in files:
            if file.parent not in skill_folders:
                yield from self._skill(file, ":".join(file.relative_to(path).with_suffix("").parts))
            elif file.name.lower() == SKILL_FILE.lower():
                yield from self._skill(file, ":".join(file.parent.relative_to(path).parts) or path.name)

    def agents(self, path: Path) -> Iterator[Tool]:
        for file in [path] if self._disk.is_file(path) else self._disk.markdown_files(path):
            if (document := self._read(file)) is None:
                continue
            name = document.text("name")
            description = document.text("description")
            if self._plugin:
                name = name or file.stem
                description = description or document.text("when_to_use") or f"Agent from {self._plugin} plugin"
                agent_id = ":".join((self._plugin, *file.relative_to(path).parts[:-1], name))
            elif name and description and ":" not in name and not name.startswith("-"):
                agent_id = name
                description = description.replace("\\n", "\n")
            else:
                if document.fields:  # Plain notes may live beside agents.
                    self._disk.report(file, "is not loaded: an agent needs a name with no colon, and a description.")
                continue
            yield Tool(valid_unicode(agent_id), "agent", name, description[:DESCRIPTION_CHARS], source=str(file))

    def _skill(self, file: Path, name: str, use_declared_name: bool = False) -> Iterator[Skill]:
        if (document := self._read(file)) is None:
            return
        if use_declared_name:
            name = document.text("name") or name
        description = document.text("description")
        when_to_use = document.text("when_to_use")
        is_described = bool(description or when_to_use)
        if self._plugin and not is_described:
            self._disk.report(file, "is not listed: in a plugin it needs a description. Add one.")
            return
        description = " - ".join(filter(None, (description or _headline(document), when_to_use)))
        skill_id = valid_unicode(f"{self._plugin}:{name}" if self._plugin else name)
        shown_name = document.text("name") or valid_unicode(name)
        tool = Tool(skill_id, "skill", shown_name, description[:DESCRIPTION_CHARS], source=str(file))
        is_conditional = not self._plugin and any(glob != "**" for glob in document.items("paths"))
        yield Skill(
            tool, not document.flag("disable-model-invocation"), is_conditional, is_described, bool(self._plugin)
        )

    def _read(self, file: Path) -> FrontMatter | None:
        text = self._disk.text(file)
        if text is None or (real := os.path.realpath(file)) in self._real_paths:
            return None
        self._real_paths.add(real)  # Two links to one file give one entry.
        document = frontmatter.parse(text)
        if document.problem:
            self._disk.report(file, document.problem)
        return document


def _headline(document: FrontMatter) -> str:
    """The body's first line, which the host shows when there is no description."""
    line = re.sub(r"^#+\s+", "", document.body.strip().partition("\n")[0].strip()) or "Skill"
    return line if len(line) <= HEADLINE_CHARS else line[: HEADLINE_CHARS - 3] + "..."
