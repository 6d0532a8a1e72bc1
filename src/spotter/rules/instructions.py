"""Finds the sentences of `CLAUDE.md` and `AGENTS.md` that name a tool, and the tools that they plainly forbid."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from spotter.model import NO_GUIDANCE, Guidance, ProjectRule, Tool
from spotter.rank.lexical import sentences

SENTENCE_CHARS = 400

_NOT_PROSE = re.compile(r"<!--.*?(?:-->|\Z)|^[ \t]*```.*?(?:```|\Z)", re.DOTALL | re.MULTILINE)
_BLOCK_START = re.compile(r"\n(?=[ \t]*(?:[-*+] |\d+[.)] |#|\||\n))|(?<=[.!?:])\n")
_EMPHASIS = re.compile(r"(?<!\w)([*_])([A-Za-z][A-Za-z' ]{0,20})\1(?!\w)")
_LIST_ITEM = re.compile(r"(?:[-*+]|\d+[.)]) +")
_WORD = re.compile(r"(?P<mark>`[/$@]?|(?<![^\s(])[/$@])?(?P<name>\w(?:[\w:-]*[\w*])?)`?(?P<file>/|\.\w)?")
_KIND = r"(?:mcp|servers?|skills?|(?:sub-?)?agents?|plugins?|commands?|tools?)\b"
_KIND_FOLLOWS = re.compile(rf" {_KIND}")
_OF_A_GROUP = re.compile(r" (?:mcp|server|plugin|tools|skills|agents)\b")

# Below, § stands for a name.
_ONE = rf"(?:(?:the|any|our|my|an?) )?(?:{_KIND} ){{0,2}}§(?:'s)?(?: {_KIND})*"
_NAMES = rf"(?P<names>{_ONE}(?:(?:,? (?:or|and|nor)|,) {_ONE})*)"
_USE = r"(?:use|call|invoke|run|suggest|touch|spawn|load)"
_CLAUSE = r"(?:^|[,:(] ?|\b(?:and|but) |[–—-] )(?:(?:please|you|we) )?"
# The words that may follow a ban without limiting it to some cases.
_OUTRIGHT = (
    r"(?= ?(?:at all|ever|here|any ?more|for anything|in this (?:repo\w*|project|codebase))?"
    r"(?:[.!)]*$|: | ?\([^()]*\)[.!]?$| ?[–—]| --? |,? (?:because|since)\b|, (?:as|it|they|use|prefer|and|we)\b))"
)
_BANS = (
    re.compile(
        rf"{_CLAUSE}(?:(?:never(?: ever)?|do not|don't|(?:must|should)(?: not|n't| never))(?: {_USE})?"
        rf"|avoid(?: using)?|stop using):? {_NAMES}{_OUTRIGHT}"
    ),
    re.compile(
        rf"{_CLAUSE}{_NAMES} (?:(?:is|are) (?:banned|forbidden|off[- ]limits|not allowed|deprecated)"
        rf"|(?:must|should) (?:not|never) be used){_OUTRIGHT}"
    ),
)
_CONDITION = re.compile(r"\b(?:unless|except|if|when|while|until|without)\b|^(?:for|in|on|during) (?!this\b)")
_NO_CONDITION = re.compile(r"^[^\w§]+|when working (?:in|on) this \w+[:,] |,? even (?:if|when) [^§]*$")
_JOB = r"(?P<job>[^,;.§]{3,100})"
_SOLE = (
    re.compile(rf"(?:\b{_USE} only|{_CLAUSE}only) {_NAMES} (?:for|to|when) {_JOB}"),
    re.compile(rf"^(?:for|when) {_JOB}, (?:{_USE} only|only(?: {_USE})?) {_NAMES}"),
    re.compile(rf"^only {_USE} {_NAMES} for {_JOB}"),
)


class _Sentence(NamedTuple):
    template: str
    """The sentence in lower case, with § in place of each name."""
    named: list[list[Tool]]
    """The tools that each § stands for."""

    def clauses(self) -> Iterator["_Sentence"]:
        first = 0
        for part in self.template.split("; "):
            last = first + part.count("§")
            yield _Sentence(_NO_CONDITION.sub("", part), self.named[first:last])
            first = last

    def named_in(self, match: re.Match[str]) -> list[Tool]:
        first = self.template.count("§", 0, match.start("names"))
        return [tool for tools in self.named[first : first + match["names"].count("§")] for tool in tools]


def read_instructions(texts: Sequence[str], tools: Sequence[Tool]) -> Guidance:
    if not any(texts):  # Listing a large catalog's names takes time, on a prompt's path.
        return NO_GUIDANCE
    names = _Names(tools)
    naming = []
    sole = []
    ruled_out: set[str] = set()
    for text in dict.fromkeys(chain.from_iterable(map(_sentences, texts))):
        sentence = names.find(text)
        if sentence.named:
            naming.append(text)
            ruled_out.update(tool.label for tool in _banned(sentence))
            sole += _sole_tools(sentence)
    return Guidance(sentences=tuple(naming), ruled_out=frozenset(ruled_out), sole=tuple(sole))


def _sentences(markdown: str) -> Iterator[str]:
    """Split Markdown into sentences. A list item is prefixed with the list's lead-in, which may hold its "never"."""
    lead_in = ""
    plain = markdown.replace("\r\n", "\n").replace("**", "").replace("’", "'")
    plain = _EMPHASIS.sub(r"\2", plain)
    for block in map(str.strip, _BLOCK_START.split(_NOT_PROSE.sub("", plain))):
        prose = block
        if item := _LIST_ITEM.match(block):
            prose = lead_in + block[item.end() :]
        elif block.startswith("#"):
            lead_in = ""
            prose = block.partition("\n")[2]
        elif block:
            lead_in = f"{sentences(block)[-1]} " if block.endswith(":") else ""
        yield from (sentence for sentence in sentences(prose) if len(sentence) <= SENTENCE_CHARS)


