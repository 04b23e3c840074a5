"""Remove each channel's offset, and on a long stream its drift, without reading ahead."""

from dataclasses import dataclass

import numpy as np
from scipy import signal


@dataclass(frozen=True)
class OffsetRule:
    """The offset is the mean of a trial's first samples, until drift has had time to matter."""

    n_samples: int
    #: An offset no larger than this is left in.
    least: float = 0.0
    #: The sample from which the offset follows the signal, or None if it never does.
    follows_from: int | None = None
    #: How slowly it then follows, in samples.
    memory: float = 1.0


class Centring:
    """Holds samples back until the offset is known, then hands them on without it."""

    def __init__(self, rule: OffsetRule) -> None:
        self._rule = rule
        keep = np.exp(-1 / rule.memory)
        # Two high-passes in a row: after one, a steady drift would still leave an offset.
        self._drift_filter = np.array([[keep, -keep, 0, 1, -keep, 0]] * 2)
        self.reset()

    def reset(self) -> None:
        self._held: np.ndarray | None = None
        self._offset: np.ndarray | None = None
        self._n_done = 0

    def push(self, chunk: np.ndarray) -> np.ndarray:
        rule = self._rule
        if self._offset is None:
            if self._held is not None:
                chunk = np.concatenate([self._held, chunk], axis=-1)
            if chunk.shape[-1] < rule.n_samples:
                self._held = chunk
                return chunk[..., :0]
            mean = chunk[..., : rule.n_samples].mean(axis=-1, keepdims=True, dtype=float)
            self._offset, self._held = mean * (np.abs(mean) > rule.least), None
            self._state = np.zeros((2, *chunk.shape[:2], 2))
        centred = chunk - self._offset
        if rule.follows_from is not None:
            late = centred[..., max(0, rule.follows_from - self._n_done) :]
            if late.size:
                late[...], self._state = signal.sosfilt(self._drift_filter, late, zi=self._state)
        self._n_done += chunk.shape[-1]
        return centred
