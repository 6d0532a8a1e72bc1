"""`spotter notes`. Its commands work on the notes' files, whether or not notes are turned on."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from spotter.cli.common import AsJson, ProjectFolder, on_event_loop, open_project
from spotter.cli.output import print_json, print_table, warn
from spotter.notes import browse, writing
from spotter.notes.browse import NoteSummary
from spotter.notes.folders import Note, NoteFolders, NoteSet
from spotter.notes.matcher import Matcher
from spotter.project import Project
from spotter.settings import how_to_turn_on
from spotter.support.text import clip, one_line, printable

app = typer.Typer(no_args_is_help=True)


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
    saved = browse.saved(writing.record(folders, scope, title, symptom, cause, resolution))
    if as_json:
        print_json(saved)
    else:
        print(one_line(saved.path))
    if saved.warning:
        warn(saved.warning)
    if project.settings.notes is False:
        warn(f"Notes are turned off, so this one will not surface. {how_to_turn_on('notes', project.home)}")
    elif scope == "project" and not NoteFolders.of(project).reads_project:
        warn("This note will surface once your host trusts this folder.")


@app.command("list")
@on_event_loop
async def list_notes(folder: ProjectFolder = Path(), as_json: AsJson = False) -> None:
    """List the notes. The project's come first, then your own and those of other folders."""
    _, folders = await _open(folder)
    _print(list(_read_notes(folders).notes), as_json, "No notes. `spotter notes add` writes one.")


@app.command()
@on_event_loop
async def show(
    note: Annotated[
        str, typer.Argument(metavar="ID", help="An id from `notes list`, or the part after its last slash.")
    ],
    folder: ProjectFolder = Path(),
    as_json: AsJson = False,
) -> None:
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
    found = browse.search(Matcher(notes), " ".join(query))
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
