"""Minimum-risk training: the errors that a lattice's answers are expected to have."""

from numbers import Integral
from typing import Any, Literal

import numpy as np
from rapidfuzz.distance import Levenshtein

from gtn import grammars
from gtn.backends import Array, to_numpy
from gtn.backends.namespace import Namespace
from gtn.errors import GTNError
from gtn.graph import Graph
from gtn.losses.answers import Answers, Latent, writing
from gtn.ops.build import linear
from gtn.ops.compose import output_labels
from gtn.ops.nbest import nbest
from gtn.ops.product import joint
from gtn.ops.sample import sample
from gtn.ops.viterbi import viterbi_path, viterbi_score
from gtn.path import Path


def expected_edit_distance(
    lattice: Any,
    target: Any,
    n: int = 8,
    *,
    estimate: Literal["nbest", "samples"] = "nbest",
    latent: Latent = "sum",
    seed: int = 0,
) -> Array:
    """The expected edit distance from the lattice's answer to the target, or to its nearest string.

    With "nbest", the n best answers share all the probability. With "samples", n paths are drawn, and both
    the value and the gradient are unbiased; `seed` and the `key` in the lattice's context fix the draw.
    """
    if estimate not in ("nbest", "samples"):
        raise GTNError(f"estimate must be 'nbest' or 'samples', not {estimate!r}.")
    if not isinstance(n, Integral) or n < 2:
        raise GTNError(f"n must be a whole number of at least 2, so that answers can be compared, not {n!r}.")
    if estimate == "samples" and latent == "best":
        raise GTNError("Samples are drawn by the sum over an answer's paths. Use latent='sum', or estimate='nbest'.")
    answers = Answers(lattice, target, "expected_edit_distance", latent)
    if estimate == "nbest":
        found = nbest(answers.lattices, n)
    else:
        seeds = (
            np.random.SeedSequence([seed, *g.context.get("key", ())]).generate_state(1)[0] for g in answers.lattices
        )
        found = [sample(graph, n, int(each)) for graph, each in zip(answers.lattices, seeds, strict=True)]

    distances, graphs = np.zeros((len(found), n)), []
    for row, (graph, wanted, paths) in enumerate(zip(answers.lattices, answers.targets, found, strict=True)):
        distances[row, : len(paths)] = _distances(paths, graph, wanted)
        graphs += [writing(graph, path) for path in [*paths, *[None] * (n - len(paths))]]
    flat_scores = answers.score(graphs)

    def risk(xp: Namespace, right: Array) -> Array:
        scores = xp.reshape(flat_scores, distances.shape)
        present = to_numpy(scores) > -np.inf
        if estimate == "nbest":
            scores = xp.where(present.any(axis=1, keepdims=True), scores, 0.0)
            return xp.sum(xp.exp(xp.log_softmax(scores)) * xp.asarray(distances), axis=1)
        # Each draw is compared with the mean of the others. Those weights sum to 0, so the normaliser drops out.
        mean = distances.mean(axis=1, keepdims=True)
        pull = xp.sum(xp.where(present, scores, 0.0) * xp.asarray((distances - mean) / (n - 1)), axis=1)
        return xp.asarray(mean[:, 0]) + (pull - xp.stop_gradient(pull))

    return answers.loss(risk)


def _distances(paths: list[Path], lattice: Graph, target: Graph) -> list[float]:
    """From each path's output to the target's nearest string, and 0 if it has none."""
    if not paths or (nearest := viterbi_path(target)) is None:
        return [0.0] * len(paths)
    # Both sides are put in the target's numbering, with new numbers for the symbols that it lacks.
    own = max(int(target.ilabels.max(initial=0)) + 1, len(target.isymbols or ()))
    names = joint(lattice.osymbols, target.isymbols).left_to_right
    labels = names if len(names) else np.arange(output_labels(lattice).max(initial=0) + 1)
    strings = [[label if 0 <= label < own else own for label in labels[path.olabels].tolist()] for path in paths]
    if len(nearest.ilabels) == target.num_arcs and len(target.accept) == 1:  # it has that one string
        return [Levenshtein.distance(string, nearest.ilabels) for string in strings]
    edits = grammars.edit_distance(own + 1) @ target.with_symbols(None, None)
    return (-viterbi_score([linear(string) @ edits for string in strings])).tolist()
