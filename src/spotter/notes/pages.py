"""Splits a page of several traps into a note for each. A trap may be a heading with its parts, or a table's row."""

import re
from collections.abc import Iterator
from itertools import pairwise, zip_longest
from typing import NamedTuple

from spotter.notes.markdown import (
    SECTIONS,
    Heading,
    NoteFile,
    Outline,
    after,
    quotes_in,
    section_named,
    shows_an_error,
    split_front_matter,
)
from spotter.support.text import clip, one_line, trouble_lines

TITLE_CHARS = 100
MAX_VARIANTS = 4
"""One note may have a few sections that look like traps, such as a fix for each system. A page may have more."""

_FIX_THEN_SYMPTOM = ("resolution", "symptom")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_CONJUNCTION = re.compile(r"[/&,]| and | or ")
_TABLE_RULE = re.compile(r"[ |:]*-[ |:-]*")
_DIVIDER = re.compile(r"(?:[-*_] *){3,}")
_MANY_TRAPS = re.compile(r"\b(?:troubleshooting|faq|(?:issue|problem|error|trap|gotcha|pitfall)s)\b", re.IGNORECASE)
_APPENDIX = re.compile(r"\W*(?:links?|references?|sources?|see also|related|prevention|verification)\W*", re.IGNORECASE)


class Trap(NamedTuple):
    lines: range
    """Its place in the page's text after the front matter."""
    markdown: str
    """The trap as a note of its own."""


class _Candidate(NamedTuple):
    trap: Trap
    has_symptom: bool
    """It marks a symptom, or shows an error. Otherwise it may be only one way to fix what the page opens with."""
    has_fix: bool
    stands_alone: bool
    """It is a trap even if the page has no other."""


def traps_in(text: str) -> list[Trap]:
    """The traps of a page, in their order. A file that is one note has none."""
    front, body = split_front_matter(text)
    outline = Outline(body)
    sections = [part.section for part in outline.parts if part.level <= 2]
    if sections.count("symptom") == sections.count("resolution") == 1:  # Whatever else was pasted into it.
        return []
    found = _traps_with_parts(outline) or _traps_named_by_errors(outline)
    if found or not outline.parts:
        taken = {number for candidate in found for number in candidate.trap.lines}
        rows = (row for row in _table_rows(outline) if row.lines.start not in taken)
        found += [_Candidate(row, has_symptom=True, has_fix=True, stands_alone=True) for row in rows]
    if sum(candidate.has_symptom for candidate in found) < 2 and _opens_with_a_symptom(front, outline, len(found)):
        return []
    return sorted((candidate.trap for candidate in found), key=lambda trap: trap.lines.start)


def _opens_with_a_symptom(front: str, outline: Outline, candidates: int) -> bool:
    """Whether a file starts with one note's symptom, and not with the introduction to a page."""
    if NoteFile(front).content().symptom:
        return True
    prose = "\n".join(line for line in outline.opening.split("\n") if "|" not in line).strip()
    has_few = candidates <= MAX_VARIANTS
    speaks_of_many = _has_title_of_a_page(outline) or _MANY_TRAPS.search(prose)
    if shows_an_error(prose):
        return has_few or not speaks_of_many
    return bool(prose) and has_few and not speaks_of_many


def _has_title_of_a_page(outline: Outline) -> bool:
    title = outline.title.text if outline.title else ""
    return bool(_MANY_TRAPS.search(title)) and not trouble_lines(title)


def text_beside_the_note(text: str) -> str:
    """The first line that may not belong to the note, in a file that is read as one note. Empty if there is none."""
    outline = Outline(split_front_matter(text)[1])
    marks = outline.marks
    above = outline.title
    if not above and marks and not marks[0].section and not outline.opening:
        above, *marks = marks  # A lower heading serves as the title.
    first_part = next((mark for mark in marks if mark.section), None)
    if first_part is None:
        return marks[0].text if marks else ""
    # A file that is laid out as one note owns its introduction, and sections such as "Links".
    is_laid_out_as_one = not first_part.is_label and not _has_title_of_a_page(outline)
    for mark in marks:
        is_own = mark.section or (is_laid_out_as_one and _APPENDIX.fullmatch(mark.text))
        if mark.level < first_part.level or (mark.level == first_part.level and not is_own):
            return mark.text
    opening = outline.text(range(above.end if above else 0, first_part.start))
    if is_laid_out_as_one or shows_an_error(opening) or not any(mark.section == "symptom" for mark in marks):
        return ""
    return opening.partition("\n")[0]


