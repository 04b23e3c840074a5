"""Bring EEG as it was recorded to the band and the scale that the window models work in."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from skbci._core.signal.artefacts import channel_spreads, typical_spread, usual_by_class
from skbci._core.signal.filters import filter_causally, some_trials
from skbci._core.signal.framer import holding_back
from skbci._core.signal.guard import Guard
from skbci._core.signal.offsets import OffsetRule
from skbci._core.signal.repair import GainRule, Repaired, repair
from skbci._core.signal.stages import Stage, offline, stateless

_CLIP_SPREADS = 12.0
_SCALE_TRIALS = 48


class Conditioned(NamedTuple):
    """Samples come last in each."""

    #: In the user's unit and with its offsets, for a classifier of their own.
    eeg: np.ndarray
    #: Of about unit variance, whatever the trial's gain.
    signal: np.ndarray
    usable: np.ndarray
    #: The log power that ``signal`` has lost to the running gain, apart from an unusual trial gain.
    loudness: np.ndarray


@dataclass(frozen=True)
class Conditioner:
    """Repairs channels, filters, removes the offset, divides by the gain and clips artefacts."""

    #: Its samples are one window, so that nothing is read ahead.
    offset: OffsetRule
    scale: float | np.ndarray
    limits: np.ndarray
    guard: Guard | None
    sos: np.ndarray | None
    gain_rule: GainRule | None

    @classmethod
    def learn(
        cls,
        raw: np.ndarray,
        codes: np.ndarray,
        sfreq: float | None,
        sos: np.ndarray | None,
        n_window: int,
    ) -> "Conditioner":
        guard = Guard.learn(raw, sfreq, codes)
        scale = guard.level.max() / guard.trim
        rough = cls(OffsetRule(n_window), scale, np.full(len(scale), np.inf), guard, sos, None)
        trials = some_trials(np.arange(len(raw)), _SCALE_TRIALS)
        spread = stateless(lambda conditioned: channel_spreads(conditioned.signal))
        spreads = offline([*rough.stages(), spread], raw, chosen=trials)
        typical = typical_spread(spreads)
        usual = np.maximum(usual_by_class(spreads, codes[trials]).max(axis=0) / typical, 1)
        gain_rule = GainRule.learn(guard, raw, n_window - 1) if n_window > guard.span else None
        return replace(
            rough, scale=scale * typical, limits=_CLIP_SPREADS * usual, gain_rule=gain_rule
        )

    def stages(self) -> list[Stage]:
        return [partial(repair, self.guard), holding_back(self.offset.n_samples), self._condition]

    def _condition(self, chunk: Repaired, state: Any) -> tuple[Conditioned, Any]:
        eeg, usable, gain = chunk
        if state is None:
            # The first window's own samples are the best guide to its gain.
            first = gain[:, self.offset.n_samples - 1, None]
            gain[:, : self.offset.n_samples] = first
            trial_gain = self.gain_rule.gain(first) if self.gain_rule else np.ones(first.shape)
            state = None, None, trial_gain
        filtering, centring, trial_gain = state
        if self.sos is not None:
            eeg, filtering = filter_causally(self.sos, eeg, filtering)
        signal, centring = self.offset.centre(eeg, centring)
        signal /= self.scale
        signal /= gain[:, None]
        limits = self.limits[:, None]
        signal = np.clip(signal, -limits, limits, out=signal).astype(np.float32)
        if (trial_gain != 1).any():
            eeg = eeg / trial_gain[..., None]
        loudness = 2 * np.log(gain / trial_gain)
        return Conditioned(eeg, signal, usable, loudness), (filtering, centring, trial_gain)
