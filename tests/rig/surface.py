"""The public surface as a set of lines, one for each thing that a user's program can rely on."""

import dataclasses
import json
from pathlib import Path
from typing import get_args

import pydantic
import typer

from spotter.cli.main import build_app
from spotter.settings import NODE_VARIABLES, VARIABLES, Settings

JSON_COMMANDS = (
    ("status",),
    ("lint",),
    ("history",),
    ("report", "--everywhere"),
    ("db", "list"),
    ("db", "refresh"),
    ("findings", "list"),
    ("findings", "show", "1"),
    ("notes", "list"),
    ("notes", "show", "lock"),
    ("diagnostics", "logs"),
    ("audit", "--explain", "Write the release notes"),
)


def surface(box, bundle: Path):
    """`box` needs a finding, a note named `lock`, and a skill with no description."""
    lines = set(_commands(typer.main.get_command(build_app()), "spotter"))
    lines.update(f"setting {name}, or {variable}" for name, variable in VARIABLES.items())
    lines.update(_fields("setting", _settings_schema()))
    lines.update(f"variable {name}" for name in NODE_VARIABLES)
    lines.update(f"skill {path.parent.name}" for path in bundle.glob("skills/*/SKILL.md"))
    lines.update(f"agent {path.stem}" for path in bundle.glob("agents/*.md"))
    for tool in json.loads((bundle / "mcp_server" / "tools.json").read_bytes()):
        lines.add(f"mcp {tool['name']} requires {tool['inputSchema'].get('required', [])}")
        lines.update(_fields(f"mcp {tool['name']} in", tool["inputSchema"]))
        lines.update(_fields(f"mcp {tool['name']} out", tool["outputSchema"]))
    for command in JSON_COMMANDS:
        name = " ".join(word for word in command[:2] if not word.startswith("-"))
        lines.update(_keys(f"json {name} ", box.cli_json(*command)))
    return lines


def _settings_schema():
    types = {member.name: member.type for member in dataclasses.fields(Settings)}
    return pydantic.create_model("Settings", **types).model_json_schema()


def _commands(group, prefix):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{prefix} {name}")
            continue
        yield f"{prefix} {name} requires {sum(option.required for option in command.params)}"
        for option in command.params:
            choices = [choice for choice in get_args(option.type_descriptor.annotation) if isinstance(choice, str)]
            for flag in (*option.opts, *option.secondary_opts):
                shown = flag if flag.startswith("-") else "ARGUMENT"
                yield f"{prefix} {name} {shown}"
                yield from (f"{prefix} {name} {shown} {choice}" for choice in choices)


def _schema(path, form, models):
    """By the path to each field, since no program sees the name of a class."""
    if "$ref" in form:
        form = models[form["$ref"].rpartition("/")[2]]
    for choice in form.get("anyOf", []):
        yield from _schema(path, choice, models)
    for name, field in form.get("properties", {}).items():
        yield from _schema(f"{path}.{name}", field, models)
    if "items" in form:
        yield from _schema(f"{path}[]", form["items"], models)
    if "enum" in form or "type" in form:
        yield from (f"{path} {value}" for value in form.get("enum") or [form["type"]])


def _fields(prefix, schema):
    return _schema(f"{prefix} ", schema, schema.get("$defs", {}))


def _keys(path, value):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from _keys(f"{path}.{key}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _keys(f"{path}[]", inner)
