"""Carries out the command, and repeats the instructions that are due or were broken."""

from collections.abc import Sequence

from spotter.events import AgentStarted, ContextReset, PromptSubmitted, Reply, ToolsCalled, TurnEnded
from spotter.hook import Hook
from spotter.hosts import prompts
from spotter.standing import command, cues
from spotter.standing.keeping import Keeper
from spotter.standing.state import StandingState
from spotter.store import once, standing
from spotter.store.standing import Instruction
from spotter.support.budget import Budget
from spotter.support.text import FROM_SPOTTER, quoted

# They state facts. Models report commanding lines from a hook as prompt injection.
_EARLIER = "Earlier the user said:"
_TO_SUB_AGENT = "Earlier the user said, to the agent that started you:"
_BROKEN = "A recent reply may have gone against this. Earlier the user said:"
_TO_AMEND = "The reply above may go against this, and the turn is open to amend it. Earlier the user said:"


def remind(hook: Hook, budget: Budget, inherited: list[Instruction]) -> Reply:
    """`inherited` are those of a conversation that the handoff has just briefed from."""
    state = hook.conversation.state(StandingState)
    if hook.event.agent:
        return _to_sub_agent(hook)
    reply = _take_over(hook, state, inherited) if inherited else Reply()
    if hook.own_command and hook.own_command.name == "keep":
        reply += command.run(hook, budget)
    match event := hook.event:
        case ContextReset():
            state.may_be_lost = True
        case PromptSubmitted() if not prompts.is_machine_text(event.prompt):
            state.turns_unsaid += 1
            state.was_amended = False
            reply += _breach(hook, state, _BROKEN)
        case ToolsCalled():
            state.calls_unsaid += len(event.calls)
        case TurnEnded():
            return _amendment(hook, state)
        case _ if not inherited:
            return reply
    return reply + _all_if_due(hook, state, budget.after(reply.context))


def _take_over(hook: Hook, state: StandingState, inherited: list[Instruction]) -> Reply:
    """The judge was asked before these were known, so only wording can withdraw one in this prompt."""
    keeper = Keeper(hook)
    news = keeper.take_over(inherited)
    news += keeper.drop(cues.withdrawn_by(hook.typed, [instruction.text for instruction in inherited]))
    state.may_be_lost = True
    return Reply(notices=tuple(f"Spotter: {line}" for line in news))


def _all_if_due(hook: Hook, state: StandingState, budget: Budget) -> Reply:
    if not state.is_due or hook.is_late:
        return Reply()
    text = _wording(_EARLIER, Keeper(hook).kept())
    if not budget.fits(text):  # They stay due, and the next hook has room.
        return Reply()
    state.note_said()
    if text:
        standing.note_said(hook.db, hook.event.conversation)
    return Reply(text)


def _amendment(hook: Hook, state: StandingState) -> Reply:
    if hook.settings.on_stop != "amend" or state.was_amended:
        return Reply()
    reply = _breach(hook, state, _TO_AMEND)
    state.was_amended = bool(reply.context)
    return reply


def _breach(hook: Hook, state: StandingState, opening: str) -> Reply:
    texts, state.broken = state.broken, ()
    if not texts:
        return Reply()
    broken = [instruction for instruction in Keeper(hook).kept() if instruction.text in texts]
    notices = (f"Spotter repeated instruction {one.number}, which the reply may have broken" for one in broken)
    return Reply(_wording(opening, broken), tuple(notices))


def _to_sub_agent(hook: Hook) -> Reply:
    event = hook.event
    if not isinstance(event, AgentStarted | ContextReset) or not (kept := Keeper(hook).kept()):
        return Reply()
    # A host may announce one agent twice.
    if isinstance(event, AgentStarted) and not once.claim(hook.db, event.conversation, f"standing {event.agent}"):
        return Reply()
    return Reply(_wording(_TO_SUB_AGENT, kept))


def _wording(opening: str, instructions: Sequence[Instruction]) -> str:
    if not instructions:
        return ""
    return "\n".join([f"{FROM_SPOTTER} {opening}", *(quoted(instruction.text) for instruction in instructions)])
