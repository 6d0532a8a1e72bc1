"""`/spotter:keep`. The hook carries it out, so no model can get it wrong."""

import re
import sqlite3

from spotter.events import Reply
from spotter.features.standing.keeping import Keeper
from spotter.hook import Hook
from spotter.support.budget import Budget
from spotter.support.errors import SpotterError
from spotter.support.failures import explain
from spotter.support.text import FROM_SPOTTER, quoted

_OFF = re.compile(r"off(?: all|((?:[ ,]+#?\d{1,6})*))\.?", re.IGNORECASE)


def run(hook: Hook, budget: Budget) -> Reply:
    argument = hook.typed.in_full.partition("spotter:keep")[2].strip()  # With all its lines.
    try:
        lines = _carry_out(Keeper(hook), argument, hook.is_paused)
    except (SpotterError, sqlite3.Error) as error:
        lines = [f"Nothing was changed. {explain(error, hook.project.home)}"]
    result = "\n".join(lines)
    context = f"{FROM_SPOTTER} The result of the user's command:\n{quoted(result)}"
    if not budget.fits(context):
        context = f"{FROM_SPOTTER} The command was carried out, and the user has seen its result."
    return Reply(context, (f"Spotter: {result}",))


def _carry_out(keeper: Keeper, argument: str, is_paused: bool) -> list[str]:
    if off := _OFF.fullmatch(argument):
        return _drop(keeper, {int(number) for number in re.findall(r"\d+", off[1] or "")})
    if argument.lower() not in ("", "list"):
        return keeper.keep(argument, was_asked_for=True, is_private=is_paused)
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
