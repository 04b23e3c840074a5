"""The one clock and buffer that turn chunks of samples into windows, columns or steps."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .stages import Stage, each, n_samples_in, take

_ROUNDING = 1e-6


class Frames(NamedTuple):
    """The frames that a chunk has completed."""

    #: Samples, in the chunk's own form, from before the first frame up to the latest.
    buffer: Any
    #: Where in the buffer each frame starts. Before the run's first sample, that is negative.
    starts: np.ndarray
    #: Where in the run the buffer starts.
    origin: int
    #: The first frame's number.
    number: int


@dataclass(frozen=True)
class Framer:
    """Frame k starts on the sample at or before ``first + k * hop``, so that it never drifts."""

    hop: float
    length: int = 1
    first: float = 0.0
    #: Samples before a frame that are kept for it.
    lead: int = 0
    #: Frames with negative numbers, which are given out together with frame 0.
    context: int = 0
    #: A frame is complete with its last sample. A delay of 1 also waits for its exact time to
    #: pass, 2 waits a sample longer, and 0 a sample less.
    delay: float = 2 * _ROUNDING

    def count(self, n_samples: int) -> int:
        """How many frames, from frame 0 on, are complete after ``n_samples``."""
        spare = n_samples - self.first - (self.length - 1) - self.delay
        return max(0, math.floor((spare + _ROUNDING) / self.hop) + 1)

    def starts(self, stop: int, first: int = 0) -> np.ndarray:
        """The first sample of each of the frames ``first`` to ``stop``."""
        return np.floor(self.first + self.hop * np.arange(first, stop) + _ROUNDING).astype(int)

    def all_starts(self, n_samples: int) -> np.ndarray:
        return self.starts(self.count(n_samples), -self.context)

    def frame(self, chunk: Any, state: Any) -> tuple[Frames | None, Any]:
        """The stage. It holds only the samples that later frames still need."""
        held, origin, number = state or (None, 0, -self.context)
        if held is not None:
            chunk = each(lambda *both: np.concatenate(both, axis=-1), held, chunk)
        n_held = n_samples_in(chunk)
        stop = self.count(origin + n_held) or number
        starts = self.starts(stop + 1, number) - origin
        frames = Frames(chunk, starts[:-1], origin, number) if stop > number else None
        n_spent = min(max(int(starts[-1]) - self.lead, 0), n_held)
        held = take(chunk, np.s_[..., n_spent:]) if n_spent < n_held else None
        return frames, (held, origin + n_spent, stop)


def holding_back(n_samples: int) -> Stage:
    """A stage that hands on its first ``n_samples`` at once, and later ones as they come."""
    framer = Framer(1, first=n_samples - 1, context=n_samples - 1)

    def hold(chunk: Any, state: Any) -> tuple[Any, Any]:
        frames, state = framer.frame(chunk, state)
        return frames and frames.buffer, state

    return hold


def throughout(flags: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    """Whether ``flags`` ``(n_trials, n_samples)`` hold in each frame, as far as they reach."""
    if flags.all():
        return np.ones((len(flags), len(starts)), bool)
    failures = np.pad((~flags).cumsum(axis=1), ((0, 0), (1, 0)))
    return failures.take(starts, 1, mode="clip") == failures.take(starts + length, 1, mode="clip")
