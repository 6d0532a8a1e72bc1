"""Stores what each prompt turned out to need (a lesson), and turns the lessons into experience for the ranker."""

import sys
import time
from collections.abc import Iterable

import anyio
from anyio import to_thread

from spotter.audit.pipeline import PROMPT_CHARS, Auditor, Outcome, request_from_text
from spotter.audit.reasons import Reason, is_without_verdict
from spotter.hosts.base import Host
from spotter.project import Project
from spotter.prompts import own_command
from spotter.rank.history import MAX_LESSONS, NO_EXPERIENCE, Experience, Gist, Lesson
from spotter.rank.lexical import terms
from spotter.rank.request import read
from spotter.settings import Settings
from spotter.store import lessons
from spotter.store.lessons import PastLesson, StoredLesson
from spotter.store.mutes import pauses_of
from spotter.store.retention import EXCERPT_SECONDS
from spotter.store.turns import TurnRow
from spotter.support.masking import mask_secrets
from spotter.support.text import head_and_tail
from spotter.transcripts.base import PastConversation
from spotter.transcripts.turns import PastTurn, TurnReader

# A verdict may come this long after its turn has ended.
SETTLING_SECONDS = 30

# A prompt's time in the transcript may be this much earlier than its hook.
HOOK_LAG_SECONDS = 30


class Learner:
    """Holds one project's experience. Reading lessons is too slow for a prompt's path, so it is done after a turn."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._experience = NO_EXPERIENCE
        self._reading = anyio.Lock()
        self._by_turn: dict[int, Lesson] = {}
        self._from_past: list[Lesson] = []
        self._read_at = 0.0
        self._keeps_text: bool | None = None
        """The value of `store_excerpts` when the lessons were last read."""

    async def experience(self) -> Experience:
        settings = self._project.settings
        if not settings.learn:
            return NO_EXPERIENCE
        if self._was_forgotten() or self._keeps_text != settings.store_excerpts:
            await self.read_lessons()
        return self._experience

    async def read_lessons(self) -> None:
        """Read the lessons that may have changed since the last time."""
        settings = self._project.settings
        if not settings.learn:
            return
        async with self._reading:
            if self._keeps_text != settings.store_excerpts:
                self._read_at = 0
                self._from_past = []
            await self._read_turns(settings.store_excerpts)
            await self._read_past(settings.store_excerpts)
            self._experience = await to_thread.run_sync(Experience, [*self._from_past, *self._by_turn.values()])
            self._keeps_text = settings.store_excerpts

    async def _read_turns(self, with_text: bool) -> None:
        db = self._project.db
        project = self._project.repository
        now = time.time()
        changed = lessons.changed_since(db, project, self._read_at - SETTLING_SECONDS)
        known = self._by_turn | await to_thread.run_sync(_lessons_of_turns, changed, with_text)
        self._by_turn = {turn: known[turn] for turn in lessons.turns_of(db, project) if turn in known}
        self._read_at = now

    async def _read_past(self, with_text: bool) -> None:
        db = self._project.db
        project = self._project.repository
        room = min(lessons.count_past(db, project), max(MAX_LESSONS - len(self._by_turn), 0))
        if room > len(self._from_past):
            stored = lessons.past_of_project(db, project, room)
            self._from_past = await to_thread.run_sync(_lessons_of_past, stored, with_text)
        self._from_past = self._from_past[len(self._from_past) - room :]

    async def keep(self, turn: TurnRow, prompt: str, gist: Gist) -> None:
        settings = self._project.settings
        if not settings.learn:
            return
        words = storable(gist, prompt, settings)
        await self._project.db.wait_until_writable()
        lessons.add(self._project.db, self._project.repository, turn, words, MAX_LESSONS)

    def _was_forgotten(self) -> bool:
        if newest_turn := next(reversed(self._by_turn), None):
            return not lessons.exists(self._project.db, newest_turn)
        return bool(self._from_past) and not lessons.count_past(self._project.db, self._project.repository)


def storable(gist: Gist, prompt: str, settings: Settings) -> str:
    """Return the prompt's terms to store, without secrets. The result is empty if `store_excerpts` is off."""
    if not settings.store_excerpts or not gist.terms:
        return ""
    return " ".join(sorted(gist.terms.intersection(terms(read(mask_secrets(prompt)).words))))


def _stored_gist(stored: StoredLesson | PastLesson, with_text: bool) -> Gist:
    if not with_text:
        return Gist()
    return Gist.of(map(sys.intern, stored.terms.split()))


