"""The catalog as JSON: what `db list --json` prints and `--catalog` reads."""

from pathlib import Path

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from spotter.command_line import command
from spotter.model import Kind, Tool
from spotter.support.errors import SpotterError
from spotter.support.text import decode_file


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
        entries = TypeAdapter(list[Entry]).validate_json(decode_file(path.read_bytes()))
    except OSError as error:
        raise SpotterError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    except ValidationError as invalid:
        first = invalid.errors()[0]
        place = "".join(f"entry {part + 1}: " if isinstance(part, int) else f"{part}: " for part in first["loc"])
        remedy = f"A catalog is a JSON array like the one that {command('db list --json')} prints."
        raise SpotterError(f"{path}: {place}{first['msg']}. {remedy}") from invalid
    tools = {}
    for entry in entries:
        name = entry.name or entry.id
        tool = Tool(
            entry.id, entry.kind, name, entry.description or "", entry.server or None, deferred=entry.kind == "mcp"
        )
        tools[tool.label] = tool
    return tuple(tools.values())
