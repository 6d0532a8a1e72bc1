"""Follows an agent's tool calls, to notice when a call succeeds after failing several times in the same way."""

import hashlib
import re
from collections import OrderedDict
from dataclasses import dataclass, field, replace

from spotter.events import CallResult
from spotter.notes.matcher import TEXT_CHARS
from spotter.support import programs
from spotter.support.shell import commands_in, may_hide_a_failure
from spotter.support.text import head_and_tail, plain, reports_an_error, trouble_lines

_SHELL_UTILITIES = frozenset(
    """cd ls cat echo printf export source . set sleep wait date head tail tee grep rg wc sort uniq cut sed awk true
    test which find pwd : less nl jq diff""".split()  # noqa: SIM905
)
_INFO_FLAGS = frozenset({"--help", "-h", "--version", "--dry-run", "--collect-only"})
_TEXT_VIEWERS = [
    start.split()
    for start in """git log, git show, git diff, git grep, git blame, git reflog, git cat-file, git stash show,
    gh * view, gh * list, gh * diff, gh search, glab * view, glab * list, glab * diff, docker logs, docker compose logs,
    kubectl logs, journalctl, man, diff, spotter notes, python json.tool""".split(",")  # noqa: SIM905
]
"""Commands that print stored text, although they name no file as `cat` does."""
_CHANGES_SOMETHING = re.compile(r">(?!&|\s*/dev/null)|\bsed\b.{0,40} -i|\b(?:export|source|tee)\b")

Target = frozenset[tuple[str, ...]]

MIN_FAILURES = 3
LAST_LINES = 5
REMEMBERED_FAILURES = 20
REMEMBERED_CALLS = 500
REMEMBERED_AGENTS = 20
MAX_CALLS_APART = 40

# Numbers vary from run to run, unless they are part of a name or an error's code, such as TS2345.
_VARYING = re.compile(r"\b(?:0x)?[0-9a-f]{7,}\b|(?<![A-Za-z\d_-])(?!\d{3}\b[^:.])\d+(?:[.:-]\d+)*|/tmp/\S+")
_SLEEP = re.compile(r"\bsleep [\d.]+\w?\s*(?:&&|;)?")


def _is_read_only(result: CallResult) -> bool:
    if result.kind != "shell":
        return result.kind == "read"
    return not _target_of(result) and not _CHANGES_SOMETHING.search(result.action[:4000])


def _target_of(result: CallResult) -> Target:
    """The MCP tool that a call uses, or each program that it runs, with that program's first two arguments."""
    if result.kind != "shell":
        return frozenset({(result.tool,)} if result.kind == "mcp" else ())
    targets = set()
    for command in commands_in(result.action):
        words = command.words
        if words and not _only_looks(words):
            arguments = [word for word in words[1:] if not word.startswith("-")]
            targets.add((words[0], *arguments[:2]))
    return frozenset(targets)


def _only_looks(words: tuple[str, ...]) -> bool:
    if words[0] in _SHELL_UTILITIES or not _INFO_FLAGS.isdisjoint(words):
        return True
    return programs.starts_with(words, ("git", "status")) or _is_viewer(words)


def _is_viewer(words: tuple[str, ...]) -> bool:
    return any(programs.starts_with(words, start) for start in _TEXT_VIEWERS)


def _prints_stored_text(line: str) -> bool:
    """Whether a line prints text that it did not write itself. An error in such text did not happen just now."""
    commands = commands_in(line)
    run = [command.words for command in commands if command.words]
    written = {file for command in commands for file in command.redirected}
    written.update(file for words in run for file in programs.files_opened(words, "writers"))
    read = {file for words in run for role in ("readers", "searchers") for file in programs.files_opened(words, role)}
    stored = [file for file in read - written if not file.lstrip("+").isdecimal()]  # `tail -n 5` names no file.
    return bool(stored) or any(map(_is_viewer, run))


