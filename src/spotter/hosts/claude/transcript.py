"""Claude Code's transcript. The format is internal, so whatever is not understood is passed over."""

from pathlib import Path
from typing import Any

from spotter.catalog.disk import strings, table, tables
from spotter.catalog.sources import Offered
from spotter.events import Event
from spotter.hosts.base import text_field
from spotter.hosts.claude.launch import current_launch
from spotter.hosts.claude.listed_skills import ROW_MARKS, ListedSkills
from spotter.hosts.claude.names import id_prefix, reported_tool
from spotter.hosts.jsonl import Message, Tail, last_exchanges, lines_backwards, parse_object, written_at
from spotter.model import Exchange, Tool
from spotter.support.masking import mask_secrets

INSTRUCTIONS_CHARS = 600
_MARKS = (b'"deferred_tools_', b'"mcp_instructions_delta"', *ROW_MARKS)
_UNAVAILABLE = ("failedMcpServers", "needsAuthMcpServers")


class Listing:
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
        marked = (line for line in self._tail.new_lines() if any(mark in line for mark in _MARKS))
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


def exchanges(transcript: Path, end: int) -> list[Exchange]:
    lines = (line for line in lines_backwards(transcript, end) if b'"message"' in line and b'"tool_use_id"' not in line)
    rows = map(parse_object, lines)
    return last_exchanges(Message(str(row.get("type")), spoken_text(row), written_at(row)) for row in rows)


def agent_task(event: Event) -> str:
    if event.transcript is None:
        return ""
    own = event.transcript.with_suffix("") / "subagents" / f"agent-{event.agent}.jsonl"
    rows = map(parse_object, Tail(own).new_lines())
    return next((spoken_text(row) for row in rows if row.get("type") == "user"), "")


def spoken_text(row: dict[str, Any]) -> str:
    if row.get("isMeta") or row.get("isCompactSummary"):
        return ""
    content = table(row.get("message")).get("content")
    parts = [content] if isinstance(content, str) else [block.get("text") for block in tables(content)]
    text = "\n".join(strings(parts))
    if text.startswith(("[Request interrupted", "<bash-input>", "<bash-stdout>", "<bash-stderr>")):
        return ""
    return text


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
