"""Tell, as samples come, which channels are lost and how loud the rest are."""

from typing import NamedTuple

import numpy as np

from .filters import filter_causally
from .guard import JUMP, RANGE, SPAN_BLOCKS, Guard

# With most channels this much louder or quieter than in calibration, there is no usable signal.
_USABLE_GAIN = 16.0
# Levels are judged over one span and, between tighter limits, over this many.
_LONG_SPANS = 4
_NEVER = -(2**40)


class Verdict(NamedTuple):
    #: ``(n_trials, n_channels, n_samples)``; all of them where the signal is not usable.
    lost: np.ndarray
    #: ``(n_trials, n_samples)``: whether half of the channels or more are sound.
    usable: np.ndarray
    #: ``(n_trials, n_samples)``: the trial's amplitude so far, relative to the calibration's.
    gain: np.ndarray


class _Levels(NamedTuple):
    """What the levels say at the end of each block; blocks come last."""

    excess: np.ndarray
    lack: np.ndarray
    plausible: np.ndarray
    gain: np.ndarray


class Watch:
    """A channel is lost while it is constant, jumps, or is far louder or quieter than its peers."""

    def __init__(self, guard: Guard, first: np.ndarray) -> None:
        """``first`` is each trial's first sample, ``(n_trials, n_channels, 1)``."""
        self._span, self._sos, self._filter_state = guard.span, guard.watch, None
        self._live = slice(None) if guard.level.all() else np.flatnonzero(guard.level)
        self._level, self._jump = guard.level[self._live, None], guard.jump[self._live, None]
        self._floor, self._ceiling = (
            limit[self._live, None] / self._level for limit in (guard.floor, guard.ceiling)
        )
        self._last = first[:, self._live].astype(float)
        self._block, self._unfinished = guard.span // SPAN_BLOCKS, self._last[..., :0]
        self._recent = np.zeros((*self._last.shape[:2], _LONG_SPANS * SPAN_BLOCKS))
        sound, ones = np.zeros(self._last.shape, bool), np.ones((len(first), 1))
        self._levels = _Levels(sound, sound, ones > 0, ones)
        # Zeros from the first sample on need no time to prove themselves flat.
        self._last_move = np.where(self._last == 0, _NEVER, 0)
        self._last_excess, self._last_jump = np.full((2, *self._last.shape), _NEVER)
        self._earlier_sizes: np.ndarray = np.zeros((*self._last.shape[:2], self._block + 1))
        self._gain_sums = np.zeros((2, len(first), 1))

    def push(self, chunk: np.ndarray, times: np.ndarray) -> Verdict:
        """``times`` count the chunk's samples from the trial's first."""
        samples = chunk[:, self._live]
        changes = np.empty(samples.shape)
        changes[..., :1] = samples[..., :1] - self._last
        np.subtract(samples[..., 1:], samples[..., :-1], out=changes[..., 1:], dtype=float)
        self._last = samples[..., -1:].astype(float)
        still = self._still(changes, times)
        levels, block = self._push_levels(samples, still, times)
        plausible, gain = levels.plausible[:, block], levels.gain[:, block]
        # Levels take over from a jump within half a span, and a hold keeps them from flickering.
        bad = still | _held(self._jumps(changes, gain), times, self._last_jump, self._span // 2)
        if levels.excess.any() or times[0] - self._last_excess.max() <= 2 * self._span:
            bad |= _held(levels.excess[..., block], times, self._last_excess, 2 * self._span)
        if levels.lack.any():
            bad |= levels.lack[..., block]
        lost = np.ones(chunk.shape, bool)
        usable = plausible & (2 * bad.sum(axis=1) <= bad.shape[1]) if bad.any() else plausible
        lost[:, self._live] = bad | ~usable[:, None]
        return Verdict(lost, usable, gain)

    def _push_levels(
        self, samples: np.ndarray, still: np.ndarray, times: np.ndarray
    ) -> tuple[_Levels, np.ndarray]:
        """The last block's verdict and those of the new ones, and which holds at each sample."""
        watched, self._filter_state = filter_causally(self._sos, samples, self._filter_state)
        sizes = np.concatenate([self._unfinished, np.abs(watched)], axis=-1)
        n_blocks = sizes.shape[-1] // self._block
        whole, self._unfinished = np.split(sizes, [n_blocks * self._block], axis=-1)
        levels, at_end = self._levels, (times + 1) % self._block == 0
        if n_blocks:
            sums = whole.reshape(*sizes.shape[:2], n_blocks, -1) @ np.ones(self._block)
            counts = (times[at_end] + 1) // self._block
            new = self._judge(sums / (self._block * self._level), still[..., at_end], counts)
            levels = _Levels(*(np.concatenate(two, -1) for two in zip(levels, new, strict=True)))
            self._levels = _Levels(*(field[..., -1:] for field in new))
        return levels, at_end.cumsum()

    def _judge(self, blocks: np.ndarray, still: np.ndarray, counts: np.ndarray) -> _Levels:
        """``blocks`` are levels relative to the usual ones, and ``counts`` their numbers from 1."""
        n_recent = self._recent.shape[-1]
        blocks = np.concatenate([self._recent, blocks], axis=-1)
        self._recent, sums = blocks[..., -n_recent:], blocks.cumsum(axis=-1)
        brief, long = (
            (sums[..., n_recent:] - sums[..., n_recent - n : -n]) / np.minimum(counts, n)
            for n in (SPAN_BLOCKS, n_recent)
        )
        brief[still] = 0
        # Before that, the span is not full and the filter is still starting.
        settled = counts >= SPAN_BLOCKS
        peers = _middle(brief)
        plausible = (peers < _USABLE_GAIN) & (peers > 1 / _USABLE_GAIN)
        gain = self._running_gain(peers, plausible & settled)
        excess, lack = np.zeros((2, *brief.shape), bool)
        for ratios, middle, n_spans in (brief, peers, 1), (long, _middle(long), _LONG_SPANS):
            # The more samples, the less a sound channel's level strays.
            tighter = RANGE ** (1 - np.minimum(counts / SPAN_BLOCKS, n_spans) ** -0.5)
            excess |= ratios > (np.maximum(middle, gain) / tighter)[:, None] * self._ceiling
            lack |= ratios < (np.minimum(middle, gain) * tighter * settled)[:, None] * self._floor
        return _Levels(excess, lack, plausible | ~settled, gain)

    def _still(self, changes: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Exactly constant samples, which tell of a flat channel before any filter has settled."""
        moved = changes != 0
        if times[-1] and moved[..., int(times[0] == 0) :].all():
            self._last_move[...] = times[-1]
            return np.zeros(changes.shape, bool)
        return (times - _latest(moved, times, self._last_move) > self._span // 2) & (times > 0)

    def _jumps(self, changes: np.ndarray, gain: np.ndarray) -> np.ndarray:
        """Changes past the limit, unless all channels share them or, like hum, they go on."""
        sizes, n_earlier = np.abs(changes, out=changes), self._earlier_sizes.shape[-1]
        jumps = sizes > self._jump
        if jumps.any():
            trial, time = np.nonzero(jumps.any(axis=1))
            suspects = sizes[trial, :, time] / self._jump.T
            shared = np.maximum(_USABLE_GAIN * np.minimum(_middle(suspects), 1), gain[trial, time])
            sums = np.concatenate([self._earlier_sizes, sizes], axis=-1).cumsum(axis=-1)
            own = (sums[trial, :, time + n_earlier - 1] - sums[trial, :, time]) / (n_earlier - 1)
            jumps[trial, :, time] &= suspects > np.maximum(
                shared[:, None], JUMP * own / self._jump.T
            )
        earlier = np.concatenate([self._earlier_sizes, sizes[..., -n_earlier:]], axis=-1)
        self._earlier_sizes = earlier[..., -n_earlier:]
        return jumps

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
    """The median over channels. Where half of them are far off, the half nearer to usual counts."""
    ranked = np.sort(ratios, axis=1)
    low, high = ranked[:, (ranked.shape[1] - 1) // 2], ranked[:, ranked.shape[1] // 2]
    return np.where(high > 3 * low, np.minimum(np.maximum(low, 1), high), (low + high) / 2)


def _held(events: np.ndarray, times: np.ndarray, before: np.ndarray, n_samples: int) -> np.ndarray:
    """Whether an event lies within the last ``n_samples``."""
    if not events.any() and times[0] - before.max() > n_samples:
        return events
    return times - _latest(events, times, before) <= n_samples
