"""Transducers from a frame recognizer's classes to symbols, which say how a symbol may spread over frames."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gtn.errors import GTNError
from gtn.grammars.pronunciations import _entries
from gtn.grammars.sequence import ctc_topology
from gtn.graph import Graph
from gtn.limits import check_size
from gtn.symbols import EPS, Symbols, as_symbols

BLANK, SILENCE = "<blank>", "<silence>"
"""The classes of the frames between symbols."""


def ctc_with_blank(symbols: Symbols | Sequence[str]) -> Graph:
    """CTC: a class for each symbol and then <blank>. Repeats of a class merge, and blanks write nothing."""
    symbols = as_symbols(symbols)
    classes = Symbols([*symbols, BLANK], symbols.separator)
    return ctc_topology(len(classes), blank=len(symbols)).with_symbols(classes, symbols)


def hmm_topology(
    symbols: Symbols | Sequence[str], states: int = 3, *, silence: bool = True, dictionary: Path | None = None
) -> Graph:
    """Any number of symbols, each of which passes through its `states` in order, for a frame or more each.

    With a pronunciation `dictionary`, the states are those of phones, and a word passes through its phones.
    With `silence`, frames of the class <silence> may come before, between and after the symbols.
    """
    if not isinstance(states, int) or states < 1:
        raise GTNError(f"states is {states!r}. Give a whole number of at least 1.")
    symbols = as_symbols(symbols)
    sayings: list[tuple[int, tuple[str, ...]]] = [(label, (name,)) for label, name in enumerate(symbols)]
    sayings = sayings if dictionary is None else _pronounced(symbols, dictionary)
    units = {unit: at for at, unit in enumerate(dict.fromkeys(unit for _, said in sayings for unit in said))}
    lengths = np.array([states * len(said) for _, said in sayings], np.int64)
    check_size(3 * int(lengths.sum()), "These models", "Use fewer states")
    classes = [f"{unit}/{state + 1}" for unit in units for state in range(states)] + [SILENCE] * silence

    # Node 0 lies between symbols. Each other node is a state, which all the arcs into it read.
    reads = (states * np.array([units[unit] for _, said in sayings for unit in said])[:, None] + range(states)).ravel()
    nodes, lasts = np.arange(1, len(reads) + 1), lengths.cumsum()
    before, writes = nodes - 1, np.full(len(nodes), EPS)
    before[lasts - lengths], writes[lasts - lengths] = 0, [label for label, _ in sayings]
    arcs: list[tuple[Any, ...]] = [(before, nodes, reads, writes), (nodes, nodes, reads, EPS), (lasts, 0, EPS, EPS)]
    arcs += [([0], 0, len(classes) - 1, EPS)] * silence
    src, dst, ilabels, olabels = np.hstack([np.broadcast_arrays(*group) for group in arcs])
    return Graph(src, dst, ilabels, olabels, start=[0], accept=[0], isymbols=Symbols(classes, " "), osymbols=symbols)


def _pronounced(words: Symbols, dictionary: Path) -> list[tuple[int, tuple[str, ...]]]:
    """Each way to say each word, whatever its letter case, and without the phones' stress marks."""
    ways: dict[str, dict[tuple[str, ...], None]] = {word.casefold(): {} for word in words}
    for word, phones in _entries(dictionary):
        if word.casefold() in ways:
            ways[word.casefold()][tuple(phone.rstrip("012") or phone for phone in phones)] = None
    if lacking := [word for word in words if not ways[word.casefold()]]:
        raise GTNError(
            f"{dictionary} lacks {len(lacking)} of the {len(words)} words: {', '.join(map(repr, lacking[:5]))}"
            f"{', …' if lacking[5:] else '.'} Add a line for each, with the word and then its phones."
        )
    return [(label, said) for label, word in enumerate(words) for said in ways[word.casefold()]]
