"""Finds the folders that hold notes, and reads the notes in them."""

import itertools
import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Literal

from spotter.catalog.disk import Disk
from spotter.notes.markdown import Content, NoteFile
from spotter.notes.pages import Trap, traps_in
from spotter.project import Project
from spotter.support.errors import SpotterError
from spotter.support.text import clip, count, decode_file

NOTE_BYTES = 64 * 1024

NAME_CHARS = 60

Scope = Literal["personal", "project"]
_NotesOfFile = dict[str, tuple[Content, Trap | None]]
"""A file's notes, by what each adds to the file's id: nothing, or `#` and a name."""
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


@dataclass(frozen=True)
class Note:
    id: str
    path: Path
    content: Content
    trap: Trap | None = None
    """Set if the note is only a part of its file."""


@dataclass(frozen=True)
class NoteFolders:
    home: Path
    project: Path
    others: tuple[str, ...]
    reads_project: bool = True
    """Whether to read folders inside the project. Their notes come with a clone, yet reach the agent's context."""
    reads_caveat: bool = False

    @classmethod
    def of(cls, project: Project) -> "NoteFolders":
        """The folders of a project. Its catalog must have been scanned, as that tells whether the host trusts it."""
        settings = project.settings
        is_chosen = settings.notes is True
        is_trusted = project.catalog.snapshot.discovery.is_trusted
        return cls(project.home, Path(project.root), settings.notes_dirs, is_chosen or is_trusted, is_chosen)

    def folder(self, scope: Scope) -> Path:
        return self.home / "notes" if scope == "personal" else self.project / ".spotter" / "notes"

    def holds(self, scope: Scope, path: Path) -> bool:
        """Whether `path` lies in the scope's folder once links are resolved."""
        if scope == "personal":
            return _real(path).is_relative_to(_real(self.folder(scope)))
        return self.stays_in(self.folder(scope), path)

    def stays_in(self, folder: Path, path: Path) -> bool:
        """Whether `path`, with its links resolved, lies in `folder`, which is inside the project."""
        return _real(path).is_relative_to(_real(self.project) / folder.relative_to(self.project))


