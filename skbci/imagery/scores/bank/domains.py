"""Each person's day at its own reference, and the tangent vectors of a fit's trials."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from torch import Tensor

from skbci._core.arrays import blocks
from skbci._core.modules import to_array
from skbci.imagery.frames.training_set import TrainingSet
from .references import BandReferences
from .space import Space

# A smaller day joins its neighbour: its own mean would be mostly noise, or mostly one class.
_FEWEST_TRIALS, _FEWEST_IN_CLASS = 10, 3
_CACHE_VALUES = 2**26


class Domain(NamedTuple):
    trials: np.ndarray
    person: int
    references: BandReferences


class Domains:
    """People in turn, each with their days in order."""

    def __init__(
        self, data: TrainingSet, space: Space, kernels: np.ndarray, shrinkage: float
    ) -> None:
        self._data, self._space = data, space
        people = np.zeros(len(data.raw), int) if data.groups is None else data.groups
        clean = data.without_artefacts(np.arange(len(people)))
        self.each = [
            Domain(
                own,
                people[own[0]],
                BandReferences.learn(data, np.intersect1d(own, clean), kernels, shrinkage),
            )
            for own in _large_enough(data, people, clean)
        ]
        #: Each trial's place in ``each``.
        self.numbers = np.empty(len(people), int)
        for number, domain in enumerate(self.each):
            self.numbers[domain.trials] = number
        n_channels = data.raw.shape[1]
        self.shape = len(kernels), n_channels * (n_channels + 1) // 2
        self._cache = None
        if len(people) * len(space.tiles) * np.prod(self.shape) <= _CACHE_VALUES:
            self._cache = self._vectors(np.arange(len(people)))

    def in_blocks(self, trials: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some trials at a time, with their vectors ``(n, n_tiles, n_bands, n_features)``."""
        for block in blocks(len(trials), len(self._space.tiles) * np.prod(self.shape)):
            yield trials[block], self._vectors(trials[block])

    def centre(self, means: np.ndarray, common: BandReferences) -> tuple[np.ndarray, np.ndarray]:
        """At the ``common`` reference: the expected mean vector, and each domain's less that."""
        moved = [
            own.references.seen_from(common, mean)
            for own, mean in zip(self.each, means, strict=True)
        ]
        vectors = self._space.levelled(np.array(moved))
        mean = np.tensordot(self.shares, vectors, 1)
        return mean.astype(np.float32), vectors - mean

    @property
    def doubt(self) -> float:
        """The variance that the trials' own noise gives that mean, as a share of a trial's."""
        return float(np.square(self.shares) @ (1 / np.bincount(self.numbers)))

    def _vectors(self, trials: np.ndarray) -> np.ndarray:
        if self._cache is not None:
            return self._cache[trials]
        vectors = np.empty((len(trials), len(self._space.tiles), *self.shape), np.float32)
        for number in np.unique(self.numbers[trials]):
            own = self.numbers[trials] == number
            vectors[own] = self._project(self.each[number].references, trials[own])
        return vectors

    @property
    def last_day(self) -> np.ndarray:
        """Its trials, if there is one person with several days; otherwise none."""
        people = [domain.person for domain in self.each]
        return self.each[-1].trials[: None if len(people) > len(set(people)) == 1 else 0]

    @property
    def shares(self) -> np.ndarray:
        """In what a new recording is expected to be like: people equally, and later days more."""
        people = np.array([domain.person for domain in self.each])
        same = people[:, None] == people
        recency = 0.5 ** np.triu(same, 1).sum(axis=1)
        return recency / (same @ recency) / len(np.unique(people))

    def _project(self, references: BandReferences, trials: np.ndarray) -> np.ndarray:
        project, tiles = references.projector(self._data.device), self._space.tiles

        def by_tile(x: Tensor) -> np.ndarray:
            return np.ascontiguousarray(to_array(project(x, tiles)[0]))

        return self._data.summaries(by_tile, trials, 2 * self.shape[0])


def _large_enough(data: TrainingSet, people: np.ndarray, clean: np.ndarray) -> list[np.ndarray]:
    days = np.zeros_like(people) if data.days is None else data.days
    keys = people * (days.max() + 1) + days
    joined = np.empty(keys.max() + 1, int)
    n_closed, counts = 0, np.zeros(data.codes.max() + 1, int)
    for key in np.unique(keys):
        joined[key] = n_closed
        counts += np.bincount(data.codes[clean[keys[clean] == key]], minlength=len(counts))
        if counts.sum() >= _FEWEST_TRIALS and counts.min() >= _FEWEST_IN_CLASS:
            n_closed, counts = n_closed + 1, 0 * counts
    numbers = np.minimum(joined[keys], max(0, n_closed - 1))
    return [np.flatnonzero(numbers == number) for number in range(numbers.max() + 1)]
