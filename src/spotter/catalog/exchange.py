"""The catalog as JSON: what `db list --json` prints and `--catalog` reads."""

from pathlib import Path

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from spotter.command_line import command
from spotter.model import Kind, Tool
from spotter.support.user_files import bad_input, read_user_file


class Entry(BaseModel):
    id: str = Field(min_length=1)
    kind: Kind
    server: str | None = None
    name: str | None = None
    description: str | None = None

    @classmethod
    def of(cls, tool: Tool) -> "Entry":
        return cls(id=tool.id, kind=tool.kind, server=tool.server, name=tool.name, description=tool.description)


def read_catalog(path: Path) -> tuple[Tool, ...]:
    try:
        entries = TypeAdapter(list[Entry]).validate_json(read_user_file(path))
    except ValidationError as error:
        remedy = f"A catalog is a JSON array like the one that {command('db list --json')} prints."
        raise bad_input(str(path), error, remedy) from error
    tools = {}
    for entry in entries:
        name = entry.name or entry.id
        tool = Tool(
            entry.id, entry.kind, name, entry.description or "", entry.server or None, deferred=entry.kind == "mcp"
        )
        tools[tool.label] = tool
    return tuple(tools.values())
