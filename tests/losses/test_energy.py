import itertools
from collections import defaultdict

import autograd
import numpy as np
import pytest
from numpy.testing import assert_allclose
from rapidfuzz.distance import Levenshtein

import gtn
from enumeration import finite_differences, log_sum, random_graph, walks
from gtn import losses
from gtn.losses import _LOSSES

ON_ANY_LATTICE = [name for name in _LOSSES if name not in ("squared_error", "token_nll")]


def ambiguous_lattice(seed):
    """A lattice with several answers, and several paths for most of them."""
    rng = np.random.default_rng(seed)
    while True:
        lattice = random_graph(rng, 5, 16, labels=2, epsilon=0.2)
        scores = defaultdict(list)
        for walk in walks(lattice):
            scores[walk.olabels].append(walk.score)
        if len(scores) >= 4:
            return lattice, scores


def hamming(a, b):
    return sum(x != y for x, y in itertools.zip_longest(a, b))


def by_definition(name, scores, targets, latent):
    combine = max if latent == "best" else log_sum
    right, total = (combine([s for t in targets for s in scores[t]]), log_sum(itertools.chain(*scores.values())))
    answer = max(scores, key=lambda y: max(scores[y]))
    offender = max((y for y in scores if y not in targets), key=lambda y: max(scores[y]))
    gap = combine(scores[offender]) - right
    reference = max(targets, key=lambda y: max(scores[y]))
    costly = max((y for y in scores if y not in targets), key=lambda y: max(scores[y]) + hamming(y, reference))
    five_best = sorted(scores, key=lambda y: -max(scores[y]))[:5]
    shares = np.exp([combine(scores[y]) for y in five_best])
    return {
        "nll": total - right,
        "perceptron": max(0, combine(scores[answer]) - right),
        "hinge": max(0, 1 + gap),
        "max_margin": max(0, combine(scores[costly]) + hamming(costly, reference) - right),
        "lvq2": min(1, max(0, gap)),
        "mce": 1 / (1 + np.exp(-gap)),
        "expected_edit_distance": shares
        @ [min(Levenshtein.distance(y, t) for t in targets) for y in five_best]
        / shares.sum(),
        "viterbi_energy": -right,
        "forward_energy": -right,
    }[name]


@pytest.mark.parametrize("name", ON_ANY_LATTICE)
@pytest.mark.parametrize("latent", ["best", "sum"])
def test_values_and_gradients_agree_with_the_definitions(name, latent):
    options = {"latent": latent} | ({"n": 5} if name == "expected_edit_distance" else {})
    if name.endswith("energy"):
        options, latent = {}, "best" if name == "viterbi_energy" else "sum"
    for seed in range(6):
        lattice, scores = ambiguous_lattice(seed)
        targets = sorted(scores)[1 : 2 + seed % 2]
        # As a graph, the target has scores and repeats a string. Neither may count.
        target = gtn.union([gtn.linear(t).add_scores(3.0) for t in targets * 2]) if seed % 2 else targets[0]

        def loss(x, lattice=lattice, target=target):
            return _LOSSES[name](lattice.with_scores(x), target, **options)

        value, gradient = autograd.value_and_grad(loss)(lattice.scores)
        assert value == pytest.approx(by_definition(name, scores, targets, latent), abs=1e-9)
        if seed < 2:
            assert_allclose(gradient, finite_differences(loss, lattice.scores), atol=1e-6)


@pytest.mark.parametrize("name", _LOSSES)
def test_an_unreachable_target_costs_infinity_and_spares_the_batch(backend, rng, name):
    x, topology = rng.normal(size=(2, 3, 3)), gtn.grammars.ctc_topology("-ab")

    def first_loss(x):
        found = _LOSSES[name]([frames @ topology for frames in gtn.emissions(x)], ["ab", "abab"])
        assert gtn.backends.to_numpy(found)[1] == np.inf
        return gtn.xp(found).sum(found)

    _, (gradient,) = backend.value_and_grad(first_loss, [x])
    assert_allclose(
        gradient[0], autograd.grad(lambda x: _LOSSES[name](gtn.emissions(x) @ topology, "ab"))(x[0]), atol=1e-9
    )
    assert not gradient[1].any()


@pytest.mark.parametrize("loss", [losses.nll, losses.perceptron, losses.hinge, losses.max_margin, losses.mce])
def test_a_lattice_with_only_right_answers_costs_nothing(loss):
    assert loss(gtn.linear([1, 2]).add_scores(-3.0), [1, 2]) == 0


def test_sampled_edit_distance_is_unbiased():
    lattice, scores = ambiguous_lattice(0)
    target = sorted(scores)[1]

    def risk(x, **options):
        return losses.expected_edit_distance(lattice.with_scores(x), target, **options)

    exact = autograd.value_and_grad(risk)(lattice.scores, n=len(scores))
    sampled = autograd.value_and_grad(risk)(lattice.scores, n=3000, estimate="samples")
    assert np.abs(exact[1]).max() > 0.15
    for estimate, expected in zip(sampled, exact, strict=True):
        assert_allclose(estimate, expected, atol=0.05)


def test_a_pattern_is_a_partial_label(rng):
    x = rng.normal(size=(3, 3))
    shares = np.exp(gtn.xp().log_softmax(x))
    loss = losses.nll(gtn.emissions(x, symbols="abc"), gtn.grammars.regex("a.[bc]", "cba"))
    assert loss == pytest.approx(-np.log(shares[0, 0] * (1 - shares[2, 0])))


def test_mistakes_are_named():
    lattice = gtn.linear("ab", "ab")
    for call, message in [
        (lambda: losses.nll([lattice, lattice], ["ab", "ax"]), "sample 1.*'x'"),
        (lambda: losses.nll([lattice, lattice], "ab"), "list of as many targets"),
        (lambda: losses.hinge(lattice, "ab", latent="min"), "'best' or 'sum'"),
        (lambda: losses.nll(lattice, "ab", beta=0), "beta"),
        (lambda: losses.nll(lattice, gtn.grammars.ctc_topology(2)), "acceptor"),
    ]:
        with pytest.raises(gtn.GTNError, match=message):
            call()
