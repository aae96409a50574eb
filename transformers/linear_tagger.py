"""Scores each token of a sentence as each tag, by a sum of weights that feature templates pick."""

from collections.abc import Sequence

from gtn import nn
from gtn.data.samples import TrainingSet
from gtn.features.base import Feature, lengths_of, sentence_of
from gtn.features.templates import Templates
from gtn.graph import Graph
from gtn.nn import primitives
from gtn.nn.batch import seeds_of
from gtn.symbols import Symbols
from gtn.transformers.base import BatchTransformer
from gtn.transformers.frame_recognizer import frame_emissions
from gtn.transformers.tagger import classes_for


class LinearTagger(BatchTransformer):
    """Has a weight for each tag and each combination of values that a template finds in the training set.

    A template names `features` at offsets from the token: "pos-1 word" joins the part of speech before it with
    its own word. A template's combinations that were seen fewer than `min_count` times share their weights.
    `bioes` is as for `gtn.Tagger`.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        templates: Sequence[str],
        symbols: Symbols | Sequence[str],
        training_set: TrainingSet,
        *,
        min_count: int = 1,
        bioes: bool = False,
    ) -> None:
        self._templates = Templates(templates, features, training_set, min_count)
        self._classes, self.weights = classes_for(symbols, bioes), nn.Table()

    def transform_batch(self, graphs: Sequence[Graph]) -> list[Graph]:
        if not graphs:
            return []
        sentences, seeds = list(map(sentence_of, graphs)), seeds_of([graph.context.get("key") for graph in graphs])
        self.weights.allocate((len(self._templates), len(self._classes)))
        scores = primitives.sum_rows(*self.weights.rows(self._templates.numbers(sentences, seeds)), False)
        lengths = lengths_of(sentences)
        return frame_emissions(graphs, nn.Batch(scores, lengths), lengths, self._classes)
