"""Word vectors from a text file or from a run."""

from collections.abc import Callable, Container, Iterator
from pathlib import Path

import numpy as np

import gtn
from gtn.errors import GTNError
from gtn.textfile import numbered_lines


def read_vectors(path: Path, fold: Callable[[str], str], most: int, needed: Container[str]) -> dict[str, np.ndarray]:
    """The vectors of the first `most` words and of the `needed` ones. Of words that fold alike the first wins."""
    found: dict[str, np.ndarray] = {}
    for word, vector in _of_run(path) if path.is_dir() else _of_file(path):
        if (word := fold(word)) not in found and (len(found) < most or word in needed):
            found[word] = vector()
    if not found:
        raise GTNError(f"{path} has no word vectors. Give a line for each word: the word, and then its numbers.")
    return found


def _of_run(path: Path) -> Iterator[tuple[str, Callable[[], np.ndarray]]]:
    features = (
        each for stage in gtn.load_run(path).pipeline.stages.values() for each in getattr(stage, "features", ())
    )
    if table := next((feature for feature in features if hasattr(feature, "vectors")), None):
        yield from ((word, table.table.data[row].copy) for word, row in table._rows.items())


def _of_file(path: Path) -> Iterator[tuple[str, Callable[[], np.ndarray]]]:
    """Numbers are parsed only on demand, as most of a large file is not wanted."""
    if path.name.lower().removesuffix(".gz").endswith(".bin"):
        raise GTNError(f"{path} is named as binary vectors are, and those are not read. Save them as text, in a .txt.")
    width = 0

    def parse() -> np.ndarray:
        try:
            vector = np.array(cells[-width:], np.float32)
        except ValueError:
            vector = np.empty(0, np.float32)
        if len(cells) <= width or len(vector) != width or not np.isfinite(vector).all():
            raise GTNError(f"{path}:{number}: this line must hold a word and then {width} finite numbers.")
        return vector

    for number, line in numbered_lines(path):
        cells = line.replace("\t", " ").rstrip().split(" ")
        if not width and len(cells) == 2 and all(map(str.isdecimal, cells)):  # word2vec's count and width
            continue
        if not (width := width or len(cells) - 1):
            raise GTNError(f"{path}:{number}: this line must hold a word and then its numbers, with spaces between.")
        yield " ".join(cells[:-width]), parse
