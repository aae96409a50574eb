"""HTK's Standard Lattice Format."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gtn.errors import GTNError
from gtn.formats.text import FilePath, Line, number_nodes, scaled, symbols_of
from gtn.graph import Graph
from gtn.symbols import EPS
from gtn.textfile import numbered_lines

_NO_WORD = "!NULL"
_FIELD = re.compile(r"""\s*(\w+)=(?:"((?:\\.|[^"\\])*+)"|'((?:\\.|[^'\\])*+)'|((?:\\.|\S)*+))(?=\s|$)""")
_ESCAPE = re.compile(rb"\\(?:([0-3][0-7][0-7])|(.))")
_SHORT_NAMES = {
    "UTTERANCE": "U",
    "SUBLAT": "S",
    "NODES": "N",
    "LINKS": "L",
    "START": "S",
    "END": "E",
    "WORD": "W",
    "time": "t",
    "acoustic": "a",
    "language": "l",
    "ngram": "n",
}


class _Record(NamedTuple):
    """A line's fields, by their short names."""

    line: Line
    values: dict[str, str]

    def whole(self, name: str) -> int:
        if name not in self.values:
            raise self.line.error(f"the field {name}= is missing.")
        return self.line.whole(self.values[name], name)

    def log_score(self, name: str, base: float) -> float:
        """A field as a natural log. In the base 0, it is a probability."""
        if name not in self.values:
            return 0.0
        value = self.line.real(self.values[name], name, or_infinite=-math.inf)
        if base:
            return value * math.log(base)
        if value < 0:
            raise self.line.error(f"{name} is {value}, but with base=0 it must be a probability.")
        return math.log(value) if value else -math.inf


class _Lattice:
    """A file's records: the header's by field, and those of nodes and links by number."""

    def __init__(self, path: FilePath) -> None:
        self.header: dict[str, _Record] = {}
        self.nodes: dict[int, _Record] = {}
        self.links: dict[int, _Record] = {}
        for record in _records(path):
            line, values = record
            if "J" not in values and ("L" if "I" in values else "S") in values:
                raise line.error("sub-lattices are not supported. Expand them into one lattice first.")
            if kind := next((name for name in "JI" if name in values), None):
                if (self.links if kind == "J" else self.nodes).setdefault(record.whole(kind), record) is not record:
                    raise line.error(f"{kind}={values[kind]} comes twice. A file holds one lattice.")
            elif values.get("dir", "f") != "f":
                raise line.error("backward lattices are not supported. Write it with dir=f.")
            else:
                self.header |= dict.fromkeys(values, record)
        if not {"N", "L"} <= self.header.keys():
            raise GTNError(f"{path} is not an SLF lattice: no line gives its sizes, N= and L=.")
        # Nodes need not be listed at all.
        for name, what, found in [("L", "links", self.links), *([("N", "nodes", self.nodes)] if self.nodes else [])]:
            if (stated := self.header[name].whole(name)) != len(found):
                raise self.header[name].line.error(f"{name} is {stated}, but the file has {len(found)} {what}.")
        self._size = self.header["N"].whole("N")

    def setting(self, name: str, default: float) -> float:
        return self.header[name].line.real(self.header[name].values[name], name) if name in self.header else default

    def node(self, record: _Record, name: str) -> int:
        node = record.whole(name)
        if node not in (self.nodes or range(self._size)):
            raise record.line.error(f"{name} is {node}, but there is no such node.")
        return node

    def ends(self, name: str, otherwise: set[int]) -> list[int]:
        return [self.node(self.header[name], name)] if name in self.header else sorted(otherwise)

    def node_field(self, node: int, name: str, default: str) -> str:
        return self.nodes[node].values.get(name, default) if self.nodes else default


