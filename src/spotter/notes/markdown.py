"""Parses and edits a note's Markdown. An edit leaves the rest of the file as it was."""

import json
import re
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING

from spotter.catalog import frontmatter
from spotter.support.json_values import strings, table, tables
from spotter.support.text import one_line, trouble_lines

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

SECTIONS = ("symptom", "cause", "resolution")

_NAMES = {
    "symptom": "symptom, symptoms, problem, issue, error, what happens, what happened, what you see",
    "cause": "cause, causes, reason, why, why happens, diagnosis",
    "resolution": "resolution, fix, fixes, solution, solutions, workaround, workarounds, remedy, what do",
    "context": "context",
    "evidence": "evidence",
}
_FILLERS = frozenset(
    """the how to it this quick root most likely possible recommended observed description summary message messages
    pattern investigation""".split()  # noqa: SIM905
)
"""Words that do not change what a heading names, as in "Quick fix" or "Error message"."""
_SECTION_BY_NAME = {name: section for section, names in _NAMES.items() for name in names.split(", ")}
# A label is in bold, or ends with a colon. A plain "Error:" is none, since that is how errors begin.
_LABEL = re.compile(
    r"(?:[-*+][ ]+)?(?:(\*\*|__)(?P<bold>[^*_\n]{3,30})\1:?|(?!error)(?P<plain>[a-z ]{3,16}):)[ ]*(?P<rest>.*)", re.I
)
_LABEL_LEVEL = 6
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
class Heading:
    """A heading, or a label such as `**Fix:**` at the start of a line."""

    text: str
    level: int
    start: int
    end: int
    rest: str = ""
    """What follows a label on its line."""

    @cached_property
    def section(self) -> str | None:
        return section_named(self.text)


def section_named(text: str) -> str | None:
    """The part of a note that a heading, a label or a key names. Case, numbering and emoji do not matter."""
    words = re.findall(r"[^\W\d_]+", text.lower())
    return _SECTION_BY_NAME.get(" ".join(word for word in words if word not in _FILLERS))


class Outline:
    """The structure of a Markdown text: its headings, its labels, and which lines are code."""

    def __init__(self, body: str) -> None:
        self.lines = body.split("\n")
        tokens = _parser().parse(body.replace("\u00a0", " "))  # Some keyboards type a no-break space after #.
        self.headings = [
            Heading(tokens[position + 1].content, int(token.tag[1]), token.map[0], token.map[1])
            for position, token in enumerate(tokens)
            if token.type == "heading_open" and token.level == 0 and token.map
        ]
        blocks = (token.map for token in tokens if token.type in ("fence", "code_block") and token.map)
        self.code = {number for block in blocks for number in range(*block)}

    @cached_property
    def labels(self) -> list[Heading]:
        found = []
        for number, line in enumerate(self.lines):
            if number not in self.code and (match := _LABEL.fullmatch(line)):
                label = Heading(match["bold"] or match["plain"], _LABEL_LEVEL, number, number + 1, match["rest"])
                if label.section in SECTIONS:
                    found.append(label)
        return found

    @cached_property
    def parts(self) -> list[Heading]:
        """The headings of symptoms, causes and fixes. A title such as "Fix" is none."""
        title = _title_among(self.headings)
        return [heading for heading in self.headings if heading.section in SECTIONS and heading is not title]

    @cached_property
    def has_heading_for_fix(self) -> bool:
        return any(heading.section == "resolution" for heading in self.parts)

    def text(self, lines: range) -> str:
        return "\n".join(self.lines[lines.start : lines.stop]).strip()

    def end_of(self, heading: Heading) -> int:
        """The line of the next heading that is neither below this one nor a part of a note."""
        later = (other for other in self.headings if other.start > heading.start and not other.section)
        return next((other.start for other in later if other.level <= heading.level), len(self.lines))

    def errors_in_code(self, lines: range) -> list[str]:
        return trouble_lines("\n".join(self.lines[number] for number in lines if number in self.code))

    def with_labels_as_headings(self) -> "Outline":
        """Turn the labels into headings, if it is a label that marks the fix. Otherwise they are ordinary text."""
        if self.has_heading_for_fix or not any(label.section == "resolution" for label in self.labels):
            return self
        lines = list(self.lines)
        for label in self.labels:
            lines[label.start] = f"## {label.text.strip(': ')}\n{label.rest}"
        return Outline("\n".join(lines))


