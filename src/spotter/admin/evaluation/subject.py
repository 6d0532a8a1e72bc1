"""Which skill a file of cases is about, and the tools of the repository around it. None need be installed."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from spotter.catalog.disk import Disk
from spotter.hosts.base import Host
from spotter.model import Tool
from spotter.support.errors import SpotterError

LEVELS_UP = 6
_SIGNS_OF_TOOLS = ("SKILL.md", "skills", ".claude-plugin", ".git")


def tools_around(cases: Path, host: Host) -> list[Tool]:
    """The widest folder names them, since it may be a plugin's."""
    folders = []
    for folder in cases.resolve().parents[:LEVELS_UP]:
        if folder == Path.home().resolve():
            break
        if any((folder / sign).exists() for sign in _SIGNS_OF_TOOLS):
            folders.append(folder)
        if (folder / ".git").exists():
            break
    by_file: dict[Path, Tool] = {}
    for folder in reversed(folders):
        for tool in host.read_repository(folder, Disk()).definitions:
            by_file.setdefault(_file_of(tool), tool)
    return list(by_file.values())


def find_subject(cases: Path, name: str | None, nearby: Sequence[Tool], installed: Sequence[Tool]) -> Tool:
    """If that very file is installed, it goes by its installed id."""
    tool = _named(cases, name, [*nearby, *installed]) if name else _beside(cases, nearby)
    if tool in installed:
        return tool
    return next((other for other in installed if other.source and _file_of(other) == _file_of(tool)), tool)


def joined(installed: Sequence[Tool], own: Sequence[Tool]) -> tuple[Tool, ...]:
    """An author's own tools take the place of their installed copies, which may be older."""
    taken = {(tool.kind, _bare_id(tool)) for tool in own}
    return (*own, *(tool for tool in installed if (tool.kind, _bare_id(tool)) not in taken))


def rewritten(tools: Sequence[Tool], label: str, description: str) -> tuple[Tool, ...]:
    return tuple(replace(tool, description=description) if tool.label == label else tool for tool in tools)


def _named(cases: Path, name: str, tools: Sequence[Tool]) -> Tool:
    alike = [tool for tool in tools if name in (tool.id, _bare_id(tool), tool.name)]
    if not alike:
        raise SpotterError(
            f"The cases are about {name!r}, which is not in the catalog, nor beside {cases} as a skill that a model "
            f"may use. {_choices(tools)}"
        )
    exact = [tool for tool in alike if tool.id == name]
    holding = [tool for tool in alike if _holds(tool, cases)]
    return (holding or exact or alike)[0]


def _beside(cases: Path, nearby: Sequence[Tool]) -> Tool:
    skills = [tool for tool in nearby if tool.kind == "skill"]
    if folder := next((parent for parent in cases.resolve().parents if (parent / "SKILL.md").is_file()), None):
        skills = [skill for skill in skills if _file_of(skill) == (folder / "SKILL.md").resolve()]
        if not skills:
            remedy = "Remove disable-model-invocation, or lint that folder to see what is broken."
            raise SpotterError(f"The host would not offer {folder / 'SKILL.md'} to a model. {remedy}")
    named_alike = [skill for skill in skills if _bare_id(skill) in (cases.stem, cases.resolve().parent.name)]
    if len(named_alike or skills) != 1:
        raise SpotterError(f"{cases} does not say which skill it tests. {_choices(skills)}")
    return (named_alike or skills)[0]


def _choices(tools: Sequence[Tool]) -> str:
    ids = [tool.id for tool in tools if tool.kind == "skill"][:5]
    return f"Name it with --tool, such as {', '.join(ids)}." if ids else "Name it with --tool."


def _holds(tool: Tool, cases: Path) -> bool:
    return Path(tool.source).name == "SKILL.md" and cases.resolve().is_relative_to(_file_of(tool).parent)


def _bare_id(tool: Tool) -> str:
    return tool.id.rpartition(":")[2]


def _file_of(tool: Tool) -> Path:
    return Path(tool.source).resolve()
