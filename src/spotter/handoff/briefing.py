"""Writes the briefings for a new conversation and for a sub-agent."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from spotter import prompts
from spotter.handoff import dialogue
from spotter.handoff.conversations import ArchivedConversation
from spotter.handoff.dialogue import ArchivedTurn, Progress
from spotter.hosts.base import Host
from spotter.store.database import Database
from spotter.support.budget import Budget
from spotter.support.text import FROM_SPOTTER, clip, count, one_line, quoted
from spotter.transcripts.entries import Role

OPENING_CHARS = 300
MAX_TURNS = 200
FILES_CHARS = 600
TASKS_CHARS = 1200
MAX_JOBS = 4
SUB_AGENT_SIZE = 2000
LATEST_REQUESTS = 3

_HEADER = (
    f"{FROM_SPOTTER} This conversation continues an earlier one. Its last turns are quoted below as a record, without "
    "their tool calls. The user's new message may refer to them, or start something else."
)
_BEFORE = "Before that, oldest first. The agent's replies are left out where they did not fit:"


def for_successor(
    archive: Database, host: Host, earlier: Sequence[ArchivedConversation], budget: Budget
) -> tuple[str, int]:
    """Return the briefing and how many turns it quotes. The user's words have priority over the agent's."""
    turns = list(islice(dialogue.kept_turns(archive, earlier), MAX_TURNS))
    if not turns:
        return "", 0
    latest, *older = turns
    opening = dialogue.opening(archive, earlier)
    ending = how_to_fetch(host)
    began = f"The work began with:\n{quoted(clip(one_line(opening), OPENING_CHARS))}"
    progress = _progress(dialogue.progress(archive, earlier))
    for fixed in (_HEADER, _BEFORE, _left_out(latest), began, progress, ending):
        budget = budget.after(fixed)
    for_user = min(sum(budget.measure(_users_part(turn, budget.size)) + 2 for turn in older), budget.size * 2 // 3)
    exchange = _latest_exchange(latest, budget.at_most(budget.size - for_user))
    before = _earlier_turns(older, budget.after(exchange))
    parts = [_HEADER, exchange]
    if before:
        parts += [_BEFORE, *reversed(before)]
    if len(before) < len(older):
        parts.append(_left_out(older[len(before)]))
    if opening and not any(opening in turn.said_by("user") for turn in turns[: 1 + len(before)]):
        parts.append(began)
    return "\n".join(filter(None, [*parts, progress, ending])), 1 + len(before)


def _latest_exchange(turn: ArchivedTurn, budget: Budget) -> str:
    exchange = _full_turn(turn, "The latest exchange, turn")
    if budget.fits(exchange):
        return exchange
    return budget.fill(lambda chars: _shortened_exchange(turn, chars), range(50, budget.size, 50))


def _earlier_turns(turns: Sequence[ArchivedTurn], budget: Budget) -> list[str]:
    """Quote the user's part of each turn, latest first. Any room left goes to the agent's replies, latest first."""
    chars = budget.size
    while chars > OPENING_CHARS and not budget.fits("\n\n".join(_users_part(turn, chars) for turn in turns)):
        chars = chars * 3 // 4
    texts = []
    for text in (_users_part(turn, chars) for turn in turns):
        if not budget.fits(text):
            break
        texts.append(text)
        budget = budget.after(text)
    for position, text in enumerate(texts):
        whole = _full_turn(turns[position], "Turn")
        room = budget.size + budget.measure(text) - budget.measure(whole)
        if room < 0:
            break
        texts[position] = whole
        budget = budget.at_most(room)
    return texts


def _users_part(turn: ArchivedTurn, chars: int) -> str:
    said = [f"User:\n{quoted(_shortened(text, chars))}" for text in turn.said_by("user")]
    return "\n".join([f"Turn {turn.id}", *said, *_how_it_ended(turn)])


def _progress(progress: Progress) -> str:
    lines = []
    if progress.files:
        files = clip(", ".join(progress.files), FILES_CHARS)
        lines += [f"The agent's edits changed {count(len(progress.files), 'file')}, latest first:", quoted(files)]
    if failure := progress.failure:
        since = ". It has passed since" if failure.has_passed_since else ""
        lines += [f"The last command that failed, in turn {failure.turn}{since}:", quoted(failure.command)]
    if progress.jobs:
        lines += ["Started in the background, and not seen to end:", *map(quoted, progress.jobs[:MAX_JOBS])]
    if progress.tasks:
        tasks = clip("\n".join(progress.tasks), TASKS_CHARS)
        lines += [f"The task list had {count(len(progress.tasks), 'open item')}:", quoted(tasks)]
    return "\n".join(lines)


def for_sub_agent(
    archive: Database, lineage: Sequence[ArchivedConversation], latest_prompt: str, budget: Budget
) -> str:
    """Write a sub-agent's briefing. `latest_prompt` is passed in because the transcript may not have it yet."""
    latest = list(islice(dialogue.requests(archive, lineage), LATEST_REQUESTS))
    if prompts.is_request(latest_prompt):
        latest.insert(0, latest_prompt)
    latest = list(dict.fromkeys(latest))[:LATEST_REQUESTS]
    # After a `/clear` the user may have kept the first goal or set another, so both opening requests are quoted.
    openings = dialogue.opening(archive, lineage), dialogue.opening(archive, lineage[:1])
    oldest_first = [text for text in openings if text not in latest] + latest[::-1]
    said = list(dict.fromkeys(filter(None, oldest_first)))
    if not said:
        return ""
    opening, *later = said

    def wording(chars: int) -> str:
        lines = [
            f"{FROM_SPOTTER} As background to your task, these are the user's words to the agent that started you. "
            "Later words may replace earlier ones. Your own task is the one that you were given.",
            f"The opening request:\n{quoted(_shortened(opening, chars))}",
            *(f"Later:\n{quoted(_shortened(text, chars))}" for text in later),
        ]
        return "\n".join(lines)

    return budget.at_most(SUB_AGENT_SIZE).fill(wording, range(20, SUB_AGENT_SIZE, 20))


