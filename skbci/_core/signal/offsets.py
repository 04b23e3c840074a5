"""Remove each channel's offset, and on a long stream its drift, without reading ahead."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import signal

from .artefacts import channel_spreads


def offset_of(samples: np.ndarray, least: float | np.ndarray = 0.0) -> np.ndarray:
    """Each channel's mean over time, or 0 where that is no larger than ``least``."""
    mean = samples.mean(axis=-1, keepdims=True, dtype=float)
    return mean * (np.abs(mean) > least)


def plain_offset(trials: np.ndarray) -> np.ndarray:
    """The offset of whole trials where it stands out, so that band-passed ones have none."""
    return offset_of(trials, channel_spreads(trials)[..., None] / 2)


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

    def centre(self, chunk: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        """The stage. Its first chunk must hold ``n_samples``: put ``holding_back`` before it."""
        if state is None:
            first = offset_of(chunk[..., : self.n_samples], self.least)
            state = first, np.zeros((2, *chunk.shape[:2], 2)), 0
        offset, delays, n_done = state
        centred, keep = chunk - offset, np.exp(-1 / self.memory)
        if self.follows_from is not None and self.follows_from < n_done + chunk.shape[-1]:
            # Two high-passes in a row: after one, a steady drift would still leave an offset.
            sos, late = [[keep, -keep, 0, 1, -keep, 0]] * 2, max(0, self.follows_from - n_done)
            centred[..., late:], delays = signal.sosfilt(sos, centred[..., late:], zi=delays)
        return centred, (offset, delays, n_done + chunk.shape[-1])
