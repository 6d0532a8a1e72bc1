"""Keeps a project's lessons in the store, and turns them into experience for the ranker."""

import numpy as np

from spotter.features.audit.account import JUDGE_SAID_NO, WITHOUT_VERDICT
from spotter.project import Project
from spotter.rank.experience import MAX_LESSONS, NO_EXPERIENCE, Experience, Gist, Lesson
from spotter.rank.lexical import terms
from spotter.rank.reading import read
from spotter.store import lessons
from spotter.store.lessons import StoredLesson
from spotter.store.turns import Turn
from spotter.support.masking import mask_secrets


class Learner:
    """One project's. Reading the lessons takes too long for a prompt's path, so it is done when a turn ends."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._experience = NO_EXPERIENCE
        self._newest_turn = 0
        self._keeps_text: bool | None = None
        """The setting that they were read under."""

    def experience(self) -> Experience:
        settings = self._project.settings
        if not settings.learn:
            return NO_EXPERIENCE
        was_forgotten = self._newest_turn and not lessons.exists(self._project.db, self._newest_turn)
        if was_forgotten or self._keeps_text != settings.store_excerpts:
            self.read_lessons()
        return self._experience

    def read_lessons(self) -> None:
        settings = self._project.settings
        if not settings.learn:
            return
        stored = lessons.of_project(self._project.db, self._project.repository)
        self._experience = Experience([_lesson(one, settings.store_excerpts) for one in stored])
        self._newest_turn = max((one.turn for one in stored), default=0)
        self._keeps_text = settings.store_excerpts

    def keep(self, turn: Turn, prompt: str, gist: Gist) -> None:
        settings = self._project.settings
        if not settings.learn:
            return
        words, vector = "", None
        if settings.store_excerpts and gist.terms:
            words = " ".join(sorted(gist.terms.intersection(terms(read(mask_secrets(prompt)).words))))
            vector = None if gist.vector is None else gist.vector.astype("<f2").tobytes()
        lessons.add(self._project.db, self._project.repository, turn, words, vector, MAX_LESSONS)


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
        vector = None if stored.vector is None else np.frombuffer(stored.vector, "<f2").astype(np.float32)
        gist = Gist(frozenset(stored.terms.split()), vector)
    return Lesson(gist, frozenset(wanted), frozenset(unwanted), frozenset(wrong))
