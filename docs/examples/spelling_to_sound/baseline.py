"""python baseline.py TRAIN TEST: gives each letter its commonest phone, in words with one phone a letter."""

import sys
from collections import Counter
from pathlib import Path

from plugin import Dictionary
from rapidfuzz.distance import Levenshtein


def entries(file: str) -> list[tuple[str, list[str]]]:
    samples = Dictionary().read(Path(file))
    return [(sample.load(), sample.text.split()) for sample in map(samples.sample, range(len(samples)))]


train, test = map(entries, sys.argv[1:])
pairs = Counter(pair for word, phones in train if len(word) == len(phones) for pair in zip(word, phones, strict=True))
sound = dict(sorted(pairs, key=pairs.get))  # a letter's last pair, its commonest, wins

edits = [Levenshtein.distance([sound[each] for each in word if each.isalpha()], phones) for word, phones in test]
print(f"accuracy {edits.count(0) / len(test):.2%}  wer {sum(edits) / sum(len(phones) for _, phones in test):.2%}")
