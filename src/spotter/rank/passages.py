"""Cuts descriptions and prompts into the pieces that are worth comparing."""

import re
from dataclasses import dataclass

from spotter.model import Tool
from spotter.rank.lexical import spaced

DESCRIPTION_CHARS = 2000
MAX_CLAUSES = 12
MAX_EXCLUSIONS = 4

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|(?<=[。！？])|\n\s*\n|\n(?=\s*[-*] )")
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


@dataclass(frozen=True)
class Profile:
    title: str
    summary: str
    """The title and what the tool is for."""
    clauses: tuple[str, ...]
    """Single sentences and quoted trigger phrases."""
    exclusions: tuple[str, ...]
    """What the tool says it is not for."""


def sentences(text: str) -> list[str]:
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := " ".join(part.split()))]


def profile(tool: Tool) -> Profile:
    server = (tool.server or "").rpartition(":")[2]
    title = spaced(f"{server} {tool.name if tool.server else tool.id}")
    description = _PARAMETERS.sub("", tool.description[:DESCRIPTION_CHARS].replace("\\n", "\n"))
    uses, exclusions = [], []
    for sentence in sentences(re.sub(r"</?\w+>", "\n\n", description)):
        cut = match.start() if (match := _EXCLUSION.search(sentence)) else len(sentence)
        uses.append(_PREAMBLE.sub("", sentence[:cut]).strip())
        exclusions.append(sentence[match.end() :].strip() if match else "")
    uses = list(filter(None, uses))
    phrases = ["".join(groups) for sentence in uses for groups in _QUOTED.findall(sentence)]
    clauses = dict.fromkeys(clause for clause in (*uses[:3], *phrases, *uses[3:]) if len(clause) > 12)
    return Profile(
        title,
        f"{title}: {' '.join(uses)}",
        tuple(clauses)[:MAX_CLAUSES],
        tuple(filter(None, exclusions))[:MAX_EXCLUSIONS],
    )
