"""What a new conversation, a compacted one and a sub-agent are told."""

from collections.abc import Sequence
from itertools import islice

from spotter.audit.host import Host
from spotter.handoff import dialogue
from spotter.handoff.conversations import Conversation
from spotter.handoff.dialogue import Turn
from spotter.room import Room
from spotter.store.database import Database
from spotter.text import FROM_SPOTTER, clip, count, one_line, quoted

OPENING_CHARS = 300
SUB_AGENT_SHARE = 2000
LATEST_REQUESTS = 3

_HEADER = (
    f"{FROM_SPOTTER} This conversation continues an earlier one. Its last turns are quoted below as a record, without "
    "their tool calls. The user's new message may refer to them, or start something else."
)
_BEFORE = "Before that, oldest first:"


def for_successor(archive: Database, host: Host, earlier: Sequence[Conversation], room: Room) -> tuple[str, int]:
    """The briefing, and how many turns it quotes. Only the latest exchange is ever cut."""
    turns = dialogue.standing(archive, earlier)
    if (latest := next(turns, None)) is None:
        return "", 0
    opening = next(filter(None, (dialogue.opening(archive, conversation) for conversation in earlier)), "")
    began = f"It began with:\n{quoted(clip(one_line(opening), OPENING_CHARS))}"
    ending = _how_to_fetch(host)
    room = room.after(_HEADER).after(_BEFORE).after(began).after(ending)
    exchange = _whole(latest, "The latest exchange, turn")
    if not room.fits(exchange):
        exchange = room.at_most(room.size * 2 // 3).fill(lambda chars: _cut(latest, chars), range(50, room.size, 50))
    room, before, is_opening_quoted = room.after(exchange), list[str](), opening in latest.said_by("user")
    for turn in turns:
        if not room.fits(text := _whole(turn, "Turn")):
            break
        room, before = room.after(text), [text, *before]
        is_opening_quoted |= opening in turn.said_by("user")
    parts = [_HEADER, exchange, *[_BEFORE] * bool(before), *before, *[began] * bool(opening and not is_opening_quoted)]
    return "\n".join([*parts, ending]), 1 + len(before)


def after_compaction(host: Host) -> str:
    return f"{FROM_SPOTTER} {_how_to_fetch(host)}"


def for_sub_agent(archive: Database, lineage: Sequence[Conversation], unfiled: str, room: Room) -> str:
    """`unfiled` is the latest prompt, which the host may not have written down yet."""
    opening, latest = "", [unfiled] * dialogue.is_request(unfiled)
    for conversation in lineage[:2]:  # Just after a handoff, the goal lies in the predecessor.
        if len(latest) < LATEST_REQUESTS or not opening:
            opening = dialogue.opening(archive, conversation) or opening
            latest = list(dict.fromkeys([*latest, *islice(dialogue.requests(archive, conversation), LATEST_REQUESTS)]))
    if not latest:
        return ""
    opening = opening or latest[-1]
    later = [text for text in reversed(latest[:LATEST_REQUESTS]) if text != opening]

    def wording(chars: int) -> str:
        lines = [
            f"{FROM_SPOTTER} As background to your task, these are the user's words to the agent that started you. "
            "Your own task is the one that you were given.",
            f"The opening request:\n{quoted(_shortened(opening, chars))}",
            *(f"Later:\n{quoted(_shortened(text, chars))}" for text in later),
        ]
        return "\n".join(lines)

    return room.at_most(SUB_AGENT_SHARE).fill(wording, range(20, SUB_AGENT_SHARE, 20))


def _how_to_fetch(host: Host) -> str:
    return (
        "Earlier turns and their full tool output are archived. "
        f"To list or search them: {host.own_tool('archive_search')}. "
        f"To read a turn or a call by its number: {host.own_tool('archive_read')}."
    )


def _whole(turn: Turn, label: str) -> str:
    calls = f" ({count(turn.calls, 'tool call')})" if turn.calls else ""
    lines = [f"{label} {turn.id}{calls}", *(f"{role.capitalize()}:\n{quoted(text)}" for role, text in turn.messages)]
    return "\n".join(lines + ["It ended with no reply."] * (turn.messages[-1][0] == "user"))


def _cut(turn: Turn, chars: int) -> str:
    asked = _shortened("\n\n".join(turn.said_by("user")), chars)
    reply = tuple((role, _shortened(text, chars)) for role, text in turn.messages[-1:] if role == "agent")
    return _whole(Turn(turn.id, (("user", asked), *reply), turn.calls), "The latest exchange, shortened, turn")


def _shortened(text: str, chars: int) -> str:
    return text if len(text) <= chars else f"{text[: chars // 2]} […] {text[-(chars // 2) :]}"
