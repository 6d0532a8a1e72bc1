"""Splits a request into whole sentences, without changing a word."""

import re

from spotter.prompts import Typed
from spotter.rank.request import TEXT_CHARS, is_pasted_line
from spotter.support.masking import mask_secrets

SENTENCE_CHARS = 400
WRAPPED_CHARS = 60

_REMOVED_BLOCK = "\0"
_FENCE = re.compile(r"\n?(?:```|\"\"\")[\w-]*\n.*?(?:```|\"\"\"|\Z)", re.DOTALL)
_COMMENT = re.compile(r"\s*(?://|/\*|# )")
_LIST_ITEM = re.compile(r"\s*(?:[-*•]|\d{1,2}[.)])\s+")
_CONNECTIVE = re.compile(r"(?:unless|without|except|until|before|after|when|if|and|or|but|to|in|on|for|with)\b")
_ENDINGS = tuple(".!?。！？")
# A full stop within quotes or in an abbreviation does not end a sentence.
_QUOTE_OR_END = re.compile(
    r"""("[^"\n]{1,300}"|“[^”\n]{1,300}”|`[^`\n]{1,300}`|\b(?:\w\.\w|etc|vs|incl|approx)\.|(?<!\S)\d{1,2}\.)"""
    r"|[.!?](?=\s)(?! +(?:ever\b|\d))|[。！？]"
)


def own_sentences(typed: Typed) -> list[str]:
    """The sentences that the user wrote, except any that is pasted, quoted, cut off, too long or holds a secret."""
    request = typed.request
    if len(request) > TEXT_CHARS:  # The cuts fall between lines, so that no sentence loses a part.
        half = TEXT_CHARS // 2
        request = request[:half].rpartition("\n")[0] + "\n\n" + request[-half:].partition("\n")[2]
    found = [sentence.strip() for passage in _passages(request) for sentence in _split(passage)]
    if typed.pasted:  # The paste may have been in the middle of a sentence.
        whole = (sentence for sentence in found if sentence.endswith(_ENDINGS) or typed.in_full.endswith(sentence))
        found = [sentence for sentence in whole if sentence in typed.in_full]
    return list(filter(_may_be_kept, found))


def _may_be_kept(sentence: str) -> bool:
    is_one_word = sentence.isascii() and " " not in sentence
    if is_one_word or _REMOVED_BLOCK in sentence or len(sentence) > SENTENCE_CHARS:
        return False
    return mask_secrets(sentence) == sentence


def _passages(request: str) -> list[str]:
    """Split a text into passages. A list stays with the line that leads into it, which may hold its "never"."""
    passages = [""]
    for line in _FENCE.sub(f"\n{_REMOVED_BLOCK}\n", request).split("\n"):
        latest = passages[-1]
        item = _LIST_ITEM.match(line)
        if line == _REMOVED_BLOCK:
            passages[-1] += f" {_REMOVED_BLOCK}"
            passages.append("")
        elif not line.strip() or _COMMENT.match(line) or (not item and is_pasted_line(line)):
            passages.append("")
        elif item and latest.partition("\n")[0].rstrip().endswith(":"):
            passages[-1] += f"\n{line}"
        elif item:
            passages.append(line[item.end() :])
        elif _continues(latest, line):
            passages[-1] += f"\n{line}"
        else:
            passages.append(line)
    return passages


def _continues(passage: str, line: str) -> bool:
    if passage.rstrip().endswith((",", ":")) or _CONNECTIVE.match(line):
        return True
    return len(passage) > WRAPPED_CHARS and line[0].islower()


def _split(passage: str) -> list[str]:
    ends = [match.end() for match in _QUOTE_OR_END.finditer(passage) if not match[1]]
    if (lead_in := passage.find(":\n")) >= 0:
        ends = [end for end in ends if end < lead_in]
    return [passage[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]
