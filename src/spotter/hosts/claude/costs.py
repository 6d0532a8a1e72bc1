"""How Claude Code's skill listing cuts descriptions, what each tool costs in context, and how to turn one off.

The limits were measured on version 2.1.358.
"""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from spotter.catalog.sources import Flaw, Group
from spotter.hosts.claude.definitions import Skill
from spotter.model import Tool
from spotter.support.text import byte_size

DESCRIPTION_CHARS = 1536
LISTING_CHARS = 30_000
SMALL_LISTING_CHARS = 8000
BUILT_IN_CHARS = 6000

TRIMMED_WORDS = 5
"""Little words are not counted."""
TRIMMED_CHARS = 60
_LITTLE_WORDS = frozenset("a an the of to for in on at by with from and or".split())  # noqa: SIM905
# An opening that would fit any skill, such as "Use this skill whenever the user asks to".
_LEAD_IN = re.compile(
    r"""(?:(?: this|a|skill|it|you|use|used|invoked?|apply|load|loaded|activates?|triggers?|triggered
            | should|must|can|may|be|is|only|always|proactively|automatically )[ ])*
        (?: when|whenever|if|any[ ]time|to|for|skill )[ ]
        (?:(?: the|a|users?|you|are|claude|someone|explicitly|specifically|asks?|asked|wants?|needs?|requests|mentions
            | says|to|for|about|help|with )[ ])*""",
    re.IGNORECASE | re.VERBOSE,
)

BYTES_PER_TOKEN = 3  # The host's own `/skills` uses this ratio.
INSTRUCTIONS_CHARS = 2048
TYPICAL_SCHEMA_BYTES = 500  # An estimate, since Spotter stores no schemas.


def description_flaws(skills: Sequence[Skill], overrides: Mapping[str, object]) -> Iterator[Flaw]:
    for skill in skills:
        tool = skill.tool
        if not skill.is_described:
            message = "It has no description, so the model sees only its first line. Add one to the front matter."
            yield Flaw("no-description", tool.id, tool.source, message)
        if len(tool.description) > DESCRIPTION_CHARS:
            message = f"The host cuts its description at {DESCRIPTION_CHARS} characters. Shorten it, triggers first."
            yield Flaw("cut", tool.id, tool.source, message)
        if overrides.get(tool.id) == "name-only":
            message = "skillOverrides shows the model only its name. Remove that override from the settings."
            yield Flaw("dropped", tool.id, tool.source, message)


def listing_flaws(skills: Sequence[Skill]) -> Iterator[Flaw]:
    sizes = {s.tool: len(s.tool.id) + 5 + min(len(s.tool.description), DESCRIPTION_CHARS) for s in skills}
    total = BUILT_IN_CHARS + sum(sizes.values())
    if total > SMALL_LISTING_CHARS:
        longest = max(sizes, key=lambda tool: sizes[tool])
        models = "any model" if total > LISTING_CHARS else "a model with a 200K context"
        budget = LISTING_CHARS if total > LISTING_CHARS else SMALL_LISTING_CHARS
        message = (
            f"The skill listing needs about {total} characters, and {models} gets at most {budget}, so descriptions "
            "are dropped. Shorten them (this is the longest), or raise SLASH_COMMAND_TOOL_CHAR_BUDGET."
        )
        yield Flaw("dropped", None, longest.source, message)


def context_tokens(tools: Sequence[Tool]) -> dict[str, float]:
    share_described = _share_described([tool for tool in tools if tool.kind == "skill"])
    siblings = Counter(tool.server for tool in tools)
    tokens = {}
    for tool in tools:
        size: float
        if tool.kind == "skill":
            size = byte_size(f"- {tool.id}: \n") + share_described * byte_size(tool.description[:DESCRIPTION_CHARS])
        elif tool.kind == "agent":
            size = byte_size(f"- {tool.id}: {tool.description} (Tools: All tools)\n")
        else:
            size = byte_size(f"{tool.id}\n") + byte_size(tool.background[:INSTRUCTIONS_CHARS]) / siblings[tool.server]
            if not tool.deferred:
                size += byte_size(tool.description) + TYPICAL_SCHEMA_BYTES
        tokens[tool.label] = size / BYTES_PER_TOKEN
    return tokens


def _share_described(skills: Sequence[Tool]) -> float:
    """The share of descriptions that the skill listing keeps. Past its budget, it keeps only the names."""
    room = LISTING_CHARS - BUILT_IN_CHARS - sum(len(f"- {skill.id}: \n") for skill in skills)
    wanted = sum(len(skill.description[:DESCRIPTION_CHARS]) for skill in skills)
    if wanted <= room:
        return 1
    return max(room, 0) / max(wanted, 1)


def trimmed(tool: Tool) -> str | None:
    """The first words that say what a skill does. One that is known only from the listing stays whole."""
    if tool.kind != "skill" or not tool.source:
        return None
    text = " ".join(tool.description.split())
    lead_in = _LEAD_IN.match(text)
    words = text[lead_in.end() if lead_in else 0 :].split()
    kept: list[str] = []
    for word in words:
        is_full = sum(one.lower() not in _LITTLE_WORDS for one in kept) == TRIMMED_WORDS
        if is_full or (kept and len(" ".join([*kept, word])) > TRIMMED_CHARS):
            break
        kept.append(word)
    whole = " ".join(kept)
    short = whole if kept == words and len(whole) <= TRIMMED_CHARS else f"{whole[:TRIMMED_CHARS]}…"
    return short if len(short) < len(tool.description) else None


def how_to_disable(group: Group, everywhere: bool) -> str:
    match group.kind:
        case "plugin" if everywhere:
            return f"claude plugin disable {shlex.quote(group.plugin_id)}"
        case "plugin":
            return f"claude plugin disable {shlex.quote(group.plugin_id)} --scope local"
        case "server":
            return f"/mcp disable {group.name}"
        case "skills":
            return "/skills"
    return "/permissions, and deny Agent(NAME)"
