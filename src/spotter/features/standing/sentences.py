"""Cuts a request into whole sentences, word for word."""

import re

from spotter.rank.reading import TEXT_CHARS, is_pasted_line
from spotter.support.masking import mask_secrets

SENTENCE_CHARS = 400

_FENCE = re.compile(r"```.*?(?:```|\Z)|\"\"\".*?(?:\"\"\"|\Z)", re.DOTALL)
_COMMENT = re.compile(r"\s*(?://|/\*|# )")
_LIST_ITEM = re.compile(r"\s*(?:[-*•]|\d{1,2}[.)])\s+")
# A full stop within quotes ends nothing.
_QUOTE_OR_END = re.compile(
    r"""("[^"\n]{1,300}"|“[^”\n]{1,300}”|`[^`\n]{1,300}`|\b(?:e\.g|i\.e|etc|vs|incl)\.|(?<!\S)\d{1,2}\.)"""
    r"|[.!?]+(?=\s)(?!\s+ever\b)|[。！？]"
)


def own_sentences(request: str) -> list[str]:
    """Without pasted code and logs, quoted lines, and sentences that are overlong or hold a secret."""
    if len(request) > TEXT_CHARS:  # The cuts fall between lines, so that no sentence loses a part.
        half = TEXT_CHARS // 2
        request = request[:half].rpartition("\n")[0] + "\n\n" + request[-half:].partition("\n")[2]
    found = (sentence.strip() for passage in _passages(request) for sentence in _split(passage))
    return [one for one in found if " " in one or not one.isascii() if _may_be_kept(one)]


def _may_be_kept(sentence: str) -> bool:
    return len(sentence) <= SENTENCE_CHARS and mask_secrets(sentence) == sentence


def _passages(request: str) -> list[str]:
    """A list stays with the line that leads into it, which may hold its "never"."""
    passages = [""]
    for line in _FENCE.sub("\n\n", request).splitlines():
        latest = passages[-1]
        item = _LIST_ITEM.match(line)
        if not line.strip() or _COMMENT.match(line) or (not item and is_pasted_line(line)):
            passages.append("")
        elif item and latest.partition("\n")[0].rstrip().endswith(":"):
            passages[-1] += f"\n{line}"
        elif item:
            passages.append(line[item.end() :])
        elif latest.rstrip().endswith((",", ":")) or (len(latest) > 60 and line[0].islower()):  # It runs on.
            passages[-1] += f"\n{line}"
        else:
            passages.append(line)
    return passages


def _split(passage: str) -> list[str]:
    ends = [match.end() for match in _QUOTE_OR_END.finditer(passage) if not match[1]]
    if (lead_in := passage.find(":\n")) >= 0:
        ends = [end for end in ends if end < lead_in]
    return [passage[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]
