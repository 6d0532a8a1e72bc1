"""Parses and edits a note's Markdown. An edit leaves the rest of the file as it was."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

from spotter.catalog import frontmatter
from spotter.support.errors import SpotterError
from spotter.support.json_values import strings, table, tables
from spotter.support.text import one_line, reports_an_error, trouble_lines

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
    r"(?:[-*+][ ]+)?(?:(\*\*|__)(?P<bold>[^*_\n]{3,80})\1:?|(?!error)(?P<plain>[a-z ]{3,16}):)[ ]*(?P<rest>.*)", re.I
)
_LABEL_LEVEL = 7
_WORDS_AROUND_A_TICKET = 3
_QUALIFIER = re.compile(r" (?:[-\u2013\u2014] |(?=\())")  # As in "Solution 1 - Force CPU" or "Fix (applied)".
_NUMBERED_TRAP = re.compile(r"\b(?:error|issue|problem)\W*\d", re.IGNORECASE)
_TICKET = re.compile(r"https?://\S+|#\d+|\b[A-Za-z]+-\d+|^[\d ,]+$")
_QUOTE = re.compile(r'```[^\n`]*\n([^`]+)```|`([^`\n]+)`|"([^"\n]+)"|“([^”\n]+)”|^> (.+)', re.MULTILINE)
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(?:(.*?)\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)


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
    section: str | None
    rest: str = ""
    """What follows a label on its line."""

    @property
    def is_label(self) -> bool:
        return self.level == _LABEL_LEVEL


def section_named(text: str) -> str | None:
    """The part of a note that a heading, a label or a key names. Case, numbering and emoji do not matter."""
    words = re.findall(r"[^\W\d_]+", text.lower())
    return _SECTION_BY_NAME.get(" ".join(word for word in words if word not in _FILLERS))


def quotes_in(text: str) -> list[str]:
    """The texts that are set in code, in quotation marks or in a block quote."""
    return ["".join(groups) for groups in _QUOTE.findall(text)]


def shows_an_error(text: str) -> bool:
    """Whether a text gives an error's own words, and does not only speak of errors."""
    is_all_code = text.startswith("`") and bool(_QUOTE.fullmatch(text))
    return is_all_code or reports_an_error(text) or any(map(trouble_lines, quotes_in(text)))


def _cites_a_ticket(name: str, text: str) -> bool:
    """Whether a part called "Issue" points to a tracker, and so is no symptom."""
    if name.strip("*_: ").lower() != "issue":
        return False
    rest, tickets = _TICKET.subn("", text.strip())
    return bool(tickets) and len(rest.split()) <= _WORDS_AROUND_A_TICKET and not trouble_lines(rest)


class Outline:
    """The structure of a Markdown text: its headings, its labels, and which lines are code."""

    def __init__(self, body: str) -> None:
        self.lines = body.split("\n")
        tokens = _parser().parse(body.replace("\u00a0", " "))  # Some keyboards type a no-break space after #.
        blocks = (token.map for token in tokens if token.type in ("fence", "code_block") and token.map)
        self.code = {number for block in blocks for number in range(*block)}
        found = [
            Heading(tokens[position + 1].content, int(token.tag[1]), token.map[0], token.map[1], None)
            for position, token in enumerate(tokens)
            if token.type == "heading_open" and token.level == 0 and token.map
        ]
        ends = [*(heading.start for heading in found[1:]), len(self.lines)]
        headings = [self._named(heading, end) for heading, end in zip(found, ends, strict=False)]
        named = {heading.start for heading in headings if heading.section}
        self.labels = [label for label in self._labels() if label.start not in named]
        # A rule right under a label's paragraph does not make a heading of it.
        labelled = {label.start for label in self.labels}
        self.headings = [heading for heading in headings if labelled.isdisjoint(range(heading.start, heading.end))]
        self.title = _title_among(self.headings)

    def _named(self, heading: Heading, end: int) -> Heading:
        if _cites_a_ticket(heading.text, self.text(range(heading.end, end))):
            return replace(heading, section="evidence")
        return heading if _NUMBERED_TRAP.search(heading.text) else replace(heading, section=section_named(heading.text))

    def _labels(self) -> Iterator[Heading]:
        for number, line in enumerate(self.lines):
            if number not in self.code and (match := _LABEL.fullmatch(line)):
                name, *qualifier = _QUALIFIER.split(match["bold"] or match["plain"], maxsplit=1)
                section = section_named(name)
                if section in SECTIONS and not _cites_a_ticket(name, match["rest"]):
                    rest = " ".join([*qualifier, match["rest"]])
                    yield Heading(name, _LABEL_LEVEL, number, number + 1, section, rest)

    @cached_property
    def parts(self) -> list[Heading]:
        """The headings of symptoms, causes and fixes. A title such as "Fix" is none."""
        return [heading for heading in self.headings if heading.section in SECTIONS and heading is not self.title]

    @cached_property
    def has_heading_for_fix(self) -> bool:
        return any(heading.section == "resolution" for heading in self.parts)

    @cached_property
    def marks(self) -> list[Heading]:
        """The headings and labels below the title, in their order."""
        marks = (mark for mark in [*self.headings, *self.labels] if mark is not self.title)
        return sorted(marks, key=lambda mark: mark.start)

    @property
    def opening(self) -> str:
        """The text between the title and the first heading or label."""
        end = self.marks[0].start if self.marks else len(self.lines)
        return self.text(range(self.title.end if self.title else 0, end))

    def text(self, lines: range) -> str:
        return "\n".join(self.lines[lines.start : lines.stop]).strip()

    def end_of(self, heading: Heading) -> int:
        """The line of the next heading that is not below this one."""
        later = after(self.headings, heading.start)
        return next((other.start for other in later if other.level <= heading.level), len(self.lines))

    def errors_in_code(self, lines: range) -> list[str]:
        return trouble_lines("\n".join(self.lines[number] for number in lines if number in self.code))