class NoteSet:
    def __init__(self, folders: NoteFolders) -> None:
        self.folders = folders
        self._disk = Disk()
        self._notes: dict[Path, list[Note]] = {}
        inside = (path for path in map(_expanded, folders.others) if not path.is_absolute() and ".." not in path.parts)
        self._cloned = {folders.folder("project"), *(folders.project / path for path in inside)}
        for label, folder in self._folders_by_label().items():
            if folder in self._cloned and not folders.reads_project:
                continue
            allows = partial(self._allows, folder)
            for path in self._disk.markdown_files(folder, allows) if allows(folder) else ():
                parts = path.relative_to(folder).with_suffix("").parts
                if path.name.lower() == "readme.md":
                    continue
                if _real(path) not in self._notes:
                    file_id = "/".join((label, *parts))
                    notes = [Note(file_id + anchor, path, *note) for anchor, note in self._read(path).items()]
                    self._notes[_real(path)] = notes
        self.notes = tuple(note for notes in self._notes.values() for note in notes)
        self.problems = [f"{problem.path} {problem.message}" for problem in self._disk.problems]

    def is_current(self, folders: NoteFolders) -> bool:
        return folders == self.folders and not self._disk.changed()

    def find(self, note_id: str) -> Note:
        """The note with this whole id, or with an ending that only one note has."""
        wanted = note_id.strip().removesuffix(".md")
        found = [note for note in self.notes if note.id == wanted]
        if not found:
            found = [note for note in self.notes if note.id.endswith((f"/{wanted}", f"#{wanted}"))]
        if not found:  # It may name a page of several.
            found = [note for note in self.notes if f"/{note.id.rpartition('#')[0]}".endswith(f"/{wanted}")]
        if len(found) > 1:
            ids = clip(", ".join(note.id for note in found), 300)
            raise SpotterError(f"{count(len(found), 'note')} have that name: {ids}. Give the whole id.")
        if not found:
            raise SpotterError(f"There is no note {clip(note_id, 200)!r}. List or search the notes for their ids.")
        return found[0]

    def _allows(self, folder: Path, path: Path) -> bool:
        """Whether to read a path. Links that leave a cloned folder are refused; the user's own links are followed."""
        if path != folder and path.name.startswith("."):  # Hidden folders, such as `.git`, are not entered.
            return False
        if folder not in self._cloned or self.folders.stays_in(folder, path):
            return True
        if self._disk.is_dir(path) or path.suffix == ".md":
            self._disk.report(path, "is a link out of its folder, and is not followed. Put the notes themselves there.")
        return False

    def _folders_by_label(self) -> dict[str, Path]:
        by_label = {"project": self.folders.folder("project"), "personal": self.folders.folder("personal")}
        if self.folders.reads_caveat:
            by_label["caveat"] = self._caveat_folder()
        for name in self.folders.others:
            folder = self.folders.project / _expanded(name)
            if not self._disk.is_dir(folder) and _expanded(name).is_absolute():
                self._disk.report(folder, "is not a folder. Correct notes_dirs in config.toml.")
            label = folder.name
            while label in by_label:
                label += "+"
            by_label[label] = folder
        return by_label

    def _caveat_folder(self) -> Path:
        root = _expanded(os.environ.get("CAVEAT_HOME") or "~/.caveat")
        moved = self._disk.json(_expanded("~/.caveatrc.json")).get("knowledgeRepo")
        return root / _expanded(moved if moved and isinstance(moved, str) else "own") / "entries"

    def _read(self, path: Path) -> _NotesOfFile:
        try:
            with path.open("rb") as file:
                data = file.read(NOTE_BYTES + 1)
        except OSError as error:
            self._disk.report(path, f"cannot be read: {error.strerror}. Check its permissions.")
            return {}
        if len(data) > NOTE_BYTES:
            self._disk.report(path, f"is over {NOTE_BYTES // 1024} KB, so only its start is used. Shorten it.")
        notes, problem = _parse(data[:NOTE_BYTES], path.stem)
        if problem:
            self._disk.report(path, problem)
        return notes


@lru_cache(maxsize=10_000)
def _parse(data: bytes, name: str) -> tuple[_NotesOfFile, str]:
    text = decode_file(data)
    if "\x00" in text:
        return {}, "is not a text file. Save it as UTF-8."
    document = NoteFile(text)
    whole = document.content(name)
    notes: _NotesOfFile = {}
    unused_names: dict[str, Iterator[str]] = {}
    for trap in traps_in(text):
        content = replace(NoteFile(trap.markdown).content(name), tags=whole.tags)
        anchors = unused_names.setdefault(content.title, names_for(content.title))
        notes[next(f"#{anchor}" for anchor in anchors if f"#{anchor}" not in notes)] = content, trap
    notes = notes or {"": (whole, None)}
    if not any(content.symptom for content, _ in notes.values()):
        return notes, "has no symptom to match. Describe it under a `## Symptom` heading."
    if "\ufffd" in text[:-1] and "\ufffd".encode() not in data:
        return notes, "is not UTF-8, so some of its characters are misread. Save it as UTF-8."
    return notes, document.problem


def names_for(title: str) -> Iterator[str]:
    """Names for a note's file or its place in a page: its title's words, and then those with 2, 3 and so on."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", title).lower())
    name = "-".join(words)[:NAME_CHARS].strip("-") or "note"
    if name == "readme" or _WINDOWS_DEVICE.fullmatch(name):
        name += "-note"
    yield name
    yield from (f"{name}-{number}" for number in itertools.count(2))


def _expanded(path: str) -> Path:
    return Path(os.path.expanduser(path.replace("\x00", "")))  # noqa: PTH111 - never raises


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
