"""Everyday jobs that a person may have their own tool for: "commit this" shares too little with any description."""

import re
import tomllib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from spotter.model import Tool
from spotter.rank.embedding import Floats, embed, similarities
from spotter.rank.gate import UNSURE
from spotter.rank.lexical import spaced, terms
from spotter.rank.request import Reading
from spotter.rank.suggestions import WORTH_A_WAIT, Preference, Suggestion
from spotter.rank.weights import DATA

BY_ROUTINE = 0.9
PLAIN_CHARS = 300
"""In a request longer than this, only the first order is certain to be meant for now."""
FITS_ITS_NAME = 0.45
FITS_WHATEVER_ITS_NAME = 0.75
NAME_BONUS = 0.25
PREFIX_COST = 0.06
SHARED_PREFIX = 3

WORK_AT_HAND = (
    r"(?: (?:all|of|the|my|our|your|this|that|these|those|it|them|both|everything|what|current|latest|last|recent|new"
    r"|local|(?:un)?staged|uncommitted|whole|changes?|code|diff|patch|branch(?:/pr)?|work|pr|pull request"
    r"|commits?|files|tests|fix(?:es)?|implementation|#?\d+|\S+ url|again|now|first|please|pls|too))*"
    r"(?=$| (?:in|on|for|to(?! \w+ing)|with|as|so|before|once|one|by"
    r"|we|we've|i|i've|you|you've|that|added|made|then|carefully)\b)"
)
_SAYS_NOTHING = {"agent", "skill", "workflow", "command", "expert", "helper", "assistant", "my"}


@dataclass(frozen=True)
class Routine:
    key: str
    title: str
    job: str
    names: re.Pattern[str]
    asks: re.Pattern[str]
    suggests: re.Pattern[str] | None

    @property
    def terms(self) -> set[str]:
        """The terms that any request for this routine might contain."""
        return set(terms(f"{self.job} {WORK_AT_HAND}"))


@dataclass(frozen=True)
class Wanted:
    routine: Routine
    fits: dict[int, float]
    """How well each of the routine's tools fits the job, by row."""
    is_sure: bool


@cache
def all_routines() -> list[Routine]:
    found = []
    for key, entry in tomllib.loads((DATA / "routines.toml").read_text(encoding="utf-8")).items():
        asks = entry["asks"].replace("<it>", WORK_AT_HAND)
        suggests = re.compile(entry["suggests"]) if "suggests" in entry else None
        found.append(Routine(key, entry["title"], entry["job"], re.compile(entry["names"]), re.compile(asks), suggests))
    return found


class Routines:
    """The general tools of one catalog for each routine."""

    def __init__(self, tools: Sequence[Tool], summaries: Floats, never_sure: set[int]) -> None:
        rows = [row for row, tool in enumerate(tools) if tool.kind != "mcp" and row not in never_sure]
        prefixes = Counter(_own_name(tools[row])[0] for row in rows if len(_own_name(tools[row])) > 1)
        shared = {prefix for prefix, times in prefixes.items() if times >= SHARED_PREFIX}
        self._on_servers = _on_servers(tools)
        self.fits: dict[str, dict[int, float]] = {}
        for routine in all_routines():
            likeness = similarities(summaries, embed(routine.job))
            fits = {row: _fit(routine, tools[row], shared, float(likeness[row])) for row in rows}
            self.fits[routine.key] = {row: fit for row, fit in fits.items() if fit}

    def wanted(self, reading: Reading) -> list[Wanted]:
        """The routines that a request asks for, in order. One that it only hints at counts if a tool serves it."""
        found: dict[str, Wanted] = {}
        for position, order in enumerate(reading.orders):
            is_sure = position == 0 or len(reading.words) <= PLAIN_CHARS
            for routine in all_routines():
                if routine.asks.match(order):
                    found.setdefault(routine.key, Wanted(routine, self.fits[routine.key], is_sure))
                    break
        if "pull_request" in found and self.fits["pull_request"]:  # A tool that opens a pull request commits too.
            found.pop("commit", None)
        text = " ".join(reading.sentences)
        for routine in all_routines():
            fits = self.fits[routine.key]
            if fits and routine.key == "debug" and reading.shows_failure:
                found.setdefault(routine.key, Wanted(routine, fits, _only_wants_it_fixed(reading)))
            elif fits and routine.suggests and routine.suggests.search(text):
                found.setdefault(routine.key, Wanted(routine, fits, is_sure=False))
        return list(found.values())

    def suggest(self, wanted: list[Wanted], preference: Preference) -> list[Suggestion]:
        suggestions = []
        for one in wanted:
            fits = one.fits or self._on_servers[one.routine.key]
            if fits:
                score = BY_ROUTINE if one.fits and one.is_sure else UNSURE
                suggestions.append(Suggestion(preference.best(fits), "routine", score, WORTH_A_WAIT, one.routine.title))
        return suggestions


def _on_servers(tools: Sequence[Tool]) -> dict[str, dict[int, float]]:
    """The MCP tools for each routine. They are not the user's own, so are never sure, but the judge should see them."""
    names = {row: spaced(tool.name).lower() for row, tool in enumerate(tools) if tool.kind == "mcp"}
    return {
        routine.key: {row: 0 for row, name in names.items() if " " in name and routine.names.fullmatch(name)}
        for routine in all_routines()
    }


def _own_name(tool: Tool) -> list[str]:
    """The words of a tool's name, without its plugin's name, which some tools repeat as a prefix."""
    plugin, _, name = tool.id.rpartition(":")
    if plugin:
        name = name.removeprefix(f"{plugin}-")
    return [word for word in spaced(name).lower().split() if word not in _SAYS_NOTHING] or [name]


def _fit(routine: Routine, tool: Tool, shared_prefixes: set[str], likeness: float) -> float:
    """How well a tool fits a routine. Zero if the tool is for another job, or only for a special case of this one."""
    first, *rest = name = _own_name(tool)
    if likeness >= FITS_ITS_NAME or len(name) > 2:  # A short name may mean something else.
        if routine.names.fullmatch(" ".join(name)):
            return likeness + NAME_BONUS
        if first in shared_prefixes and routine.names.fullmatch(" ".join(rest)):
            return likeness + NAME_BONUS - PREFIX_COST
    if likeness >= FITS_WHATEVER_ITS_NAME and len(name) == 1:
        return likeness
    return 0


def _only_wants_it_fixed(reading: Reading) -> bool:
    if not reading.is_typed:
        return True
    openings = (*reading.orders, *reading.sentences)
    return any(re.match(r"(?:fix|why|what|help|solve)\b", opening) for opening in openings)
