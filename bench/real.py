"""Prompts that people really typed, with their own catalogs and what their agent then called."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from corpus import Sample, catalogs
from spotter.audit.learning import with_lesson
from spotter.audit.pipeline import Auditor
from spotter.authoring.cases import LabelledCase
from spotter.authoring.scoring import Trial
from spotter.rank.history import NO_EXPERIENCE
from spotter.rank.index import Index
from spotter.rank.weights import Weights

SUITE = "real"


class RealCase(LabelledCase):
    label: str
    tags: tuple[str, ...] = ()
    time: int

    @property
    def is_ordinary(self) -> bool:
        """The agent called nothing, and its conversation was not thinned. Rates per prompt come from these."""
        return "whole" in self.tags and not self.called

    @property
    def needs_nothing(self) -> bool:
        return self.label == "model" and not self.expect


@dataclass(frozen=True)
class RealTrial(Trial):
    case: RealCase


def load(folder: Path, weight: float) -> list[Sample]:
    """In the order in which each catalog's prompts were typed."""
    tools = catalogs(folder)
    cases = map(RealCase.model_validate_json, (folder / "cases" / "real.jsonl").read_bytes().splitlines())
    in_order = sorted(cases, key=lambda case: (case.catalog, case.time))
    return [Sample(SUITE, case, tools[str(case.catalog)], weight) for case in in_order]


def run(samples: list[Sample], weights: Weights, learns: bool) -> Iterator[RealTrial]:
    for tools, same_catalog in groupby(samples, lambda sample: sample.tools):
        index, experience = Index(tools, weights), NO_EXPERIENCE
        for sample in same_catalog:
            assert isinstance(sample.case, RealCase)
            outcome = Auditor(index, experience=experience).rank(sample.case.request())
            if learns:
                experience = with_lesson(experience, outcome, sample.case.called)
            advice = [advice.tool.id for advice in outcome.advice]
            yield RealTrial(sample.case, advice, [tool.id for tool in outcome.ranking.tools], outcome.route)


def figures(trials: Sequence[RealTrial]) -> dict[str, tuple[int, int]]:
    def tagged(tag: str, some: Sequence[RealTrial] = trials) -> list[RealTrial]:
        return [trial for trial in some if tag in trial.case.tags]

    def share(some: list[RealTrial], test: Callable[[RealTrial], object]) -> tuple[int, int]:
        return sum(bool(test(trial)) for trial in some), len(some)

    ordinary = [trial for trial in trials if trial.case.is_ordinary]
    silent = [trial for trial in trials if trial.case.needs_nothing]
    called = [trial for trial in trials if trial.case.label == "behaviour"]
    return {
        "noise": share(ordinary, lambda trial: trial.advice),
        "waits": share(ordinary, lambda trial: trial.route == "wait"),
        "false_alarm": share(tagged("random", silent), lambda trial: trial.advice),
        "false_alarm_picked": share(tagged("picked", silent), lambda trial: trial.advice),
        "hit": share(called, lambda trial: trial.is_hit),
        "hit_named": share(tagged("names-tool", called), lambda trial: trial.is_hit),
        "hit_evident": share(tagged("evident", called), lambda trial: trial.is_hit),
        "hit_missed": share(tagged("missed"), lambda trial: trial.is_hit),
        "in_time_evident": share(tagged("evident", called), lambda trial: trial.could_hit("wait")),
        "shortlisted": share(called, lambda trial: trial.could_hit("wait", "background")),
    }
