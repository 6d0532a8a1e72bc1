"""Repeats the instructions that are due or were broken, and carries out `/spotter:keep`."""

import re
import sqlite3
from collections.abc import Sequence

import anyio
from anyio import to_thread

from spotter import prompts
from spotter.events import (
    AgentStarted,
    CommandRun,
    ContextReset,
    PromptEntered,
    PromptSubmitted,
    Receipt,
    Reply,
    ToolsCalled,
    TurnEnded,
)
from spotter.held_prompts import TRANSCRIPT_POLL_SECONDS
from spotter.hook import Hook
from spotter.standing import withdrawal
from spotter.standing.instructions import StandingInstructions, StandingState
from spotter.store import notices, standing
from spotter.store.standing import Instruction
from spotter.support.budget import Budget
from spotter.support.errors import SpotterError, explain
from spotter.support.files import size_of
from spotter.support.text import FROM_SPOTTER, one_line, quoted
from spotter.transcripts.turns import last_exchanges

TRANSCRIPT_LAG_SECONDS = 1.0
# These openings only state facts, because models report commands from a hook as prompt injection.
_EARLIER = "Earlier the user said:"
_TO_SUB_AGENT = "Earlier the user said, to the agent that started you:"
_BROKEN = "A recent reply may have gone against this. Earlier the user said:"
_TO_AMEND = "The reply above may go against this, and the turn is open to amend it. Earlier the user said:"

_OWN_WORD = re.compile(r"always|off|list|all|and|[\d\W]+")
_NUMBER = re.compile(r"\d{1,6}")
_ALWAYS = re.compile(r"always\s+(.+)", re.DOTALL)  # "Always use tabs" is an ordinary instruction.


def remind(hook: Hook, budget: Budget, inherited: list[Instruction]) -> Reply:
    """Keep, drop and repeat instructions. `inherited` are those of a conversation that this one has just taken over."""
    state = hook.conversation.state(StandingState)
    if hook.event.agent:
        return _to_sub_agent(hook)
    reply = Reply()
    if inherited:
        news = StandingInstructions(hook).take_over(inherited)
        state.needs_repeating = True
        reply = Reply(notices=tuple(f"Spotter: {line}" for line in news))
    if hook.own_command and hook.own_command.name == "keep":
        reply += _on_command(hook, state, budget)
    match event := hook.event:
        case ContextReset():
            state.needs_repeating = True
        case PromptSubmitted() if not prompts.is_machine_text(event.prompt):
            reply += _repeat_broken(hook, state, _BROKEN)
        case PromptEntered() if not prompts.is_machine_text(event.prompt):
            reply += _on_entry(hook, event, state, budget)
            if not inherited:
                return reply
        case ToolsCalled():
            state.calls_since_reminder += len(event.calls)
        case TurnEnded():
            return _amendment(hook, state)
        case _ if not inherited:
            return reply
    return reply + _repeat_if_due(hook, state, budget.after(reply.context))


async def of_accepted_plan(hook: Hook) -> list[Instruction]:
    """If the host cleared a conversation to carry out its plan in this one, return that one's instructions, once."""
    event = hook.event
    state = hook.conversation.state(StandingState)
    if state.has_looked_for_plan or event.agent or not isinstance(event, PromptSubmitted | PromptEntered | ToolsCalled):
        return []
    state.has_looked_for_plan = True
    if isinstance(event, ToolsCalled):  # No hook has shown the prompt.
        prompt = await _prompt_in_transcript(hook)
    else:
        prompt = event.prompt
    planned_in = await to_thread.run_sync(hook.host.transcripts.planned_in, prompt)
    if planned_in and notices.claim_once(hook.db, event.conversation, "accepted plan"):
        return standing.of_conversation(hook.db, planned_in)
    return []


async def _prompt_in_transcript(hook: Hook) -> str:
    """Wait for the transcript to show a prompt, and return the latest. A quick agent's first call can come sooner."""
    transcript = hook.event.transcript
    if not transcript:
        return ""
    with hook.wait_at_most(TRANSCRIPT_LAG_SECONDS):
        while True:
            exchanges = await to_thread.run_sync(last_exchanges, hook.host.transcripts, transcript, size_of(transcript))
            if exchanges:
                return exchanges[-1].prompt
            await anyio.sleep(TRANSCRIPT_POLL_SECONDS)
    return ""


def _on_command(hook: Hook, state: StandingState, budget: Budget) -> Reply:
    event = hook.event
    is_held = hook.may_be_blocked and not hook.is_late
    if isinstance(event, PromptSubmitted) and is_held and _is_text_to_keep(_argument(hook)):
        state.pending_keep_prompt = event.prompt
        return Reply(f"{FROM_SPOTTER} The user is shown the result of their command.")
    return _run_command(hook, budget)


def _on_entry(hook: Hook, event: PromptEntered, state: StandingState, budget: Budget) -> Reply:
    state.turns_since_reminder += 1
    state.was_amended = False
    if event.prompt != state.pending_keep_prompt:
        return Reply()
    state.pending_keep_prompt = ""
    result = _run_command(hook, budget)
    hook.tell_once(f"keep at {event.received_at}", "\n".join(result.notices))  # This hook's answer may go unread.
    return Reply(result.context)