def read_slf(
    path: FilePath,
    *,
    acoustic_weight: float | None = None,
    lm_weight: float | None = None,
    word_bonus: float | None = None,
) -> Graph:
    """An acceptor of words, scored as HTK does, in natural logs. The arguments override the file's header.

    The attrs `acoustic` and `lm` hold the unscaled scores, and `time` each arc's start and end in seconds.
    """
    lattice = _Lattice(path)
    if (base := lattice.setting("base", math.e)) < 0 or base == 1:
        raise lattice.header["base"].line.error(f"{base} cannot be the base of a logarithm.")
    links = [link for _, link in sorted(lattice.links.items())]
    src, dst = ([lattice.node(link, name) for link in links] for name in "SE")
    start = lattice.ends("start", {*(src or lattice.nodes)} - {*dst})
    accept = lattice.ends("end", {*(dst or lattice.nodes)} - {*src})
    if links and not (start and accept):
        raise GTNError(f"{path} has no clear first and last node. Name them in the header with start= and end=.")

    # A word on a node belongs to the links into it, so one on a start node needs a link of its own.
    entry = max([*src, *dst, *lattice.nodes, 0]) + 1
    if any(lattice.node_field(node, "W", _NO_WORD) != _NO_WORD for node in start):
        links += [_Record(lattice.nodes[node].line, {}) for node in start]
        src, dst, start = src + [entry] * len(start), dst + start, [entry]
    words = [
        link.values.get("W") or lattice.node_field(node, "W", _NO_WORD) for link, node in zip(links, dst, strict=True)
    ]
    label_of = {word: label for label, word in enumerate(sorted({*words} - {_NO_WORD}))}
    labels = np.array([label_of.get(word, EPS) for word in words], int)

    attrs = {
        "acoustic": np.array([link.log_score("a", base) for link in links]),
        "lm": np.array([link.log_score("l" if "l" in link.values else "n", base) for link in links]),
    }
    if word_bonus is None:
        word_bonus = lattice.header["wdpenalty"].log_score("wdpenalty", base) if "wdpenalty" in lattice.header else 0
    scores = (
        scaled(attrs["acoustic"], lattice.setting("acscale", 1) if acoustic_weight is None else acoustic_weight)
        + scaled(attrs["lm"], lattice.setting("lmscale", 1) if lm_weight is None else lm_weight)
        + scaled(np.array([link.log_score("r", base) for link in links]), lattice.setting("prscale", 1))
        + np.where(labels == EPS, 0, word_bonus)
    )
    if times := {node: line.real(values["t"], "t") for node, (line, values) in lattice.nodes.items() if "t" in values}:
        times[entry] = 0.0
        pairs = np.reshape([[times.get(node, np.nan) for node in arc] for arc in zip(src, dst, strict=True)], (-1, 2))
        attrs["time"] = np.ma.masked_invalid(pairs * lattice.setting("tscale", 1))

    (tails, heads, first, last), num_nodes = number_nodes(src, dst, start, accept)
    return Graph(
        *(tails, heads, labels, None, scores),
        start=first,
        accept=last,
        num_nodes=num_nodes,
        isymbols=symbols_of(list(label_of), path, " "),
        attrs=attrs,
        context={"name": lattice.header["U"].values["U"]} if "U" in lattice.header else {},
    )


def _records(path: FilePath) -> Iterator[_Record]:
    for number, text in numbered_lines(path):
        line, values, position = Line(path, number, []), {}, 0
        while field := _FIELD.match(text, position):
            values[_SHORT_NAMES.get(field[1], field[1])] = _unescape(field[2] or field[3] or field[4] or "", line)
            position = field.end()
        if (rest := text[position:].strip()) and not rest.startswith("#"):
            raise line.error(f"expected a field of the form name=value, not {rest[:40]!r}.")
        yield _Record(line, values)


def _unescape(value: str, line: Line) -> str:
    """HTK writes a backslash before a special character, and bytes past ASCII as three octal digits."""
    if "\\" not in value:
        return value
    try:
        return _ESCAPE.sub(lambda found: found[2] or bytes([int(found[1], 8)]), value.encode()).decode()
    except UnicodeError:
        raise line.error(f"the escapes in '{value}' are not UTF-8. Convert the lattice to that encoding.") from None
