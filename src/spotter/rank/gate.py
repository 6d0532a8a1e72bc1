"""Orders the tools by their evidence, and estimates whether a tool is needed and whether the first is right.

Every confidence in the ranker is shifted so that 0.5 is the point at which Spotter acts on it.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spotter.rank.embedding import Floats
from spotter.rank.features import Evidence
from spotter.rank.weights import Linear, Stages, Weights

UNSURE = 0.49
RIVALS = 20
_MARGINS = ("words", "telling_words", "name", "summary", "clause", "title")


@dataclass(frozen=True)
class Estimate:
    """How well each tool fits, and how likely it is that any is needed."""

    order: NDArray[np.intp]
    fits: Floats
    """Each tool's raw score, by which `order` is sorted."""
    scores: Floats
    """The confidence in each tool, from 0 to 1. Only the first tool in `order` can reach `THRESHOLD`."""
    likely: float


def shifted(probability: float, threshold: float) -> float:
    odds = probability * (1 - threshold)
    return odds / (odds + (1 - probability) * threshold)


def tool_scores(evidence: Evidence, weights: Linear) -> Floats:
    scores = np.zeros_like(evidence.per_tool["words"])
    for name, values in evidence.per_tool.items():
        scores += np.float32(weights[name]) * values
    return scores


def leader_features(evidence: Evidence, scores: Floats, order: NDArray[np.intp], groups: NDArray[np.intp]) -> Linear:
    """The best tool's evidence and its lead over the rest. The catalog's size is left out: it does not generalise."""
    leader = order[0]
    rivals = order[1:RIVALS]
    leads = scores[leader] - scores[rivals]
    is_sibling = groups[rivals] == groups[leader]
    # A small catalog has few rivals, which must not look like a long lead.
    absent_rival = max(float(scores[leader]) / 2, 0)
    return {
        **{name: float(values[leader]) for name, values in evidence.per_tool.items()},
        **{f"margin_of_{name}": _margin(evidence.per_tool[name], leader) for name in _MARGINS},
        **evidence.of_tool(int(leader)),
        **evidence.of_text,
        "lead_on_second": min(float(leads[0]) if len(leads) else absent_rival, 6),
        "lead_on_fifth": min(float(leads[3]) if len(leads) > 3 else absent_rival, 10),
        "lead_on_outsider": min(float(leads[~is_sibling][0]) if not is_sibling.all() else absent_rival, 8),
        "crowding": math.log1p(np.exp(-leads).sum()),
        "sibling_crowding": math.log1p(np.exp(-leads[is_sibling]).sum()),
        "bias": 1.0,
    }


def estimate(evidence: Evidence, groups: NDArray[np.intp], weights: Weights) -> Estimate:
    stages = weights.stages
    scores = tool_scores(evidence, stages.order)
    order = np.argsort(-scores, kind="stable")
    features = leader_features(evidence, scores, order, groups)
    needed, advisable = probabilities(features, evidence.vector, stages)
    sure = shifted(advisable, stages.to_advise)
    relative = np.minimum(sure * np.exp(scores - scores[order[0]]), UNSURE)
    relative[order[0]] = sure
    return Estimate(order, scores, relative, shifted(needed, stages.to_wait))


def probabilities(features: Linear, vector: Floats, stages: Stages) -> tuple[float, float]:
    """The probabilities that some tool is needed, and that advising the best tool would be right."""
    needed = _probability(stages.needed, features, float(stages.leaning @ vector))
    return needed, math.sqrt(needed) * _probability(stages.right, features)


def _margin(values: Floats, leader: np.intp) -> float:
    """How far the best tool leads all the others on one kind of evidence, from -1 to 1."""
    others = np.delete(values, leader)
    best_other = others.max() if len(others) else values[leader] / 2
    return float(np.clip(values[leader] - best_other, -1, 1))


def _probability(weights: Linear, features: Linear, offset: float = 0) -> float:
    logit = offset + sum(weight * features[name] for name, weight in weights.items())
    return (1 + math.tanh(logit / 2)) / 2
