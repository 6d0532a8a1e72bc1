"""The skills and agents that a request asks for by name. One that it only talks about does not count."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from spotter.model import Tool
from spotter.rank.lexical import spaced, terms
from spotter.rank.reading import Reading
from spotter.rank.routines import WORK_AT_HAND

LONGEST_NAME = 6
CONTEXT_CHARS = 300

_KIND = r"(?:skill|sub-?agent|agent|plugin|command|mcp)"
_USE = r"(?:use|using|run|invoke|call|ask|apply|load|spawn|launch|dispatch|try|have|let|via|with|through)"
_OWNER = r"(?:(?:the|my|our|your|an?) )"
_COMMAND = re.compile(r"(?<![^\s(`\"])(?:[/$]|@(?:agent-)?)([a-z][\w:-]*\w)(?![\w/]|\.\w)[`\"]?")
_BEFORE_A_TOPIC = re.compile(
    r"\b(?:the|an?|my|our|to|of|on|at|about|from|for|like|than|does|did|is|was|when|after|get|post|put|delete|patch|ran"
    r"|used|typed?|route|endpoint|page|edit|update|change|fix|improve|rename|remove|add|create|rewrite|visit|open|hit)"
    r" [`\"]?$"
)
_AFTER_A_TOPIC = re.compile(
    r" (?:is|was|isn'?t|has|does|doesn'?t|did|didn'?t|should|keeps|returns?|gives|takes|fails|failed|shows|throws"
    r"|endpoint|route|page|path|folder|directory|vs)\b"
)
_BEFORE_A_NAME = re.compile(rf"\b{_USE} {_OWNER}?[`\"]?")
_ENDS_A_NAME = re.compile(
    rf"[`\"]?(?: {_KIND}\b|$|[,.!?;]| (?:to|on|for|and|then|now|first|again|here|please|pls|instead|with|in)\b)"
)
_ON_THE_WORK = re.compile(rf"(?!replace|compare|merge|combine)\w+(?= ){WORK_AT_HAND}")
_DESCRIBED = re.compile(
    rf"(?:use|run|invoke|call|ask|apply|load|spawn) {_OWNER}?"
    rf"(?:{_KIND} (?P<after>[\w -]{{3,40}}?)(?=$|[,.!?]| (?:to|on|for|and)\b)"
    rf"|(?!{_KIND})(?P<before>(?:[\w-]+ ){{1,3}}?){_KIND}\b)"
)
_NOT_AN_ORDER = re.compile(
    r"^\W*(?:(?:but|and|so|ok|okay|hmm+)\W+)*(?:why|what|how|when|where|did|does|is|are|was|do (?:i|we|you))\b"
    r"|(?<!can )(?<!could )(?<!would )\b(?:i|we|it|you|they)"
    r"(?:'ll| will| always| usually| never| was| were| am| are| is|'m)? $"
)
_ADVICE_TO_OTHERS = re.compile(r"\b(?:saying|says|explaining|telling \w+|mentioning)\b")
# As a skill's whole name, these would be asked for all day.
EVERYDAY_VERBS = frozenset(
    terms(
        """add build change check continue create explain find fix go help implement init list look make read remove run
        search set setup show start status stop test try update work write"""
    )
)


class Names:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self._rows: dict[str, list[int]] = defaultdict(list)
        self._terms: dict[int, set[str]] = {}
        for row, tool in enumerate(tools):
            if tool.kind == "mcp":
                names = {tool.id, tool.name} if "_" in tool.name or "-" in tool.name else {tool.id}
            else:
                names = {tool.id, tool.id.rpartition(":")[2]}
                self._terms[row] = set(terms(spaced(tool.id.rpartition(":")[2])))
            for key in set(map(_key, names)):
                self._rows[key].append(row)

    def asked_for(self, reading: Reading) -> list[int]:
        """The tools that go by the first name that is asked for."""
        found = chain(
            *map(self._as_commands, reading.sentences),
            *map(self._after_a_verb, reading.orders),
            *map(self._described, reading.orders),
        )
        return next(found, [])

    def used_as_a_verb(self, reading: Reading) -> list[int]:
        """As in "ship it", where a skill is called that."""
        for order in reading.orders:
            for name, rest in _openings(order):
                rows = [row for row in self._rows.get(_key(name), ()) if row in self._terms]
                if rows and not EVERYDAY_VERBS.issuperset(terms(name)) and re.match(WORK_AT_HAND, rest):
                    return rows
        return []

    def _as_commands(self, sentence: str) -> Iterator[list[int]]:
        for command in _COMMAND.finditer(sentence):
            rows = self._rows.get(_key(command[1]))
            if not rows:
                continue
            before, after = sentence[: command.start()][-CONTEXT_CHARS:], sentence[command.end() :]
            is_topic = _BEFORE_A_TOPIC.search(before) or _AFTER_A_TOPIC.match(after) or _NOT_AN_ORDER.search(before)
            if not is_topic and not _ADVICE_TO_OTHERS.search(before):
                yield rows

    def _after_a_verb(self, order: str) -> Iterator[list[int]]:
        for verb in _BEFORE_A_NAME.finditer(order):
            before = order[: verb.start()][-CONTEXT_CHARS:]
            if _NOT_AN_ORDER.search(before) or _ADVICE_TO_OTHERS.search(before):
                continue
            for name, rest in _openings(order[verb.end() :].lstrip("/$")):
                rows = self._rows.get(_key(name))
                if rows and _is_a_name(before, verb[0], name, rest):
                    yield rows

    def _described(self, order: str) -> Iterator[list[int]]:
        """As in "use the finish branch skill", which is not quite what it is called."""
        phrase = _DESCRIBED.match(order)
        if not phrase:
            return
        said = set(terms(phrase["after"] or phrase["before"]))
        unsaid = {row: len(name - said) for row, name in self._terms.items() if said and said <= name}
        if unsaid and (fewest := min(unsaid.values())) <= len(said):
            yield [row for row, count in unsaid.items() if count == fewest]


def is_discussed(tool: Tool, reading: Reading) -> bool:
    """Its unmistakable name is in a question or a remark, and nothing is ordered."""
    name = tool.id.rpartition(":")[2].lower()
    return not reading.orders and "-" in name and name in reading.words.lower()


def _key(name: str) -> str:
    return spaced(name.lower())


def _openings(text: str) -> Iterator[tuple[str, str]]:
    """Its first few words and what follows them, longest first."""
    ends = [word.end() for word in re.finditer(r"\w(?:[\w:-]*\w)?", text[:200])][:LONGEST_NAME]
    for end in reversed(ends):
        yield text[:end], text[end:]


def _is_a_name(before: str, verb: str, name: str, rest: str) -> bool:
    """ "Run the benchmark" and "start with review" are plain English, whatever is installed."""
    if re.match(rf"[`\"]? {_KIND}\b", rest):
        return True
    if re.search(r"[:_-]", name):
        is_loose = verb.startswith(("with", "have a", "through")) and not _ON_THE_WORK.fullmatch(before.rstrip())
        return not _AFTER_A_TOPIC.match(rest) and not is_loose
    is_plain_use = re.fullmatch(r"(?:use|run|invoke|ask|spawn) ", verb)
    return bool(is_plain_use and _ENDS_A_NAME.match(rest) and not EVERYDAY_VERBS.issuperset(terms(name)))
