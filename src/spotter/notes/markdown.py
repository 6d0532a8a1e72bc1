"""Parses and edits a note's Markdown. An edit leaves the rest of the file as it was."""

import json
import re
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from spotter.catalog import frontmatter
from spotter.support.text import one_line

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

SECTIONS = ("symptom", "cause", "resolution")

_SECTION_BY_HEADING = {
    **{name: name for name in (*SECTIONS, "context", "evidence")},
    **{"symptoms": "symptom", "root cause": "cause", "fix": "resolution", "solution": "resolution"},
}
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(?:(.*?)\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)
_TITLE_FIELD = re.compile(r"^title:.*(?:\n[ \t]+.*)*", re.MULTILINE)


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # Imported late, since most people have no notes.

    # Without HTML blocks, a pasted tag cannot swallow the headings after it.
    return MarkdownIt("commonmark", {"html": False}).disable("inline")


@dataclass(frozen=True)
class Content:
    title: str
    symptom: str
    cause: str = ""
    resolution: str = ""
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Heading:
    text: str
    level: int
    start: int
    end: int

    @property
    def section(self) -> str | None:
        return _SECTION_BY_HEADING.get(self.text.strip("*_: ").lower())


class NoteFile:
    def __init__(self, text: str) -> None:
        text = unix_lines(text)
        front = _FRONT_MATTER.match(text)
        self._front = front[0] if front else ""
        fields, self.problem = frontmatter.load_yaml((front and front[1]) or "")
        self._fields = frontmatter.FrontMatter(fields, "")
        body = text[len(self._front) :]
        self._lines = body.split("\n")
        tokens = _parser().parse(body.replace("\u00a0", " "))  # Some keyboards type a no-break space after #.
        self._headings = [
            _Heading(tokens[position + 1].content, int(token.tag[1]), *token.map)
            for position, token in enumerate(tokens)
            if token.type == "heading_open" and token.level == 0 and token.map
        ]
        self._title = _title_among(self._headings)

    def content(self, fallback_title: str = "") -> Content:
        """The note's parts. With no Symptom heading, the symptom is whatever comes before the other sections."""
        title = self._fields.text("title") or (self._title.text if self._title else "") or fallback_title
        symptom, cause, resolution = ("\n".join(self._lines[self._span(name)]).strip() for name in SECTIONS)
        return Content(one_line(title), symptom, cause, resolution, tuple(self._fields.items("tags")))

    def with_title(self, title: str) -> str:
        body = "\n".join(self._lines)
        if self._fields.text("title"):
            field = f"title: {json.dumps(title, ensure_ascii=False)}"
            return _TITLE_FIELD.sub(lambda _: field, self._front, count=1) + body
        heading = f"# {title}"
        if title.endswith("#"):  # Markdown drops a heading's last run of #.
            heading += " #"
        if self._title:
            return self._replacing(slice(self._title.start, self._title.end), [heading])
        return self._replacing(slice(0, 0), [heading, ""])

    def with_section(self, name: str, text: str) -> str:
        own = self._heading(name)
        span = self._span(name, to_replace=True)
        lines = [*_fenced_if_needed(unix_lines(text).strip(), own.level if own else 2).split("\n"), ""]
        if own:
            return self._replacing(span, ["", *lines])
        lines = [f"## {name.capitalize()}", "", *lines]
        if span.start and self._lines[span.start - 1].strip():
            lines.insert(0, "")
        return self._replacing(span, lines)

    def _replacing(self, span: slice, lines: list[str]) -> str:
        return self._front + "\n".join([*self._lines[: span.start], *lines, *self._lines[span.stop :]])

    def _heading(self, name: str) -> _Heading | None:
        return next((h for h in self._headings if h.section == name and h is not self._title), None)

    def _span(self, name: str, to_replace: bool = False) -> slice:
        own = self._heading(name)
        end = len(self._lines)
        if own is None and name != "symptom":
            return slice(end, end)
        above = own or self._title
        start = above.end if above else 0

        def ends_section(heading: _Heading) -> bool:
            # Pasted shell comments and underlined output parse as headings too, but rarely as `#` ones of this level.
            if heading.section or (own and heading.level == own.level and heading.end == heading.start + 1):
                return True
            return to_replace and (own is None or heading.level <= own.level)  # In doubt, nothing is overwritten.

        return slice(start, next((h.start for h in self._headings if h.start >= start and ends_section(h)), end))

    def holds_whole(self, name: str, text: str) -> bool:
        return "\n".join(self._lines[self._span(name, to_replace=True)]).strip() == text


def _title_among(headings: list[_Heading]) -> _Heading | None:
    """The first heading, if of level 1. A section name, such as "Fix", must be on line 1 with a Symptom below it."""
    if not headings or headings[0].level != 1:
        return None
    first, *others = headings
    if first.section and (first.start or not any(other.section == "symptom" for other in others)):
        return None
    return first


def unix_lines(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


def _fenced_if_needed(text: str, level: int) -> str:
    """Wrap a section's text in a code block if it would otherwise end the section early, or swallow the next."""
    trial = NoteFile(f"{'#' * level} Symptom\n\n{text}\n\n## Cause\n\nend")
    if trial.holds_whole("symptom", text) and trial.holds_whole("cause", "end"):
        return text
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}\n{text}\n{fence}"
