"""Reads from a running conversation's transcript which tools the model has been offered."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from spotter.catalog.disk import Disk
from spotter.catalog.sources import Offered
from spotter.hosts.claude.definitions import Reader
from spotter.hosts.claude.launch import current_launch
from spotter.hosts.claude.tool_ids import OWN_PLUGIN, reported_tool
from spotter.model import Tool
from spotter.support.json_values import parse_object, strings, table, tables, text_field
from spotter.support.masking import mask_secrets
from spotter.transcripts.claude_calls import id_prefix
from spotter.transcripts.jsonl import Tail, written_at

INSTRUCTIONS_CHARS = 600
# Only a row that contains one of these markers is parsed.
_ROW_MARKERS = (
    b'"deferred_tools_',
    b'"mcp_instructions_delta"',
    b'"skill_listing"',
    b'"dynamic_skill"',
    b'"additionalWorkingDirectories"',
)
_UNAVAILABLE = ("failedMcpServers", "needsAuthMcpServers")


class TranscriptListing:
    def __init__(self, transcript: Path) -> None:
        self._tail = Tail(transcript)
        self._tools: dict[str, Tool] = {}
        self._withdrawn: set[str] = set()
        self._skills: set[str] = set()
        self._listed_skills = ListedSkills()
        self._host_started_at = current_launch().started_at
        self._servers: dict[str, list[str]] = {}
        self._instructions: dict[str, str] = {}
        self._offered: Offered | None = None

    def read(self) -> Offered | None:
        marked = (line for line in self._tail.new_lines() if any(marker in line for marker in _ROW_MARKERS))
        rows = [row for row in map(parse_object, marked) if table(row.get("attachment"))]
        for row in rows:
            self._apply(row["attachment"])
            if written_at(row) >= self._host_started_at:  # An earlier run may have had other flags and plugins.
                self._listed_skills.apply(row["attachment"])
        if rows:
            self._offered = Offered(
                tools=tuple(self._tools.values()),
                withdrawn=frozenset(self._withdrawn),
                skills=frozenset(self._skills),
                described_skills=self._listed_skills.tools(),
                unavailable_servers=frozenset(name for key in _UNAVAILABLE for name in self._servers.get(key, ())),
                pending_prefixes=tuple(map(id_prefix, self._servers.get("pendingMcpServers", ()))),
                instructions=dict(self._instructions),
            )
        return self._offered

    def _apply(self, attachment: dict[str, Any]) -> None:
        match attachment.get("type"):
            case "skill_listing":
                self._skills.update(strings(attachment.get("names")))
            case "deferred_tools_record":
                for entry in tables(attachment.get("entries")):
                    tool = reported_tool(text_field(entry, "name"), text_field(entry, "description"))
                    if tool and tool.id in self._tools and tool.description:
                        self._tools[tool.id] = tool
            case "mcp_instructions_delta":
                for block in strings(attachment.get("addedBlocks")):
                    heading, _, text = block.partition("\n")
                    self._instructions[heading.removeprefix("## ")] = mask_secrets(text[:INSTRUCTIONS_CHARS])
            case "deferred_tools_delta":
                for tool_id in strings(attachment.get("removedNames")):
                    self._tools.pop(tool_id, None)
                    self._withdrawn.add(tool_id)
                for tool_id in strings(attachment.get("addedNames")) + strings(attachment.get("readdedNames")):
                    if tool := reported_tool(tool_id):
                        self._tools.setdefault(tool_id, tool)
                        self._withdrawn.discard(tool_id)
                for key in attachment.keys() & {*_UNAVAILABLE, "pendingMcpServers"}:
                    self._servers[key] = [str(table(item).get("name", item)) for item in _list(attachment[key])]


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


class ListedSkills:
    """Picks out the listed skills that the user added: those with a plugin's prefix, or with a file that is found."""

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
        """Read the skills of a subfolder of the project. A skill whose name is taken has its folder as a prefix."""
        by_name = {skill.tool.id: skill.tool for skill in Reader(Disk()).skills(folder)}
        for skill_id in ids:
            if tool := by_name.get(skill_id.rpartition(":")[2]):
                self._nested[skill_id] = replace(tool, id=skill_id)

    def _in_added_dirs(self) -> dict[str, Tool]:
        reader = Reader(Disk())
        found = {}
        for added_dir in sorted(self._added_dirs):
            folder = added_dir / ".claude"
            for skill in (*reader.commands(folder / "commands"), *reader.skills(folder / "skills")):
                found[skill.tool.id] = skill.tool
        return found


def _descriptions(names: list[str], content: str) -> dict[str, str]:
    """Parse a listing, whose entries are `- name: description`, `- name (own name): description` or `- name`."""
    found = dict.fromkeys(names, "")
    if names:
        any_name = "|".join(map(re.escape, names))
        parts = re.split(rf"(?:^|\n)- ({any_name})(?: \([^)\n]*\))?(?:: |(?=\n|$))", content)
        found.update(zip(parts[1::2], parts[2::2], strict=True))
    return found
