"""Records and updates notes. Each write is atomic, so a reader never sees half a file."""

import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path

from filelock import FileLock

from spotter.notes.folders import NOTE_BYTES, Note, NoteFolders, Scope
from spotter.notes.markdown import NoteFile, unix_lines
from spotter.support.errors import SpotterError
from spotter.support.files import replace_file
from spotter.support.text import decode_file, one_line, valid_unicode

TITLE_CHARS = 200
NAME_CHARS = 60
LOCK_SECONDS = 10

_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d")
_TOO_LONG = f"A note holds at most {NOTE_BYTES // 1024} KB. Quote only the lines that matter."


def record(folders: NoteFolders, scope: Scope, title: str, symptom: str, cause: str, resolution: str) -> Note:
    """Write a new note without overwriting another. Recording an identical note again changes nothing."""
    sections = {"symptom": symptom, "cause": cause, "resolution": resolution}
    # The title is written last. In an empty file, a title such as "Fix" would be read as a section's heading.
    text = _edited("", {name: text for name, text in sections.items() if name != "cause" or text} | {"title": title})
    folder = folders.folder(scope)
    name = _file_name(title)
    with _writing(folders, scope, folder):
        folder.mkdir(mode=0o700 if scope == "personal" else 0o777, parents=True, exist_ok=True)
        names = chain([name], (f"{name}-{number}" for number in count(2)))
        paths = (folder / f"{each}.md" for each in names)
        path = next(path for path in paths if not os.path.lexists(path) or _has_content(path, text))
        replace_file(path, text)
    return Note(f"{scope}/{path.stem}", path, NoteFile(text).content())


def update(folders: NoteFolders, note: Note, changes: dict[str, str]) -> Note:
    if not changes:
        raise SpotterError("Nothing to change. Give a title, symptom, cause or resolution.")
    label = note.id.partition("/")[0]
    if label not in ("personal", "project"):
        raise SpotterError(f"Spotter only reads that folder. Edit {note.path} itself, or record a new note.")
    with _writing(folders, "personal" if label == "personal" else "project", note.path):
        data = note.path.read_bytes()
        before = decode_file(data)
        if "\ufffd" in before and "\ufffd".encode() not in data:
            raise SpotterError(f"{note.path} is not UTF-8, and rewriting it would lose characters. Save it as UTF-8.")
        text = _edited(before, changes)
        replace_file(note.path.resolve(), text.replace("\n", "\r\n") if "\r\n" in before else text)
    return Note(note.id, note.path, NoteFile(text).content(note.path.stem))


def _edited(text: str, changes: dict[str, str]) -> str:
    for name, raw in changes.items():
        value = one_line(raw) if name == "title" else unix_lines(valid_unicode(raw).replace("\x00", "")).strip()
        if not value and name != "cause":
            raise SpotterError(f"A note needs a {name}, and that one is empty. Nothing was written.")
        if name == "title" and len(value) > TITLE_CHARS:
            raise SpotterError(f"The title has over {TITLE_CHARS} characters. Move the detail into the symptom.")
        if len(text.encode()) + len(value.encode()) > 2 * NOTE_BYTES:
            raise SpotterError(_TOO_LONG)
        text = NoteFile(text).with_title(value) if name == "title" else NoteFile(text).with_section(name, value)
        if value not in getattr(NoteFile(text).content(), name):
            raise SpotterError(f"The {name} cannot be placed in that file. Look for a code block that is not closed.")
    if len(text.encode()) > NOTE_BYTES:
        raise SpotterError(_TOO_LONG)
    return text


def _file_name(title: str) -> str:
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", title).lower())
    name = "-".join(words)[:NAME_CHARS].strip("-") or "note"
    return f"{name}-note" if name == "readme" or _WINDOWS_DEVICE.fullmatch(name) else name


def _has_content(path: Path, text: str) -> bool:
    return path.is_file() and not path.is_symlink() and path.read_bytes() == text.encode()


@contextmanager
def _writing(folders: NoteFolders, scope: Scope, path: Path) -> Iterator[None]:
    if not folders.holds(scope, path):
        raise SpotterError(f"{path} leads out of the notes folder, so nothing was written. Remove the link.")
    try:
        folders.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(folders.home / "notes.lock", timeout=LOCK_SECONDS):
            yield
    except OSError as error:
        cause = error.strerror or "another process is writing notes"
        raise SpotterError(f"{path} cannot be written: {cause}. Check the folder and the disk, then retry.") from error
