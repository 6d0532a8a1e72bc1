"""Sets each threshold where it meets a stated aim, on predictions for sources that the fit did not see."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corpus import HEADLINE, Sample
from real import RealCase
from spotter.rank import needs
from spotter.rank.embedding import Floats

# Advice by description is as quiet as it can be while it keeps this `hit` on the public suites.
HIT = 0.42
# Shares of people's ordinary prompts, or of the replies to them.
WAITS_BY_DESCRIPTION = 0.14
NEED_SHARES = {"request_to_advise": 0.003, "request_to_wait": 0.015, "reply_to_advise": 0.005, "reply_to_wait": 0.02}
"""For each need."""
LOWEST_NEED_BARS = {"to_advise": 0.55, "to_wait": 0.15}


@dataclass(frozen=True)
class Prediction:
    sample: Sample
    needed: float
    advisable: float
    is_right: bool


def bar_to_wait(predictions: Sequence[Prediction]) -> float:
    ordinary = [p.needed for p in predictions if isinstance(p.sample.case, RealCase) and p.sample.case.is_ordinary]
    return _passed_by(WAITS_BY_DESCRIPTION, ordinary)


def bar_to_advise(predictions: Sequence[Prediction]) -> float:
    bars = np.arange(0.95, 0.05, -0.002)
    hits = []
    for suite in HEADLINE:
        of_suite = [p for p in predictions if p.sample.suite == suite and p.sample.case.expect]
        right = np.array([p.advisable for p in of_suite if p.is_right])
        if of_suite:
            hits.append((right >= bars[:, None]).sum(axis=1) / len(of_suite))
    return round(float(bars[np.argmax(np.mean(hits, axis=0) >= HIT)]), 3)


def need_bars(found: dict[needs.Reader, list[Floats]]) -> dict[str, dict[str, float]]:
    """From each ordinary text's probability of each need, as if every catalog served them all."""
    bars = {}
    for reader, rows in found.items():
        by_need = dict(zip(needs.NEEDS, np.array(rows).T.tolist(), strict=True))
        for purpose, lowest in LOWEST_NEED_BARS.items():
            share = NEED_SHARES[f"{reader}_{purpose}"]
            bars[f"{reader}_{purpose}"] = {need: max(_passed_by(share, by_need[need]), lowest) for need in by_need}
    return bars


def _passed_by(share: float, values: list[float]) -> float:
    return round(float(np.quantile(values, 1 - share)), 3)
