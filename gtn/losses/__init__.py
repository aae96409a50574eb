"""Losses. Each takes a lattice and its target, or a list of each and then gives one loss an example."""

from collections.abc import Callable

from gtn.backends import Array
from gtn.losses.energy import forward_energy, hinge, lvq2, max_margin, mce, nll, perceptron, viterbi_energy
from gtn.losses.penalties import l1, l2
from gtn.losses.risk import expected_edit_distance
from gtn.losses.sequence import asg, crf, ctc
from gtn.losses.squared import squared_error
from gtn.losses.tokens import token_nll

# The names that recipes use.
_LOSSES: dict[str, Callable[..., Array]] = {
    "expected_edit_distance": expected_edit_distance,
    "forward_energy": forward_energy,
    "hinge": hinge,
    "lvq2": lvq2,
    "max_margin": max_margin,
    "mce": mce,
    "nll": nll,
    "perceptron": perceptron,
    "squared_error": squared_error,
    "token_nll": token_nll,
    "viterbi_energy": viterbi_energy,
}

__all__ = [
    "asg",
    "crf",
    "ctc",
    "expected_edit_distance",
    "forward_energy",
    "hinge",
    "l1",
    "l2",
    "lvq2",
    "max_margin",
    "mce",
    "nll",
    "perceptron",
    "squared_error",
    "token_nll",
    "viterbi_energy",
]


def __dir__() -> list[str]:
    return __all__
