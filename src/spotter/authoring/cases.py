"""Reads the cases for `audit --batch` and `eval`, and finds the skill that a file of cases tests."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import AliasChoices, BaseModel, Field, ValidationError, model_validator

from spotter.audit.pipeline import request_from_text
from spotter.catalog.disk import Disk, explain_json_error
from spotter.catalog.skill_files import SKILL_FILE
from spotter.hosts.base import Host
from spotter.model import Exchange, Request, Tool, is_checkout
from spotter.prompts import separate
from spotter.support.errors import SpotterError
from spotter.support.files import size_of
from spotter.support.json_values import parse_object, table
from spotter.support.user_files import bad_input, read_user_file

MAX_FILE_BYTES = 20_000_000
REMEDY = (
    'A file is {"should_trigger": ["..."], "should_not_trigger": ["..."]} or {"evals": [{"prompt": "..."}]}, '
    'or holds cases such as {"prompt": "...", "expect": ["id"]} or {"query": "...", "should_trigger": true}.'
)
# Whether the prompts of each list should trigger the skill, unless a case says otherwise.
_LISTS = {"should_trigger": True, "should_not_trigger": False, "evals": True, "queries": None}
_PROMPT_KEYS = ("query", "prompt", "question", "q")
_LIKE_A_LABEL = re.compile(r"^(?:should|(?:is_?)?negative|(?:expect\w*)?trigger(?:s|ed)?$|expected_?skill)", re.I)
_EXPECTATIONS = {"trigger": True, "no-trigger": False}
MAX_PARENT_FOLDERS = 6
_IGNORED_FOLDERS = (".git", "node_modules", ".venv")
_SIGNS_OF_TOOLS = ("SKILL.md", "skills", ".claude-plugin", ".git")


class Case(BaseModel):
    prompt: str
    stage: Literal["user_input", "turn_end"] | None = None
    reply: str | None = None
    used: list[str] = []
    earlier: list[Exchange] = []
    called: list[str] = []
    """The tools that the agent went on to call, which `--learn` learns from."""

    @model_validator(mode="after")
    def _has_its_reply(self) -> Self:
        if self.stage == "turn_end" and self.reply is None:
            raise ValueError('a turn_end audit needs "reply"')
        return self

    def request(self) -> Request:
        reply = None if self.stage == "user_input" else self.reply
        earlier = tuple(Exchange(separate(turn.prompt).in_full, turn.reply) for turn in self.earlier)
        request = request_from_text(self.prompt, reply)
        return replace(request, used=frozenset(self.used), earlier=earlier, follows_open_work=bool(earlier))


class LabelledCase(Case):
    expect: list[str]
    """Advising any one of these tools is right. If this and `forbid` are both empty, only silence is right."""
    forbid: list[str] = []
    catalog: str | None = None
    source: str = ""


class TriggerCase(BaseModel):
    """A prompt that should or should not trigger one skill, which its file may not name."""

    prompt: str = Field(validation_alias=AliasChoices(*_PROMPT_KEYS))
    should_trigger: bool
    expected_skill: str | None = None
    """The skill that the prompt should trigger, which need not be the skill under test."""

    def about(self, skill: str, tools: Sequence[Tool] = ()) -> LabelledCase:
        """Label the case for the skill under test. `skill` is empty if the file tests no single skill.

        If the case expects another skill that is not among `tools`, it can only forbid the skill under test.
        """
        forbidden = [skill] if skill else []
        if not self.should_trigger:
            return LabelledCase(prompt=self.prompt, expect=[], forbid=forbidden)
        others = [tool.id for tool in _tools_named(self.expected_skill, tools)]
        bare_name = (self.expected_skill or skill).rpartition(":")[2]
        if bare_name == skill.rpartition(":")[2] and (skill in others or not others):
            return LabelledCase(prompt=self.prompt, expect=[skill])
        if others or skill:
            return LabelledCase(prompt=self.prompt, expect=others[:1], forbid=[] if skill in others else forbidden)
        return LabelledCase(prompt=self.prompt, expect=[str(self.expected_skill)])


@dataclass(frozen=True)
class CaseFile:
    cases: list[LabelledCase | TriggerCase]
    skill_name: str | None = None

    @property
    def is_about_a_skill(self) -> bool:
        return any(isinstance(case, TriggerCase) for case in self.cases)

    @property
    def names_each_skill(self) -> bool:
        """Whether every case that should trigger names its skill, so that the file needs no single subject."""
        wanting = [case for case in self.cases if isinstance(case, TriggerCase) and case.should_trigger]
        return bool(wanting) and all(case.expected_skill for case in wanting)

    def labelled(self, skill: str, tools: Sequence[Tool]) -> list[LabelledCase]:
        return [case.about(skill, tools) if isinstance(case, TriggerCase) else case for case in self.cases]


def files_of_cases(skill_folder: Path) -> list[Path]:
    return sorted(skill_folder.glob("evals/*.json"))


def place_of_cases(path: Path) -> Path:
    """The path itself, unless it is a repository whose cases lie with one of its skills. Then that skill's folder."""
    if not path.is_dir() or _files_in(path):
        return path
    holders = [folder for folder in skill_folders(path) if files_of_cases(folder)]
    if len(holders) > 1:
        raise SpotterError(f"Several skills have cases. Name one: {', '.join(map(str, holders[:10]))}.")
    return holders[0] if holders else path


