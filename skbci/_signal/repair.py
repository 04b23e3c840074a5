"""Find lost channels as samples come, and carry on without them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._validation.arrays import trial_blocks
from .filters import LiveFilter, some_trials
from .guard import RANGE, Guard

# With most channels this much louder or quieter than in calibration, there is no usable signal.
_USABLE_GAIN = 16.0
# Levels are judged over one span and, between tighter limits, over this many.
_LONG_SPANS = 4
_NEVER = -(2**40)
# Trials of one day differ by this factor, or by three standard deviations if that is more.
_USUAL_GAIN = 1.4
_GAIN_TRIALS = 64


class Repaired(NamedTuple):
    #: ``(n_trials, n_channels, n_samples)``; sound samples are as they came.
    samples: np.ndarray
    #: ``(n_trials, n_samples)``: whether half of the channels or more are sound.
    usable: np.ndarray
    #: ``(n_trials, n_samples)``: the trial's amplitude so far, relative to the calibration's.
    gain: np.ndarray


class Repair:
    """Replaces a channel while it is flat, at the rail or far louder than its peers.

    It is the changes between samples that are replaced, so that offsets do not matter and a
    repair leaves no step. With no usable signal, every channel is held still. Without a guard,
    samples pass unjudged.
    """

    _last: np.ndarray
    _shift: np.ndarray
    _n_lost: np.ndarray

    def __init__(self, guard: Guard | None) -> None:
        self._guard = guard
        self.reset()

    def reset(self) -> None:
        self._n_seen = 0
        self._n_lost = np.zeros((1, 0), int)

    @property
    def dropped(self) -> np.ndarray:
        """``(n_trials, n_channels)``: the channels that have been lost for more than a moment."""
        return self._n_lost >= (self._guard.span if self._guard else 1)

    def push(self, chunk: np.ndarray) -> Repaired:
        if self._guard is None or not chunk.shape[-1]:
            return Repaired(chunk, np.ones(chunk.shape[::2], bool), np.ones(chunk.shape[::2]))
        if not self._n_seen:
            self._start(self._guard, chunk)
        times = self._n_seen + np.arange(chunk.shape[-1])
        changes = np.diff(chunk, prepend=self._last)
        lost, usable, gain = self._judge(self._guard, chunk, changes, times)
        self._last, self._n_seen = chunk[..., -1:].astype(float), times[-1] + 1
        hurt = np.flatnonzero(lost.any(axis=(1, 2)))
        if len(hurt) or self._shift.any():
            chunk = chunk + self._shift
        if len(hurt):
            self._n_lost[hurt] += lost[hurt].sum(axis=-1)
            mended = _mended(self._guard, changes[hurt], lost[hurt], times, gain[hurt])
            shifts = (mended - changes[hurt]).cumsum(axis=-1)
            chunk[hurt] += shifts
            self._shift[hurt] += shifts[..., -1:]
        return Repaired(chunk, usable, gain)

    def _start(self, guard: Guard, chunk: np.ndarray) -> None:
        self._live = np.flatnonzero(guard.level) if not guard.level.all() else slice(None)
        self._watch = LiveFilter(guard.watch)
        self._last = chunk[..., :1].astype(float)
        self._shift = np.zeros(self._last.shape)
        self._n_lost = np.zeros(chunk.shape[:2], int)
        first = self._last[:, self._live]
        self._recent = np.zeros((*first.shape[:2], _LONG_SPANS * guard.span))
        # Zeros from the first sample on need no time to prove themselves flat.
        self._last_move = np.where(first == 0, _NEVER, 0)
        self._last_excess = np.full(first.shape, _NEVER)
        self._gain_sums = np.zeros((2, len(chunk), 1))

    def _judge(
        self, guard: Guard, chunk: np.ndarray, changes: np.ndarray, times: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which channels are lost at each sample, whether the rest will do, and the gain."""
        level, floor, ceiling, jump = (
            values[self._live, None]
            for values in (guard.level, guard.floor, guard.ceiling, guard.jump)
        )
        changes = changes[:, self._live]
        brief, long = self._levels(guard, chunk[:, self._live], level, times)
        still = self._still(guard, changes, times)
        brief[still] = 0
        # Before that, the span is not full and the watch filter is still starting.
        settled = times >= guard.span
        peers = _middle(brief)
        plausible = (peers < _USABLE_GAIN) & (peers > 1 / _USABLE_GAIN)
        gain = self._running_gain(peers, plausible & settled)

        excess, lack = _jumps(np.abs(changes) / jump, gain), still
        for ratios, middle, n_spans in (brief, peers, 1), (long, _middle(long), _LONG_SPANS):
            # The more samples, the less a sound channel's level strays.
            tighter = RANGE ** (
                1 - np.sqrt(guard.span / np.minimum(times + 1, n_spans * guard.span))
            )
            upper = (np.maximum(middle, gain) / tighter).astype(np.float32)
            lower = (np.minimum(middle, gain) * tighter * settled).astype(np.float32)
            excess |= ratios > upper[:, None] * (ceiling / level).astype(np.float32)
            lack |= ratios < lower[:, None] * (floor / level).astype(np.float32)
        bad = lack | self._held(guard, excess, times)
        usable = (plausible | ~settled) & (2 * bad.sum(axis=1) <= bad.shape[1])
        lost = np.ones(chunk.shape, bool)
        lost[:, self._live] = bad | ~usable[:, None]
        return lost, usable, gain

    def _levels(
        self, guard: Guard, chunk: np.ndarray, level: np.ndarray, times: np.ndarray
    ) -> list[np.ndarray]:
        """Each channel's level over the last span and the last few, relative to its usual one."""
        n_recent = self._recent.shape[-1]
        sizes = np.concatenate([self._recent, np.abs(self._watch.push(chunk)) / level], axis=-1)
        self._recent = sizes[..., -n_recent:]
        sums = sizes.cumsum(axis=-1)
        return [
            (sums[..., n_recent:] - sums[..., n_recent - n : -n]).astype(np.float32)
            / np.minimum(times + 1, n).astype(np.float32)
            for n in (guard.span, n_recent)
        ]

    def _still(self, guard: Guard, changes: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Exactly constant samples, which tell of a flat channel before any filter has settled."""
        moved = changes != 0
        if moved[..., int(times[0] == 0) :].all():
            self._last_move[...] = times[-1] or self._last_move
            return np.zeros(changes.shape, bool)
        latest = _latest(moved, times, self._last_move)
        return (times - latest > guard.span // 2) & (times > 0)

    def _held(self, guard: Guard, excess: np.ndarray, times: np.ndarray) -> np.ndarray:
        """A channel stays lost a while after an excess, so that it does not flicker."""
        if not excess.any() and times[0] - self._last_excess.max() > 2 * guard.span:
            return excess
        return times - _latest(excess, times, self._last_excess) <= 2 * guard.span

    def _running_gain(self, peers: np.ndarray, counted: np.ndarray) -> np.ndarray:
        logs = np.log(np.where(counted, peers, 1))
        sums = np.stack([logs, counted]).cumsum(axis=-1) + self._gain_sums
        self._gain_sums = sums[..., -1:]
        return np.exp(sums[0] / np.maximum(sums[1], 1))


def _latest(events: np.ndarray, times: np.ndarray, before: np.ndarray) -> np.ndarray:
    """When the last event was, at each sample. ``before`` carries that across chunks, in place."""
    latest = np.maximum.accumulate(np.where(events, times, before), axis=-1)
    before[...] = latest[..., -1:]
    return latest


def _middle(ratios: np.ndarray) -> np.ndarray:
    """The median over channels; between two middle values, what is nearest to the usual 1."""
    ranked = np.array(ratios.swapaxes(1, -1), np.float32, order="C")
    ranked.sort(axis=-1)
    n_channels = ranked.shape[-1]
    return np.clip(1.0, ranked[..., (n_channels - 1) // 2], ranked[..., n_channels // 2])


def _jumps(sizes: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Changes past the limit, unless all channels share them, as with mains hum or more gain."""
    jumps = sizes > np.maximum(gain, 1)[:, None]
    trial, time = np.nonzero(jumps.any(axis=1))
    if len(trial):
        suspects = sizes[trial, :, time]
        shared = np.minimum(_USABLE_GAIN * _middle(suspects), _USABLE_GAIN)
        jumps[trial, :, time] &= suspects > shared[:, None]
    return jumps


def _mended(
    guard: Guard, changes: np.ndarray, lost: np.ndarray, times: np.ndarray, gain: np.ndarray
) -> np.ndarray:
    mended = np.where(lost, 0.0, changes)
    trial, time = np.nonzero(lost[:, guard.level > 0].any(axis=1) & ~lost.all(axis=1))
    patterns = lost[trial, :, time]
    packed = np.ascontiguousarray(np.packbits(patterns, axis=1))
    _, firsts, kinds = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], True, True)
    for kind, pattern in enumerate(patterns[firsts]):
        at = trial[kinds == kind], time[kinds == kind]
        rows = mended[at[0], :, at[1]]
        rows[:, pattern] = guard.stand_ins.changes(
            pattern, rows[:, ~pattern], times[at[1]], gain[at]
        )
        mended[at[0], :, at[1]] = rows
    return mended