def after(marks: list[Heading], line: int) -> Iterator[Heading]:
    first = bisect_right(marks, line, key=lambda mark: mark.start)
    return (marks[position] for position in range(first, len(marks)))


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
        outline = Outline(body)
        self._lines = outline.lines
        self._code = outline.code
        self._title = outline.title
        # Labels count if it is a label that marks the fix. Otherwise they are ordinary text.
        has_label_for_fix = any(label.section == "resolution" for label in outline.labels)
        self._uses_labels = has_label_for_fix and not outline.has_heading_for_fix
        self._marks = [mark for mark in outline.marks if self._uses_labels or not mark.is_label]

    def content(self, fallback_title: str = "") -> Content:
        """The note's parts, from its front matter, the text under its title, and its sections."""
        title = self._fields.text("title") or (self._title.text if self._title else "") or fallback_title
        symptom, cause, resolution = ("\n\n".join(filter(None, self._texts(name))) for name in SECTIONS)
        return Content(one_line(title), symptom, cause, resolution, tuple(self._fields.items("tags")))

    def _texts(self, name: str) -> list[str]:
        opening = [self._text(None)] if self._part_under_title == name else []
        return [*self._in_front_matter(name), *opening, *map(self._captioned_text, self._marks_of(name))]

    @cached_property
    def _captions(self) -> dict[Heading, Heading]:
        """The heading right above each of several fixes, such as "macOS", which says when that fix applies."""
        captions = {
            mark: above
            for above, mark in pairwise(self._marks)
            if mark.section == "resolution" and not above.section and not any(self._lines[above.end : mark.start])
        }
        return captions if len(captions) > 1 else {}

    @cached_property
    def _caption_headings(self) -> set[Heading]:
        return set(self._captions.values())

    def _captioned_text(self, mark: Heading) -> str:
        caption = self._captions.get(mark)
        return f"{caption.text}: {self._text(mark)}" if caption else self._text(mark)

    @cached_property
    def _part_under_title(self) -> str | None:
        """The part that the text under the title belongs to. It is the fix if only the symptom is given elsewhere."""
        opening = self._text(None)
        if not opening:
            return None
        if marks := self._marks_of("symptom"):
            # A looser name, such as "Issue" or "Error", may only add to what the note opens with.
            is_introduction = any("symptom" in mark.text.lower() for mark in marks) and not shows_an_error(opening)
            return None if is_introduction else "symptom"
        has_fix = self._in_front_matter("resolution") or self._marks_of("resolution")
        return "resolution" if self._in_front_matter("symptom") and not has_fix else "symptom"

    def _keys_of(self, name: str) -> list[str]:
        return [
            key
            for key, value in self._fields.fields.items()
            if section_named(key.replace("errors", "error")) == name
            and not _cites_a_ticket(key, " ".join(strings(value)))
        ]

    def _in_front_matter(self, name: str) -> list[str]:
        texts: list[str] = []
        for key in self._keys_of(name):
            value = self._fields.fields[key]
            texts += filter(None, strings(value))
            # YAML takes an unquoted `Error: text` for a table.
            texts += [f"{start}: {end}" for item in [table(value), *tables(value)] for start, end in item.items()]
        # Quoted, each of several symptoms is matched by itself.
        return [f"> {text}" for text in texts] if name == "symptom" and len(texts) > 1 else texts

    def _marks_of(self, name: str) -> list[Heading]:
        return [mark for mark in self._marks if mark.section == name]

    def _text(self, own: Heading | None, to_replace: bool = False) -> str:
        return "\n".join([own.rest if own else "", *self._lines[self._span(own, to_replace)]]).strip()

    def with_title(self, title: str) -> str:
        if self._fields.text("title"):
            return self._with_field("title", title)
        heading = f"# {title}"
        if title.endswith("#"):  # Markdown drops a heading's last run of #.
            heading += " #"
        if self._title:
            return self._replacing(slice(self._title.start, self._title.end), [heading])
        return self._replacing(slice(0, 0), [heading, ""])

    def with_section(self, name: str, text: str) -> str:
        """Replace a part where it is written, or add it."""
        text = unix_lines(text).strip()
        keys = self._keys_of(name) if self._in_front_matter(name) else []
        marks = self._marks_of(name)
        is_under_title = self._part_under_title == name
        if len(keys) + len(marks) + is_under_title > 1:
            raise SpotterError(f"That note has its {name} in several places. Edit the file itself.")
        if keys:
            return self._with_field(keys[0], text)
        if marks:
            return self._with_text_under(marks[0], text)
        end = len(self._lines)
        is_first_part = name == "symptom" and not self._text(None)
        span = self._span(None, to_replace=True) if is_under_title or is_first_part else slice(end, end)
        if self._uses_labels:
            lines = [f"**{name.capitalize()}:**", "", _fenced_if_needed(text, _LABEL_LEVEL), ""]
        else:
            lines = [f"## {name.capitalize()}", "", _fenced_if_needed(text, 2), ""]
        if span.start and self._lines[span.start - 1].strip():
            lines.insert(0, "")
        return self._replacing(span, lines)

    def _with_text_under(self, own: Heading, text: str) -> str:
        span = self._span(own, to_replace=True)
        text = _fenced_if_needed(text, own.level)
        label = _LABEL.fullmatch(self._lines[own.start]) if own.is_label else None
        if label is None:
            return self._replacing(span, ["", text, ""])
        start = label.string[: label.start("rest")].rstrip()
        lines = [start, "", text, ""] if "\n" in text else [f"{start} {text}", ""]
        return self._replacing(slice(own.start, span.stop), lines)

    def _with_field(self, key: str, value: str) -> str:
        field = f"{key}: {json.dumps(value, ensure_ascii=False)}"
        old = rf"^{re.escape(key)}[ \t]*:.*(?:\n+(?:[ \t]|- ).*)*"
        front = re.sub(old, lambda _: field, self._front, count=1, flags=re.MULTILINE)
        return front + "\n".join(self._lines)

    def _replacing(self, span: slice, lines: list[str]) -> str:
        front = self._front if self._front.endswith("\n") or not self._front else f"{self._front}\n"
        return front + "\n".join([*self._lines[: span.start], *lines, *self._lines[span.stop :]])

    def _span(self, own: Heading | None, to_replace: bool = False) -> slice:
        """The lines under a section's heading or label, or with none, under the title."""
        above = own or self._title
        start = above.end if above else 0
        level = own and (2 if own.is_label else own.level)

        def ends_section(mark: Heading) -> bool:
            if mark in self._caption_headings:
                return True
            # Pasted shell comments and underlined output parse as headings too, but rarely as `#` ones of this level.
            if mark.section or (mark.level == level and mark.end == mark.start + 1):
                return True
            return to_replace and (own is None or mark.level <= own.level)  # In doubt, nothing is overwritten.

        end = next((mark.start for mark in after(self._marks, start - 1) if ends_section(mark)), len(self._lines))
        if to_replace and (own is None or own.is_label):
            end = next((number for number in range(start, end) if self._starts_other_text(number, own)), end)
        return slice(start, end)

    def _starts_other_text(self, number: int, own: Heading | None) -> bool:
        """Whether a line has a label such as `**Owner:**`. A plain one counts only after another plain one."""
        label = _LABEL.fullmatch(self._lines[number])
        if label is None or number in self._code:
            return False
        own_label = _LABEL.fullmatch(self._lines[own.start]) if own else None
        return bool(label["bold"] or (own_label and own_label["plain"]))

    def holds_whole(self, name: str, text: str) -> bool:
        return [self._text(mark, to_replace=True) for mark in self._marks_of(name)] == [text]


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
    mark = "**Fix:**" if level == _LABEL_LEVEL else f"{'#' * level} Symptom"
    trial = NoteFile(f"{mark}\n\n{text}\n\n## Cause\n\nend")
    if trial.holds_whole(section_named(mark) or "", text) and trial.holds_whole("cause", "end"):
        return text
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}\n{text}\n{fence}"
