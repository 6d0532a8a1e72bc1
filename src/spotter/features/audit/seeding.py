"""Starts a project's learning from its past transcripts, when the user runs the history."""

import time

from anyio import to_thread

from spotter.features.audit.learning import storable
from spotter.features.audit.plan import PROMPT_CHARS, plan_audit, request_from_text
from spotter.hosts.base import Host
from spotter.hosts.past import PastConversation, PastTurn, TurnReader
from spotter.hosts.prompts import own_command
from spotter.project import Project
from spotter.rank.experience import MAX_LESSONS, Gist
from spotter.rank.index import Index
from spotter.store import pauses, seeds
from spotter.store.retention import EXCERPT_SECONDS
from spotter.store.seeds import Seed
from spotter.support.text import head_and_tail

# The host stamps a prompt a little before its hook reaches us.
HOOK_LAG_SECONDS = 30


async def seed(project: Project) -> None:
    """Stores nothing if the process is ending, so the next call starts again."""
    db, host = project.db, project.host
    if not project.settings.learn or project.is_paused or not seeds.are_wanted(db, host.name, project.repository):
        return
    found = []
    if turns := await _turns_before_spotter(project):
        index = await project.full_index()
        for turn in turns:
            if project.tasks.closing.is_set():
                return
            found.append(await to_thread.run_sync(_seed_of, turn, project, index))
    await db.wait_until_writable()
    seeds.sow(db, host.name, project.repository, found)


async def _turns_before_spotter(project: Project) -> list[PastTurn]:
    host = project.host
    start = time.time() - EXCERPT_SECONDS
    end = seeds.first_turn_at(project.db, host.name, project.checkouts) - HOOK_LAG_SECONDS
    found: dict[str, PastTurn] = {}
    for conversation in await to_thread.run_sync(lambda: list(host.past_conversations(start, project.checkouts))):
        if len(found) >= MAX_LESSONS or project.tasks.closing.is_set():
            break
        if not conversation.is_within(project.checkouts):
            continue
        paused = pauses.of_projects(project.db, project.checkouts, conversation.key)
        for turn in await to_thread.run_sync(_answered_turns, host, conversation):
            if start < turn.at < end and not paused.cover(turn.at):
                found[turn.key] = turn
    return sorted(found.values(), key=lambda turn: turn.at)[-MAX_LESSONS:]


def _answered_turns(host: Host, conversation: PastConversation) -> list[PastTurn]:
    turns = []
    for turn in TurnReader(host.past_events).turns(conversation):
        if turn.is_answered and not own_command(turn.prompt):
            turn.prompt = head_and_tail(turn.prompt, PROMPT_CHARS)
            turns.append(turn)
    return turns


def _seed_of(turn: PastTurn, project: Project, index: Index) -> Seed:
    request = request_from_text(turn.prompt)
    plan = plan_audit(request, index, is_command=bool(project.typed_command(request.prompt, index.tools)))
    used = sorted(tool.id for tool in project.host.tools_called((use.call for use in turn.uses), index.tools))
    gist = plan.gist
    if plan.route == "wait" and not used:  # It may be a miss, which must not teach that such prompts need nothing.
        gist = Gist()
    return Seed(turn.at, storable(gist, request.prompt, project.settings), used)
