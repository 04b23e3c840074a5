"""Bring EEG as it was recorded to the band and the scale that the window models work in."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._signal.filters import (
    MOTOR_BAND,
    LiveFilter,
    butterworth,
    has_motor_band,
    some_trials,
    spectrum_by_hertz,
)
from .._signal.guard import Guard
from .._signal.offsets import Centring, OffsetRule
from .._signal.repair import GainRule, Repair
from .._validation.arrays import trial_blocks
from .._validation.artefacts import channel_spreads, typical_spread, usual_by_class

_CLIP_SPREADS = 12.0
_SCALE_TRIALS = 48
# EEG counts as band-passed with this share of its power between these frequencies.
_PASSED_SHARE, _PASSED_BAND = 0.95, (2.0, 45.0)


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
        band: tuple[float, float] | None,
        n_window: int,
    ) -> "Conditioner":
        guard = Guard.learn(raw, sfreq, codes)
        sos = butterworth(*band, sfreq, name="band") if band and sfreq else None
        scale = guard.level.max() / guard.trim
        rough = cls(OffsetRule(n_window), scale, np.full(len(scale), np.inf), guard, sos, None)
        trials = some_trials(np.arange(len(raw)), _SCALE_TRIALS)
        blocks = trial_blocks(raw[: len(trials)], growth=8)
        parts = (Conditioning(rough).push(raw[trials[block]]).signal for block in blocks)
        spreads = np.concatenate([channel_spreads(part) for part in parts])
        typical = typical_spread(spreads)
        usual = np.maximum(usual_by_class(spreads, codes[trials]).max(axis=0) / typical, 1)
        gain_rule = GainRule.learn(guard, raw, n_window - 1) if n_window > guard.span else None
        return replace(
            rough, scale=scale * typical, limits=_CLIP_SPREADS * usual, gain_rule=gain_rule
        )


class Conditioning:
    """Conditions samples as they come. The first are held back until a window is complete."""

    def __init__(self, plan: Conditioner) -> None:
        self._plan, self.repair, self._centring = plan, Repair(plan.guard), Centring(plan.offset)
        self._filter = None if plan.sos is None else LiveFilter(plan.sos)
        self.reset()

    def reset(self) -> None:
        for stage in self.repair, self._filter, self._centring:
            if stage is not None:
                stage.reset()
        self._held: list[tuple[np.ndarray, ...]] = []
        self._trial_gain: np.ndarray | None = None

    def push(self, chunk: np.ndarray) -> Conditioned:
        plan = self._plan
        eeg, usable, gain = self.repair.push(chunk)
        eeg = eeg if self._filter is None else self._filter.push(eeg)
        signal = self._centring.push(eeg)
        if self._trial_gain is None:
            self._held.append((eeg, usable, gain))
            if not signal.shape[-1]:
                return Conditioned(signal, signal, usable[:, :0], gain[:, :0])
            eeg, usable, gain = (np.concatenate(part, -1) for part in zip(*self._held, strict=True))
            # The first window's own samples are the best guide to its gain.
            first = gain[:, plan.offset.n_samples - 1, None]
            gain[:, : plan.offset.n_samples] = first
            self._trial_gain = (
                plan.gain_rule.gain(first) if plan.gain_rule else np.ones(first.shape)
            )
        signal /= plan.scale
        signal /= gain[:, None]
        limits = plan.limits[:, None]
        signal = np.clip(signal, -limits, limits, out=signal).astype(np.float32)
        if (self._trial_gain != 1).any():
            eeg = eeg / self._trial_gain[..., None]
        return Conditioned(eeg, signal, usable, 2 * np.log(gain / self._trial_gain))


def automatic_band(raw: np.ndarray, sfreq: float | None) -> tuple[float, float] | None:
    """Mu and beta, unless the EEG has been band-passed already."""
    if sfreq is None or not has_motor_band(raw, sfreq):
        return None
    freqs, power = spectrum_by_hertz(raw, sfreq)
    inside = power[slice(*freqs.searchsorted(_PASSED_BAND))].sum()
    return None if inside >= _PASSED_SHARE * power.sum() else MOTOR_BAND
