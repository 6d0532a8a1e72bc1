"""Finds the tools and services that a request asks for by name, as opposed to only talking about them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from spotter.model import Tool
from spotter.rank.gate import UNSURE
from spotter.rank.lexical import spaced, terms
from spotter.rank.request import Reading
from spotter.rank.routines import WORK_AT_HAND
from spotter.rank.suggestions import WORTH_A_WAIT, Preference, Suggestion

BY_NAME = 1.0
AS_A_VERB = 0.9
DESCRIPTION_WEIGHT_IN_SERVICE = 0.8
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
# A skill named after one of these verbs would seem to be asked for in most prompts.
EVERYDAY_VERBS = frozenset(
    terms(
        """add build change check continue create explain find fix go help implement init list look make read remove run
        search set setup show start status stop test try update work write"""
    )
)

MAX_MENTIONS = 3

_NOT_A_BRAND = frozenset(
    {"mcp", "server", "plugin", "claude", "ai", "local", "remote", "official", "api", "tools", "in"}
)
# Some servers have these names, but in a request they are plain English unless followed by a word like "server".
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

_ANY_KIND = r"(?:skill|sub-?agent|agent|plugin|mcp|server|tool|command)s?\b"
_ASKS_FOR_IT = re.compile(r"\b(?:use|using|with|via|through|run|ask|call|invoke|try|have|let|to)(?: the| my| our)? $")
_RULES_IT_OUT = re.compile(
    r"\b(?:don'?t|do not|never|without|stop|no need (?:to|for)|instead of|skip)"
    r"(?: (?:use|using|call|calling|run|running|the|any|my|our)){0,3} $"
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

    def suggest(self, reading: Reading, preference: Preference) -> list[Suggestion]:
        """Suggest the tool with the first name that the request asks for."""
        found = chain(
            *map(self._as_commands, reading.sentences),
            *map(self._after_a_verb, reading.orders),
            *map(self._described, reading.orders),
        )
        if rows := next(found, None):
            return [Suggestion(preference.best_of_equals(rows), "name", BY_NAME, 1)]
        return []

    def suggest_for_verb(self, reading: Reading, preference: Preference) -> list[Suggestion]:
        """Suggest a skill that is named like the request's verb, as in "ship it"."""
        for order in reading.orders:
            for name, rest in _leading_phrases(order):
                rows = [row for row in self._rows.get(_key(name), ()) if row in self._terms]
                if rows and not EVERYDAY_VERBS.issuperset(terms(name)) and re.match(WORK_AT_HAND, rest):
                    row = preference.best_of_equals(rows)
                    return [Suggestion(row, "routine", AS_A_VERB, 1, "what it is named after")]
        return []

    def _as_commands(self, sentence: str) -> Iterator[list[int]]:
        for command in _COMMAND.finditer(sentence):
            rows = self._rows.get(_key(command[1]))
            if not rows:
                continue
            before = sentence[: command.start()][-CONTEXT_CHARS:]
            after = sentence[command.end() :]
            is_topic = _BEFORE_A_TOPIC.search(before) or _AFTER_A_TOPIC.match(after) or _NOT_AN_ORDER.search(before)
            if not is_topic and not _ADVICE_TO_OTHERS.search(before):
                yield rows

    def _after_a_verb(self, order: str) -> Iterator[list[int]]:
        for verb in _BEFORE_A_NAME.finditer(order):
            before = order[: verb.start()][-CONTEXT_CHARS:]
            if _NOT_AN_ORDER.search(before) or _ADVICE_TO_OTHERS.search(before):
                continue
            for name, rest in _leading_phrases(order[verb.end() :].lstrip("/$")):
                rows = self._rows.get(_key(name))
                if rows and _is_a_name(before, verb[0], name, rest):
                    yield rows

    def _described(self, order: str) -> Iterator[list[int]]:
        """The tools that an inexact name could mean, as in "use the finish branch skill"."""
        phrase = _DESCRIBED.match(order)
        if not phrase:
            return
        said = set(terms(phrase["after"] or phrase["before"]))
        unsaid = {row: len(name - said) for row, name in self._terms.items() if said and said <= name}
        if unsaid and (fewest := min(unsaid.values())) <= len(said):
            yield [row for row, count in unsaid.items() if count == fewest]


def is_discussed(tool: Tool, reading: Reading) -> bool:
    """Whether the request contains a tool's hyphenated name, but only in a question or remark, with no order."""
    name = tool.id.rpartition(":")[2].lower()
    return not reading.orders and "-" in name and name in reading.words.lower()


def _key(name: str) -> str:
    return spaced(name.lower())


def _leading_phrases(text: str) -> Iterator[tuple[str, str]]:
    """Yield each run of up to `LONGEST_NAME` words that starts a text, longest first, with the rest of the text."""
    ends = [word.end() for word in re.finditer(r"\w(?:[\w:-]*\w)?", text[:200])][:LONGEST_NAME]
    for end in reversed(ends):
        yield text[:end], text[end:]