def _lessons_of_turns(turns: list[StoredLesson], with_text: bool) -> dict[int, Lesson]:
    return {stored.turn: _lesson(stored, with_text) for stored in turns}


def _lessons_of_past(past: list[PastLesson], with_text: bool) -> list[Lesson]:
    return [Lesson(_stored_gist(stored, with_text), frozenset(stored.used), unwanted=frozenset()) for stored in past]


def _lesson(stored: StoredLesson, with_text: bool) -> Lesson:
    def tools_with(wanted_result: str) -> set[str]:
        return {tool for tool, result in stored.hint_results if result == wanted_result}

    chosen = stored.chosen_by_judge
    wrong = tools_with("wrong")
    ignored = tools_with("ignored")
    wanted = (stored.used | (chosen - ignored) | tools_with("useful")) - wrong
    overruled = {tool for tool, why in stored.suppressed.items() if why == Reason.overruled.name}
    unwanted = (ignored | overruled) - wanted - chosen
    # A turn without calls may still have needed a tool: if one was chosen or loaded, or the judge could not answer.
    lacks_verdict = stored.audit_outcome == "failed" or is_without_verdict(stored.audit_detail)
    was_loaded = Reason.already_loaded.name in stored.suppressed.values()
    is_inconclusive = (bool(chosen) or lacks_verdict or was_loaded) and not (wanted or unwanted or wrong)
    gist = _stored_gist(stored, with_text and not is_inconclusive)
    return Lesson(gist, frozenset(wanted), frozenset(unwanted), frozenset(wrong))


def with_lesson(experience: Experience, outcome: Outcome, called: Iterable[str]) -> Experience:
    """Add the lesson of a prompt whose turn called the tools with these ids. Its advice is taken to have been shown."""
    wanted = frozenset(called)
    chosen = {item.tool.id for item in outcome.advice if item.source == "judge"}
    sure = outcome.ranking.sure
    unwanted = frozenset([sure.tool.id] if sure else []) - wanted - chosen
    return Experience([*experience.lessons, Lesson(outcome.ranking.gist, wanted, unwanted)])


async def backfill(project: Project) -> None:
    """Learn from past transcripts. Nothing is stored if the process is ending, so the next call starts again."""
    db = project.db
    host = project.host
    if not project.settings.learn or project.is_paused or not lessons.needs_backfill(db, host.name, project.repository):
        return
    found = []
    if turns := await _turns_before_spotter(project):
        auditor = Auditor.of(project, await project.full_index())
        for turn in turns:
            if project.tasks.closing.is_set():
                return
            found.append(await to_thread.run_sync(_past_lesson, turn, project, auditor))
    await db.wait_until_writable()
    lessons.backfill(db, host.name, project.repository, found)


async def _turns_before_spotter(project: Project) -> list[PastTurn]:
    host = project.host
    start = time.time() - EXCERPT_SECONDS
    end = lessons.first_turn_at(project.db, host.name, project.checkouts) - HOOK_LAG_SECONDS
    found: dict[str, PastTurn] = {}
    for conversation in await to_thread.run_sync(
        lambda: list(host.transcripts.past_conversations(start, project.checkouts))
    ):
        if len(found) >= MAX_LESSONS or project.tasks.closing.is_set():
            break
        if not conversation.is_within(project.checkouts):
            continue
        paused = pauses_of(project.db, project.checkouts, conversation.key)
        for turn in await to_thread.run_sync(_answered_turns, host, conversation):
            if start < turn.at < end and not paused.overlap(turn.at, turn.last_active_at):
                found[turn.key] = turn
    return sorted(found.values(), key=lambda turn: turn.at)[-MAX_LESSONS:]


def _answered_turns(host: Host, conversation: PastConversation) -> list[PastTurn]:
    turns = []
    for turn in TurnReader(host.transcripts).turns(conversation):
        if turn.is_answered and not own_command(turn.prompt):
            turn.prompt = head_and_tail(turn.prompt, PROMPT_CHARS)
            turns.append(turn)
    return turns


def _past_lesson(turn: PastTurn, project: Project, auditor: Auditor) -> PastLesson:
    request = request_from_text(turn.prompt)
    outcome = auditor.rank(request)
    used = sorted(
        tool.id for tool in project.host.catalog.tools_called((use.call for use in turn.uses), auditor.index.tools)
    )
    gist = outcome.ranking.gist
    # The agent may have missed a tool here, which must not teach that such prompts need nothing.
    if outcome.route == "wait" and not used:
        gist = Gist()
    return PastLesson(turn.at, storable(gist, request.prompt, project.settings), used)
