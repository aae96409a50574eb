"""Sums over all paths."""

from collections.abc import Sequence

from gtn.graph import Graph, assemble
from gtn.ops.forward import forward_score
from gtn.scores import Scores
from gtn.structure import Structure, indices
from gtn.symbols import EPS
from gtn.transformers.base import BatchTransformer


class Forward(BatchTransformer):
    """Gives a graph of one ε arc, whose score is the forward score of all paths."""

    def __init__(self, beta: float = 1.0) -> None:
        self._beta = beta

    def transform_batch(self, graphs: Sequence[Graph]) -> list[Graph]:
        totals, one_arc = forward_score(graphs, self._beta), Structure.chain(indices([EPS]), indices([EPS]))
        return [assemble(one_arc, Scores.of(totals, i, 1), context=dict(g.context)) for i, g in enumerate(graphs)]