def is_empty_page(text: str) -> bool:
    """Whether a page has nothing left but its title and the head of a table."""
    outline = Outline(text)
    lines = [line for line in outline.lines[outline.title.end if outline.title else 0 :] if line.strip()]
    is_table_head = len(lines) == 2 and "|" in lines[0] and bool(_TABLE_RULE.fullmatch(lines[1]))
    return (not outline.title or not outline.title.start) and (is_table_head or not lines)


def _traps_with_parts(outline: Outline) -> list[_Candidate]:
    """Find the traps that mark their symptom or their fix, by a heading or by a label such as `**Fix:**`."""
    is_page_title = sum(heading.level == 1 for heading in outline.headings) == 1
    found: list[_Candidate] = []
    trap_end = owner_end = 0
    for owner, parts in _parts_by_owner(outline).items():
        has_symptom = any(part.section == "symptom" for part in parts)
        if parts[0].start < (trap_end if has_symptom else owner_end):  # It is one way to fix the trap above it.
            continue
        own_heading = None if is_page_title and owner is outline.title else owner
        found += _split_at_symptoms(outline, own_heading, parts)
        if has_symptom:
            trap_end = found[-1].trap.lines.stop
            owner_end = max(trap_end, outline.end_of(owner) if owner else len(outline.lines))
    found.sort(key=lambda candidate: candidate.trap.lines.start)
    innermost = [one for one, following in pairwise(found) if following.trap.lines.start not in one.trap.lines]
    found = innermost + found[-1:]
    if sum(candidate.has_symptom for candidate in found) > 1 or sum(candidate.has_fix for candidate in found) > 1:
        return found
    # A single trap is the file's one note, unless the file holds more.
    whole = "\n".join(outline.lines).strip()
    stands_alone = any(candidate.stands_alone and outline.text(candidate.trap.lines) != whole for candidate in found)
    return found if stands_alone else []


def _parts_by_owner(outline: Outline) -> dict[Heading | None, list[Heading]]:
    """Group the parts by the nearest heading above them that is no part, and is not of a lower level."""
    grouped: dict[Heading | None, list[Heading]] = {}
    parts = set(outline.parts)
    labels = set(outline.labels)
    owners: list[Heading] = []
    is_under_a_part = False
    for mark in sorted([*outline.headings, *labels], key=lambda mark: mark.start):
        if mark in labels and is_under_a_part and outline.has_heading_for_fix:
            continue  # It is only a line of that part's text.
        if mark in parts or mark in labels:
            owner = next((heading for heading in reversed(owners) if heading.level <= mark.level), None)
            grouped.setdefault(owner, []).append(mark)
        elif not mark.section:
            owners = [*(heading for heading in owners if heading.level < mark.level), mark]
        if mark not in labels:
            is_under_a_part = mark in parts
    return grouped


def _split_at_symptoms(outline: Outline, owner: Heading | None, parts: list[Heading]) -> Iterator[_Candidate]:
    """One heading may hold several traps, each of which starts with a symptom that follows a fix."""
    runs = [parts[:1]]
    for before, part in pairwise(parts):
        # One note may have both "Symptom" and "Error message" as headings, but not the same heading twice.
        follows_a_fix = (before.section, part.section) == _FIX_THEN_SYMPTOM
        if follows_a_fix and (part.is_label or any(part.text == earlier.text for earlier in runs[-1])):
            runs.append([])
        runs[-1].append(part)
    limits = [*(run[0].start for run in runs[1:]), len(outline.lines)]
    for run, limit in zip(runs, limits, strict=True):
        first = run[0]
        has_symptom = any(part.section == "symptom" for part in run)
        if owner and (len(runs) == 1 or not has_symptom):
            yield _trap_under(outline, owner, run, _end_of_trap(outline, owner, run, limit))
        elif has_symptom:
            yield _trap_without_heading(outline, run, _end_of_trap(outline, first, run, limit))


def _trap_without_heading(outline: Outline, parts: list[Heading], limit: int) -> _Candidate:
    first = parts[0]
    last_lines = (number for number in range(parts[-1].end, limit) if number not in outline.code)
    end = next((number for number in last_lines if _DIVIDER.fullmatch(outline.lines[number])), limit)
    lines = [first.rest, *outline.lines[first.end : end]]
    title = next((line for line in lines if line.strip() and not line.startswith("```")), "")
    span = range(first.start, end)
    trap = _trap(span, clip(title, TITLE_CHARS), outline.text(span))
    has_fix = any(part.section == "resolution" for part in parts)
    return _Candidate(trap, has_symptom=True, has_fix=has_fix, stands_alone=False)


