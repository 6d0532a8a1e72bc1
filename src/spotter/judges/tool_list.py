"""Fits a catalog into the judge's document.

The judge nearly always picks one of the best few tools, and the deciding sentence can be anywhere in a description. So
those few are described in full. The rest are only kept within reach, by id or by their server's or plugin's wildcard.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

from spotter.judges.wire_size import first_that_fit, size
from spotter.model import Candidates, Tool
from spotter.rank.lexical import sentences, spaced
from spotter.support.masking import mask_secrets
from spotter.support.text import one_line

BEST_FEW = 5
RUNNERS_UP = 5
# Sizes are bytes on the wire.
WHOLE_BYTES = 600
BRIEF_BYTES = 110
SERVER_LINE_BYTES = 70
SHORTEST_BYTES = 30
_STANDALONE_GROUPS = ("skill:*", "agent:*")
_SAYS_NOTHING = frozenset(
    {"get", "list", "create", "update", "delete", "set", "add", "remove", "by", "to", "from", "for", "in", "of", "all"}
)
_EXAMPLE = re.compile(r"(?:\bExamples?:[\s*-]*)?<example>.*?(?:</example>|$)", re.DOTALL | re.IGNORECASE)


class ToolList:
    """The document's `tools`, `other_tools` and `servers`. Each step spends some room, the most useful first."""

    def __init__(self, candidates: Candidates, ids: dict[Tool, str], prompt: str, room: int, spare: int) -> None:
        """Fill `room`. A catalog of very many servers may also use the `spare` bytes, to keep each within reach."""
        everything = list(ids)
        self._ids = ids
        self._candidates = candidates
        self._room = room
        self._descriptions: dict[Tool, str] = {}
        self._by_id: dict[Tool, None] = {}
        self._groups: dict[str, list[Tool]] = {}
        """The tools that are shown only through a wildcard, by that wildcard."""
        self._server_lines: dict[str, str] = {}

        best = candidates.shortlist[:BEST_FEW]
        among_best = set(best)
        featured = [tool for tool in candidates.featured if tool not in among_best]
        distinct = list(dict.fromkeys([*best, *featured, *candidates.shortlist]))
        self._name(_whose_ids_fit(distinct, self._ids, room // 3))
        self._add_wildcards(everything, room // 3, spare)
        self._describe(best, WHOLE_BYTES, self._room * 2 // 3)
        self._describe(featured, WHOLE_BYTES, self._room // 2)
        self._describe(candidates.shortlist[: BEST_FEW + RUNNERS_UP], BRIEF_BYTES, self._room // 2)
        self._describe_servers(self._room // 2)
        self._spell_out_groups(_servers_named(everything, prompt))
        self._describe(candidates.shortlist, BRIEF_BYTES, self._room)

    def as_json(self) -> dict[str, object]:
        described = [tool for tool in self._ids if tool in self._descriptions]
        wildcards = [wildcard for wildcard in self._groups if wildcard not in self._server_lines]
        return {
            "tools": [self._entry(tool, self._descriptions[tool]) for tool in described],
            "other_tools": [*(self._ids[tool] for tool in self._by_id), *wildcards],
            "servers": self._server_lines,
        }

    def choices(self) -> dict[str, list[Tool]]:
        """What each id that the judge may answer stands for. It may also guess the id of a tool behind a wildcard."""
        return {shown_id: [tool] for tool, shown_id in self._ids.items()} | self._groups

    def _name(self, tools: Iterable[Tool]) -> None:
        for tool in tools:
            self._by_id[tool] = None
            self._room -= size(self._ids[tool])

    def _add_wildcards(self, tools: Sequence[Tool], room: int, spare: int) -> None:
        groups = defaultdict(list)
        for tool in tools:
            if tool not in self._by_id:
                groups[group_id(tool)].append(tool)
        standalone_first = sorted(groups, key=lambda wildcard: wildcard not in _STANDALONE_GROUPS)
        for wildcard in first_that_fit(standalone_first, room + spare):
            self._groups[wildcard] = groups[wildcard]
        self._room -= min(sum(map(size, self._groups)), room)

    def _describe(self, tools: Sequence[Tool], longest: int, room: int) -> None:
        """Describe those of these tools that are shown by id alone. What a short text leaves over goes to the rest."""
        waiting = [tool for tool in tools if tool in self._by_id and tool.description]
        waiting = waiting[: max(room, 0) // BRIEF_BYTES]
        waiting.sort(key=lambda tool: len(tool.description))
        for position, tool in enumerate(waiting):
            brackets = size(self._entry(tool, "")) - size(self._ids[tool])
            share = room // (len(waiting) - position) - brackets
            text = _shortened(_sentences_of(tool.description), min(share, longest))
            cost = size(self._entry(tool, text)) - size(self._ids[tool])
            del self._by_id[tool]
            self._descriptions[tool] = text
            room -= cost
            self._room -= cost

    def _entry(self, tool: Tool, description: str) -> list[str]:
        kind: str = tool.kind
        if tool in self._candidates.projects_own:
            kind = f"project's own {kind}"
        if tool.id in self._candidates.used_here:
            kind = f"{kind}, used here"
        return [self._ids[tool], kind, description]

    def _describe_servers(self, room: int) -> None:
        servers = [wildcard for wildcard, tools in self._groups.items() if tools[0].kind == "mcp"]
        for position, wildcard in enumerate(servers):  # The best-ranked server is first.
            fair_share = room // (len(servers) - position) - size("")
            share = min(max(fair_share, SHORTEST_BYTES), SERVER_LINE_BYTES)
            line = _shortened([_purpose_of_server(self._groups[wildcard])], share)
            if size(line) > room:
                break
            self._server_lines[wildcard] = line
            room -= size(line)
            self._room -= size(line)

    def _spell_out_groups(self, named_servers: set[str]) -> None:
        """Replace wildcards with ids, which saves the judge a second call. A server keeps its line unless named."""

        def is_named(wildcard: str) -> bool:
            return self._groups[wildcard][0].server in named_servers

        for wildcard in sorted(self._groups, key=lambda wildcard: not is_named(wildcard)):
            tools = self._groups[wildcard]
            freed = size(wildcard) + (size(self._server_lines[wildcard]) if wildcard in self._server_lines else 0)
            may_grow = tools[0].kind != "mcp" or is_named(wildcard)
            room = max(self._room, 0) if may_grow else 0
            if len(_whose_ids_fit(tools, self._ids, room + freed)) == len(tools):
                del self._groups[wildcard]
                self._server_lines.pop(wildcard, None)
                self._room += freed
                self._name(tools)
            elif wildcard in _STANDALONE_GROUPS:  # `skill:*` tells the judge nothing, so list as many ids as fit.
                named = _whose_ids_fit(tools, self._ids, room)
                self._groups[wildcard] = tools[len(named) :]
                self._name(named)


def _whose_ids_fit(tools: list[Tool], ids: dict[Tool, str], room: int) -> list[Tool]:
    return tools[: len(first_that_fit((ids[tool] for tool in tools), room))]


def group_id(tool: Tool) -> str:
    """The wildcard that stands for a tool's server or plugin."""
    if tool.kind == "mcp" and tool.id.count("__") > 1:
        return "__".join(tool.id.split("__")[:2]) + "__*"
    plugin, colon, _ = tool.id.partition(":")
    return f"{plugin if colon else tool.kind}:*"


def shown_ids(tools: Sequence[Tool]) -> dict[Tool, str]:
    """The id that the judge is shown for each tool. A skill and an agent that share an id get their labels."""
    uses = Counter(tool.id for tool in tools)
    return {tool: tool.id if uses[tool.id] == 1 else tool.label for tool in tools}


def _servers_named(tools: Sequence[Tool], prompt: str) -> set[str]:
    words = set(re.findall(r"[\w-]+", prompt.lower()))
    one_of_each = {tool.server: tool for tool in tools if tool.server}
    return {server for server, tool in one_of_each.items() if words & {owner.lower() for owner in tool.owners}}


def _purpose_of_server(tools: Sequence[Tool]) -> str:
    """What a server says of itself, or else the commonest words in its tools' names."""
    if said := _sentences_of(tools[0].background):
        return said[0]
    left_out = _SAYS_NOTHING | set(spaced(tools[0].server or "").lower().split())
    words = Counter(word for tool in tools for word in spaced(tool.name).lower().split())
    return ", ".join(word for word, _ in words.most_common() if word not in left_out)


def _shortened(whole: Sequence[str], room: int) -> str:
    """Join as many sentences as fit in `room`. If even the first is too long, keep as many of its words as fit."""
    text = " ".join(whole)
    for count in range(len(whole), 0, -1):
        text = " ".join(whole[:count])
        if size(text) - size("") <= room:
            return text
    text = text[: max(room, 0)]
    while text and size(f"{text}…") - size("") > room:
        text = text.rpartition(" ")[0] or text[: len(text) * 3 // 4]
    return f"{text}…" if text else ""


@lru_cache(maxsize=500)  # Much the same tools are described in every call.
def _sentences_of(description: str) -> list[str]:
    without_examples = _EXAMPLE.sub(" ", description[:8000].replace("\\n", "\n"))
    masked = mask_secrets(without_examples[: 2 * WHOLE_BYTES])
    return [one_line(sentence) for sentence in sentences(masked)]
