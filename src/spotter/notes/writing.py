"""Records, updates, removes and shares notes. Each write is atomic, so a reader never sees half a file."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from filelock import FileLock

from spotter.notes.folders import NOTE_BYTES, Note, NoteFolders, Scope, names_for
from spotter.notes.markdown import SECTIONS, NoteFile, split_front_matter, unix_lines
from spotter.notes.pages import Trap, is_empty_page, text_beside_the_note, traps_in
from spotter.support.errors import SpotterError
from spotter.support.files import replace_file
from spotter.support.text import clip, decode_file, one_line, valid_unicode

TITLE_CHARS = 200
LOCK_SECONDS = 10

_TOO_LONG = f"A note holds at most {NOTE_BYTES // 1024} KB. Quote only the lines that matter."


def record(folders: NoteFolders, scope: Scope, title: str, symptom: str, cause: str, resolution: str) -> Note:
    """Write a new note without overwriting another. Recording an identical note again changes nothing."""
    sections = {"symptom": symptom, "cause": cause, "resolution": resolution}
    # The title is written last. In an empty file, a title such as "Fix" would be read as a section's heading.
    text = _edited("", {name: text for name, text in sections.items() if name != "cause" or text} | {"title": title})
    return _add_file(folders, scope, names_for(title), text)


def update(folders: NoteFolders, note: Note, changes: dict[str, str]) -> Note:
    if not changes:
        raise SpotterError("Nothing to change. Give a title, symptom, cause or resolution.")
    if note.trap:
        raise SpotterError(f"That note is only a part of {note.path}. Edit the file itself.")
    with _writing(folders, _scope_of(note), note.path):
        before = _read_whole(note.path)
        text = _edited(before, changes)
        _rewrite(note.path, before, text)
    return Note(note.id, note.path, NoteFile(text).content(note.path.stem))


def remove(folders: NoteFolders, note: Note) -> None:
    """Delete a note's file, or only its lines if the file holds more."""
    with _writing(folders, _scope_of(note), note.path):
        if note.trap is None:
            _require_one_note(note.path, decode_file(note.path.read_bytes()))
            note.path.unlink()
            return
        before = _read_whole(note.path)
        rest = _without_trap(note.path, before, note.trap)
        if is_empty_page(rest):
            note.path.unlink()
        else:
            _rewrite(note.path, before, rest)


def share(folders: NoteFolders, note: Note) -> Note:
    """Move a personal note into the project. It is written there before it is removed, so it cannot be lost."""
    if note.id.startswith("project/"):
        raise SpotterError(f"That note is in the project already, as {note.path}.")
    with _writing(folders, _scope_of(note), note.path):
        whole = _read_whole(note.path)
    if note.trap:
        _without_trap(note.path, whole, note.trap)  # If this is refused, nothing may reach the project.
        shared = _add_file(folders, "project", names_for(note.content.title), note.trap.markdown)
    else:
        _require_one_note(note.path, whole)
        shared = _add_file(folders, "project", chain([note.path.stem], names_for(note.path.stem)), whole)
    remove(folders, note)
    return shared


def _require_one_note(path: Path, text: str) -> None:
    if other := text_beside_the_note(text):
        raise SpotterError(
            f"{path} also holds {clip(one_line(other), 60)!r}, which may not be part of the note, so nothing was "
            "changed. Edit, move or delete the file itself."
        )


def _without_trap(path: Path, text: str, trap: Trap) -> str:
    traps = traps_in(text)
    if trap not in traps:
        raise SpotterError(f"{path} has changed, or is too long to be read whole. Edit the file itself.")
    front, body = split_front_matter(text)
    lines = body.split("\n")
    following = lines[trap.lines.stop :] or [""]  # The file still ends with a line break.
    rest = front + "\n".join(lines[: trap.lines.start] + following)
    others = [other for other in traps if other != trap]
    if others and not _still_gives(rest, others):
        raise SpotterError(f"Without that note, the others in {path} would be misread. Edit the file itself.")
    return rest


def _still_gives(text: str, expected: list[Trap]) -> bool:
    """Whether a page gives these traps, each with the fix that it had, and with no text that was outside them."""
    found = [trap.markdown for trap in traps_in(text)]
    if not found:  # The file has become one note, which a later removal would take whole.
        found = [text]
        lines = split_front_matter(text)[1].split("\n")
        outside = [line for line in lines if re.search(r"\w", line) and line not in expected[0].markdown]
        if any(not line.startswith("#") for line in outside) and not text_beside_the_note(text):
            return False
    return list(map(_words_of_fix, found)) == [_words_of_fix(trap.markdown) for trap in expected]


def _words_of_fix(note: str) -> list[str]:
    return re.findall(r"\w+", NoteFile(note).content().resolution)


def _add_file(folders: NoteFolders, scope: Scope, names: Iterable[str], text: str) -> Note:
    folder = folders.folder(scope)
    with _writing(folders, scope, folder):
        folder.mkdir(mode=0o700 if scope == "personal" else 0o777, parents=True, exist_ok=True)
        paths = (folder / f"{name}.md" for name in names)
        path = next(path for path in paths if not os.path.lexists(path) or _has_content(path, text))
        replace_file(path, text)
    return Note(f"{scope}/{path.stem}", path, NoteFile(text).content(path.stem))


def _scope_of(note: Note) -> Scope:
    label = note.id.partition("/")[0]
    if label not in ("personal", "project"):
        raise SpotterError(f"Spotter only reads that folder. Edit {note.path} itself, or record a new note.")
    return "personal" if label == "personal" else "project"


def _read_whole(path: Path) -> str:
    data = path.read_bytes()
    text = decode_file(data)
    if "\ufffd" in text and "\ufffd".encode() not in data:
        raise SpotterError(f"{path} is not UTF-8, and rewriting it would lose characters. Save it as UTF-8.")
    return text


def _rewrite(path: Path, before: str, text: str) -> None:
    replace_file(path.resolve(), text.replace("\n", "\r\n") if "\r\n" in before else text)


def _edited(text: str, changes: dict[str, str]) -> str:
    for name, raw in changes.items():
        value = one_line(raw) if name == "title" else unix_lines(valid_unicode(raw).replace("\x00", "")).strip()
        if not value and name != "cause":
            raise SpotterError(f"A note needs a {name}, and that one is empty. Nothing was written.")
        if name == "title" and len(value) > TITLE_CHARS:
            raise SpotterError(f"The title has over {TITLE_CHARS} characters. Move the detail into the symptom.")
        if len(text.encode()) + len(value.encode()) > 2 * NOTE_BYTES:
            raise SpotterError(_TOO_LONG)
        before = NoteFile(text)
        text = before.with_title(value) if name == "title" else before.with_section(name, value)
        old, new = before.content(), NoteFile(text).content()
        if value not in getattr(new, name):
            raise SpotterError(f"The {name} cannot be placed in that file. Look for a code block that is not closed.")
        if any(getattr(old, other) != getattr(new, other) for other in SECTIONS if other != name):
            raise SpotterError(f"The new {name} would change another part of that note. Edit the file itself.")
    if len(text.encode()) > NOTE_BYTES:
        raise SpotterError(_TOO_LONG)
    return text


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
