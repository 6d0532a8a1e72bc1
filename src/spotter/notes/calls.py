"""Follows an agent's tool calls, to notice the same failure several times and then success."""

import hashlib
import re
from collections import OrderedDict
from dataclasses import dataclass, field, replace

from spotter.events import CallResult
from spotter.notes.matcher import TEXT_CHARS
from spotter.support.shell import commands_in
from spotter.support.text import head_and_tail, plain, trouble_lines

_CHORES = frozenset(
    """cd ls cat echo printf export source . set sleep wait date head tail tee grep rg wc sort uniq cut sed awk true
    test [ which find pwd done fi""".split()  # noqa: SIM905
)
_ONLY_ASKS = frozenset({"--help", "-h", "--version", "--dry-run", "--collect-only"})
_GIT_LOOKS = frozenset({"log", "show", "diff", "status", "grep", "blame"})
_CHANGES_SOMETHING = re.compile(r">(?!&|\s*/dev/null)|\bsed\b.{0,40} -i|\b(?:export|source|tee)\b")

Aim = frozenset[tuple[str, ...]]

FAILURES = 3
REMEMBERED = 20
CALLS_APART = 40

_VARYING = re.compile(
    r"\b(?:0x)?[0-9a-f]{7,}\b|\d+(?:[.:]\d+)+|\b\d+ ?(?:ms|s)\b|\d{4,}|(?<=:)\d+|(?<=line )\d+|/tmp/\S+"
)

REMEMBERED_CALLS = 500
REMEMBERED_AGENTS = 20


def only_looks(result: CallResult) -> bool:
    if result.kind != "shell":
        return result.kind == "read"
    return not aim_of(result) and not _CHANGES_SOMETHING.search(result.action[:4000])


def aim_of(result: CallResult) -> Aim:
    """Each program that it runs, with its first two arguments."""
    if result.kind != "shell":
        return frozenset({(result.tool,)} if result.kind == "mcp" else ())
    aims = set()
    for command in commands_in(result.action):
        words = command.words
        if words and words[0] not in _CHORES and _ONLY_ASKS.isdisjoint(words):
            arguments = [word for word in words[1:] if not word.startswith("-")]
            aims.add((words[0], *arguments[:2]))
    return frozenset(aim for aim in aims if aim[0] != "git" or _GIT_LOOKS.isdisjoint(aim[1:2]))


@dataclass
class Struggle:
    signature: str
    aims: set[Aim] = field(default_factory=set)
    failures: int = 0
    last_call: int = 0
    last_action: str = ""
    took_work: bool = False
    """Something was tried in between. Otherwise the agent was only waiting for it to come right."""
    has_note: bool = False


class Struggles:
    """One agent's failures that are still open."""

    def __init__(self) -> None:
        self._open: dict[str, Struggle] = {}
        self._calls = 0

    def follow(self, result: CallResult, has_note: bool = False) -> Struggle | None:
        """The struggle that this call ends, if it was a real one that no note covers."""
        self._calls += 1
        aim = aim_of(result)
        action = _without_pause(result.action)
        self._open = {key: s for key, s in self._open.items() if self._calls - s.last_call <= CALLS_APART}
        if self._open and action and not only_looks(result):
            for struggle in self._open.values():
                struggle.took_work |= action != struggle.last_action
        if result.state == "failed" and aim and (signature := _signature(result.output)):
            struggle = self._open.pop(signature, Struggle(signature))
            self._open = dict([*self._open.items(), (signature, struggle)][-REMEMBERED:])
            struggle.aims.add(aim)
            struggle.failures += 1
            struggle.has_note |= has_note
            struggle.last_call = self._calls
            struggle.last_action = action
        if result.state != "succeeded":
            return None
        solved = [key for key, struggle in self._open.items() if any(old <= aim for old in struggle.aims)]
        ended = [self._open.pop(key) for key in solved]
        return next((s for s in ended if s.failures >= FAILURES and s.took_work and not s.has_note), None)


def _signature(output: str) -> str:
    lines = trouble_lines(output) or output.strip().splitlines()[-3:]
    text = "\n".join(sorted({_VARYING.sub("#", line) for line in lines}))
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:16] if text else ""


def _without_pause(command: str) -> str:
    return re.sub(r"\bsleep [\d.]+\w?\s*(?:&&|;)?", "", command).strip()


class SeenCalls:
    def __init__(self) -> None:
        self._is_handled: OrderedDict[str, bool] = OrderedDict()
        """By call. False for one whose failure was announced, and whose result is still to come."""
        self._struggles: OrderedDict[str, Struggles] = OrderedDict()

    def expect_failure(self, call_id: str) -> None:
        self._remember(call_id, is_handled=False)

    def take_new(self, results: list[CallResult]) -> list[CallResult]:
        """The results that have not been seen before. A host may report a call more than once."""
        fresh = []
        for result in results:
            is_handled = None
            if result.id:
                is_handled = self._is_handled.get(result.id)
                self._remember(result.id, is_handled=True)
            if not is_handled:
                fresh.append(_read_closely(result, was_announced=is_handled is False))
        return fresh

    def struggles_of(self, agent: str) -> Struggles:
        struggles = self._struggles.pop(agent, None) or Struggles()
        self._struggles[agent] = struggles
        if len(self._struggles) > REMEMBERED_AGENTS:
            self._struggles.popitem(last=False)
        return struggles

    def _remember(self, call_id: str, is_handled: bool) -> None:
        self._is_handled[call_id] = is_handled
        if len(self._is_handled) > REMEMBERED_CALLS:
            self._is_handled.popitem(last=False)


def _read_closely(result: CallResult, was_announced: bool) -> CallResult:
    result = replace(result, output=plain(head_and_tail(result.output, TEXT_CHARS)))
    if was_announced or _hides_a_failure(result):
        return replace(result, state="failed")
    return result


def _hides_a_failure(result: CallResult) -> bool:
    """Whether a command failed behind a pipe, such as into `tail`, whose exit status then counts."""
    is_piped = result.kind == "shell" and "2>&1 |" in result.action
    return bool(is_piped and aim_of(result) and trouble_lines(result.output))
