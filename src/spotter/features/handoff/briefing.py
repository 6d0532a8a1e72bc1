"""What a new conversation, a compacted one and a sub-agent are told."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from spotter.features.handoff import dialogue
from spotter.features.handoff.conversations import ArchivedConversation
from spotter.features.handoff.dialogue import Turn
from spotter.hosts import prompts
from spotter.hosts.base import Host
from spotter.hosts.entries import Role
from spotter.store.database import Database
from spotter.support.budget import Budget
from spotter.support.text import FROM_SPOTTER, clip, count, one_line, quoted

OPENING_CHARS = 300
SUB_AGENT_SHARE = 2000
LATEST_REQUESTS = 3

_HEADER = (
    f"{FROM_SPOTTER} This conversation continues an earlier one. Its last turns are quoted below as a record, without "
    "their tool calls. The user's new message may refer to them, or start something else."
)
_BEFORE = "Before that, oldest first:"


def for_successor(
    archive: Database, host: Host, earlier: Sequence[ArchivedConversation], budget: Budget
) -> tuple[str, int]:
    """The briefing, and how many turns it quotes. Only the latest exchange is ever cut."""
    turns = dialogue.standing(archive, earlier)
    if (latest := next(turns, None)) is None:
        return "", 0
    opening, ending = dialogue.opening(archive, earlier), _how_to_fetch(host)
    began = f"The work began with:\n{quoted(clip(one_line(opening), OPENING_CHARS))}"
    budget = budget.after(_HEADER).after(_BEFORE).after(_left_out(latest)).after(began).after(ending)
    exchange = _whole(latest, "The latest exchange, turn")
    if not budget.fits(exchange):
        exchange = budget.at_most(budget.size * 2 // 3).fill(
            lambda chars: _cut(latest, chars), range(50, budget.size, 50)
        )
    budget = budget.after(exchange)
    before: list[Turn] = []
    rest = ""
    for turn in turns:
        text = _whole(turn, "Turn")
        if not budget.fits(text):
            rest = _left_out(turn)
            break
        budget = budget.after(text)
        before.insert(0, turn)
    parts = [_HEADER, exchange]
    if before:
        parts += [_BEFORE, *(_whole(turn, "Turn") for turn in before)]
    parts.append(rest)
    if opening and not any(opening in turn.said_by("user") for turn in (latest, *before)):
        parts.append(began)
    parts.append(ending)
    return "\n".join(filter(None, parts)), 1 + len(before)


def after_compaction(host: Host) -> str:
    return f"{FROM_SPOTTER} {_how_to_fetch(host)}"


def for_sub_agent(archive: Database, lineage: Sequence[ArchivedConversation], unfiled: str, budget: Budget) -> str:
    """`unfiled` is the latest prompt, which the host may not have written down yet."""
    latest = list(islice(dialogue.requests(archive, lineage), LATEST_REQUESTS))
    if prompts.is_request(unfiled):
        latest.insert(0, unfiled)
    latest = list(dict.fromkeys(latest))[:LATEST_REQUESTS]
    # A `/clear` may have gone on with the first goal, or have set another.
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

    return budget.at_most(SUB_AGENT_SHARE).fill(wording, range(20, SUB_AGENT_SHARE, 20))


def _how_to_fetch(host: Host) -> str:
    return (
        "Earlier turns and their full tool output are archived. "
        f"To list or search them: {host.how_to_call_own('archive_search')}. "
        f"To read a turn or a call by its number: {host.how_to_call_own('archive_read')}."
    )


def _whole(turn: Turn, label: str) -> str:
    calls = f" ({count(turn.calls, 'tool call')})" if turn.calls else ""
    lines = [f"{label} {turn.id}{calls}"]
    for role, text in turn.messages:
        lines.append(f"{role.capitalize()}:\n{quoted(text)}")
    if turn.is_interrupted:
        lines.append("The user interrupted this turn.")
    elif turn.is_unanswered:
        lines.append("It got no answer. The user may have withdrawn it.")
    return "\n".join(lines)


def _cut(turn: Turn, chars: int) -> str:
    request = "\n\n".join(turn.said_by("user"))
    last_answer = "".join(turn.said_by("agent")[-1:])
    kept: dict[Role, str] = {"user": request, "agent": last_answer}
    messages = tuple((role, _shortened(text, chars)) for role, text in kept.items() if text)
    return _whole(replace(turn, messages=messages), "The latest exchange, shortened, turn")


def _left_out(turn: Turn) -> str:
    return f"Turn {turn.id} and those before it did not fit here."


def _shortened(text: str, chars: int) -> str:
    if len(text) <= chars:
        return text
    half = chars // 2
    return f"{text[:half]} […] {text[-half:]}"
