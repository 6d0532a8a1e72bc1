"""Splits a tool's description into parts, and finds tools that are never sure or that do the same job."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product

from spotter.model import Tool
from spotter.rank.embedding import embed
from spotter.rank.lexical import sentences, spaced

DESCRIPTION_CHARS = 2000
MAX_CLAUSES = 12
MAX_EXCLUSIONS = 4

_QUOTED = re.compile(r'"([^"\n]{8,160})"|“([^”\n]{8,160})”|(?<!\w)\'([^\'\n]{8,160})\'(?!\w)')
_PARAMETERS = re.compile(r"\n\s*(?:Args|Arguments|Parameters|Returns|Raises):.*", re.DOTALL)
_EXCLUSION = re.compile(
    r"\b(?:(?:do|does|should|must)(?: not|n't) (?:be )?(?:use|trigger|invoke|activate|handle|cover|apply)|never use"
    r"|not (?:intended )?for|skip (?:when|for|if))|不要用于|不适用|不用于",
    re.IGNORECASE,
)
_PREAMBLE = re.compile(
    r"^(?:also )?(?:use|trigger|invoke)s?(?: this| it)?(?: skill| agent| tool)?(?: proactively)? "
    r"(?:when(?:ever)?|for|to|on|if):? "
    r"(?:(?:the |a )?(?:user|someone|you) (?:wants?|needs?|asks?)(?: to| for| about)? )?",
    re.IGNORECASE,
)

_ORDER = re.compile(r"\b(?:first|before|after|then)\b", re.IGNORECASE)
_RETIRED = re.compile(r"\W*(?:deprecated|obsolete)\b", re.IGNORECASE)
_REPEATS_THE_HOST = frozenset({"filesystem", "fs", "git", "shell", "terminal", "bash"})
_LISTS_A_FOLDER = re.compile(r"(?:list|read) dir(?:ectory)?")
_ON_FILES = re.compile(r"\b(?:files?|dir|directory|directories)\b")

# These were set from pairs of tools in popular plugins. They err towards "the same job", which costs only a note.
SAME_JOB = 0.58
SAME_JOB_WHATEVER_THE_NAMES = 0.73


@dataclass(frozen=True)
class Profile:
    title: str
    summary: str
    """The title, followed by the description's sentences about what the tool is for."""
    clauses: tuple[str, ...]
    """The description's single sentences and quoted trigger phrases."""
    exclusions: tuple[str, ...]
    """What the tool says it is not for."""


def profile(tool: Tool) -> Profile:
    server = (tool.server or "").rpartition(":")[2]
    title = spaced(f"{server} {tool.name if tool.server else tool.id}")
    description = _PARAMETERS.sub("", tool.description[:DESCRIPTION_CHARS].replace("\\n", "\n"))
    uses = []
    exclusions = []
    for sentence in sentences(re.sub(r"</?\w+>", "\n\n", description)):
        wanted, *unwanted = _EXCLUSION.split(sentence, maxsplit=1)
        if use := _PREAMBLE.sub("", wanted).strip():
            uses.append(use)
        exclusions += [text.strip() for text in unwanted if text.strip()]
    phrases = ["".join(groups) for sentence in uses for groups in _QUOTED.findall(sentence)]
    clauses = dict.fromkeys(clause for clause in (*uses[:3], *phrases, *uses[3:]) if len(clause) > 12)
    summary = f"{title}: {' '.join(uses)}"
    return Profile(title, summary, tuple(clauses)[:MAX_CLAUSES], tuple(exclusions)[:MAX_EXCLUSIONS])


def never_sure_rows(tools: Sequence[Tool]) -> set[int]:
    """The tools that only a judge may advise: those with no description, deprecated, or repeating a host's own."""
    file_servers = {tool.server for tool in tools if tool.server and _LISTS_A_FOLDER.fullmatch(_words(tool.name))}

    def repeats_the_host(tool: Tool) -> bool:
        if _REPEATS_THE_HOST.intersection(_words(tool.server or "").split()):
            return True
        return tool.server in file_servers and bool(_ON_FILES.search(_words(tool.name)))

    return {
        row
        for row, tool in enumerate(tools)
        if not tool.description.strip() or _RETIRED.match(tool.description) or repeats_the_host(tool)
    }


def _words(name: str) -> str:
    return spaced(name).lower()


def do_same_job(one: Tool, other: Tool) -> bool:
    if one.server and one.server == other.server:  # A server's tools read alike, but each has its own job.
        return False
    names = [spaced(tool.name) for tool in (one, other)]
    # Leave out the title, since the plugin's name in it would make all of that plugin's tools alike.
    uses = [profile(tool).summary.partition(": ")[2] for tool in (one, other)]
    if all(uses) and _similarity(uses) >= SAME_JOB_WHATEVER_THE_NAMES:
        return True
    both = [f"{name}: {use}" for name, use in zip(names, uses, strict=True)]
    return (_similarity(names) + _similarity(both)) / 2 >= SAME_JOB


def is_served(wanted: Iterable[Tool], used: Iterable[Tool]) -> bool:
    """Whether one of the wanted tools was used, or another step of its job, or another tool for that job."""
    return any(one == other or are_steps(one, other) or do_same_job(one, other) for one, other in product(wanted, used))


def are_steps(one: Tool, other: Tool) -> bool:
    """Whether two tools of a server are steps of one job: one's description says to call the other before or after."""
    if not one.server or one.server != other.server or one == other:
        return False
    return _is_said_to_go_with(one, other) or _is_said_to_go_with(other, one)


def _is_said_to_go_with(named: Tool, tool: Tool) -> bool:
    if named.name.isalpha() and named.name.islower():  # A name that is a plain word could occur by chance.
        return False
    said = sentences(tool.description[:DESCRIPTION_CHARS])
    return any(named.name in sentence and _ORDER.search(sentence) for sentence in said)


def _similarity(pair: list[str]) -> float:
    first, second = map(embed, pair)
    return float(first @ second)
