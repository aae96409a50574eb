"""Graphs to and from networkx, for its algorithms and its file formats."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from gtn.backends import to_numpy
from gtn.errors import GTNError
from gtn.graph import Graph, require_graph
from gtn.symbols import EPS, Symbols, as_symbols

if TYPE_CHECKING:
    import networkx

_RESERVED = frozenset({"label", "ilabel", "olabel", "score"})


def to_networkx(g: Graph) -> "networkx.MultiDiGraph":
    """A MultiDiGraph whose nodes have `start` and `accept`, and whose edges are keyed by arc number.

    An edge has `ilabel`, `olabel`, `score`, and those of its attrs that are not masked. The symbols and
    the context are in `.graph`, where there are any.
    """
    import networkx  # Late, because it is slow to import and `load` has no need of it.

    if taken := _RESERVED & require_graph(g, "to_networkx").attrs.keys():
        raise GTNError(f"The attr {min(taken)!r} has the name of an edge's own field. Rename it.")
    whole = {"isymbols": g.isymbols, "osymbols": g.osymbols, "context": dict(g.context) or None}
    result = networkx.MultiDiGraph(**{name: value for name, value in whole.items() if value is not None})
    start, accept = set(g.start.tolist()), set(g.accept.tolist())
    result.add_nodes_from((n, {"start": n in start, "accept": n in accept}) for n in range(g.num_nodes))
    edges: list[dict[str, Any]] = [{} for _ in range(g.num_arcs)]
    columns = {"ilabel": g.ilabels, "olabel": g.olabels, "score": to_numpy(g.scores), **g.attrs}
    for name, column in columns.items():
        masked = np.atleast_1d(np.ma.getmaskarray(column).all(tuple(range(1, column.ndim))))
        for edge, value, absent in zip(edges, column.tolist(), masked, strict=True):
            if not absent:
                edge[name] = value
    result.add_edges_from(zip(g.src.tolist(), g.dst.tolist(), range(len(edges)), edges, strict=True))
    return result


def from_networkx(
    source: "networkx.DiGraph", *, start: Iterable[Hashable] | None = None, accept: Iterable[Hashable] | None = None
) -> Graph:
    """The reverse of `to_networkx`, for any directed graph.

    An edge has a `label`, or an `ilabel` and an `olabel`: numbers, or names with None for ε. Its `score`
    defaults to 0, and its other data become attrs. `start` and `accept` override the nodes' flags.
    """
    if not (hasattr(source, "is_directed") and source.is_directed()):
        raise GTNError(f"from_networkx needs a DiGraph or a MultiDiGraph, not {type(source).__name__}.")
    in_order = set(source) == set(range(len(source)))
    number = {node: int(node) if in_order else position for position, node in enumerate(source)}
    arcs = _arcs_in_order(source)
    for tail, head, data in arcs:
        if "label" not in data and "ilabel" not in data:
            raise GTNError(f"The edge {tail!r} → {head!r} has no label. Give it a 'label' or an 'ilabel'.")
        if "weight" in data and "score" not in data:
            raise GTNError(f"The edge {tail!r} → {head!r} has a 'weight'. Give it a 'score', where higher is better.")
    edges = [data for _, _, data in arcs]
    inputs = [edge.get("ilabel", edge.get("label")) for edge in edges]
    outputs = [edge.get("olabel", label) for edge, label in zip(edges, inputs, strict=True)]
    ilabels, isymbols = _labels(inputs, as_symbols(source.graph.get("isymbols")))
    olabels, osymbols = _labels(outputs, as_symbols(source.graph.get("osymbols")))
    names = dict.fromkeys(name for edge in edges for name in edge if name not in _RESERVED)
    return Graph(
        [number[tail] for tail, _, _ in arcs],
        [number[head] for _, head, _ in arcs],
        *(ilabels, olabels, [edge.get("score", 0.0) for edge in edges]),
        start=[number[node] for node in _marked(source, "start", start)],
        accept=[number[node] for node in _marked(source, "accept", accept)],
        num_nodes=len(number),
        isymbols=isymbols,
        osymbols=osymbols,
        attrs={name: _attr(edges, name) for name in names},
        context=source.graph.get("context"),
    )


def _arcs_in_order(source: "networkx.DiGraph") -> list[tuple[Hashable, Hashable, dict[str, Any]]]:
    """By key where the keys number the arcs, and otherwise in networkx's order."""
    if source.is_multigraph():
        by_key = {key: (tail, head, data) for tail, head, key, data in source.edges(keys=True, data=True)}
        if by_key.keys() == set(range(source.number_of_edges())):
            return [by_key[key] for key in range(len(by_key))]
    return list(source.edges(data=True))


def _marked(source: "networkx.DiGraph", flag: str, given: Iterable[Hashable] | None) -> list[Hashable]:
    if given is None:
        flags = dict(source.nodes(data=flag))
        if flags and all(value is None for value in flags.values()):
            raise GTNError(f"No node has the flag {flag!r}. Set it to True on some, or pass {flag}=[...].")
        return [node for node, value in flags.items() if value]
    nodes: list[Any] = [given] if given in source or not isinstance(given, Iterable) else list(given)
    if unknown := [node for node in nodes if node not in source]:
        raise GTNError(f"{flag} has {unknown[0]!r}, which is not a node of the graph.")
    return nodes


def _labels(given: list[Any], symbols: Symbols | None) -> tuple[list[Any], Symbols | None]:
    if symbols is None and (names := dict.fromkeys(label for label in given if isinstance(label, str))):
        if any(isinstance(label, int | np.integer) and label >= 0 for label in given):
            raise GTNError("Some labels are names and others are numbers. Use one kind, or give the symbols.")
        symbols = Symbols(list(names))
    labels = [EPS if label is None else label for label in given]
    return [symbols.index(label) if symbols and isinstance(label, str) else label for label in labels], symbols


def _attr(edges: list[dict[str, Any]], name: str) -> np.ndarray:
    present = [index for index, edge in enumerate(edges) if name in edge]
    try:
        values = np.array([edges[index][name] for index in present])
    except ValueError:
        raise GTNError(f"The edges' {name!r} values differ in shape. Make them alike, or remove them.") from None
    if len(present) == len(edges):
        return values
    column = np.ma.masked_array(np.zeros((len(edges), *values.shape[1:]), values.dtype), mask=True)
    column[present] = values
    return column
