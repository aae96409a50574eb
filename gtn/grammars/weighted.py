"""Weighs a grammar against the recogniser."""

import math
from numbers import Real

import numpy as np

from gtn.backends import to_numpy
from gtn.errors import GTNError
from gtn.graph import Graph, require_graph


def weighted(grammar: Graph, weight: float = 1.0, *, bonus: float = 0.0) -> Graph:
    """`grammar` with its scores multiplied by `weight`, and `bonus` added for each label that it writes.

    What it forbids stays forbidden, also at weight 0.
    """
    require_graph(grammar, "weighted")
    if finite_number(weight, "weight") < 0:
        raise GTNError(f"weight is {weight}, which would favour the least likely texts. Give 0 or more.")
    bonuses = np.where(grammar.olabels >= 0, finite_number(bonus, "bonus"), 0.0)
    if weight == 0:
        return grammar.with_scores(np.where(to_numpy(grammar.scores) == -np.inf, -np.inf, bonuses))
    scaled = grammar.with_scores(grammar.scores * float(weight))
    return scaled.add_scores(bonuses.astype(to_numpy(scaled.scores).dtype))


def finite_number(value: object, name: str) -> float:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise GTNError(f"{name} must be a finite number, not {value!r}.")
    return float(value)