def split_front_matter(text: str) -> tuple[str, str]:
    """Split a file into its front matter, with the dashes, and its body."""
    text = unix_lines(text)
    front = _FRONT_MATTER.match(text)
    return (front[0], text[front.end() :]) if front else ("", text)


class NoteFile:
    def __init__(self, text: str) -> None:
        self._front, body = split_front_matter(text)
        front = _FRONT_MATTER.match(self._front)
        fields, self.problem = frontmatter.load_yaml((front and front[1]) or "")
        self._fields = frontmatter.FrontMatter(fields, "")
        outline = Outline(body).with_labels_as_headings()
        self._lines = outline.lines
        self._headings = outline.headings
        self._title = _title_among(self._headings)

    def content(self, fallback_title: str = "") -> Content:
        """The note's parts, from its front matter and its sections.

        With no Symptom section, the text under the title is the symptom, or the fix if the front matter has that.
        """
        title = self._fields.text("title") or (self._title.text if self._title else "") or fallback_title
        parts = {name: [*self._in_front_matter(name), *self._in_sections(name)] for name in SECTIONS}
        if not self._in_sections("symptom"):
            opening = self._text(self._span("symptom"))
            parts["resolution" if parts["symptom"] and not parts["resolution"] else "symptom"].append(opening)
        symptom, cause, resolution = ("\n\n".join(filter(None, parts[name])) for name in SECTIONS)
        return Content(one_line(title), symptom, cause, resolution, tuple(self._fields.items("tags")))

    def _in_front_matter(self, name: str) -> list[str]:
        texts = []
        for key, value in self._fields.fields.items():
            if section_named(key.replace("errors", "error")) == name:
                texts += strings(value)
                # YAML takes an unquoted `Error: text` for a table.
                texts += [f"{start}: {end}" for item in [table(value), *tables(value)] for start, end in item.items()]
        # Quoted, each of several symptoms is matched by itself.
        return [f"> {text}" for text in texts] if name == "symptom" and len(texts) > 1 else texts

    def _in_sections(self, name: str) -> list[str]:
        headings = [heading for heading in self._headings if heading.section == name and heading is not self._title]
        return [self._text(self._span_of(heading)) for heading in headings]

    def _text(self, span: slice) -> str:
        return "\n".join(self._lines[span]).strip()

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

    def _heading(self, name: str) -> Heading | None:
        return next((h for h in self._headings if h.section == name and h is not self._title), None)

    def _span(self, name: str, to_replace: bool = False) -> slice:
        own = self._heading(name)
        if own is None and name != "symptom":
            return slice(len(self._lines), len(self._lines))
        return self._span_of(own, to_replace)

    def _span_of(self, own: Heading | None, to_replace: bool = False) -> slice:
        """The lines under a section's heading, or with none, under the title."""
        end = len(self._lines)
        above = own or self._title
        start = above.end if above else 0

        def ends_section(heading: Heading) -> bool:
            # Pasted shell comments and underlined output parse as headings too, but rarely as `#` ones of this level.
            if heading.section or (own and heading.level == own.level and heading.end == heading.start + 1):
                return True
            return to_replace and (own is None or heading.level <= own.level)  # In doubt, nothing is overwritten.

        return slice(start, next((h.start for h in self._headings if h.start >= start and ends_section(h)), end))

    def holds_whole(self, name: str, text: str) -> bool:
        return self._text(self._span(name, to_replace=True)) == text


def _title_among(headings: list[Heading]) -> Heading | None:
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
