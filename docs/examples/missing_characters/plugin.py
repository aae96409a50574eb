"""Trains a reader from labels that have lost some of their characters, with no mark where."""

from dataclasses import dataclass, replace

import numpy as np

import gtn


@gtn.register("damaged")
@dataclass
class Damaged(gtn.data.Dataset):
    """The samples of `source`, whose texts lose each character with the probability `missing`."""

    source: gtn.data.Dataset
    missing: float

    def __len__(self) -> int:
        return len(self.source)

    def sample(self, index: int, seed: int = 0, epoch: int = 0) -> gtn.data.Sample:
        sample, rng = self.source.sample(index, seed, epoch), np.random.default_rng([index, seed, epoch])
        return replace(sample, text="".join(each for each in sample.text if rng.random() >= self.missing))


def with_gaps(labels: list[int], symbols: gtn.Symbols, missing: float) -> gtn.Graph:
    """Accepts each text that contains `labels` in order, by the probability that only they were left of it."""
    gap = gtn.closure(gtn.emissions(np.full((1, len(symbols)), np.log(missing)), symbols=symbols))
    kept = [gtn.linear([label], symbols).add_scores(np.log([1 - missing])) for label in labels]
    return gtn.concat([gap, *(gtn.concat(character, gap) for character in kept)])


@gtn.register("nll_with_gaps")
def nll_with_gaps(lattice: gtn.Graph, target: list[int], symbols: gtn.Symbols, missing: float) -> np.ndarray:
    return gtn.forward_score(lattice) - gtn.forward_score(lattice @ with_gaps(target, symbols, missing))