def skill_folders(path: Path) -> Iterator[Path]:
    """Every folder under `path` that holds a skill's file."""
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = sorted(name for name in subfolders if name not in _IGNORED_FOLDERS)
        if SKILL_FILE in names:
            yield Path(folder)


def _files_in(folder: Path) -> list[Path]:
    """A folder's files of cases. At the top of a repository, most JSON files are something else."""
    in_evals = files_of_cases(folder)
    loose = sorted(folder.glob("*.json"))
    if any((folder / sign).exists() for sign in _SIGNS_OF_TOOLS):
        loose = list(filter(_has_shape_of_cases, loose))
        if not (folder / SKILL_FILE).exists() and not any(map(_has_shape_of_cases, in_evals)):
            in_evals = []
    return in_evals or loose


def _has_shape_of_cases(file: Path) -> bool:
    try:
        document = json.loads(read_user_file(file)) if size_of(file) <= MAX_FILE_BYTES else None
    except (ValueError, RecursionError):
        return False
    first = document[0] if isinstance(document, list) and document else document
    return not table(first).keys().isdisjoint((*_PROMPT_KEYS, *_LISTS))


def read_cases(path: Path) -> CaseFile:
    """Read the cases in a file, or in all the files of a skill's `evals` folder."""
    if not path.is_dir():
        return _read_file(path)
    files = [_read_file(file) for file in _files_in(path)]
    if not files:
        raise SpotterError(f"{path} has no evals/*.json. Name a file of cases. {REMEDY}")
    return CaseFile([case for file in files for case in file.cases], files[0].skill_name)


def _read_file(path: Path) -> CaseFile:
    if size_of(path) > MAX_FILE_BYTES:
        raise SpotterError(f"{path} is over {MAX_FILE_BYTES // 10**6} MB. Split it.")
    text = read_user_file(path)
    skill_name = None
    if _is_json_lines(text):
        items = _items_of_lines(path, text)
    elif isinstance(document := _parse(path, text, first_line=1), list):
        items = ((f"{path}, case {number}", item) for number, item in enumerate(document, start=1))
    elif isinstance(document, dict) and _holds_lists(document):
        items = _items_of_lists(path, document)
        skill_name = document.get("skill_name") or document.get("skill")
    else:
        items = iter([(str(path), document)])
    cases = [_case(place, item) for place, item in items]
    if not cases:
        raise SpotterError(f"{path} holds no cases. {REMEDY}")
    return CaseFile(cases, str(skill_name).strip() if skill_name else None)


def _is_json_lines(text: str) -> bool:
    if not text.strip():
        return True
    first = parse_object(text.lstrip().partition("\n")[0])
    return bool(first) and not _holds_lists(first)


def _holds_lists(document: dict[str, Any]) -> bool:
    return document.keys().isdisjoint(_PROMPT_KEYS) and not document.keys().isdisjoint(_LISTS)


def _items_of_lines(path: Path, text: str) -> Iterator[tuple[str, object]]:
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            yield f"{path}, line {number}", _parse(path, line, number)


def _items_of_lists(path: Path, document: dict[str, Any]) -> Iterator[tuple[str, object]]:
    for key, items in document.items():
        if key in _LISTS:
            if not isinstance(items, list):
                raise SpotterError(f"{path}: {key} is not a list. {REMEDY}")
        elif isinstance(items, list) and key.lower().startswith(("should", "trigger", "not_", "no_")):
            raise SpotterError(f"{path}: the list {key!r} is unknown, and its cases would be left out. {REMEDY}")
    for key, should_trigger in _LISTS.items():
        for number, item in enumerate(document.get(key, []), start=1):
            fields = item if isinstance(item, dict) else {"prompt": item}
            yield f"{path}, {key} {number}", _with_label(fields, should_trigger)


def _parse(path: Path, text: str, first_line: int) -> object:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line, cause = explain_json_error(error)
        raise SpotterError(f"{path}, line {first_line + line - 1}: not JSON: {cause}. {REMEDY}") from error
    except (ValueError, RecursionError) as error:
        raise bad_input(f"{path}, line {first_line}", error, REMEDY) from error


def _with_label(fields: dict[str, Any], default: bool | None) -> dict[str, Any]:
    """Add `should_trigger` to a case that gives its label in another form. `default` is what its list implies."""
    label = default
    if "expected_skill" in fields:
        label = bool(fields["expected_skill"])
    if fields.get("expect") == [] and default is not None:
        label = False
    elif "expect" in fields:  # A list of ids gives None here, and so makes a `LabelledCase`.
        label = _expectation(fields["expect"])
    elif (expected := _expectation(fields.get("expected"))) is not None:
        label = expected
    return fields if label is None else {"should_trigger": label, **fields}


