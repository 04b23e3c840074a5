"""Tell where a tracker followed the hand from where it lost its marker, froze or jumped.

Every threshold is a time or a ratio, because the unit of the movement is unknown.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import ndimage, stats

from ._frames import BEYOND_NOISE, BRIEF, FEWEST_FRAMES, Frames, without_holds

# The shortest median filter that sees past a jump and its return.
_SHORTEST_WINDOW = 5
# Enough frames to tell noise from movement.
_NOISE_FRAMES = 30
# Above this share of its top speed, a hand is not at rest.
_MOVING = 0.2


def rounding_of(values: np.ndarray) -> float:
    """The largest change that rounding to pixels or counts makes in ``(n, n_axes)`` values."""
    changes = np.abs(np.diff(values, axis=0))
    smallest = changes.min(initial=np.inf, where=changes > 0)
    extent = np.fmax.reduce(np.fmax.reduce(values) - np.fmin.reduce(values))
    # If it is not small beside the range, the smallest change is a jump itself.
    return 2.5 * smallest if 10 * smallest < extent else 0.0


def unbroken_pieces(
    times: np.ndarray, values: np.ndarray, kind: str, rounding: float
) -> list[list[Frames]]:
    """For each axis of one run's ``(n, n_axes)`` values, the stretches that can be trusted."""
    axes = [without_holds(Frames(times, axis)[np.isfinite(axis)]) for axis in values.T]
    # A sentinel goes first, so that rest between two losses is not taken for a third.
    for find in _sentinel_frames, _stuck_frames:
        losses = [
            find(frames, _Jumps.find(frames, rounding), kind)
            if len(frames) >= FEWEST_FRAMES
            else np.ones(len(frames), bool)
            for frames in axes
        ]
        spans = [span for pair in zip(axes, losses, strict=True) for span in _spans(*pair)]
        axes = [
            frames[~(lost | _constant_during(frames, spans))]
            for frames, lost in zip(axes, losses, strict=True)
        ]
    return [_split(frames, rounding) for frames in axes]


@dataclass(frozen=True)
class _Jumps:
    """Changes that the speed around them does not explain, and that the tracker seldom makes."""

    #: For each frame, whether a jump led to it.
    before: np.ndarray
    #: The largest change that rounding makes, that noise makes, and that is no jump.
    rounding: float
    noise: float
    size: float
    #: For each frame, its speed as a share of the top speed, over ``window`` frames.
    pace: np.ndarray
    window: int

    @classmethod
    def find(cls, frames: Frames, rounding: float) -> "_Jumps":
        interval, intervals = frames.interval, np.diff(frames.times)
        changes = np.diff(frames.values)
        # The value that is reached most often may be a sentinel, so it sets no standard.
        reached, counts = np.unique(frames.values[frames.fresh], return_counts=True)
        suspect = (frames.values == reached[counts.argmax()]) & (counts.max() > 1)
        ordinary = (changes != 0) & ~suspect[1:] & ~suspect[:-1]

        window = max(_SHORTEST_WINDOW, round(2 * BRIEF / interval) | 1)
        speed = ndimage.median_filter(ordinary * changes / intervals, window, mode="mirror")
        surprise = np.abs(changes - speed * intervals)
        usual = np.median(surprise[ordinary]) if ordinary.any() else 0.0
        noise = BEYOND_NOISE * usual / stats.norm.ppf(0.75)
        # Tremor and uneven timing surprise again and again, as jumps do not.
        recent = ndimage.maximum_filter1d(surprise * ordinary, window)
        lasting = ndimage.minimum_filter1d(recent, 3 * window, mode="constant").max()
        # No hand crosses its whole range in 0.1 s, however often the tracker says so.
        impossible = np.ptp(frames.values) * max(interval, BRIEF / 2) / (2 * BRIEF)
        top_speed = np.abs(speed).max()
        size = max(rounding, noise, top_speed * interval / 2, min(3 * lasting, impossible))
        # A timestamp may be off by a frame.
        jumps = surprise > size + np.abs(speed) * interval
        if window == _SHORTEST_WINDOW:
            # A slow tracker sees a quick reach in a few frames, but those go the same way.
            beside = np.pad(changes, 1)
            jumps &= np.maximum(beside[:-2] * changes, beside[2:] * changes) < changes**2 / 3
        pace = np.abs(np.r_[speed, speed[-1]]) / (top_speed or 1)
        return cls(np.r_[False, jumps], rounding, noise, size, pace, window)

    def pace_around(self, first: int, stop: int) -> tuple[float, float]:
        """The pace just before and just after some frames."""
        reach = self.window // 2
        return self.pace[max(first - reach, 0)], self.pace[min(stop + reach, len(self.pace) - 1)]


