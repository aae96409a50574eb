"""What a tagger can know of each token."""

from gtn.features.base import Feature, Lookup
from gtn.features.cascade import TaggedBy
from gtn.features.context import Column, Gazetteer, ParseLevel, Predicate, PredicateDistance
from gtn.features.encoder import Encoder
from gtn.features.spelling import Capitals, Form, Prefix, Shape, Suffix, Word

_FEATURES: dict[str, type[Feature]] = {
    "capitals": Capitals,
    "column": Column,
    "encoder": Encoder,
    "form": Form,
    "gazetteer": Gazetteer,
    "parse_level": ParseLevel,
    "predicate": Predicate,
    "predicate_distance": PredicateDistance,
    "prefix": Prefix,
    "shape": Shape,
    "suffix": Suffix,
    "tagged_by": TaggedBy,
    "word": Word,
}
"""What a recipe can name among a tagger's `features`."""

__all__ = [
    "Capitals",
    "Column",
    "Encoder",
    "Feature",
    "Form",
    "Gazetteer",
    "Lookup",
    "ParseLevel",
    "Predicate",
    "PredicateDistance",
    "Prefix",
    "Shape",
    "Suffix",
    "TaggedBy",
    "Word",
]


def __dir__() -> list[str]:
    return __all__
