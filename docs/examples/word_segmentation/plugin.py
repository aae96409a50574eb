"""Finds the words in a text without spaces, with a semi-Markov CRF."""

from collections import Counter
from pathlib import Path

import numpy as np

import gtn
from gtn import nn


@gtn.register("treebank")
class Treebank(gtn.data.Format):
    def read(self, path: Path) -> gtn.data.Dataset:
        tagged = gtn.data.Conll().read(path)
        texts = (" ".join(tagged.sample(index).load().words) for index in range(len(tagged)))
        return gtn.data.Pairs((text, text) for text in texts)


@gtn.register("unspaced", kind="input")
class Unspaced:
    def __call__(self, text: str) -> gtn.Graph:
        return gtn.carry("".join(text.split()))


@gtn.register("substrings")
class Substrings(gtn.Transformer):
    """Makes a node for each place to cut, and an arc for each run of characters that could be a word."""

    def __init__(self, longest: int) -> None:
        self.longest = longest

    def transform(self, graph: gtn.Graph) -> gtn.Graph:
        text = graph.context["input"]
        starts, extra = np.indices((len(text), self.longest)).reshape(2, -1)
        spans = np.column_stack([starts, starts + extra + 1])[starts + extra < len(text)]
        words = [text[start:end] for start, end in spans.tolist()]
        symbols = gtn.Symbols(list(dict.fromkeys(words)), " ")
        arcs = gtn.Graph(*spans.T, symbols.encode(words), start=[0], accept=[len(text)], isymbols=symbols)
        return arcs.with_attrs(span=spans).with_context(**graph.context)


def common_words(samples: gtn.data.Dataset) -> list[str]:
    return [word for word, count in Counter(" ".join(samples.texts()).lower().split()).items() if count > 1]


@gtn.register("word_scores")
class WordScores(gtn.Transformer):
    """Adds a weight for each word, and a network's score for a word of that length at that place."""

    def __init__(self, network: nn.Layer, training_set: gtn.data.TrainingSet) -> None:
        self.rows = {word: row for row, word in enumerate(training_set.learn("words", common_words), 1)}
        self.network, self.weights = network, gtn.Parameter(np.zeros(1 + len(self.rows), np.float32))

    def transform_batch(self, graphs: list[gtn.Graph]) -> list[gtn.Graph]:
        texts = [np.array([min(ord(each), 127) for each in graph.context["input"]], int) for graph in graphs]
        scores = self.network.forward_batch(nn.Batch.pack(texts, [graph.context.get("key") for graph in graphs]))
        return list(map(self.scored, graphs, scores.unpack()))

    def scored(self, graph: gtn.Graph, by_length: np.ndarray) -> gtn.Graph:
        rows = np.array([self.rows.get(word.lower(), 0) for word in graph.osymbols], int)  # rare words share row 0
        cells = np.ravel_multi_index((graph.src, graph.dst - graph.src - 1), by_length.shape, mode="clip")
        take = gtn.xp(by_length).take
        return graph.add_scores(take(self.weights.value, rows[graph.olabels]) + take(by_length.reshape(-1), cells))
