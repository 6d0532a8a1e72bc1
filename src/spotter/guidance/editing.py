"""Changes the mutes of `.spotter.toml`, and keeps its comments and layout."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spotter.guidance.shared_file import read_text
from spotter.support.errors import SpotterError
from spotter.support.files import replace_file

_OPENING_COMMENT = re.compile(r"(?:(?:#.*\n)+\n)?")


def add_mute(path: Path, pattern: str) -> None:
    with _mutes_of(path) as mutes:
        if pattern not in mutes:
            mutes.append(pattern)


def remove_mute(path: Path, pattern: str) -> None:
    with _mutes_of(path) as mutes:
        if pattern not in mutes:
            raise SpotterError(f"It has no mute of {pattern}.")
        while pattern in mutes:
            mutes.remove(pattern)


@contextmanager
def _mutes_of(path: Path) -> Iterator[list[str]]:
    import tomlkit

    try:
        if path.is_symlink():  # A clone could aim it at any file of the user's.
            raise SpotterError("It is a link. Edit the file that it leads to.")
        text = read_text(path)
        plain = text.replace("\r\n", "\n")
        document = tomlkit.parse(plain)
        if "mute" not in document:  # The library would put it between a rule and that rule's comment.
            document = tomlkit.parse(_OPENING_COMMENT.sub(r"\g<0>mute = []\n\n", plain, count=1))
        mutes = document["mute"]
        if not isinstance(mutes, list):
            raise SpotterError('Write its mute as a list, such as ["github"].')
        yield mutes
        edited = tomlkit.dumps(document).rstrip() + "\n"
        replace_file(path, edited.replace("\n", "\r\n") if "\r\n" in text else edited)
    except (SpotterError, OSError, tomlkit.exceptions.TOMLKitError) as error:
        raise SpotterError(f"{path} was not changed. {error}") from error