def _sentinel_frames(frames: Frames, jumps: _Jumps, kind: str) -> np.ndarray:
    """The frames of the one exact value, such as 0 or -999, that most jumps lead to and from."""
    starts = frames.fresh
    sizes, levels = np.diff(starts, append=len(frames)), frames.values[starts]
    n_jumps = jumps.before[starts].astype(int) + np.r_[jumps.before[starts[1:]], False]
    at_edge = (starts == 0) | (starts + sizes == len(frames))
    cut_off = (n_jumps > 0) & (n_jumps + at_edge > 1)
    if kind == "velocity" and cut_off.all():
        # Keys command velocities in steps, among which only an absurd level is a sentinel.
        usual = np.quantile(np.abs(levels[levels != 0]), 0.25)
        return np.abs(frames.values) > 100 * usual
    if not cut_off.any():
        return np.zeros(len(frames), bool)
    candidates, which = np.unique(levels[cut_off], return_inverse=True)
    # A tie with a hand at rest goes to the whole number.
    votes = np.bincount(which, n_jumps[cut_off]) + (candidates % 1 == 0) / 2
    # Near the sentinel's value the jump is too small to see, but a true rest there lasts longer.
    lost = cut_off | (sizes * frames.interval <= 2 * BRIEF)
    return np.repeat(lost & (levels == candidates[votes.argmax()]), sizes)


def _stuck_frames(frames: Frames, jumps: _Jumps, kind: str) -> np.ndarray:
    """The frames of a sentinel under noise, of a glitch, and of a value that froze."""
    values, lost = frames.values, np.zeros(len(frames), bool)
    at = np.flatnonzero(jumps.before & ~frames.after_gap)
    bounds = list(pairwise([0, *at, len(frames)]))
    spreads = np.array([np.ptp(values[first:stop]) for first, stop in bounds])
    if kind == "velocity" and not spreads.any():
        return lost
    still = (spreads <= 2 * jumps.size) & (len(at) > 0)
    # A filter that blurred a sentinel also rings beside it.
    ringing = 2 * max(1, jumps.window // 4) + 1
    lost |= ndimage.maximum_filter1d(np.repeat(still, np.diff(bounds).ravel()), ringing)

    # A cursor that is reset also jumps, but from rest to rest.
    for index in np.flatnonzero(~still[:-1] & ~still[1:]):
        (first, jump), (_, stop) = bounds[index : index + 2]
        distance = np.abs(values[first:jump][::-1] - values[jump - 1])
        exact = not distance[:2].any()
        start = jump - int(np.argmax(distance > (0 if exact else jumps.noise)))
        # A smooth stop has about this pace where noise starts to hide it.
        hidden = 0 if exact else 4 * (jumps.noise / spreads[index]) ** (2 / 3)
        entry, leaving = jumps.pace_around(start, jump)
        if kind == "velocity" or leaving > _MOVING or entry > _MOVING + hidden:
            lost[start:jump] = True
        end = jump + int(np.argmax(values[jump:stop] != 0))
        if kind == "velocity" or jumps.pace_around(jump, end)[0] > _MOVING:
            lost[jump:end] = True

    # A position that trembles with noise does not repeat itself exactly, even at rest.
    starts = frames.fresh
    stops = np.r_[starts[1:], len(frames)]
    for first, stop in np.c_[starts, stops][(stops - starts > 1) & (kind == "position")]:
        beside = values[:first][-_NOISE_FRAMES:] if first else values[stop:][:_NOISE_FRAMES]
        lost[first:stop] |= _is_noise(np.diff(beside), jumps.rounding)
    return lost


def _is_noise(changes: np.ndarray, rounding: float) -> bool:
    """Whether changes lead nowhere, and turn at most frames as neither a reach nor tremor does."""
    signs = np.sign(changes) * (np.abs(changes) > rounding)
    turns = (signs[1:] * signs[:-1] < 0).sum()
    return bool(turns > 0.4 * _NOISE_FRAMES and abs(changes.sum()) < np.abs(changes).sum() / 5)


def _spans(frames: Frames, chosen: np.ndarray) -> np.ndarray:
    """``(n_spans, 2)`` times at which each stretch of chosen frames starts, and is over."""
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False))
    return np.r_[frames.times, np.inf][edges].reshape(-1, 2)


def _constant_during(frames: Frames, spans: list[np.ndarray]) -> np.ndarray:
    """An axis that was near the sentinel shows no jump, but stands still while others are lost."""
    lost = np.zeros(len(frames), bool)
    for first, stop in np.searchsorted(frames.times, np.reshape(spans, (-1, 2))):
        lost[first:stop] |= stop > first and not np.ptp(frames.values[first:stop])
    return lost


def _split(frames: Frames, rounding: float) -> list[Frames]:
    if len(frames) < FEWEST_FRAMES:
        return []
    breaks = np.flatnonzero(frames.after_gap | _Jumps.find(frames, rounding).before)
    bounds = pairwise([0, *breaks, len(frames)])
    return [frames[first:stop] for first, stop in bounds if stop - first >= FEWEST_FRAMES]
