"""Reads a request: which of its words ask for something, and which only share words with tools by accident."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from spotter.rank.lexical import sentences, terms
from spotter.support.text import head_and_tail, trouble_lines

TEXT_CHARS = 8000
MAX_SENTENCES = 24

_FENCE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_PASTED_LINE = re.compile(
    r"""^(?:\s{2,}[^\s*\d-]|\t|\s*(?:at \S+[ (]|File "|Traceback|[$>+❯⎿│┃]\S* |@@ |={3}|-{3} |\S+:\d+[:)]"""
    r"""|\[?\d{2,4}[-:/]\d\d[-:/]|\[?(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR|FATAL)\]?[ :]"""
    r"""|(?:FAIL|PASS)(?:ED)?[ :]"""
    r"""|(?:\w*(?:Error|Exception)|error|fatal|panic|remote|warning): ))"""
    r"|[;{}]\s*$"
)
_LINK = re.compile(r"https?://(?:www\.)?([\w.-]+)[^\s)>]*")
_PATH = re.compile(r"(?<![^\s(`'\"])(?:@?[\w.~()\[\]-]*/[\w.~()\[\]/@-]+|@?[\w.-]+\.[a-z]{1,6}(?![\w/]))")
_CODE_FILE = re.compile(r"\.(?:py|go|rs|[cm]?[jt]sx?|java|kt|rb|php|cs|c|h|cpp|swift|vue|svelte|sh|s?css)\b")
_DOCUMENT = re.compile(r"\.(pdf|docx?|xlsx?|pptx?|csv|png|jpe?g|gif|svg|mp[34])\b")
_REFUSAL = re.compile(
    r"(?:(?:^|(?<=[,;:(–—.!?-] )|(?<=\()|\b(?:but|and|also|just|please|pls|so|now|ok|okay|no|yes) )"
    r"(?:do not|don'?t|never(?! ?mind))"
    r"|\b(?:we|you|i) (?:do not|don'?t) (?:want|need|have) (?:you )?to|\b(?:you|we) (?:should|must)(?: not|n'?t)"
    r"|\bno need (?:to|for)|\blet'?s not|\b(?:without|instead of|rather than)(?= \w+ing\b)"
    r"|\b(?:stop|avoid)(?= (?:using|calling|invoking)\b)|\b(?:skip|without|instead of|no|not)(?= [/$][a-z]))"
    r"(?! (?:just )?(?:forget|guess|rely|assum|trust|know|understand|think|remember|see\b|have\b|hesitate|miss))"
    r" (?:(?:[\w /-]{1,30}, ){1,4}(?:[\w/-]+ ){0,3}n?or )?"  # A list of things refused.
    r".*?(?=[,;)]|[.!?](?:\s|$)| (?:but|just|only|instead|[–—-]) |$)",
    re.IGNORECASE | re.MULTILINE,
)
_LEAD_IN = re.compile(
    r"(?:(?:ok(?:ay)?|yes|yeah|yep|sure|no|nice|great|cool|good|perfect|alright|right|so|and|but|then|now|next|also"
    r"|first|finally|just|please|pls|plz|maybe|hmm+|go(?: ahead)?(?: and)?|let'?s|let us"
    r"|(?:can|could|would|will) (?:you|u)"
    r"|(?:can|could|shall) we|i(?:'d| would) like(?: you)? to|i (?:want|need)(?: you)? to|help me|time to|try to"
    r"|(?:you|we) (?:should|need to|can)|(?:don'?t forget|remember|make sure|be sure) to|\d+[.)])(?!\w)\W*|[^\w/$@]+)*"
)
_STATEMENT = re.compile(
    r"(?:i|we|you|it|he|she|they|there|th(?:e|is|at|ese|ose)|my|our|an?|if|when(?:ever)?|once|after|before|because"
    r"|wh(?:y|at|ere|ich|o)|whats|how|did|does|do (?:i|we|you)|is|are|was|were|has|have (?:i|we|you)|should|would)\b"
)
_QUOTED_PASSAGE = re.compile(r'["“](?:[^"”\s]+ ){3}[^"”]*["”]?')
_PAUSE = re.compile(r"[,;:]\s|\s[–—-]+\s|\sthen\s|\s(?=(?:can|could) you |please |let'?s )")
_EDIT = re.compile(r"(?:add|fix|rename|remove|change|move|implement|refactor|update|make|replace|style|build|wire)\b")
_PART_OF_A_PROGRAM = re.compile(
    r"`…`|\b(?:button|component|modal|dialog|dropdown|endpoint|handler|function|method|class|module|helper|wrapper"
    r"|mock|stub|unit test|null check|validation|logic|variable|parameter|support for|implement|refactor)s?\b",
    re.IGNORECASE,
)
_PUT_OFF = re.compile(r"\b(?:later|tomorrow|next (?:week|time)|at some point|eventually|some ?day|from now on)\b")
_SHOWS_FAILURE = re.compile(
    r"^Traceback \(|^[ \t]*at \S+ \(.*:\d+|^[ \t]*(?:--- )?FAIL(?:ED)?\b"
    r"|^[^\w\n]*(?:\w+\.)*\w*(?:Error|Exception)\b.{0,20}: "
    r"|^(?:panic|fatal|error(?:\[\w+\])?): |\berror TS\d+|\bSegmentation fault",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Reading:
    words: str
    """The request's text, cleaned for comparison with descriptions."""
    sentences: tuple[str, ...]
    """The sentences that the user wrote, in lower case, without negated parts such as "don't push"."""
    orders: tuple[str, ...]
    """The clauses that tell the agent to do something now, each starting at its verb."""
    is_typed: bool
    """False for a prompt that is only a paste."""
    shows_failure: bool

    @cached_property
    def verbs(self) -> set[str]:
        """The first term of each order."""
        return {verb for order in self.orders for verb in terms(order[:40])[:1]}

    @property
    def asks_for_an_edit(self) -> bool:
        return any(_EDIT.match(order) for order in self.orders[:1])

    @property
    def asks_for_code(self) -> bool:
        """Whether the request is to write code, as in "add a refund button", which refunds nothing."""
        return self.asks_for_an_edit and bool(_PART_OF_A_PROGRAM.search(self.words))


def read(request: str, pasted: str = "") -> Reading:
    """Take a request apart. A paste is read only if nothing was typed with it."""
    typed = _REFUSAL.sub("", own_words(request or pasted).replace("’", "'"))
    words = _PATH.sub(_words_for_path, _LINK.sub(_words_for_link, typed))
    parts = [part for line in words.lower().split("\n") for part in sentences(line)]
    if len(parts) > MAX_SENTENCES:
        parts = parts[: MAX_SENTENCES // 2] + parts[-MAX_SENTENCES // 2 :]
    unquoted = (_QUOTED_PASSAGE.sub("…", part) for part in parts)
    orders = tuple(order for part in unquoted for order in _orders_in(part))
    everything = head_and_tail(f"{request}\n{pasted}", TEXT_CHARS)
    shows_failure = bool(_SHOWS_FAILURE.search(everything) or trouble_lines(head_and_tail(pasted, TEXT_CHARS)))
    is_typed = bool(request) and not _PASTED_LINE.match(words)
    return Reading(words.strip(), tuple(parts), orders, is_typed, shows_failure)


def own_words(text: str) -> str:
    """The text without the code and logs that were pasted into it."""
    text = head_and_tail(text, TEXT_CHARS)
    lines = _FENCE.sub("\n", text).split("\n")
    kept = "\n".join(line for line in lines if not is_pasted_line(line)).strip()
    return kept if len(lines) > 1 and kept else text


def is_pasted_line(line: str) -> bool:
    return bool(_PASTED_LINE.search(line))


def _words_for_link(link: re.Match[str]) -> str:
    if link[1].startswith(("localhost", "127.")):
        return "localhost"
    return f"{link[1]} url"


def _words_for_path(match: re.Match[str]) -> str:
    """Replace a path with the words that matter: a document's format is kept, but no folder or source file name."""
    path = match[0]
    is_code = bool(_CODE_FILE.search(path))
    is_in_folder = path.count("/") > 1 or ("/" in path and bool(re.search(r"^[@.~]|/$|\.\w+$", path.rstrip("."))))
    if not (is_code or is_in_folder):  # Such as "CI/CD", "/command" or "README.md".
        return path
    if is_code and re.fullmatch(r"[A-Z][a-z]+\.js", path):  # A framework, such as "Next.js".
        return path
    ending = "." if path.endswith(".") else ""
    if document := _DOCUMENT.search(path):
        return f"the {document[1]} file{ending}"
    return f"`…`{ending}"


def _orders_in(sentence: str) -> Iterator[str]:
    for part in _PAUSE.split(sentence):
        opening = _without_lead_in(part)
        if _STATEMENT.match(opening):  # In "I'll review and commit it", nothing is asked.
            continue
        for clause in re.split(r" (?:and|&|\+) ", opening):
            order = _without_lead_in(clause).rstrip(" .!?")
            if order and not _STATEMENT.match(order) and not _PUT_OFF.search(order):
                yield order


def _without_lead_in(clause: str) -> str:
    return _LEAD_IN.sub("", clause, count=1)
