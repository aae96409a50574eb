"""Applies a grammar or a language model."""

from collections.abc import Sequence

import numpy as np

from gtn.graph import Graph, require_graph
from gtn.nn import Parameter
from gtn.transformers.base import BatchTransformer


class Compose(BatchTransformer):
    """Keeps the paths that a grammar allows, adds its scores to theirs, and writes what it writes.

    If `trainable`, each of the grammar's arcs also has a learned score, which starts at 0.
    """

    def __init__(self, grammar: Graph, *, trainable: bool = False) -> None:
        self._grammar = require_graph(grammar, "Compose")
        self.scores = Parameter(np.zeros(grammar.num_arcs, np.float32)) if trainable else None

    def transform_batch(self, graphs: Sequence[Graph]) -> list[Graph]:
        grammar = self._grammar if self.scores is None else self._grammar.add_scores(self.scores.value)
        return [graph @ grammar for graph in graphs]
