"""Labels, and the tables that give them names."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from functools import lru_cache, partial
from itertools import count, repeat
from typing import Any, overload

import numpy as np

from gtn.errors import GTNError, did_you_mean

EPS = -1
"""The empty label, ε."""

FAIL = -2
"""The label of a failure arc, which is followed only when no other arc has the wanted label."""

_normal = partial(unicodedata.normalize, "NFC")


class Symbols(Sequence[str]):
    """An immutable table of names: `symbols[label]` is a name and `symbols.index(name)` its label.

    Names are kept in Unicode's NFC form. `separator` stands between them in a text: by default nothing
    if most of them are single characters, and otherwise a space.
    """

    def __init__(self, names: Iterable[str], separator: str | None = None) -> None:
        if isinstance(names, Mapping) and sorted(names.values(), key=repr) == sorted(range(len(names)), key=repr):
            names = sorted(names, key=names.__getitem__)
        if isinstance(names, Mapping | Set) or not isinstance(names, Iterable):
            raise GTNError(
                f"Symbols must be a list of names in the order of their labels, or a dict that numbers the names "
                f"from 0 without gaps. This {type(names).__name__} is neither."
            )
        given = list(names)
        if not all(map(isinstance, given, repeat(str))):
            label, name = next(each for each in enumerate(given) if not isinstance(each[1], str))
            raise GTNError(f"Symbol {label} is {name!r}, which is not text. Give every symbol as a str.")
        self._names = tuple(map(_normal, map(str, given)))
        self._labels = dict(zip(self._names, count()))
        if len(self._labels) < len(self._names):
            first, name = next(each for each in enumerate(self._names) if self._labels[each[1]] != each[0])
            raise GTNError(f"Symbols {first} and {self._labels[name]} are both {name!r}. Give each its own name.")
        if separator is None:
            # Marks such as <blank> and [UNK] are found among both characters and words.
            lengths = [len(name) for name in self._names if len(name) < 3 or name[0] + name[-1] not in ("<>", "[]")]
            separator = "" if 2 * lengths.count(1) > len(lengths) else " "
        self._separator = separator
        self._hash = hash(self._names)

    @property
    def separator(self) -> str:
        return self._separator

    def __len__(self) -> int:
        return len(self._names)

    @overload
    def __getitem__(self, label: int) -> str: ...
    @overload
    def __getitem__(self, label: slice) -> Sequence[str]: ...
    def __getitem__(self, label: int | slice) -> str | Sequence[str]:
        return self._names[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and _normal(name) in self._labels

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Symbols | list | tuple) and self._names == tuple(other))

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return Symbols, (self._names, self._separator)

    def __repr__(self) -> str:
        return f"Symbols([{', '.join(map(repr, self._names[:12]))}{', …' if len(self) > 12 else ''}])"

    def index(self, name: str) -> int:  # type: ignore[override]
        if name not in self:
            raise GTNError(f"{name!r} is not among the symbols. {did_you_mean(name, self._names)}")
        return self._labels[_normal(name)]

    def split(self, text: str) -> list[str]:
        """The names that a text consists of, whether or not they are in this table."""
        return list(filter(None, _normal(text).split(self._separator)) if self._separator else _normal(text))

    def encode(self, text: str | Iterable[str]) -> list[int]:
        """The labels of a sequence of names, or of a text whose names are joined by `separator`."""
        names, labels = self.split(text) if isinstance(text, str) else text, self._labels
        return [labels[name] if type(name) is str and name in labels else self.index(name) for name in names]

    def decode(self, labels: Iterable[int]) -> str:
        """The text that these labels spell, without ε."""
        return self._separator.join(self._names[label] for label in labels if label >= 0)


@overload
def as_symbols(names: None) -> None: ...
@overload
def as_symbols(names: Iterable[str]) -> Symbols: ...
def as_symbols(names: Iterable[str] | None) -> Symbols | None:
    return names if names is None or isinstance(names, Symbols) else Symbols(names)


@lru_cache(maxsize=64)
def translation(source: Symbols, target: Symbols) -> np.ndarray:
    """For each label of `source`, the label of the same name in `target`, or -1."""
    return np.array([target._labels.get(name, -1) for name in source], np.int32)
