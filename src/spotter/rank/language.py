"""What a prompt's wording says about how far local ranking can be trusted."""

import re

from spotter.model import Tool
from spotter.rank.lexical import STOP_WORDS, spaced

_LAST_LATIN = "\u024f"
_FOREIGN_WORDS = frozenset(
    """el los las una del que por para con como esta este pero de la en es se lo und der das den dem ein eine ist
    nicht mit bitte auf ich wir wie kannst le les des une est dans pour avec pas sur je nous qui cette du um uma os
    da em isso il gli che di della sono het een niet voor nie jest czy bir ve bu yang dan ini untuk och att det
    """.split()  # noqa: SIM905
)
_KIND = r"(?:skill|sub-?agent|agent|plugin|mcp|server|tool|command)s?\b"
_ASKS_FOR_IT = re.compile(r"\b(?:use|using|with|via|through|run|ask|call|invoke|try|have|let|to)(?: the| my| our)? $")
_RULES_IT_OUT = re.compile(
    r"\b(?:don'?t|do not|never|without|stop|no need (?:to|for)|instead of|skip)"
    r"(?: (?:use|using|call|calling|run|running|the|any|my|our)){0,3} $"
)


def is_foreign(text: str) -> bool:
    """The table of vectors knows English only."""
    letters = [letter for letter in text if letter.isalpha()]
    if sum(letter > _LAST_LATIN for letter in letters) > 0.2 * len(letters):
        return True
    words = re.findall(r"[^\W\d_]+", text.lower())
    foreign = sum(word in _FOREIGN_WORDS or not word.isascii() for word in words)
    return foreign >= 2 and foreign > sum(word in STOP_WORDS for word in words)


def only_talks_about(text: str, tool: Tool) -> bool:
    """As in "the deploy skill keeps failing" or "don't use the browser"."""
    text = re.sub(r"[`\"_:-]+", " ", text.lower().replace("’", "'"))
    text = " ".join(text.split())
    server = (tool.server or "").rpartition(":")[2]
    names = {spaced(name).lower() for name in (tool.name, tool.id, server)} - {""}
    for name in names:
        for mention in re.finditer(rf"\b{re.escape(name)}\b( {_KIND})?", text):
            before = text[max(mention.start() - 40, 0) : mention.start()]
            is_kind_named = mention[1] and (tool.kind == "mcp" or mention[1].strip() not in ("server", "command"))
            if _RULES_IT_OUT.search(before):
                return True
            if is_kind_named and not _ASKS_FOR_IT.search(before):
                return True
    return False
