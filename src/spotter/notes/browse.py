"""Notes as the CLI and the MCP tools show them."""

from collections.abc import Sequence

from pydantic import BaseModel

from spotter.command_line import command
from spotter.notes.folders import NOTE_BYTES, Note, NoteSet
from spotter.rank.lexical import terms
from spotter.support.errors import SpotterError
from spotter.support.masking import holds_secret
from spotter.support.text import clip, decode_file, one_line, printable, valid_unicode

NEAR_MISS_MARGIN = -5.0
MAX_LISTED = 30
MAX_FOUND = 3
FIX_CHARS = 400


class NoteSummary(BaseModel):
    id: str
    title: str
    symptom: str
    path: str

    @classmethod
    def of(cls, note: Note) -> "NoteSummary":
        symptom = clip(one_line(note.content.symptom), 200)
        return cls(id=valid_unicode(note.id), title=note.content.title, symptom=symptom, path=_path(note))


class NotesPage(BaseModel):
    notes: list[NoteSummary]
    next_offset: int | None
    problems: list[str]


class NoteDetail(BaseModel):
    id: str
    title: str
    path: str
    markdown: str


class Saved(BaseModel):
    id: str
    path: str
    warning: str | None


def search(notes: Sequence[Note], query: str) -> list[Note]:
    """Find the notes that a hook would show for the query, then those with all its words, then near misses."""
    from spotter.notes.matcher import Matcher, Query  # It imports NumPy, which only a search needs.

    ranked = Matcher(notes).ranked(Query(query))
    wanted = query.casefold().split()
    stems = set(terms(query))

    def holds_every_word(note: Note) -> bool:
        content = note.content
        text = " ".join((note.id, content.title, content.symptom, content.cause, content.resolution, *content.tags))
        return all(word in text.casefold() for word in wanted) or bool(stems and stems.issubset(terms(text)))

    tiers = (
        (match.note for match in ranked if match.margin > 0),
        (match.note for match in ranked if holds_every_word(match.note)),
        (match.note for match in ranked[:5] if match.margin > NEAR_MISS_MARGIN),
    )
    return list(dict.fromkeys(note for tier in tiers for note in tier))


def notes_text(note_set: NoteSet, query: str) -> str:
    """List the notes, or with a query, show the few that fit it best, each with its fix."""
    if query:
        notes = search(note_set.notes, query)
        shown = notes[:MAX_FOUND]
    else:
        notes = list(note_set.notes)
        shown = notes[:MAX_LISTED]
    lines = []
    for note in shown:
        lines.append(f"{note.id}: {clip(note.content.title, 100)}")
        if query:
            lines.append(f"  {clip(one_line(note.content.resolution or note.content.symptom), FIX_CHARS)}")
    if len(notes) > len(shown):
        lines.append(
            f"And {len(notes) - len(shown)} more, which {command('notes search' if query else 'notes list')} shows."
        )
    if not notes:
        lines.append("No note matches." if query else 'There are no notes yet. Say "save that as a note" after a trap.')
    return "\n".join(map(printable, [*lines, *note_set.problems[:MAX_FOUND]]))


def page(note_set: NoteSet, notes: list[Note], limit: int, offset: int) -> NotesPage:
    return NotesPage(
        notes=[NoteSummary.of(note) for note in notes[offset : offset + limit]],
        next_offset=offset + limit if offset + limit < len(notes) else None,
        problems=[one_line(problem) for problem in note_set.problems[:10]],
    )


def detail(note: Note) -> NoteDetail:
    try:
        with note.path.open("rb") as file:
            text = decode_file(file.read(NOTE_BYTES))
    except OSError as error:
        raise SpotterError(f"{note.path} cannot be read: {error.strerror}. Check its permissions.") from error
    markdown = note.trap.markdown if note.trap else text
    return NoteDetail(id=valid_unicode(note.id), title=note.content.title, path=_path(note), markdown=markdown)


def saved(note: Note) -> Saved:
    """Describe a note that was just written. A likely secret gets a warning, as masking would spoil quoted errors."""
    has_secret = holds_secret(detail(note).markdown)
    warning = "The note seems to hold a secret. Check it before it is shared." if has_secret else None
    return Saved(id=valid_unicode(note.id), path=_path(note), warning=warning)


def _path(note: Note) -> str:
    return valid_unicode(str(note.path))