def _expectation(value: object) -> bool | None:
    if isinstance(value, bool):
        return value
    return _EXPECTATIONS.get(str(value).strip().lower().replace("_", "-"))


def _refuse_unknown_labels(place: str, fields: dict[str, Any]) -> None:
    for key in fields:
        if key not in TriggerCase.model_fields and _LIKE_A_LABEL.search(key):
            raise SpotterError(
                f"{place}: {key!r} is unknown, so the case could be scored the wrong way round. {REMEDY}"
            )


def _case(place: str, item: object) -> LabelledCase | TriggerCase:
    try:
        if isinstance(item, dict):
            item = _with_label(item, None)
            _refuse_unknown_labels(place, item)
            if "should_trigger" in item:
                return TriggerCase.model_validate(item)
        return LabelledCase.model_validate(item)
    except ValidationError as error:
        raise bad_input(place, error, REMEDY) from error


def tools_around(cases: Path, host: Host) -> list[Tool]:
    """Find the tools in the repository around a path. The outermost folder gives their ids, as it may be a plugin."""
    folders = []
    for folder in _folders_around(cases)[:MAX_PARENT_FOLDERS]:
        if folder == Path.home().resolve():
            break
        if any((folder / sign).exists() for sign in _SIGNS_OF_TOOLS):
            folders.append(folder)
        if is_checkout(folder):
            break
    by_file: dict[Path, Tool] = {}
    for folder in reversed(folders):
        for tool in host.catalog.read_repository(folder, Disk()).definitions:
            by_file.setdefault(_file_of(tool), tool)
    return list(by_file.values())


def find_subject(cases: Path, name: str | None, nearby: Sequence[Tool], installed: Sequence[Tool]) -> Tool:
    """Find the skill or agent that the cases test. If its own file is installed, return the installed tool."""
    tool = _subject_by_name(cases, name, [*nearby, *installed]) if name else _subject_by_location(cases, nearby)
    if tool in installed:
        return tool
    return next((other for other in installed if other.source and _file_of(other) == _file_of(tool)), tool)


def with_own_tools(installed: Sequence[Tool], own: Sequence[Tool]) -> tuple[Tool, ...]:
    """Add an author's own tools to the installed ones, replacing any installed copies, which may be older."""
    taken = {(tool.kind, _bare_id(tool)) for tool in own}
    return (*own, *(tool for tool in installed if (tool.kind, _bare_id(tool)) not in taken))


def _tools_named(name: str | None, tools: Sequence[Tool]) -> list[Tool]:
    return [tool for tool in tools if name in (tool.id, _bare_id(tool), tool.name)]


def _subject_by_name(cases: Path, name: str, tools: Sequence[Tool]) -> Tool:
    alike = _tools_named(name, tools)
    if not alike:
        raise SpotterError(
            f"The cases are about {name!r}, which is not in the catalog, nor beside {cases} as a skill that a model "
            f"may use. {_how_to_name_one(tools)}"
        )
    exact = [tool for tool in alike if tool.id == name]
    holding = [tool for tool in alike if _is_in_skill_folder(cases, tool)]
    return (holding or exact or alike)[0]


def _subject_by_location(cases: Path, nearby: Sequence[Tool]) -> Tool:
    skills = [tool for tool in nearby if tool.kind == "skill"]
    folder = next((parent for parent in _folders_around(cases) if (parent / "SKILL.md").is_file()), None)
    if folder:
        skills = [skill for skill in skills if _file_of(skill) == (folder / "SKILL.md").resolve()]
        if not skills:
            remedy = "Remove disable-model-invocation, or lint that folder to see what is broken."
            raise SpotterError(f"The host would not offer {folder / 'SKILL.md'} to a model. {remedy}")
    named_alike = [skill for skill in skills if _bare_id(skill) in (cases.stem, cases.resolve().parent.name)]
    if len(named_alike or skills) != 1:
        raise SpotterError(f"{cases} does not say which skill it tests. {_how_to_name_one(skills)}")
    return (named_alike or skills)[0]


def _folders_around(cases: Path) -> list[Path]:
    """List the folders that contain the cases, from the innermost outwards."""
    path = cases.resolve()
    return [path, *path.parents] if path.is_dir() else list(path.parents)


def _how_to_name_one(tools: Sequence[Tool]) -> str:
    ids = [tool.id for tool in tools if tool.kind == "skill"][:5]
    return f"Name it with --tool, such as {', '.join(ids)}." if ids else "Name it with --tool."


def _is_in_skill_folder(cases: Path, tool: Tool) -> bool:
    return Path(tool.source).name == "SKILL.md" and cases.resolve().is_relative_to(_file_of(tool).parent)


def _bare_id(tool: Tool) -> str:
    return tool.id.rpartition(":")[2]


def _file_of(tool: Tool) -> Path:
    return Path(tool.source).resolve()
