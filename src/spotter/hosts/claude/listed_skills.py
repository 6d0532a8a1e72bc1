"""Skills that the transcript lists, for those that no setting or flag leads to."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from spotter.catalog.disk import Disk, strings, table
from spotter.hosts.claude.definitions import Reader
from spotter.hosts.claude.names import OWN_PLUGIN
from spotter.model import Tool

ROW_MARKS = (b'"skill_listing"', b'"dynamic_skill"', b'"additionalWorkingDirectories"')


class ListedSkills:
    """A listing does not mark the host's own skills. Another has a plugin's prefix, or a file that we can find."""

    def __init__(self) -> None:
        self._descriptions: dict[str, str] = {}
        self._nested: dict[str, Tool] = {}
        self._added_dirs: set[Path] = set()

    def apply(self, attachment: dict[str, Any]) -> None:
        match attachment.get("type"):
            case "skill_listing":
                self._descriptions |= _descriptions(strings(attachment.get("names")), str(attachment.get("content")))
            case "dynamic_skill":
                self._read_nested(Path(str(attachment.get("skillDir"))), strings(attachment.get("skillNames")))
            case "environment":
                added = table(attachment.get("snapshot")).get("additionalWorkingDirectories")
                self._added_dirs.update(map(Path, strings(added)))

    def tools(self) -> tuple[Tool, ...]:
        with_files = self._in_added_dirs() | self._nested
        found = []
        for skill_id, description in self._descriptions.items():
            plugin, colon, name = skill_id.partition(":")
            if skill_id in with_files:
                found.append(with_files[skill_id])
            elif colon and plugin != OWN_PLUGIN:
                found.append(Tool(skill_id, "skill", name, description))
        return tuple(found)

    def _read_nested(self, folder: Path, ids: list[str]) -> None:
        """One whose name is taken gets its folder as a prefix."""
        by_name = {skill.tool.id: skill.tool for skill in Reader(Disk()).skills(folder)}
        for skill_id in ids:
            if tool := by_name.get(skill_id.rpartition(":")[2]):
                self._nested[skill_id] = replace(tool, id=skill_id)

    def _in_added_dirs(self) -> dict[str, Tool]:
        reader, found = Reader(Disk()), {}
        for place in sorted(self._added_dirs):
            for skill in (
                *reader.commands(place / ".claude" / "commands"),
                *reader.skills(place / ".claude" / "skills"),
            ):
                found[skill.tool.id] = skill.tool
        return found


def _descriptions(names: list[str], content: str) -> dict[str, str]:
    """Each entry is `- name: description`, `- name (its own name): description` or `- name`."""
    found = dict.fromkeys(names, "")
    if names:
        any_name = "|".join(map(re.escape, names))
        parts = re.split(rf"(?:^|\n)- ({any_name})(?: \([^)\n]*\))?(?:: |(?=\n|$))", content)
        found.update(zip(parts[1::2], parts[2::2], strict=True))
    return found
