"""The fitted numbers that ship with the package. `bench/fit.py` rebuilds them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from spotter.rank.embedding import Floats

DATA = Path(__file__).with_name("data")

Linear = Mapping[str, float]
"""A weight per named feature, and one named `bias`."""


@dataclass(frozen=True)
class Stages:
    order: Linear
    """The weights that score each tool."""
    needed: Linear
    """The weights that predict whether any tool is needed."""
    right: Linear
    """The weights that predict whether the best tool is the right one, given that a tool is needed."""
    to_wait: float
    to_advise: float
    """The probabilities from which a prompt waits for the judge, and from which advice is given."""
    leaning: Floats
    """The `needed` stage's weights for the prompt's own vector."""


@dataclass(frozen=True)
class Weights:
    table: str
    """The SHA-256 of the table of vectors that these weights were fitted with."""
    stages: Stages
    need_bars: Mapping[str, Mapping[str, float]]
    """The thresholds for needs, keyed by purpose, such as `request_to_advise`, and then by need."""
    everyday_terms: Mapping[str, int]
    """In how many everyday prompts each term occurs."""
    classifiers: Mapping[str, Floats]
    """The matrices that classify needs, under the keys `request`, `reply` and `tool`."""


@cache
def shipped_weights() -> Weights:
    named = json.loads((DATA / "weights.json").read_bytes())
    with np.load(DATA / "weights.npz") as packed:
        arrays = {name: packed[name].astype(np.float32) for name in packed.files}
    stages = Stages(**named["stages"], leaning=arrays.pop("leaning"))
    return Weights(named["table"], stages, named["need_bars"], named["everyday_terms"], arrays)
