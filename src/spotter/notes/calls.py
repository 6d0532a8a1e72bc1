"""What the notes remember of one conversation's tool calls."""

from collections import OrderedDict
from dataclasses import replace

from spotter.events import CallResult
from spotter.notes.aims import aim_of
from spotter.notes.matcher import TEXT_CHARS
from spotter.notes.struggle import Struggles
from spotter.support.text import head_and_tail
from spotter.support.trouble import plain, trouble_lines

REMEMBERED_CALLS = 500
REMEMBERED_AGENTS = 20


class SeenCalls:
    def __init__(self) -> None:
        self._is_handled: OrderedDict[str, bool] = OrderedDict()
        """By call. False for one whose failure was announced, and whose result is still to come."""
        self._struggles: OrderedDict[str, Struggles] = OrderedDict()

    def expect_failure(self, call_id: str) -> None:
        self._remember(call_id, is_handled=False)

    def take_new(self, results: list[CallResult]) -> list[CallResult]:
        """A host may report a call more than once."""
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
    """Agents pipe a command's errors into `tail`, whose exit status then counts."""
    is_piped = result.kind == "shell" and "2>&1 |" in result.action
    return bool(is_piped and aim_of(result) and trouble_lines(result.output))
