"""Labelled samples, and the readers that turn a raw input into a graph."""

from collections.abc import Callable

from gtn.data.amounts import AmountScans
from gtn.data.audio import AudioInput, Recording
from gtn.data.checks import CheckPages
from gtn.data.conll import Conll
from gtn.data.digits import DigitStrings
from gtn.data.export import write_scans
from gtn.data.formats import ManifestFormat, standard
from gtn.data.idx import Idx
from gtn.data.images import ImageInput
from gtn.data.manifest import read_manifest
from gtn.data.pictures import PictureInput
from gtn.data.roles import Roles
from gtn.data.running_text import RunningText
from gtn.data.samples import Dataset, Format, Pairs, Sample, TrainingSet
from gtn.data.scans import ScanInput
from gtn.data.sentences import Sentence, SentenceInput
from gtn.data.spoken_digits import SpokenDigits
from gtn.data.tasks import TaskColumns, tasks
from gtn.data.transcriptions import Transcriptions

_FORMATS: dict[str, type] = {
    "conll": Conll,
    "manifest": ManifestFormat,
    "roles": Roles,
    "running_text": RunningText,
    "task_columns": TaskColumns,
    "transcriptions": Transcriptions,
}
"""What a recipe can name in `data.format`."""


_READERS: dict[str, Callable[..., Dataset]] = {
    "amount_scans": AmountScans,
    "check_pages": CheckPages,
    "digit_strings": DigitStrings,
    "idx": Idx,
    "spoken_digits": SpokenDigits,
    "standard": standard,
    "tasks": tasks,
}
"""What a recipe can name in `data.train`, `data.valid` and `data.test`."""

_INPUTS: dict[str, type] = {
    "audio": AudioInput,
    "image": ImageInput,
    "picture": PictureInput,
    "scan": ScanInput,
    "sentence": SentenceInput,
}
"""What a recipe can name in `data.input`."""

__all__ = [
    "AmountScans",
    "AudioInput",
    "CheckPages",
    "Conll",
    "Dataset",
    "DigitStrings",
    "Format",
    "Idx",
    "ImageInput",
    "Pairs",
    "PictureInput",
    "Recording",
    "Sample",
    "ScanInput",
    "Sentence",
    "SentenceInput",
    "SpokenDigits",
    "TrainingSet",
    "read_manifest",
    "write_scans",
]


def __dir__() -> list[str]:
    return __all__
