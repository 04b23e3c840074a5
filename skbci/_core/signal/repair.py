"""Carry on without the channels that are lost."""

import functools
import itertools
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .filters import some_trials
from .guard import Guard
from .stages import offline
from .watch import Watch

# A stand-in takes its offset from this many spans before the loss.
_OFFSET_SPANS = 4
# Trials of one day differ by this factor, or by three standard deviations if that is more.
_USUAL_GAIN = 1.4
_GAIN_TRIALS = 64


class Repaired(NamedTuple):
    """Samples, sound ones as they came, and the rest of the watch's ``Verdict``."""

    samples: np.ndarray
    usable: np.ndarray
    gain: np.ndarray


def repair(guard: Guard | None, chunk: np.ndarray, state: Any = None) -> tuple[Repaired, Any]:
    """The stage that replaces a lost channel by its stand-in, and holds all still with no signal.

    Without a guard, samples pass unjudged.
    """
    if guard is None:
        return Repaired(chunk, np.ones(chunk.shape[::2], bool), np.ones(chunk.shape[::2])), None
    state = state or Mending(guard, chunk[..., :1])
    return state.push(chunk), state


class Mending:
    """The state of the repair of some trials that started together."""

    def __init__(self, guard: Guard, first: np.ndarray) -> None:
        self._guard, self._watch, self._n_seen = guard, Watch(guard, first), 0
        self._n_lost = np.zeros(first.shape[:2], int)
        self._was_lost = np.zeros(first.shape[:2], bool)
        self._recent = first[..., :0].astype(float)
        #: Each channel's mean when the set of lost ones last changed.
        self._offsets = np.zeros(first.shape)
        #: What is added to a channel that came back at another level.
        self._shifts = np.zeros(first.shape)
        self._regression = functools.lru_cache(16)(
            lambda lost: guard.stand_ins.regression(np.frombuffer(lost, bool))
        )

    @property
    def dropped(self) -> np.ndarray:
        """``(n_trials, n_channels)``: the channels that have been lost for more than a moment."""
        return self._n_lost >= self._guard.span

    def push(self, chunk: np.ndarray) -> Repaired:
        times = self._n_seen + np.arange(chunk.shape[-1])
        self._n_seen += len(times)
        lost, usable, gain = self._watch.push(chunk, times)
        hurt = np.flatnonzero(lost.any(axis=(1, 2)) | self._was_lost.any(axis=1)).tolist()
        samples = chunk + self._shifts if hurt or self._shifts.any() else chunk
        for trial in hurt:
            samples[trial] = self._mended(trial, chunk[trial], lost[trial], times, gain[trial])
            self._n_lost[trial] += lost[trial].sum(axis=1)
        n_kept = _OFFSET_SPANS * self._guard.span
        self._recent = np.concatenate([self._recent, samples[..., -n_kept:]], -1)[..., -n_kept:]
        return Repaired(samples, usable, gain)

    def _mended(
        self, trial: int, given: np.ndarray, lost: np.ndarray, times: np.ndarray, gain: np.ndarray
    ) -> np.ndarray:
        """One trial's chunk, in stretches over which the same channels are lost."""
        was_lost, offsets, shifts = self._was_lost[trial], self._offsets[trial], self._shifts[trial]
        n_earlier = self._recent.shape[-1]
        samples = np.concatenate([self._recent[trial], given], axis=-1)
        turns = 1 + np.flatnonzero((lost[:, 1:] != lost[:, :-1]).any(axis=0))
        for start, stop in itertools.pairwise([0, *turns, len(times)]):
            now, stretch = lost[:, start], samples[:, n_earlier + start : n_earlier + stop]
            past = samples[:, : max(1, n_earlier + start)][:, -_OFFSET_SPANS * self._guard.span :]
            if (now != was_lost).any():
                gaps, back = past[:, -1:] - stretch[:, :1], was_lost & ~now
                shifts[back] = (gaps * (np.abs(gaps) > self._guard.jump[:, None]))[back]
                offsets[...], was_lost[...] = past.mean(axis=1, keepdims=True), now
            stretch[~now] += shifts[~now]
            if now.all():
                stretch[...] = past[:, -1:]
            elif now.any():
                weights, noise = self._regression(now.tobytes())
                stretch[now] = offsets[now] + weights @ (stretch - offsets)[~now]
                stretch[now] += gain[start:stop] * noise[:, times[start:stop] % noise.shape[1]]
        return samples[:, n_earlier:]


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
        logs = np.log(offline([partial(repair, guard)], starts).gain[:, -1])
        usual = float(np.median(logs))
        spread = 1.48 * float(np.median(np.abs(logs - usual)))
        return cls(sample, np.exp(usual), max(np.log(_USUAL_GAIN), 3 * spread))

    def gain(self, running: np.ndarray) -> np.ndarray:
        """From :class:`Repaired`'s gain at ``sample``."""
        gain = running / self.usual
        return np.where(np.abs(np.log(gain)) > self.tolerance, gain, 1.0)
