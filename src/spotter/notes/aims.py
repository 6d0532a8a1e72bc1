"""What a call tries to do, whatever its options."""

import re
import shlex

from spotter.events import CallResult

_SEPARATORS = frozenset("&|;()\n")
_ASSIGNMENT = re.compile(r"\w+=")
_REDIRECT = re.compile(r"\d?[<>]+&?\s*[^\s;&|]+")
_WRAPPERS = frozenset({"sudo", "env", "time", "timeout", "nice", "command", "exec", "do", "then"})
_CHORES = frozenset(
    """cd ls cat echo printf export source . set sleep wait date head tail tee grep rg wc sort uniq cut sed awk true
    test [ which find pwd done fi""".split()  # noqa: SIM905
)
_ONLY_ASKS = frozenset({"--help", "-h", "--version", "--dry-run", "--collect-only"})
_GIT_LOOKS = frozenset({"log", "show", "diff", "status", "grep", "blame"})
_CHANGES_SOMETHING = re.compile(r">(?!&|\s*/dev/null)|\bsed\b.{0,40} -i|\b(?:export|source|tee)\b")

Aim = frozenset[tuple[str, ...]]


def only_looks(result: CallResult) -> bool:
    if result.kind != "shell":
        return result.kind == "read"
    return not aim_of(result) and not _CHANGES_SOMETHING.search(result.action[:4000])


def aim_of(result: CallResult) -> Aim:
    """Each program that it runs, with its first two arguments."""
    if result.kind != "shell":
        return frozenset({(result.tool,)} if result.kind == "mcp" else ())
    aims = set()
    for words in _commands(result.action):
        while words and (words[0] in _WRAPPERS or _ASSIGNMENT.match(words[0]) or words[0][:1].isdigit()):
            words.pop(0)
        if words and words[0] not in _CHORES and _ONLY_ASKS.isdisjoint(words):
            program = words[0].rpartition("/")[2]
            arguments = [word for word in words[1:] if not word.startswith("-")]
            aims.add((program, *arguments[:2]))
    return frozenset(aim for aim in aims if aim[0] != "git" or _GIT_LOOKS.isdisjoint(aim[1:2]))


def _commands(line: str) -> list[list[str]]:
    lexer = shlex.shlex(_REDIRECT.sub(" ", line[:4000]), posix=True, punctuation_chars="".join(_SEPARATORS))
    lexer.whitespace, lexer.whitespace_split = " \t\r", True
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if _SEPARATORS.issuperset(word):
                commands.append([])
            else:
                commands[-1].append(word)
    except ValueError:  # A quote left open, as in a here-document.
        return [[line]]
    return commands
