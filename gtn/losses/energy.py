"""Energy-based losses on any lattice. An energy is minus a score.

Each pushes the right answer's score up. They differ in what they push down.
"""

from typing import Any

from gtn.backends import Array, to_numpy
from gtn.backends.namespace import Namespace
from gtn.losses.answers import Latent, shortfall
from gtn.losses.choices import answers_of
from gtn.nn import checks


def nll(lattice: Any, target: Any, beta: float = 1.0, *, latent: Latent = "sum") -> Array:
    """The negative log-likelihood, over β. It pushes every path down, by its probability."""
    answers = answers_of(lattice, target, "nll", latent, checks.positive("beta", beta))
    return answers.loss(shortfall, answers.total(beta))


def perceptron(lattice: Any, target: Any, *, latent: Latent = "best") -> Array:
    """By how much the lattice's own answer beats the right one. It is `nll` as β grows without bound."""
    answers = answers_of(lattice, target, "perceptron", latent)
    return answers.loss(lambda xp, right, best: _positive(xp, best - right), answers.best())


def hinge(lattice: Any, target: Any, margin: float = 1.0, *, latent: Latent = "best") -> Array:
    """By how much the right answer fails to beat the most offending wrong one by `margin`."""
    margin, answers = checks.amount("margin", margin), answers_of(lattice, target, "hinge", latent)
    wrong = answers.most_offending()
    return answers.loss(lambda xp, right, wrong: _positive(xp, margin + wrong - right), wrong)


def max_margin(lattice: Any, target: Any, cost: float = 1.0, *, latent: Latent = "best") -> Array:
    """A hinge whose margin is `cost` for each position at which the wrong answer differs from the right one.

    Where the target has several strings, the one with the best path is the right one.
    """
    cost, answers = checks.amount("cost", cost), answers_of(lattice, target, "max_margin", latent)
    return answers.loss(lambda xp, right, wrong: _positive(xp, wrong - right), answers.most_offending_with(cost))


def lvq2(lattice: Any, target: Any, limit: float = 1.0, *, latent: Latent = "best") -> Array:
    """By how much the most offending answer beats the right one, up to `limit`: only near misses teach."""
    limit, answers = checks.positive("limit", limit), answers_of(lattice, target, "lvq2", latent)

    def clipped(xp: Namespace, right: Array, wrong: Array) -> Array:
        gap = _positive(xp, wrong - right)
        return xp.where(to_numpy(gap) < limit, gap, limit)

    return answers.loss(clipped, answers.most_offending())


def mce(lattice: Any, target: Any, slope: float = 1.0, *, latent: Latent = "best") -> Array:
    """Minimum classification error: a smooth count of errors, the sigmoid of `slope` · (wrong − right)."""
    slope, answers = checks.positive("slope", slope), answers_of(lattice, target, "mce", latent)
    wrong = answers.most_offending()
    return answers.loss(lambda xp, right, wrong: xp.exp(-xp.logaddexp(0.0, slope * (right - wrong))), wrong)


def viterbi_energy(lattice: Any, target: Any) -> Array:
    """The energy of the best right path. It pushes nothing down, so unbounded scores collapse under it."""
    return answers_of(lattice, target, "viterbi_energy", "best").loss(lambda xp, right: -right)


def forward_energy(lattice: Any, target: Any, beta: float = 1.0) -> Array:
    """The free energy of all right paths. It pushes nothing down, so unbounded scores collapse under it."""
    answers = answers_of(lattice, target, "forward_energy", "sum", checks.positive("beta", beta))
    return answers.loss(lambda xp, right: -right)


def _positive(xp: Namespace, x: Array) -> Array:
    # Not `maximum`, whose gradient at 0 differs between backends. A tie still teaches, or a model that
    # starts from all-zero weights would never leave them.
    return xp.where(to_numpy(x) >= 0, x, 0.0)
