"""Keeps the paths that spell the right answer."""

from typing import Any

from gtn.errors import GTNError
from gtn.graph import Graph
from gtn.ops.target import as_target
from gtn.transformers.base import Transformer


class PathSelector(Transformer):
    """Keeps the paths that write `target`: labels, a text or an acceptor. By default `context["target"]`."""

    def __init__(self, target: Any = None) -> None:
        self._target = target

    def transform(self, graph: Graph) -> Graph:
        target = graph.context.get("target") if self._target is None else self._target
        if target is None:
            raise GTNError("PathSelector has no target. Give it one, or use graph.with_context(target=...).")
        return graph @ as_target(target, graph.osymbols)
