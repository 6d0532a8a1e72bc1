"""Keeps a project's lessons in the store, and turns them into experience for the ranker."""

import numpy as np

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


class Learner:
    """One project's. Reading the lessons takes too long for a prompt's path, so it is done when a turn ends."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._experience = NO_EXPERIENCE
        self._newest_turn = 0
        self._has_seeds = False
        self._keeps_text: bool | None = None
        """The setting that they were read under."""

    def experience(self) -> Experience:
        settings = self._project.settings
        if not settings.learn:
            return NO_EXPERIENCE
        if self._was_forgotten() or self._keeps_text != settings.store_excerpts:
            self.read_lessons()
        return self._experience

    def read_lessons(self) -> None:
        settings = self._project.settings
        if not settings.learn:
            return
        stored = lessons.of_project(self._project.db, self._project.repository)
        seeded = seeds.of_project(self._project.db, self._project.repository, max(MAX_LESSONS - len(stored), 0))
        older = [_lesson_of_seed(seed, settings.store_excerpts) for seed in seeded]
        self._experience = Experience(older + [_lesson(one, settings.store_excerpts) for one in stored])
        self._has_seeds = bool(seeded)
        self._newest_turn = max((one.turn for one in stored), default=0)
        self._keeps_text = settings.store_excerpts

    def keep(self, turn: Turn, prompt: str, gist: Gist) -> None:
        settings = self._project.settings
        if not settings.learn:
            return
        words, vector = storable(gist, prompt, settings)
        lessons.add(self._project.db, self._project.repository, turn, words, vector, MAX_LESSONS)

    def _was_forgotten(self) -> bool:
        if self._newest_turn:
            return not lessons.exists(self._project.db, self._newest_turn)
        return self._has_seeds and not seeds.exist(self._project.db, self._project.repository)


def storable(gist: Gist, prompt: str, settings: Settings) -> tuple[str, bytes | None]:
    """The words, less any secret, and the vector."""
    if not settings.store_excerpts or not gist.terms:
        return "", None
    words = " ".join(sorted(gist.terms.intersection(terms(read(mask_secrets(prompt)).words))))
    if gist.vector is None:
        return words, None
    return words, gist.vector.astype("<f2").tobytes()


def _stored_gist(stored: StoredLesson | Seed) -> Gist:
    words = frozenset(stored.terms.split())
    if stored.vector is None:
        return Gist(words)
    return Gist(words, np.frombuffer(stored.vector, "<f2").astype(np.float32))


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
