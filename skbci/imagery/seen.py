"""Recognise the trials that a classifier has learnt from, without keeping any of their EEG."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

_N_SAMPLES, _N_CHANNELS = 32, 3
# Fine enough that no two trials agree by chance, and coarse enough for single precision.
_STEPS = 997.3
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MOST_ADAPTED = 1000 * _N_CHANNELS


@dataclass(frozen=True)
class Seen:
    """Hashes of the shape of each trial's first samples, on a few channels."""

    fitted: np.ndarray
    #: The latest only, so that adapting takes bounded memory.
    adapted: np.ndarray

    @classmethod
    def of(cls, raw: np.ndarray, earlier: "Seen | None" = None) -> Self:
        inherited = (earlier.fitted, earlier.adapted) if earlier else ()
        return cls(np.concatenate([_kept(raw), *inherited]), np.empty(0, np.uint64))

    def and_then(self, raw: np.ndarray) -> Self:
        return replace(self, adapted=np.r_[self.adapted, _kept(raw)][-_MOST_ADAPTED:])

    def holds(self, raw: np.ndarray) -> np.ndarray:
        """``(n_trials,)``: also in another unit, on other channels, or ending elsewhere."""
        return np.isin(_hashes(raw), np.r_[self.fitted, self.adapted]).sum(axis=1) > 0


def _kept(raw: np.ndarray) -> np.ndarray:
    hashes = _hashes(raw[:, :: -(-raw.shape[1] // _N_CHANNELS), :_N_SAMPLES])
    return hashes[hashes > 0]


def _hashes(raw: np.ndarray) -> np.ndarray:
    """``(n_trials, n_channels)``; 0 where the samples are too plain to tell trials apart."""
    changes = np.diff(raw[..., :_N_SAMPLES].astype(float))
    largest = np.abs(changes).max(axis=-1, keepdims=True, initial=1e-300)
    steps = (_STEPS * changes / largest).round().astype(np.int64)
    telling = 2 * np.count_nonzero(np.diff(steps), axis=-1) > steps.shape[-1]
    return steps.astype(np.uint64) @ np.full(steps.shape[-1], _MULTIPLIER).cumprod() * telling
