"""Code about skill files that both hosts share: reads that count as using a skill, and repository layouts."""

import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path

from spotter.catalog.disk import Disk
from spotter.events import Call
from spotter.model import Tool
from spotter.support import programs
from spotter.support.json_values import table, tables
from spotter.support.shell import commands_in

SKILL_FILE = "SKILL.md"
NAME_CHARS = 64
NAME_TOO_LONG = f"is not loaded by Codex: its name has over {NAME_CHARS} characters. Shorten it."
CODEX_MANIFEST = ".codex-plugin/plugin.json"
CODEX_MARKETPLACE = ".agents/plugins/marketplace.json"


def skill_at(path: str) -> tuple[Call, ...]:
    """A call of the skill that this path defines, or nothing if the path is not a skill's file."""
    parts = posixpath.normpath(path.replace("\\", "/")).split("/")
    if len(parts) < 2 or parts[-1] != SKILL_FILE:
        return ()
    return (Call("skill", "/".join(parts)),)


def skills_read(line: str, folder: str = "") -> tuple[Call, ...]:
    """A call for each skill whose file a shell command line reads. `folder` is where the line starts to run."""
    if SKILL_FILE not in line:
        return ()
    found: list[Call] = []
    for command in commands_in(line):
        program, *arguments = command.words or [""]
        edits = program == "sed" and any(argument.startswith("-i") for argument in arguments)
        if program == "cd" and arguments:
            folder = posixpath.join(folder, arguments[0])
        elif (programs.has_role(program, "readers") or program in ("sed", "awk")) and not edits:
            for argument in arguments:
                found += skill_at(posixpath.join(folder, argument))
    return tuple(found)


def skill_with_file(call: Call, tools: Sequence[Tool]) -> Tool | None:
    """The skill whose file a call read. Paths are compared from the end, as links and aliases change their start."""
    if not call.name.endswith(SKILL_FILE):
        return None
    backwards = call.name.split("/")[::-1]

    def shared_parts(tool: Tool) -> int:
        own = tool.source.replace("\\", "/").split("/")[::-1]
        return len(posixpath.commonprefix([backwards, own]))

    best = max((tool for tool in tools if tool.kind == "skill"), key=shared_parts, default=None)
    return best if best and shared_parts(best) >= 2 else None


def codex_marketplace_plugins(
    repository: Path, disk: Disk, file: str = CODEX_MARKETPLACE
) -> Iterator[tuple[str, Path]]:
    """The name and folder of each plugin that a Codex marketplace lists from its own repository."""
    for entry in tables(disk.json(repository / file).get("plugins")):
        source = entry.get("source")
        if table(source).get("source") == "local":
            source = table(source).get("path")
        if not isinstance(source, str):
            continue
        if not disk.is_dir(repository / source):
            disk.report(repository / file, f"lists a plugin in {source}, which is not there. Correct it.")
        yield str(entry.get("name")), repository / source