def _end_of_trap(outline: Outline, top: Heading, parts: list[Heading], limit: int) -> int:
    """The line of the next heading that is not below `top`, and is not one more section of its trap."""
    fix = next((part for part in parts if part.section == "resolution"), None)
    for heading in after(outline.headings, top.start):
        if heading.start >= limit:
            break
        outranks_the_fix = fix and heading.start > fix.start and heading.level < fix.level
        if heading.level <= top.level and (not heading.section or outranks_the_fix):
            return heading.start
    return limit


def _trap_under(outline: Outline, heading: Heading, parts: list[Heading], end: int) -> _Candidate:
    sections = {part.section for part in parts if part.start < end}
    opening = outline.text(range(heading.end, parts[0].start))
    text = outline.text(range(heading.end, end))
    if trouble_lines(heading.text) or ("symptom" not in sections and not opening):
        text = f"{_as_symptom(heading.text)}\n\n{text}"
    has_symptom = "symptom" in sections or shows_an_error(heading.text) or shows_an_error(opening)
    has_fix = "resolution" in sections
    stands_alone = heading.level > 1 and has_fix and (has_symptom or bool(trouble_lines(heading.text)))
    return _Candidate(_trap(range(heading.start, end), heading.text, text), has_symptom, has_fix, stands_alone)


def _as_symptom(heading: str) -> str:
    """Quote a heading that is an error, so that it is matched by itself."""
    return f"> {heading}" if trouble_lines(heading) and not any(map(trouble_lines, quotes_in(heading))) else heading


def _traps_named_by_errors(outline: Outline) -> list[_Candidate]:
    """Find the traps of a page that marks no parts: each heading names an error, and the text under it is the fix."""
    headings = [heading for heading in outline.headings if heading is not outline.title]
    errors = [heading for heading in headings if trouble_lines(heading.text)]
    if outline.parts or not errors:
        return []
    siblings = [heading for heading in headings if heading.level == errors[0].level]
    is_clearly_a_trap = len(headings) == 1 or shows_an_error(errors[0].text) or _has_title_of_a_page(outline)
    if sum(bool(trouble_lines(heading.text)) for heading in siblings) < 2 and (outline.labels or not is_clearly_a_trap):
        return []
    found = []
    for heading in siblings:
        end = outline.end_of(heading)
        fix = outline.text(range(heading.end, end))
        quotes = [f"> {line}" for line in outline.errors_in_code(range(heading.end, end))]
        text = _with_headings(symptom="\n".join([heading.text, *quotes]), resolution=fix)
        trap = _trap(range(heading.start, end), heading.text, text)
        found.append(_Candidate(trap, bool(quotes) or shows_an_error(heading.text), has_fix=True, stands_alone=True))
    return found


def _table_rows(outline: Outline) -> Iterator[Trap]:
    header: list[str] = []
    for number, line in enumerate(outline.lines):
        if "|" not in line or number in outline.code:
            header = []
        elif _TABLE_RULE.fullmatch(line):
            header = _cells(outline.lines[number - 1])
        elif {"symptom", "resolution"} <= set(map(_section_of_column, header)):
            parts = _parts_of_row(header, _cells(line))
            if parts["symptom"]:
                yield _trap(range(number, number + 1), clip(parts["symptom"], TITLE_CHARS), _with_headings(**parts))


def _section_of_column(name: str) -> str:
    """A column of several parts, such as "Cause and fix", counts as the last. One that names no part is context."""
    sections = [section_named(words) for words in _CONJUNCTION.split(name)]
    return next((section for section in reversed(sections) if section in SECTIONS), "context")


def _parts_of_row(header: list[str], cells: list[str]) -> dict[str, str]:
    parts: dict[str, list[str]] = {section: [] for section in (*SECTIONS, "context")}
    for name, cell in zip_longest(header, cells, fillvalue=""):
        section = _section_of_column(name)
        if cell:
            parts[section].append(f"- {name}: {cell}" if section == "context" and name else cell)
    return {section: "\n".join(texts) for section, texts in parts.items()}


def _cells(row: str) -> list[str]:
    return [cell.strip().replace("\\|", "|") for cell in _CELL_BORDER.split(row.strip().strip("|"))]


def _with_headings(**parts: str) -> str:
    return "\n\n".join(f"## {name.capitalize()}\n\n{text}" for name, text in parts.items() if text)


def _trap(lines: range, title: str, text: str) -> Trap:
    return Trap(lines, f"# {one_line(title)}\n\n{text}\n")
