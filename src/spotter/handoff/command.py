"""`/spotter:handoff`. The hook carries it out, so no model can get it wrong."""

import time
from itertools import islice

from spotter.handoff import conversations, dialogue
from spotter.handoff.conversations import ArchivedConversation
from spotter.store.database import Database
from spotter.support.errors import SpotterError
from spotter.support.text import clip, local_time, one_line, quoted

LISTED = 5


def run(archive: Database, own: ArchivedConversation, command: str, argument: str) -> str:
    """The result in words. It is empty when a briefing is due instead."""
    if argument.lower() == "off":
        if own.awaits_briefing:
            conversations.link(archive, own, None)
            return "This conversation starts afresh, with no briefing."
        archive.update("conversations", own.id, is_withheld=True, offered_at=None)
        return "After the next /clear, the new conversation starts afresh, with no briefing."
    if argument.lower() == "list":
        return _listing(archive, own, command)
    if argument:
        conversations.link(archive, own, _named(archive, own, command, argument).id)
        return ""
    if own.was_prompted or _has_turns(archive, own):
        archive.update("conversations", own.id, is_withheld=False, offered_at=time.time())
        return (
            "The next new conversation in this project, within an hour, gets a briefing from this one. "
            f"At any time, {command} {own.id} in another conversation does the same."
        )
    if not own.predecessor and (offered := conversations.take_offer(archive, own)):
        conversations.link(archive, own, offered)
        return ""
    return "" if own.predecessor and own.awaits_briefing else _listing(archive, own, command)


def _named(archive: Database, own: ArchivedConversation, command: str, name: str) -> ArchivedConversation:
    known = (c for c in conversations.latest(archive, own.host) if name.removeprefix("#") in (str(c.id), c.key))
    found = next(known, None)
    if not found:
        raise SpotterError(f"The archive has no conversation {name!r}. {command} list shows the latest.")
    if own.id in [conversation.id for conversation in conversations.lineage(archive, found.id)]:
        raise SpotterError(f"That is this conversation, or one that continues it. {command} list shows others.")
    return found


def _has_turns(archive: Database, conversation: ArchivedConversation) -> bool:
    return any(dialogue.standing(archive, [conversation]))


def _listing(archive: Database, own: ArchivedConversation, command: str) -> str:
    latest = conversations.latest(archive, own.host, own.project)
    others = (other for other in latest if other.id != own.id and _has_turns(archive, other))
    lines = [f"{command} {_summary(archive, other)}" for other in islice(others, LISTED)]
    if not lines:
        return "The archive has no other conversation from this project yet."
    return "\n".join(["To continue an earlier conversation here, type its command:", *lines])


def _summary(archive: Database, conversation: ArchivedConversation) -> str:
    when = f"{local_time(conversation.seen_at):%b %d %H:%M}"
    if conversation.predecessor:
        when += f", continues {conversation.predecessor}"
    opening = clip(one_line(dialogue.opening(archive, [conversation])), 70)
    return f"{conversation.id}  {when}  {quoted(opening)}"
