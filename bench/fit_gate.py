"""Fits the three stages of the similarity ranker."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

import real
from corpus import Sample
from fit_bars import Prediction
from spotter.model import THRESHOLD
from spotter.rank import gate
from spotter.rank.features import Evidence
from spotter.rank.weights import Linear, Stages

VECTOR_SCALE = 0.7
NEWTON_STEPS = 12


@dataclass(frozen=True)
class Measured:
    sample: Sample
    evidence: Evidence
    groups: NDArray[np.intp]


def fit_stages(measured: list[Measured]) -> Stages:
    """Its bars are left for `fit_bars`."""
    order = _fit_order([m for m in measured if m.sample.case.expect and m.sample.suite not in ("small", real.SUITE)])
    rows, leaders = zip(*(_leader(m, order) for m in measured), strict=True)
    names, features = list(rows[0]), np.array([list(row.values()) for row in rows])
    cases, weights = [m.sample.case for m in measured], np.array([m.sample.weight for m in measured])
    is_needy = np.array([bool(case.expect) for case in cases])
    is_right = np.array([leader in case.expect for leader, case in zip(leaders, cases, strict=True)])
    is_near_miss = ~is_needy & np.array([bool(case.forbid) for case in cases])
    vectors = np.array([m.evidence.vector for m in measured])
    needed = _logistic(features, is_needy, weights * ~is_near_miss, VECTOR_SCALE * vectors)
    # A near miss says only that one tool is wrong. Another may well be right.
    is_forbidden = np.array([leader in case.forbid for leader, case in zip(leaders, cases, strict=True)])
    is_absent = np.array([m.sample.suite == "absent" for m in measured])
    # How a prompt or a description is worded tells the sources apart, not right from wrong.
    kept = [name for name in names if name == "length" or name not in (*measured[0].evidence.of_text, "wordiness")]
    columns = [names.index(name) for name in kept]
    right = _logistic(features[:, columns], is_right, weights * (is_needy | is_forbidden | is_absent))
    leaning = (VECTOR_SCALE * needed[len(names) :]).astype(np.float32)
    return Stages(order, _named(names, needed[: len(names)]), _named(kept, right), THRESHOLD, THRESHOLD, leaning)


def predict(measured: Measured, stages: Stages) -> Prediction:
    features, leader = _leader(measured, stages.order)
    needed, advisable = gate.probabilities(features, measured.evidence.vector, stages)
    return Prediction(measured.sample, needed, advisable, leader in measured.sample.case.expect)


def _leader(measured: Measured, order: Linear) -> tuple[Linear, str]:
    scores = gate.tool_scores(measured.evidence, order)
    ranked = np.argsort(-scores, kind="stable")
    return gate.leader_features(measured.evidence, scores, ranked, measured.groups), measured.sample.tools[ranked[0]].id


def _fit_order(measured: list[Measured]) -> Linear:
    """Softmax over each catalog, raising the total probability of the right tools."""
    names = list(measured[0].evidence.per_tool)
    cases = [
        (
            np.column_stack(list(m.evidence.per_tool.values())).astype(float),
            np.array([tool.id in m.sample.case.expect for tool in m.sample.tools]),
            m.sample.weight,
        )
        for m in measured
    ]
    fitted, ridge = np.zeros(len(names)), 0.5
    for _ in range(NEWTON_STEPS):
        slope, curvature = ridge * fitted, ridge * np.eye(len(names))
        for features, is_right, weight in cases:
            scores = features @ fitted
            odds = np.exp(scores - scores.max())
            shares = odds / odds.sum()
            mean = shares @ features
            slope += weight * (mean - odds[is_right] @ features[is_right] / odds[is_right].sum())
            curvature += weight * ((features.T * shares) @ features - np.outer(mean, mean))
        step = np.linalg.solve(curvature, slope)
        fitted -= step * min(1, 2 / np.abs(step).max())
    return _named(names, fitted)


def _logistic(
    features: NDArray[np.float64],
    labels: NDArray[np.bool_],
    weights: NDArray[np.float64],
    unscaled: NDArray[np.float64] | None = None,
) -> NDArray[np.float64]:
    """The last column of `features` is the constant, whose weight is the bias."""
    mean, spread = features.mean(axis=0), features.std(axis=0) + 1e-9
    columns = [(features - mean) / spread, *([] if unscaled is None else [unscaled])]
    model = LogisticRegression(max_iter=2000).fit(np.hstack(columns), labels, sample_weight=weights)
    count = features.shape[1]
    fitted: NDArray[np.float64] = model.coef_[0].copy()
    fitted[:count] /= spread
    fitted[count - 1] = model.intercept_[0] - fitted[: count - 1] @ mean[:-1]
    return fitted


def _named(names: list[str], values: NDArray[np.float64]) -> Linear:
    return {name: round(float(value), 3) for name, value in zip(names, values, strict=True)}
