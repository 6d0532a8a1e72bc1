"""Repeats the instructions that are due or were broken, and carries out `/spotter:keep`."""

import re
import sqlite3
from collections.abc import Sequence

from spotter.events import AgentStarted, CommandRun, ContextReset, PromptSubmitted, Reply, ToolsCalled, TurnEnded
from spotter.hook import Hook
from spotter.hosts import prompts
from spotter.standing import withdrawal
from spotter.standing.instructions import StandingInstructions, StandingState
from spotter.store import notices, standing
from spotter.store.standing import Instruction
from spotter.support.budget import Budget
from spotter.support.errors import SpotterError, explain
from spotter.support.text import FROM_SPOTTER, one_line, quoted

# They state facts. Models report commanding lines from a hook as prompt injection.
_EARLIER = "Earlier the user said:"
_TO_SUB_AGENT = "Earlier the user said, to the agent that started you:"
_BROKEN = "A recent reply may have gone against this. Earlier the user said:"
_TO_AMEND = "The reply above may go against this, and the turn is open to amend it. Earlier the user said:"

_OFF = re.compile(r"off(?: all|((?:[ ,]+#?\d{1,6})*))\.?", re.IGNORECASE)


def remind(hook: Hook, budget: Budget, inherited: list[Instruction]) -> Reply:
    """Keep, drop and repeat instructions. `inherited` are those of a conversation that was just handed over."""
    state = hook.conversation.state(StandingState)
    if hook.event.agent:
        return _to_sub_agent(hook)
    reply = _take_over(hook, state, inherited) if inherited else Reply()
    if hook.own_command and hook.own_command.name == "keep":
        reply += _run_command(hook, budget)
    match event := hook.event:
        case ContextReset():
            state.may_be_lost = True
        case PromptSubmitted() if not prompts.is_machine_text(event.prompt):
            state.turns_since_reminder += 1
            state.was_amended = False
            reply += _breach(hook, state, _BROKEN)
        case ToolsCalled():
            state.calls_since_reminder += len(event.calls)
        case TurnEnded():
            return _amendment(hook, state)
        case _ if not inherited:
            return reply
    return reply + _all_if_due(hook, state, budget.after(reply.context))


def _take_over(hook: Hook, state: StandingState, inherited: list[Instruction]) -> Reply:
    """Keep inherited instructions. The judge has not seen them, so only this prompt's wording can withdraw one."""
    standing = StandingInstructions(hook)
    news = standing.take_over(inherited)
    news += standing.drop(withdrawal.withdrawn_by(hook.typed, [instruction.text for instruction in inherited]))
    state.may_be_lost = True
    return Reply(notices=tuple(f"Spotter: {line}" for line in news))


def _all_if_due(hook: Hook, state: StandingState, budget: Budget) -> Reply:
    if not state.is_due or hook.is_late:
        return Reply()
    text = _wording(_EARLIER, StandingInstructions(hook).kept())
    if not budget.fits(text):  # They stay due, and the next hook has room.
        return Reply()
    state.note_said()
    if text:
        standing.note_said(hook.db, hook.event.conversation)
    return Reply(text)


def _amendment(hook: Hook, state: StandingState) -> Reply:
    if hook.settings.on_stop != "amend" or state.was_amended or hook.host.is_one_shot():
        return Reply()
    reply = _breach(hook, state, _TO_AMEND)
    state.was_amended = bool(reply.context)
    return reply


def _breach(hook: Hook, state: StandingState, opening: str) -> Reply:
    texts = state.broken
    state.broken = ()
    if not texts:
        return Reply()
    broken = [instruction for instruction in StandingInstructions(hook).kept() if instruction.text in texts]
    notices = (
        f"Spotter repeated your instruction “{one_line(one.text)}”, which the reply may have broken" for one in broken
    )
    return Reply(_wording(opening, broken), tuple(notices))


def _to_sub_agent(hook: Hook) -> Reply:
    event = hook.event
    if not isinstance(event, AgentStarted | ContextReset) or not (kept := StandingInstructions(hook).kept()):
        return Reply()
    # A host may announce one agent twice.
    if isinstance(event, AgentStarted) and not notices.claim_once(
        hook.db, event.conversation, f"standing {event.agent}"
    ):
        return Reply()
    return Reply(_wording(_TO_SUB_AGENT, kept))


def _wording(opening: str, instructions: Sequence[Instruction]) -> str:
    if not instructions:
        return ""
    return "\n".join([f"{FROM_SPOTTER} {opening}", *(quoted(instruction.text) for instruction in instructions)])


def _run_command(hook: Hook, budget: Budget) -> Reply:
    argument = hook.typed.in_full.partition("spotter:keep")[2].strip()  # With all its lines.
    before = StandingInstructions(hook).kept()
    try:
        lines = _carry_out(hook, argument)
    except (SpotterError, sqlite3.Error) as error:
        lines = [f"Nothing was changed. {explain(error, hook.project.home)}"]
    result = "\n".join(lines)
    if isinstance(hook.event, CommandRun) and StandingInstructions(hook).kept() == before:
        return Reply(notices=(f"Spotter: {result}",))
    context = f"{FROM_SPOTTER} The result of the user's command:\n{quoted(result)}"
    if not budget.fits(context):
        context = f"{FROM_SPOTTER} The command was carried out, and the user has seen its result."
    return Reply(context, (f"Spotter: {result}",))


def _carry_out(hook: Hook, argument: str) -> list[str]:
    standing = StandingInstructions(hook)
    open_questions = hook.conversation.state(StandingState).open_questions
    if off := _OFF.fullmatch(argument):
        numbers = {int(number) for number in re.findall(r"\d+", off[1] or "")}
        if not numbers:
            for question in open_questions:
                question.was_cleared_since = True
        return _drop(standing, numbers)
    if argument.lower() not in ("", "list"):
        for question in open_questions:
            question.kept_since.add(argument)
        return standing.keep(argument, was_asked_for=True, is_private=hook.is_paused)
    if listing := standing.listing():
        return ["These hold in this conversation:", *listing]
    return [_none_kept(standing)]


def _drop(standing: StandingInstructions, numbers: set[int]) -> list[str]:
    """Drop the instructions with these numbers, or with none, all."""
    texts = {instruction.number: instruction.text for instruction in standing.kept()}
    if unknown := numbers - set(texts):
        raise SpotterError(f"There is no instruction {min(unknown)}. {standing.command} list shows them.")
    return standing.drop([texts[number] for number in numbers or texts]) or [_none_kept(standing)]


def _none_kept(standing: StandingInstructions) -> str:
    return f"This conversation has no standing instruction. {standing.command} TEXT keeps one."
