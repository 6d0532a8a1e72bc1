"""The files that authors keep their cases in."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from spotter.admin.evaluation.cases import LabelledCase, TriggerCase, bad_input
from spotter.catalog.disk import explain_json_error
from spotter.hosts.jsonl import parse_object
from spotter.support.errors import SpotterError
from spotter.support.text import decode_file

FILE_BYTES = 20_000_000
REMEDY = (
    'A file is {"should_trigger": ["..."], "should_not_trigger": ["..."]} or {"evals": [{"prompt": "..."}]}, '
    'or holds cases such as {"prompt": "...", "expect": ["id"]} or {"query": "...", "should_trigger": true}.'
)
# Whether the prompts of each list should trigger the skill, unless one says otherwise.
_LISTS = {"should_trigger": True, "should_not_trigger": False, "evals": True}

_Placed = tuple[str, object]
"""A case as it was read, and where it stands."""


@dataclass(frozen=True)
class CaseFile:
    cases: list[LabelledCase | TriggerCase]
    skill_name: str | None = None

    @property
    def is_about_a_skill(self) -> bool:
        return any(isinstance(case, TriggerCase) for case in self.cases)

    def labelled(self, skill: str = "") -> list[LabelledCase]:
        return [case.about(skill) if isinstance(case, TriggerCase) else case for case in self.cases]


def read_cases(path: Path) -> CaseFile:
    text, skill_name = _read(path), None
    if _is_json_lines(text):
        items = _lines(path, text)
    elif isinstance(document := _parse(path, text, first_line=1), list):
        items = ((f"{path}, case {number}", item) for number, item in enumerate(document, start=1))
    elif isinstance(document, dict) and _holds_lists(document):
        items, skill_name = _listed(path, document), document.get("skill_name")
    else:
        items = iter([(str(path), document)])
    cases = [_case(place, item) for place, item in items]
    if not cases:
        raise SpotterError(f"{path} holds no cases. {REMEDY}")
    return CaseFile(cases, str(skill_name).strip() if skill_name else None)


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > FILE_BYTES:
            raise SpotterError(f"{path} is over {FILE_BYTES // 10**6} MB. Split it.")
        return decode_file(path.read_bytes())
    except OSError as error:
        raise SpotterError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def _is_json_lines(text: str) -> bool:
    if not text.strip():
        return True
    first = parse_object(text.lstrip().partition("\n")[0])
    return bool(first) and not _holds_lists(first)


def _holds_lists(document: dict[str, Any]) -> bool:
    return "prompt" not in document and "query" not in document and not document.keys().isdisjoint(_LISTS)


def _lines(path: Path, text: str) -> Iterator[_Placed]:
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            yield f"{path}, line {number}", _parse(path, line, number)


def _listed(path: Path, document: dict[str, Any]) -> Iterator[_Placed]:
    for key, items in document.items():
        if key in _LISTS and not isinstance(items, list):
            raise SpotterError(f"{path}: {key} is not a list. {REMEDY}")
        if (
            key not in _LISTS
            and isinstance(items, list)
            and key.lower().startswith(("should", "trigger", "not_", "no_"))
        ):
            raise SpotterError(f"{path}: the list {key!r} is unknown, and its cases would be left out. {REMEDY}")
    for key, should_trigger in _LISTS.items():
        for number, item in enumerate(document.get(key, []), start=1):
            fields = item if isinstance(item, dict) else {"prompt": item}
            yield f"{path}, {key} {number}", {"should_trigger": should_trigger, **fields}


def _parse(path: Path, text: str, first_line: int) -> object:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line, cause = explain_json_error(error)
        raise SpotterError(f"{path}, line {first_line + line - 1}: not JSON: {cause}. {REMEDY}") from error
    except (ValueError, RecursionError) as error:
        raise bad_input(f"{path}, line {first_line}", error, REMEDY) from error


def _case(place: str, item: object) -> LabelledCase | TriggerCase:
    try:
        if isinstance(item, dict) and "should_trigger" in item:
            return TriggerCase.model_validate(item)
        return LabelledCase.model_validate(item)
    except ValidationError as error:
        raise bad_input(place, error, REMEDY) from error
