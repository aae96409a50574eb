"""Pronounces words with a learned edit transducer. Which letter makes which sound is never given."""

import gzip
from pathlib import Path

import numpy as np

import gtn
from gtn import nn

NOTHING = "-"


@gtn.register("dictionary")
class Dictionary(gtn.data.Format):
    """A word and its phones on each line. Other ways to say it, such as `read(2)`, are left out."""

    def read(self, path: Path) -> gtn.data.Dataset:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            lines = [line.partition("#")[0].strip() for line in file]
        return gtn.data.Pairs(line.split(maxsplit=1) for line in lines if line and "(" not in line)


@gtn.register("letters", kind="input")
class Letters:
    def __call__(self, word: str) -> gtn.Graph:
        return gtn.carry(word.lower())


@gtn.register("edit_scores")
class EditScores(gtn.Transformer):
    """Scores two edits for each letter: the phone that replaces it, and one to insert. Either may be nothing."""

    def __init__(self, network: nn.Layer, symbols: gtn.Symbols) -> None:
        self.edits = gtn.Symbols([*symbols, NOTHING])
        self.network = nn.Sequential([network, nn.Linear(2 * len(self.edits))])

    def transform_batch(self, graphs: list[gtn.Graph]) -> list[gtn.Graph]:
        words = [np.array([min(ord(letter), 127) for letter in graph.context["input"]], int) for graph in graphs]
        scores = self.network.forward_batch(nn.Batch.pack(words, [graph.context.get("key") for graph in graphs]))
        return [
            gtn.emissions(own.reshape(-1, len(self.edits)), symbols=self.edits).with_context(**graph.context)
            for graph, own in zip(graphs, scores.unpack(), strict=True)
        ]


@gtn.register("edits_to_phones")
def edits_to_phones(symbols: gtn.Symbols) -> gtn.Graph:
    """Writes each edit's phone. A node stands for the last one written, so arcs can learn what follows what."""
    nothing = len(symbols)
    last, edit = np.indices((nothing + 1, nothing + 1)).reshape(2, -1)
    after, phone = np.where(edit == nothing, last, edit), np.where(edit == nothing, gtn.EPS, edit)
    ends = {"start": [nothing], "accept": range(nothing + 1)}
    return gtn.Graph(last, after, edit, phone, **ends, isymbols=[*symbols, NOTHING], osymbols=symbols)
