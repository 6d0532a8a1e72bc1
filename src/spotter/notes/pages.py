"""Splits a page of several traps into a note for each. A trap may be a heading with its parts, or a table's row."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from spotter.notes.markdown import SECTIONS, Heading, Outline, section_named
from spotter.support.text import clip, one_line, trouble_lines

TITLE_CHARS = 100

_FIX_THEN_SYMPTOM = ("resolution", "symptom")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_TABLE_RULE = re.compile(r"[ |:]*-[ |:-]*")


class Trap(NamedTuple):
    lines: range
    """Its place in the page's text after the front matter."""
    markdown: str
    """The trap as a note of its own."""


def traps_in(body: str) -> list[Trap]:
    """The traps of a page, in their order. A file that is one note has none."""
    outline = Outline(body)
    sections = [part.section for part in outline.parts if part.level <= 2]
    if sections.count("symptom") == sections.count("resolution") == 1:  # Whatever else was pasted into it.
        return []
    traps = _traps_with_parts(outline) or _traps_named_by_errors(outline)
    if traps or not outline.parts:
        traps += [row for row in _table_rows(outline) if not any(row.lines.start in trap.lines for trap in traps)]
    return sorted(traps, key=lambda trap: trap.lines.start) if len(traps) > 1 else []


def _traps_with_parts(outline: Outline) -> list[Trap]:
    """Find the traps that mark their symptom or their fix, by a heading or by a label such as `**Fix:**`."""
    found: list[tuple[Trap, set[str | None]]] = []
    covered_until = 0
    for owner, parts in _parts_by_owner(outline).items():
        if parts[0].start < covered_until:  # It is a subheading, such as one way to fix the trap above it.
            continue
        end = outline.end_of(owner) if owner else len(outline.lines)
        if any(part.section == "symptom" for part in parts):
            covered_until = end
        found += _split_at_symptoms(outline, owner, parts, end)
    most = max(sum(name in sections for _, sections in found) for name in ("symptom", "resolution"))
    traps = [trap for trap, _ in found]
    innermost = [trap for trap, following in pairwise(traps) if following.lines.start not in trap.lines]
    return [*innermost, traps[-1]] if most > 1 else []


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


def _split_at_symptoms(
    outline: Outline, owner: Heading | None, parts: list[Heading], end: int
) -> Iterator[tuple[Trap, set[str | None]]]:
    """One heading may hold several traps, each of which starts with a symptom that follows a fix."""
    starts = [part.start for before, part in pairwise(parts) if (before.section, part.section) == _FIX_THEN_SYMPTOM]
    if starts or owner is None:
        spans = [range(*ends) for ends in pairwise([parts[0].start, *starts, end])]
    else:
        spans = [range(owner.start, end)]
    for span in spans:
        sections = {part.section for part in parts if part.start in span}
        if owner and span.start == owner.start:
            title = owner.text
            text = outline.text(range(owner.end, end))
            if "symptom" not in sections and not outline.text(range(owner.end, parts[0].start)):
                text = f"{title}\n\n{text}"  # The heading is all that it says of the symptom.
        else:
            text = outline.text(span)
            first_part = next(part for part in parts if part.start == span.start)
            title = first_part.rest or outline.text(range(first_part.end, span.stop)).lstrip("`\n").partition("\n")[0]
        yield _trap(span, title, text), sections


def _traps_named_by_errors(outline: Outline) -> list[Trap]:
    """Find the traps of a page that marks no parts: each heading names an error, and the text under it is the fix."""
    if outline.parts:
        return []
    errors = [heading for heading in outline.headings[1:] if trouble_lines(heading.text)]
    if not errors:
        return []
    siblings = [heading for heading in outline.headings if heading.level == errors[0].level]
    if sum(bool(trouble_lines(heading.text)) for heading in siblings) < 2:
        return []
    traps = []
    for heading in siblings:
        end = outline.end_of(heading)
        fix = outline.text(range(heading.end, end))
        symptom = "\n".join([heading.text, *(f"> {line}" for line in outline.errors_in_code(range(heading.end, end)))])
        traps.append(_trap(range(heading.start, end), heading.text, _with_headings(symptom=symptom, resolution=fix)))
    return traps


def _table_rows(outline: Outline) -> Iterator[Trap]:
    columns: list[str | None] = []
    for number, line in enumerate(outline.lines):
        if "|" not in line or number in outline.code:
            columns = []
        elif _TABLE_RULE.fullmatch(line):
            columns = [section_named(cell) for cell in _cells(outline.lines[number - 1])]
        elif "symptom" in columns and "resolution" in columns:
            cells = list(zip(columns, _cells(line), strict=False))
            parts = {name: " ".join(cell for column, cell in cells if column == name).strip() for name in SECTIONS}
            if parts["symptom"]:
                yield _trap(range(number, number + 1), parts["symptom"], _with_headings(**parts))


def _cells(row: str) -> list[str]:
    return [cell.strip().replace("\\|", "|") for cell in _CELL_BORDER.split(row.strip().strip("|"))]


def _with_headings(**parts: str) -> str:
    return "\n\n".join(f"## {name.capitalize()}\n\n{text}" for name, text in parts.items() if text)


def _trap(lines: range, title: str, text: str) -> Trap:
    return Trap(lines, f"# {clip(one_line(title), TITLE_CHARS)}\n\n{text}\n")