def how_to_fetch(host: Host) -> str:
    return (
        "Earlier turns and their full tool output are archived. "
        f"To list or search them: {host.catalog.how_to_call_own('archive_search')}. "
        f"To read a turn or a call by its number: {host.catalog.how_to_call_own('archive_read')}."
    )


def _full_turn(turn: ArchivedTurn, label: str) -> str:
    calls = f" ({count(turn.calls, 'tool call')})" if turn.calls else ""
    lines = [f"{label} {turn.id}{calls}"]
    for role, text in turn.messages:
        lines.append(f"{role.capitalize()}:\n{quoted(text)}")
    return "\n".join(lines + _how_it_ended(turn))


def _how_it_ended(turn: ArchivedTurn) -> list[str]:
    if turn.is_interrupted:
        return ["The user interrupted this turn."]
    if turn.is_unanswered:
        return ["It got no answer. The user may have withdrawn it."]
    return []


def _shortened_exchange(turn: ArchivedTurn, chars: int) -> str:
    request = "\n\n".join(turn.said_by("user"))
    last_answer = "".join(turn.said_by("agent")[-1:])
    kept: dict[Role, str] = {"user": request, "agent": last_answer}
    messages = tuple((role, _shortened(text, chars)) for role, text in kept.items() if text)
    return _full_turn(replace(turn, messages=messages), "The latest exchange, shortened, turn")


def _left_out(turn: ArchivedTurn) -> str:
    return f"Turn {turn.id} and those before it did not fit here."


def _shortened(text: str, chars: int) -> str:
    if len(text) <= chars:
        return text
    half = chars // 2
    return f"{text[:half]} […] {text[-half:]}"