def repair_trials(guard: Guard | None, raw: np.ndarray) -> Repaired:
    """Repair whole trials."""
    parts = [Repair(guard).push(raw[block]) for block in trial_blocks(raw, growth=8)]
    return Repaired(*(np.concatenate(field) for field in zip(*parts, strict=True)))


@dataclass(frozen=True)
class GainRule:
    """One gain for a trial, read at one sample. Within the calibration's own range it is 1."""

    sample: int
    usual: float
    tolerance: float

    @classmethod
    def learn(cls, guard: Guard, raw: np.ndarray, sample: int) -> "GainRule":
        sample = min(max(sample, guard.span), raw.shape[2] - 1)
        starts = some_trials(raw[..., : sample + 1], _GAIN_TRIALS)
        logs = np.log(repair_trials(guard, starts).gain[:, -1])
        usual = float(np.median(logs))
        spread = 1.48 * float(np.median(np.abs(logs - usual)))
        return cls(sample, np.exp(usual), max(np.log(_USUAL_GAIN), 3 * spread))

    def gain(self, running: np.ndarray) -> np.ndarray:
        """From :class:`Repaired`'s gain at ``sample``."""
        gain = running / self.usual
        return np.where(np.abs(np.log(gain)) > self.tolerance, gain, 1.0)
