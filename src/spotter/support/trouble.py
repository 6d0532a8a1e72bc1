"""Telling the lines of a command's output that say what went wrong."""

import re

_TROUBLE = re.compile(
    r"(?:error|exception|\berr!|\bfail(?:ed|ure|s)?|\bfatal|\bpanic(?:ked)?|\bdenied|\brefused|\brejected|\btraceback"
    r"|\bcan(?:not|'t)|\bcould(?: not|n't)|\bunable to|\bnot found|\bno such|\btimed out|\bsegmentation fault)\b",
    re.IGNORECASE,
)
_NONE_OF_THEM = re.compile(r"\b(?:0|no) (?:errors?|fail\w+)|\b(?:errors?|fail\w*)[:= ]+0\b", re.IGNORECASE)
_PASSED = re.compile(r"^\W*(?:ok|pass(?:ed)?)\b|^\s*[✓✔√]|(?:\bPASSED|\.\.\. ok)\b")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def plain(output: str) -> str:
    return _COLOUR.sub("", output)


def trouble_lines(output: str) -> list[str]:
    return [
        line.strip()
        for line in output.splitlines()
        if _TROUBLE.search(_NONE_OF_THEM.sub("", line)) and not _PASSED.search(line)
    ]
