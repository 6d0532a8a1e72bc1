"""The services that a request names, such as an issue tracker, and which of a service's tools it asks for."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from spotter.model import Tool
from spotter.rank.lexical import spaced, terms
from spotter.rank.reading import Reading

MAX_MENTIONS = 3

_NOT_A_BRAND = frozenset(
    {"mcp", "server", "plugin", "claude", "ai", "local", "remote", "official", "api", "tools", "in"}
)
# Servers go by these, but in a request they are plain English unless it says that it means the server.
_EVERYDAY_WORDS = frozenset({"memory", "time", "search", "docs", "context", "files", "database", "db", "web", "app"})
_SIGNS_IN = re.compile(r"auth|log_?in")
_ACTIONS = {
    "create": "create add make log file raise write post send put new save submit schedule",
    "get": "get read look fetch open see check view show pull work grab",
    "search": "search find list query ask",
    "update": "update edit change move assign close mark link set rename save",
    "delete": "delete remove archive cancel",
}
_ACTION_TERMS = [set(terms(verbs)) for verbs in _ACTIONS.values()]
_SAME_THING = {"bug": "issu", "ticket": "issu", "task": "issu", "doc": "document", "pr": "pull", "email": "messag"}
_TRACKED_THINGS = frozenset(terms("issue ticket message"))
_OPEN_TO_THE_SHELL = ("github", "gitlab")
_TICKET = re.compile(r"\b[a-z]{2,6}-\d{1,6}\b")
_AS_A_PLACE = (
    r"\b(?:in|on|to|into|from|via|using|use|check|ask|search|query) (?:(?:the|our|my) )?{}"
    r"(?: mcp\b| server\b|$|[,.!?;]| (?:to|for|and|about|that|if|whether|please|with|under|as)\b)"
)
_WRITES_CODE = re.compile(
    r"\b(?:implement|refactor|rename|mock|stub|integrat\w+|handler|webhooks?|sdk|client|function|class|module|endpoint"
    r"|component|button|support for|tests? for|oauth|config\w*|install|set ?up)\b"
)
_ASKS_ABOUT = re.compile(r"\W*(?:why|how|does|do you|did|is|are|was|should)\b")


@dataclass(frozen=True)
class Mention:
    fits: dict[int, float]
    """How well the names of the service's tools fit the sentence, by row."""
    is_a_place: bool
    """As in "it is in Sentry", or a link."""
    is_asked_for: bool


class Services:
    """A service is an MCP server, or a skill that is named after a product."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._rows: dict[str, list[int]] = defaultdict(list)
        self._names: dict[int, set[str]] = {}
        for row, tool in enumerate(tools):
            if tool.server and not _SIGNS_IN.search(tool.name) and (brand := _brand(tool.server)):
                self._rows[brand].append(row)
                self._names[row] = set(terms(spaced(tool.name))) - set(terms(brand))
            elif tool.kind == "skill" and (brand := _product_of(tool)):
                self._rows[brand].append(row)
                self._names[row] = set(terms(tool.description)) & _TRACKED_THINGS

    def mentioned(self, reading: Reading) -> list[Mention]:
        """Those that are asked for come first."""
        found = []
        for sentence in reading.sentences:
            words = f" {spaced(sentence)} "
            found += [self._mention(brand, sentence) for brand in self._rows if f" {brand} " in words]
        return sorted(found, key=lambda mention: not mention.is_asked_for)[:MAX_MENTIONS]

    def _mention(self, brand: str, sentence: str) -> Mention:
        rows, name = self._rows[brand], re.escape(brand).replace(r"\ ", "[ _-]")
        said, actions = _things_in(sentence), _actions_in(sentence)
        fits = {row: _fit(self._names[row], said, actions) for row in rows}
        things = set().union(*(self._names[row] for row in rows)).difference(*_ACTION_TERMS)
        following = re.search(rf"\b{name} ([\w-]+)", sentence)
        has_its_thing = bool(following and _things_in(following[1]) & things)
        is_linked = bool(re.search(rf"\b{name}\.\w+ url", sentence))
        is_a_place = bool(re.search(_AS_A_PLACE.format(name), sentence))
        is_wanted = has_its_thing or (is_a_place and bool(said & things or " mcp" in sentence))
        # The agent can open a public link by itself, but not one into a service that it signs in to.
        is_wanted |= is_linked and brand not in _OPEN_TO_THE_SHELL
        if brand in _EVERYDAY_WORDS:
            is_wanted &= bool(re.search(rf"\b{name} (?:mcp|server|tool)", sentence))
        is_a_topic = _WRITES_CODE.search(sentence) or _ASKS_ABOUT.match(sentence)
        return Mention(fits, is_a_place or is_linked or has_its_thing, is_wanted and not is_a_topic)


def _product_of(skill: Tool) -> str:
    """The last word of its name, if its description spells that with a capital in mid-sentence."""
    *others, last = re.split(r"[_-]", skill.id.rpartition(":")[2].lower())
    spellings = re.findall(rf"(?<=[a-z,] ){re.escape(last)}\b", skill.description[:500], re.IGNORECASE)
    if last and len(others) <= 1 and spellings and all(spelling[0].isupper() for spelling in spellings):
        return last
    return ""


def _brand(server: str) -> str:
    """`claude_ai_Linear`, `plugin_linear_linear` and `linear-server` are all "linear"."""
    words = re.split(r"[\W_]+", server.lower())
    return " ".join(dict.fromkeys(word for word in words if word and word not in _NOT_A_BRAND))


def _things_in(sentence: str) -> set[str]:
    said = set(terms(_TICKET.sub("ticket", sentence)))
    return said | {_SAME_THING[term] for term in said & _SAME_THING.keys()}


def _actions_in(sentence: str) -> set[str]:
    """The words that a tool's name might have for the sentence's first verb. With none, it is reading."""
    for term in terms(sentence):
        if kinds := [kind for kind in _ACTION_TERMS if term in kind]:
            return set().union(*kinds)
    return set(terms(_ACTIONS["get"]))


def _fit(name: set[str], said: set[str], actions: set[str]) -> float:
    things = name.difference(*_ACTION_TERMS)
    return bool(name & actions) + len(things & said) - len(things - said) / 2