@dataclass
class RepeatedFailure:
    signature: str
    targets: set[Target] = field(default_factory=set)
    count: int = 0
    last_call: int = 0
    last_action: str = ""
    took_work: bool = False
    """The agent tried something else between the failures, and did not just wait and retry."""
    has_note: bool = False


class FailureTracker:
    """Tracks the failures of one agent that no successful call has resolved yet."""

    def __init__(self) -> None:
        self._open: dict[str, RepeatedFailure] = {}
        self._calls = 0

    def follow(self, result: CallResult, has_note: bool) -> RepeatedFailure | None:
        """Record a call. Return the failure that it resolves, if that was repeated, took work and has no note."""
        self._calls += 1
        target = _target_of(result)
        action = _SLEEP.sub("", result.action).strip()
        self._open = {key: old for key, old in self._open.items() if self._calls - old.last_call <= MAX_CALLS_APART}
        if self._open and action and not _is_read_only(result):
            for failure in self._open.values():
                failure.took_work |= action != failure.last_action
        if result.state == "failed" and target and (signature := _signature(result.output)):
            failure = self._open.pop(signature, RepeatedFailure(signature))
            self._open = dict([*self._open.items(), (signature, failure)][-REMEMBERED_FAILURES:])
            failure.targets.add(target)
            failure.count += 1
            failure.has_note |= has_note
            failure.last_call = self._calls
            failure.last_action = action
        if result.state != "succeeded":
            return None
        solved = [key for key, failure in self._open.items() if any(old <= target for old in failure.targets)]
        ended = [self._open.pop(key) for key in solved]
        return next((old for old in ended if old.count >= MIN_FAILURES and old.took_work and not old.has_note), None)


def _signature(output: str) -> str:
    """Identify an error. Its last lines count too, since only "Build failed" may sound like trouble."""
    lines = trouble_lines(output) + output.strip().splitlines()[-LAST_LINES:]
    text = "\n".join(sorted({_VARYING.sub("#", line) for line in lines}))
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:16] if text else ""


class SeenCalls:
    def __init__(self) -> None:
        self._is_handled: OrderedDict[str, bool] = OrderedDict()
        """Keyed by call id. False means that the host announced the call's failure, but not yet its result."""
        self._trackers: OrderedDict[str, FailureTracker] = OrderedDict()

    def expect_failure(self, call_id: str) -> None:
        self._remember(call_id, is_handled=False)

    def take_new(self, results: list[CallResult]) -> list[CallResult]:
        """Return the results that have not been seen before. A host may report a call more than once."""
        fresh = []
        for result in results:
            is_handled = None
            if result.id:
                is_handled = self._is_handled.get(result.id)
                self._remember(result.id, is_handled=True)
            if not is_handled:
                fresh.append(_normalized(result, was_announced=is_handled is False))
        return fresh

    def tracker_of(self, agent: str) -> FailureTracker:
        tracker = self._trackers.pop(agent, None) or FailureTracker()
        self._trackers[agent] = tracker
        if len(self._trackers) > REMEMBERED_AGENTS:
            self._trackers.popitem(last=False)
        return tracker

    def _remember(self, call_id: str, is_handled: bool) -> None:
        self._is_handled[call_id] = is_handled
        if len(self._is_handled) > REMEMBERED_CALLS:
            self._is_handled.popitem(last=False)


def _normalized(result: CallResult, was_announced: bool) -> CallResult:
    result = replace(result, output=plain(head_and_tail(result.output, TEXT_CHARS)))
    if was_announced or (may_have_failed_unseen(result) and reports_an_error(result.output)):
        return replace(result, state="failed")
    return result


def may_have_failed_unseen(result: CallResult) -> bool:
    """Whether a line's output is that of a program whose exit status may be hidden."""
    if result.kind != "shell" or result.state != "succeeded" or not may_hide_a_failure(result.action):
        return False
    return bool(_target_of(result)) and not _prints_stored_text(result.action)