def _repeat_if_due(hook: Hook, state: StandingState, budget: Budget) -> Reply:
    if not state.is_due(isinstance(hook.event, PromptSubmitted)) or hook.conversation.is_pending("reminder"):
        return Reply()
    kept = StandingInstructions(hook).kept()
    if not kept:
        state.note_said()
        return Reply()
    withdrawn = withdrawal.withdrawn_by(hook.typed, [instruction.text for instruction in kept])
    text = _wording(_EARLIER, [instruction for instruction in kept if instruction.text not in withdrawn])
    if not budget.fits(text):  # The reminder stays due, so the next hook gives it.
        return Reply()

    def mark_said() -> None:
        state.note_said()
        standing.note_said(hook.db, hook.event.conversation)

    return Reply(text, receipts=(Receipt("reminder", mark_said),))


def _amendment(hook: Hook, state: StandingState) -> Reply:
    if hook.settings.on_stop != "amend" or state.was_amended or not hook.may_extend_turn:
        return Reply()
    reply = _repeat_broken(hook, state, _TO_AMEND)
    state.was_amended = bool(reply.context)
    return reply


def _repeat_broken(hook: Hook, state: StandingState, opening: str) -> Reply:
    if not state.broken or hook.conversation.is_pending("breach"):
        return Reply()
    broken = [instruction for instruction in StandingInstructions(hook).kept() if instruction.text in state.broken]

    def mark_said() -> None:
        state.broken = ()

    return Reply(_wording(opening, broken), receipts=(Receipt("breach", mark_said),))


def _to_sub_agent(hook: Hook) -> Reply:
    event = hook.event
    if not isinstance(event, AgentStarted | ContextReset) or not (kept := StandingInstructions(hook).kept()):
        return Reply()
    if isinstance(event, ContextReset):
        return Reply(_wording(_TO_SUB_AGENT, kept))
    receipt = hook.first_time(f"standing {event.agent}")  # A host may announce one agent twice.
    return Reply(_wording(_TO_SUB_AGENT, kept), receipts=(receipt,)) if receipt else Reply()


def _wording(opening: str, instructions: Sequence[Instruction]) -> str:
    if not instructions:
        return ""
    return "\n".join([f"{FROM_SPOTTER} {opening}", *(quoted(instruction.text) for instruction in instructions)])


def _argument(hook: Hook) -> str:
    """The argument of `/spotter:keep`, with all its lines."""
    return hook.typed.in_full.partition("spotter:keep")[2].strip()


def _words_of(argument: str) -> list[str]:
    return re.findall(r"[^\s,#]+", argument.lower().rstrip("."))


def _is_text_to_keep(argument: str) -> bool:
    """An argument of nothing but the command's own words and numbers is no instruction, in whatever order they are."""
    return not all(map(_OWN_WORD.fullmatch, _words_of(argument)))


def _run_command(hook: Hook, budget: Budget) -> Reply:
    before = StandingInstructions(hook).kept()
    try:
        lines = _carry_out(hook, _argument(hook))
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
    state = hook.conversation.state(StandingState)
    if _is_text_to_keep(argument):
        if always := _ALWAYS.fullmatch(argument):
            return standing.keep_always(always[1], hook.is_private)
        for question in state.open_questions:
            question.kept_since.add(argument)
        return standing.keep(argument, was_asked_for=True, is_private=hook.is_private)
    words = _words_of(argument)
    numbers = {int(word) for word in words if _NUMBER.fullmatch(word)}
    match sorted(word for word in words if word not in ("all", "and") and not _NUMBER.fullmatch(word)):
        case ["off"] | ["always", "off"] if numbers:
            return standing.drop([old.text for old in _numbered(standing, numbers)], is_by_command=True)
        case ["off"]:
            return _drop_own(standing, state)
        case ["always", "off"]:
            return _how_to_drop_always(standing) or ["No instruction of this conversation holds always."]
        case ["always"] if numbers:
            chosen = _numbered(standing, numbers)
            with hook.db.transaction():  # If one does not fit, none is changed.
                return [line for old in chosen for line in standing.keep_always(old.text, old.is_private)]
        case [] | ["list"] | ["always", "list"] if not numbers:
            listing = list(map(_as_listed, standing.kept()))
            return ["These hold in this conversation:", *listing] if listing else [_none_kept(standing)]
    raise SpotterError(f"After {standing.command}, give TEXT, always TEXT, always NUMBER, list, off or off NUMBER.")


def _numbered(standing: StandingInstructions, numbers: set[int]) -> list[Instruction]:
    kept = {instruction.number: instruction for instruction in standing.kept()}
    if unknown := numbers - set(kept):
        raise SpotterError(f"There is no instruction {min(unknown)}. {standing.command} list shows them.")
    return [kept[number] for number in sorted(numbers)]


def _as_listed(instruction: Instruction) -> str:
    return f"{instruction.number}. {one_line(instruction.text)}" + (" (always)" if instruction.always_id else "")


def _drop_own(standing: StandingInstructions, state: StandingState) -> list[str]:
    """Drop this conversation's own instructions, and any that a verdict has yet to capture."""
    state.undecided.clear()
    for question in state.open_questions:
        question.sentences.clear()
    dropped = standing.drop([old.text for old in standing.kept() if not old.always_id])
    return dropped + _how_to_drop_always(standing) or [_none_kept(standing)]


def _how_to_drop_always(standing: StandingInstructions) -> list[str]:
    """Other conversations rely on these, so each is dropped only by its number."""
    listing = [_as_listed(instruction) for instruction in standing.kept() if instruction.always_id]
    if not listing:
        return []
    how = f"{standing.command} off NUMBER drops one everywhere"
    return [f"These still hold in all your conversations in this project ({how}):", *listing]


def _none_kept(standing: StandingInstructions) -> str:
    return f"This conversation has no standing instruction. {standing.command} TEXT keeps one."
