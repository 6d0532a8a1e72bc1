"""`spotter notes`. Its commands work on the notes' files, whether or not notes are turned on."""

import os
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from spotter.cli.common import AsJson, ProjectFolder, on_event_loop, open_project
from spotter.cli.output import print_json, print_table, warn
from spotter.notes import browse, writing
from spotter.notes.browse import NoteSummary
from spotter.notes.folders import Note, NoteFolders, NoteSet
from spotter.project import Project
from spotter.settings import how_to_turn_on
from spotter.support.errors import SpotterError
from spotter.support.text import clip, one_line, printable

app = typer.Typer(no_args_is_help=True)

NoteId = Annotated[str, typer.Argument(metavar="ID", help="An id from `notes list`, or its last part.")]
NewText = Annotated[str | None, typer.Option(metavar="TEXT", help="Replace this part.")]


@app.command()
@on_event_loop
async def add(
    title: Annotated[str, typer.Option(metavar="TEXT", help="The problem, in one line.")],
    symptom: Annotated[str, typer.Option(metavar="TEXT", help="What you saw, with the error's own words.")],
    resolution: Annotated[str, typer.Option(metavar="TEXT", help="What fixed it.")],
    cause: Annotated[str, typer.Option(metavar="TEXT", help="Why it happened.")] = "",
    scope: Annotated[
        Literal["personal", "project"], typer.Option(help="A project note goes in .spotter/notes, to be committed.")
    ] = "personal",
    folder: ProjectFolder = Path(),
    as_json: AsJson = False,
) -> None:
    """Write one note, and print its path."""
    project, folders = await _open(folder)
    _print_saved(project, writing.record(folders, scope, title, symptom, cause, resolution), as_json)


@app.command()
@on_event_loop
async def edit(
    note_id: NoteId,
    title: NewText = None,
    symptom: NewText = None,
    cause: NewText = None,
    resolution: NewText = None,
    folder: ProjectFolder = Path(),
    as_json: AsJson = False,
) -> None:
    """Change the given parts of a note. With none given, open it in $VISUAL or $EDITOR."""
    project, folders = await _open(folder)
    note = NoteSet(folders).find(note_id)
    parts = {"title": title, "symptom": symptom, "cause": cause, "resolution": resolution}
    if changes := {name: text for name, text in parts.items() if text is not None}:
        note = writing.update(folders, note, changes)
    else:
        _open_in_editor(note.path)
        # The edit may have changed the note's id, as a trap's comes from its heading.
        in_file = [other for other in _read_notes(folders).notes if other.path == note.path]
        note = next((other for other in in_file if other.id == note.id), in_file[0] if in_file else note)
    _print_saved(project, note, as_json)


@app.command("rm")
@on_event_loop
async def remove(note_id: NoteId, folder: ProjectFolder = Path()) -> None:
    """Delete a note. Of a page with several, only that one goes."""
    _, folders = await _open(folder)
    note = NoteSet(folders).find(note_id)
    writing.remove(folders, note)
    print(one_line(f"Removed {note.id}."))


@app.command()
@on_event_loop
async def share(note_id: NoteId, folder: ProjectFolder = Path(), as_json: AsJson = False) -> None:
    """Move one of your own notes into the project, to be committed, and print its new path."""
    project, folders = await _open(folder)
    _print_saved(project, writing.share(folders, NoteSet(folders).find(note_id)), as_json)


def _open_in_editor(path: Path) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if not editor:
        raise SpotterError(f"No editor is set. Set EDITOR, give the new text with an option, or open {path} yourself.")
    argument = subprocess.list2cmdline([path]) if sys.platform == "win32" else shlex.quote(str(path))
    if subprocess.run(f"{editor} {argument}", shell=True, check=False).returncode:  # As git does, since it has options.
        raise SpotterError(f"Your editor, {editor}, failed. Check EDITOR, or open {path} yourself.")


def _print_saved(project: Project, note: Note, as_json: bool) -> None:
    saved = browse.saved(note)
    if as_json:
        print_json(saved)
    else:
        print(one_line(saved.path))
    if saved.warning:
        warn(saved.warning)
    if project.settings.notes is False:
        warn(f"Notes are turned off, so this one will not surface. {how_to_turn_on('notes', project.home)}")
    elif note.id.startswith("project/") and not NoteFolders.of(project).reads_project:
        warn("This note will surface once your host trusts this folder.")


@app.command("list")
@on_event_loop
async def list_notes(folder: ProjectFolder = Path(), as_json: AsJson = False) -> None:
    """List the notes. The project's come first, then your own and those of other folders."""
    _, folders = await _open(folder)
    _print(list(_read_notes(folders).notes), as_json, "No notes. `spotter notes add` writes one.")


@app.command()
@on_event_loop
async def show(note: NoteId, folder: ProjectFolder = Path(), as_json: AsJson = False) -> None:
    """Print one note."""
    _, folders = await _open(folder)
    detail = browse.detail(NoteSet(folders).find(note))
    if as_json:
        print_json(detail)
    else:
        print(printable(detail.markdown).rstrip())


@app.command()
@on_event_loop
async def search(
    query: Annotated[list[str], typer.Argument(help="Words, or an error message.")],
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="Show at most this many.")] = 10,
    folder: ProjectFolder = Path(),
    as_json: AsJson = False,
) -> None:
    """Find notes, the best match first."""
    _, folders = await _open(folder)
    notes = _read_notes(folders).notes
    found = browse.search(notes, " ".join(query))
    _print(found[:limit], as_json, "No note matches.")


async def _open(folder: Path) -> tuple[Project, NoteFolders]:
    async with open_project(folder) as project:
        await project.catalog.scan()
        # The host need not trust the folder, since these notes go to the user and not to an agent.
        return project, replace(NoteFolders.of(project), reads_project=True)


def _read_notes(folders: NoteFolders) -> NoteSet:
    note_set = NoteSet(folders)
    for problem in note_set.problems:
        warn(problem)
    return note_set


def _print(notes: list[Note], as_json: bool, if_none: str) -> None:
    views = [NoteSummary.of(note) for note in notes]
    if as_json:
        print_json(views)
    elif views:
        print_table(("Id", "Title"), ((view.id, clip(view.title, 80)) for view in views))
    else:
        print(if_none)
