"""`spotter notes`. These work on the files, whether or not notes are turned on."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from spotter.commands.common import AsJson, ProjectFolder, on_event_loop, open_project
from spotter.commands.output import print_json, print_table, warn
from spotter.notes import browse, writing
from spotter.notes.browse import NoteSummary
from spotter.notes.matcher import Matcher
from spotter.notes.shelf import Note, Places, Shelf
from spotter.project import Project
from spotter.settings import how_to_turn_on
from spotter.support.text import clip, one_line, printable

app = typer.Typer(help="Notes about traps, which surface when their symptom recurs.", no_args_is_help=True)


@app.command()
@on_event_loop
async def add(
    title: Annotated[str, typer.Option(help="One line.")],
    symptom: Annotated[str, typer.Option(help="What you saw, with the error's own words.")],
    resolution: Annotated[str, typer.Option(help="What fixed it.")],
    cause: Annotated[str, typer.Option(help="Why it happened.")] = "",
    scope: Annotated[
        Literal["personal", "project"], typer.Option(help="project writes to .spotter/notes, to be committed.")
    ] = "personal",
    folder: ProjectFolder = Path(),
    as_json: AsJson = False,
) -> None:
    """Write one note, and print its path."""

    project, places = await _open(folder)
    saved = browse.saved(writing.record(places, scope, title, symptom, cause, resolution))
    if as_json:
        print_json(saved)
    else:
        print(one_line(saved.path))
    if saved.warning:
        warn(saved.warning)
    if not project.settings.notes:
        warn(f"Notes are off, so this one will not surface yet. {how_to_turn_on('notes', project.db.home)}")


@app.command("list")
@on_event_loop
async def list_notes(folder: ProjectFolder = Path(), as_json: AsJson = False) -> None:
    """List the project's notes, then your own and those of other folders."""
    _, places = await _open(folder)
    _print(list(_shelf(places).notes), as_json, "No notes. `spotter notes add` writes one.")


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

    _, places = await _open(folder)
    detail = browse.detail(Shelf(places).find(note))
    if as_json:
        print_json(detail)
    else:
        print(printable(detail.markdown).rstrip())


@app.command()
@on_event_loop
async def search(
    query: Annotated[list[str], typer.Argument(help="Words, or an error message.")],
    limit: Annotated[int, typer.Option(min=1, max=10**9)] = 10,
    folder: ProjectFolder = Path(),
    as_json: AsJson = False,
) -> None:
    """Find notes, the best match first."""

    _, places = await _open(folder)
    notes = _shelf(places).notes
    found = browse.search(Matcher(notes), " ".join(query))
    _print(found[:limit], as_json, "No note matches.")


async def _open(folder: Path) -> tuple[Project, Places]:

    async with open_project(folder) as project:
        return project, Places.of(project.db.home, project.root, project.settings)


def _shelf(places: Places) -> Shelf:

    shelf = Shelf(places)
    for problem in shelf.problems:
        warn(problem)
    return shelf


def _print(notes: list[Note], as_json: bool, if_none: str) -> None:

    views = [NoteSummary.of(note) for note in notes]
    if as_json:
        print_json(views)
    elif views:
        print_table(("Id", "Title"), ((view.id, clip(view.title, 80)) for view in views))
    else:
        print(if_none)
