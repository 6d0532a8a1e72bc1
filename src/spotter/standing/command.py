"""`/spotter:keep`. The hook carries it out, so no model can get it wrong."""

import re
import sqlite3

from spotter.events import Reply
from spotter.hook import Hook
from spotter.standing.keeping import Keeper
from spotter.standing.state import StandingState
from spotter.support.budget import Budget
from spotter.support.errors import SpotterError
from spotter.support.failures import explain
from spotter.support.text import FROM_SPOTTER, quoted

_OFF = re.compile(r"off(?: all|((?:[ ,]+#?\d{1,6})*))\.?", re.IGNORECASE)


def run(hook: Hook, budget: Budget) -> Reply:
    argument = hook.typed.in_full.partition("spotter:keep")[2].strip()  # With all its lines.
    try:
        lines = _carry_out(hook, argument)
    except (SpotterError, sqlite3.Error) as error:
        lines = [f"Nothing was changed. {explain(error, hook.project.home)}"]
    result = "\n".join(lines)
    context = f"{FROM_SPOTTER} The result of the user's command:\n{quoted(result)}"
    if not budget.fits(context):
        context = f"{FROM_SPOTTER} The command was carried out, and the user has seen its result."
    return Reply(context, (f"Spotter: {result}",))


def _carry_out(hook: Hook, argument: str) -> list[str]:
    keeper = Keeper(hook)
    open_questions = hook.conversation.state(StandingState).open_questions
    if off := _OFF.fullmatch(argument):
        numbers = {int(number) for number in re.findall(r"\d+", off[1] or "")}
        if not numbers:
            for question in open_questions:
                question.was_cleared_since = True
        return _drop(keeper, numbers)
    if argument.lower() not in ("", "list"):
        for question in open_questions:
            question.kept_since.add(argument)
        return keeper.keep(argument, was_asked_for=True, is_private=hook.is_paused)
    if listing := keeper.listing():
        return ["These hold in this conversation:", *listing]
    return [_none_kept(keeper)]


def _drop(keeper: Keeper, numbers: set[int]) -> list[str]:
    """With no number, all of them."""
    texts = {instruction.number: instruction.text for instruction in keeper.kept()}
    if unknown := numbers - set(texts):
        raise SpotterError(f"There is no instruction {min(unknown)}. {keeper.command} list shows them.")
    return keeper.drop([texts[number] for number in numbers or texts]) or [_none_kept(keeper)]


def _none_kept(keeper: Keeper) -> str:
    return f"This conversation has no standing instruction. {keeper.command} TEXT keeps one."
