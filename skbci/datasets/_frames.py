"""Recover a tracker's frames from samples that hold each of them until the next."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import ndimage, stats
from scipy.signal import find_peaks

#: Seconds. A value that stays longer than this is not a frame of a slow tracker.
SLOWEST_FRAME = 0.25
#: Seconds in which a hand's speed changes little, so that a shorter gap can be bridged.
BRIEF = 0.05
#: Standard deviations that noise does not reach.
BEYOND_NOISE = 7.0
#: A cubic needs four points.
FEWEST_FRAMES = 4
# A frame that comes this many usual intervals late leaves a gap.
_GAP_INTERVALS = 2.5


@dataclass(frozen=True)
class Frames:
    """One axis: rising ``times`` in seconds, and finite ``values``."""

    times: np.ndarray
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, which: slice | np.ndarray) -> "Frames":
        return Frames(self.times[which], self.values[which])

    @property
    def interval(self) -> float:
        return float(np.median(np.diff(self.times)))

    @property
    def after_gap(self) -> np.ndarray:
        """For each frame, whether it came too late to be joined to the one before."""
        return np.diff(self.times, prepend=self.times[0]) > _longest_wait(self.interval)

    @property
    def fresh(self) -> np.ndarray:
        """The index of each value that is no repeat of the one before."""
        return np.flatnonzero(np.r_[True, np.diff(self.values) != 0])


def without_holds(samples: Frames) -> Frames:
    """One frame for each value that the tracker sent, at the time when it first appeared."""
    if len(samples) < FEWEST_FRAMES or len(starts := samples.fresh) < FEWEST_FRAMES:
        return samples
    interval = samples.interval
    steps = _inexact_steps(samples) if np.median(np.diff(starts)) == 1 else None
    starts = starts if steps is None else steps
    period = float(np.median(np.diff(starts)))
    if period * interval > SLOWEST_FRAME:
        return samples
    # What outlasts a frame is rest, or steps that noise hides, and keeps a frame each period.
    starts = np.union1d(starts, np.flatnonzero(samples.after_gap))
    sizes = np.diff(starts, append=len(samples))
    shares = np.round(sizes / period).clip(min=1)
    if steps is None:
        shares[(sizes + 0.5) * interval < _longest_wait(period * interval)] = 1
    age = np.arange(len(samples)) - np.repeat(starts, sizes)
    share = age * np.repeat(shares, sizes) // np.repeat(sizes, sizes)
    first = (age == 0) | (np.diff(share, prepend=0) > 0)
    if steps is None:
        return samples[first]
    levels = pd.Series(samples.values).groupby(np.cumsum(first)).median()
    return Frames(samples.times[first], levels.to_numpy())


def _longest_wait(interval: float) -> float:
    return max(_GAP_INTERVALS * interval, BRIEF)


def _inexact_steps(samples: Frames) -> np.ndarray | None:
    """Where new values arrive, if the samples are a staircase under noise or a filter's blur."""
    values, changes = samples.values, np.diff(samples.values)
    noise = BEYOND_NOISE * stats.median_abs_deviation(changes, scale="normal")
    # A filter rings beside each step, at less than a third of its height.
    ringing = ndimage.maximum_filter1d(np.abs(changes), 1 + round(2 * BRIEF / samples.interval)) / 3
    at = find_peaks(np.abs(changes), height=np.maximum(noise, ringing))[0] + 1
    close = np.diff(samples.times[at]) <= SLOWEST_FRAME
    if close.sum() < FEWEST_FRAMES or np.median(np.diff(at)[close]) < FEWEST_FRAMES:
        return None
    # A staircase is level between its steps, and they do not undo each other as glitches do.
    margin = np.diff(at) // 4
    treads = values[at[1:] - 1 - margin] - values[at[:-1] + margin]
    rises = values[at[1:]] - values[at[:-1]]
    stairs = (np.abs(treads) < np.abs(rises) / 4) & (changes[at[1:] - 1] * changes[at[:-1] - 1] > 0)
    return np.r_[0, at] if stairs[close].mean() > 0.75 else None
