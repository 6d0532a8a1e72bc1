"""Keeps a project's lessons in the store, and turns them into experience for the ranker."""

import sys
import time

import anyio
from anyio import to_thread

from spotter.features.audit.account import JUDGE_SAID_NO, WITHOUT_VERDICT
from spotter.project import Project
from spotter.rank.experience import MAX_LESSONS, NO_EXPERIENCE, Experience, Gist, Lesson
from spotter.rank.lexical import terms
from spotter.rank.reading import read
from spotter.settings import Settings
from spotter.store import lessons, seeds
from spotter.store.lessons import StoredLesson
from spotter.store.seeds import Seed
from spotter.store.turns import Turn
from spotter.support.masking import mask_secrets

# A verdict may come this long after its turn has ended.
SETTLING_SECONDS = 30


class Learner:
    """One project's. Reading the lessons takes too long for a prompt's path, so it is done when a turn ends."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._experience = NO_EXPERIENCE
        self._reading = anyio.Lock()
        self._by_turn: dict[int, Lesson] = {}
        self._seeded: list[Lesson] = []
        self._read_at = 0.0
        self._keeps_text: bool | None = None
        """The setting that they were read under."""

    async def experience(self) -> Experience:
        settings = self._project.settings
        if not settings.learn:
            return NO_EXPERIENCE
        if self._was_forgotten() or self._keeps_text != settings.store_excerpts:
            await self.read_lessons()
        return self._experience

    async def read_lessons(self) -> None:
        """Only those that may have changed since the last time."""
        settings = self._project.settings
        if not settings.learn:
            return
        async with self._reading:
            if self._keeps_text != settings.store_excerpts:
                self._read_at, self._seeded = 0, []
            await self._read_turns(settings.store_excerpts)
            await self._read_seeds(settings.store_excerpts)
            self._experience = await to_thread.run_sync(Experience, [*self._seeded, *self._by_turn.values()])
            self._keeps_text = settings.store_excerpts

    async def _read_turns(self, with_text: bool) -> None:
        db, project, now = self._project.db, self._project.repository, time.time()
        changed = lessons.changed_since(db, project, self._read_at - SETTLING_SECONDS)
        known = self._by_turn | await to_thread.run_sync(_lessons_of_turns, changed, with_text)
        self._by_turn = {turn: known[turn] for turn in lessons.turns_of(db, project) if turn in known}
        self._read_at = now

    async def _read_seeds(self, with_text: bool) -> None:
        db, project = self._project.db, self._project.repository
        room = min(seeds.count(db, project), max(MAX_LESSONS - len(self._by_turn), 0))
        if room > len(self._seeded):
            self._seeded = await to_thread.run_sync(_lessons_of_seeds, seeds.of_project(db, project, room), with_text)
        self._seeded = self._seeded[len(self._seeded) - room :]

    async def keep(self, turn: Turn, prompt: str, gist: Gist) -> None:
        settings = self._project.settings
        if not settings.learn:
            return
        words = storable(gist, prompt, settings)
        await self._project.db.wait_until_writable()
        lessons.add(self._project.db, self._project.repository, turn, words, MAX_LESSONS)

    def _was_forgotten(self) -> bool:
        if newest_turn := next(reversed(self._by_turn), None):
            return not lessons.exists(self._project.db, newest_turn)
        return bool(self._seeded) and not seeds.count(self._project.db, self._project.repository)


def storable(gist: Gist, prompt: str, settings: Settings) -> str:
    """Its terms, less any secret."""
    if not settings.store_excerpts or not gist.terms:
        return ""
    return " ".join(sorted(gist.terms.intersection(terms(read(mask_secrets(prompt)).words))))


def _stored_gist(stored: StoredLesson | Seed) -> Gist:
    return Gist.of(map(sys.intern, stored.terms.split()))


def _lessons_of_turns(turns: list[StoredLesson], with_text: bool) -> dict[int, Lesson]:
    return {stored.turn: _lesson(stored, with_text) for stored in turns}


def _lessons_of_seeds(stored: list[Seed], with_text: bool) -> list[Lesson]:
    return [_lesson_of_seed(seed, with_text) for seed in stored]


def _lesson_of_seed(seed: Seed, with_text: bool) -> Lesson:
    gist = _stored_gist(seed) if with_text else Gist()
    return Lesson(gist, wanted=frozenset(seed.used), unwanted=frozenset())


def _lesson(stored: StoredLesson, with_text: bool) -> Lesson:
    def tools_with(fate: str) -> set[str]:
        return {tool for tool, its_fate in stored.fates if its_fate == fate}

    wrong, ignored = tools_with("wrong"), tools_with("ignored")
    wanted = (stored.used | (stored.chosen - ignored) | tools_with("useful")) - wrong
    overruled = {tool for tool, why in stored.unsaid.items() if why == JUDGE_SAID_NO}
    unwanted = (ignored | overruled) - wanted - stored.chosen
    # That nothing was called does not show that nothing was needed, if the judge chose a tool or could not answer.
    lacks_verdict = stored.audit_outcome == "failed" or stored.audit_detail in WITHOUT_VERDICT
    is_disputed = (bool(stored.chosen) or lacks_verdict) and not (wanted or unwanted or wrong)
    gist = Gist()
    if with_text and not is_disputed:
        gist = _stored_gist(stored)
    return Lesson(gist, frozenset(wanted), frozenset(unwanted), frozenset(wrong))