def _is_a_name(before: str, verb: str, name: str, rest: str) -> bool:
    """Whether words are meant as a name. "Run the benchmark" is plain English, whatever is installed."""
    if re.match(rf"[`\"]? {_KIND}\b", rest):
        return True
    if re.search(r"[:_-]", name):
        is_loose = verb.startswith(("with", "have a", "through")) and not _ON_THE_WORK.fullmatch(before.rstrip())
        return not _AFTER_A_TOPIC.match(rest) and not is_loose
    is_plain_use = re.fullmatch(r"(?:use|run|invoke|ask|spawn) ", verb)
    return bool(is_plain_use and _ENDS_A_NAME.match(rest) and not EVERYDAY_VERBS.issuperset(terms(name)))


class Services:
    """Finds requests that name a service: an MCP server, or a skill that is named after a product."""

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

    def suggest(self, reading: Reading, preference: Preference) -> list[Suggestion]:
        """Suggest a tool of each service that the request names. The services that it asks for come first."""
        found = []
        for sentence in reading.sentences:
            words = f" {spaced(sentence)} "
            named = [brand for brand in self._rows if f" {brand} " in words]
            found += [self._suggestion(brand, sentence, preference) for brand in named]
        return sorted(found, key=lambda suggestion: not suggestion.is_sure)[:MAX_MENTIONS]

    def _suggestion(self, brand: str, sentence: str, preference: Preference) -> Suggestion:
        rows = self._rows[brand]
        name = re.escape(brand).replace(r"\ ", "[ _-]")
        said = _things_in(sentence)
        actions = _actions_in(sentence)
        fits = {row: _fit(self._names[row], said, actions) for row in rows}
        things = set().union(*(self._names[row] for row in rows)).difference(*_ACTION_TERMS)
        following = re.search(rf"\b{name} ([\w-]+)", sentence)
        has_its_thing = bool(following and _things_in(following[1]) & things)
        is_linked = bool(re.search(rf"\b{name}\.\w+ url", sentence))
        is_a_place = bool(re.search(_AS_A_PLACE.format(name), sentence))  # As in "it is in Sentry".
        is_wanted = has_its_thing or (is_a_place and bool(said & things or " mcp" in sentence))
        # The agent can open a public link by itself, but not one into a service that it signs in to.
        is_wanted |= is_linked and brand not in _OPEN_TO_THE_SHELL
        if brand in _EVERYDAY_WORDS:
            is_wanted &= bool(re.search(rf"\b{name} (?:mcp|server|tool)", sentence))
        is_a_topic = _WRITES_CODE.search(sentence) or _ASKS_ABOUT.match(sentence)
        best = preference.best(fits, DESCRIPTION_WEIGHT_IN_SERVICE)
        if is_wanted and not is_a_topic:
            return Suggestion(best, "name", BY_NAME, 1)
        is_worth_a_wait = is_a_place or is_linked or has_its_thing
        return Suggestion(best, "mention", UNSURE, WORTH_A_WAIT if is_worth_a_wait else 0)


def _product_of(skill: Tool) -> str:
    """The product that a skill is named after: its name's last word, if the description always capitalises that."""
    *others, last = re.split(r"[_-]", skill.id.rpartition(":")[2].lower())
    spellings = re.findall(rf"(?<=[a-z,] ){re.escape(last)}\b", skill.description[:500], re.IGNORECASE)
    if last and len(others) <= 1 and spellings and all(spelling[0].isupper() for spelling in spellings):
        return last
    return ""


def _brand(server: str) -> str:
    """A server's product: `claude_ai_Linear`, `plugin_linear_linear` and `linear-server` are all "linear"."""
    words = re.split(r"[\W_]+", server.lower())
    return " ".join(dict.fromkeys(word for word in words if word and word not in _NOT_A_BRAND))


def _things_in(sentence: str) -> set[str]:
    said = set(terms(_TICKET.sub("ticket", sentence)))
    return said | {_SAME_THING[term] for term in said & _SAME_THING.keys()}


def _actions_in(sentence: str) -> set[str]:
    """The words that a tool's name might use for the sentence's first known verb. The default is the words for get."""
    for term in terms(sentence):
        kinds = [kind for kind in _ACTION_TERMS if term in kind]
        if kinds:
            return set().union(*kinds)
    return set(terms(_ACTIONS["get"]))


def _fit(name: set[str], said: set[str], actions: set[str]) -> float:
    things = name.difference(*_ACTION_TERMS)
    return bool(name & actions) + len(things & said) - len(things - said) / 2


def only_talks_about(text: str, tool: Tool) -> bool:
    """Whether the tool is only spoken of, as in "the deploy skill keeps failing" or "don't use the browser"."""
    text = re.sub(r"[`\"_:-]+", " ", text.lower().replace("’", "'"))
    text = " ".join(text.split())
    server = (tool.server or "").rpartition(":")[2]
    names = {spaced(name).lower() for name in (tool.name, tool.id, server)} - {""}
    for name in names:
        for mention in re.finditer(rf"\b{re.escape(name)}\b( {_ANY_KIND})?", text):
            before = text[max(mention.start() - 40, 0) : mention.start()]
            is_kind_named = mention[1] and (tool.kind == "mcp" or mention[1].strip() not in ("server", "command"))
            if _RULES_IT_OUT.search(before):
                return True
            if is_kind_named and not _ASKS_FOR_IT.search(before):
                return True
    return False
