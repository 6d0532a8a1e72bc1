"""Edits `config.toml`, for `spotter config`. The file's comments and order are kept."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomlkit
from pydantic_core import ValidationError

from spotter.settings import LISTS, VARIABLES, Settings, require_name, why_invalid
from spotter.support.errors import SpotterError
from spotter.support.files import replace_file
from spotter.support.text import decode_file, valid_unicode
from spotter.support.validation import validate


def as_toml(value: Any) -> str:
    """A setting's value as the file would hold it. A switch that has not been set has no such value."""
    return "unset" if value is None else str(tomlkit.item(value).as_string())


def set_value(home: Path, name: str, typed: str) -> str:
    require_name(name)
    value = _parse(name, typed)
    with _editing(home) as document:
        document[name] = value
    return f"Set {name} = {as_toml(value)}.{_overriding_variable(name)}"


def unset_value(home: Path, name: str) -> str:
    """Remove a setting. A misspelt one that is in the file can be removed too."""
    with _editing(home) as document:
        if name not in document:
            require_name(name)
        was_set = document.pop(name, None) is not None
    result = f"Removed {name}." if was_set else f"{name} was not set."
    return result + _overriding_variable(name)


def _parse(name: str, typed: str) -> Any:
    if typed != valid_unicode(typed):
        raise SpotterError(f"That value of {name} is not valid text. Nothing was changed.")
    given = _as_list(typed) if name in LISTS else typed
    try:
        return getattr(validate(Settings, {name: given}), name)
    except ValidationError as invalid:
        cause = why_invalid(name, invalid.errors()[0]["msg"])
        raise SpotterError(f"That value of {name} is invalid: {cause}. Nothing was changed.") from None


def _as_list(typed: str) -> object:
    """Read a list as TOML writes it, or with commas only. Brackets may then belong to a pattern, as in `db-[12]`."""
    if re.match(r"""\[\s*["'\]]""", typed):
        try:
            return tomlkit.value(typed).unwrap()
        except ValueError as error:
            raise SpotterError(f"That is not a list: {error}. Nothing was changed.") from None
    return [item.strip() for item in typed.split(",") if item.strip()]


def _overriding_variable(name: str) -> str:
    variable = VARIABLES.get(name, "")
    return f" {variable} is set in this shell, and overrides the file." if os.environ.get(variable) else ""


@contextmanager
def _editing(home: Path) -> Iterator[tomlkit.TOMLDocument]:
    path = (home / "config.toml").resolve()  # A link, as into a repository of dotfiles, must stay a link.
    try:
        text = decode_file(path.read_bytes()) if path.exists() else ""
        if "\N{REPLACEMENT CHARACTER}" in text:  # Saving would lose the characters that could not be decoded.
            raise ValueError("it is not in UTF-8")
        document = tomlkit.parse(text.replace("\r\n", "\n"))
    except ValueError as error:
        raise SpotterError(f"{path} was not changed, since it cannot be read: {error}. Mend it by hand.") from error
    yield document
    edited = tomlkit.dumps(document)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    replace_file(path, edited.replace("\n", "\r\n") if "\r\n" in text else edited)