class _Names:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools: dict[str, list[Tool]] = defaultdict(list)
        self._groups: dict[str, list[Tool]] = defaultdict(list)
        for tool in tools:
            for name in {tool.id, tool.name, tool.id.rpartition(":")[2]}:
                self._tools[name.lower()].append(tool)
            prefix = tool.id.removesuffix(f"__{tool.name}")
            for name in tool.owners | ({prefix, f"{prefix}__*"} if tool.server else set()):
                self._groups[name.lower()].append(tool)

    def find(self, text: str) -> _Sentence:
        named = []

        def mark_name(word: re.Match[str]) -> str:
            if tools := self._meant_by(word):
                named.append(tools)
                return "§"
            return word[0]

        return _Sentence(_WORD.sub(mark_name, text.lower().replace("§", "")), named)

    def _meant_by(self, word: re.Match[str]) -> list[Tool]:
        """Return the tools that a word names. An ordinary word such as "commit" counts only if marked as a name."""
        name = word["name"]
        text = word.string
        end = word.end()
        is_marked = word["mark"] or re.search(r"[:_-]", name) or _KIND_FOLLOWS.match(text, end)
        if word["file"] or not is_marked:
            return []
        tools = self._tools.get(name, [])
        group = self._groups.get(name, [])
        if _OF_A_GROUP.match(text, end):
            return group or tools
        return tools or group


def _banned(sentence: _Sentence) -> list[Tool]:
    banned = []
    for clause in sentence.clauses():
        if _CONDITION.search(clause.template):
            continue
        for ban in _BANS:
            for match in ban.finditer(clause.template):
                banned += clause.named_in(match)
    return banned


def _sole_tools(sentence: _Sentence) -> list[ProjectRule]:
    for pattern in _SOLE:
        if match := pattern.search(sentence.template):
            return [ProjectRule(match["job"], (tool,)) for tool in sentence.named_in(match) if not tool.server]
    return []
