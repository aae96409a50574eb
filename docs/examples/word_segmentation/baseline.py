"""python baseline.py TRAIN TEST: always takes the longest training word that fits, or else one character."""

import sys
from pathlib import Path

from plugin import Treebank
from rapidfuzz.distance import Levenshtein

train, test = ([text.lower().split() for text in Treebank().read(Path(file)).texts()] for file in sys.argv[1:])
vocabulary = {word for words in train for word in words}


def segment(text: str) -> list[str]:
    words = []
    while text:
        length = next((length for length in range(len(text), 1, -1) if text[:length] in vocabulary), 1)
        words.append(text[:length])
        text = text[length:]
    return words


edits = [Levenshtein.distance(segment("".join(words)), words) for words in test]
print(f"accuracy {edits.count(0) / len(test):.2%}  wer {sum(edits) / sum(map(len, test)):.2%}")
