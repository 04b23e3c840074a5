"""Tell from a trial's first samples whether it was recorded as the calibration was.

Arrays carry no history, so the reference, the filter and the gain are read off the samples.
"""

from dataclasses import dataclass

import numpy as np

from skbci._core.arrays import ranges
from skbci._core.signal.filters import MOTOR_BAND, some_trials, usual_spectrum, working_rate
from skbci._core.signal.guard import Guard

#: People and days differ by less, and the estimators make up for that.
MAX_GAIN = 10.0
_UNKNOWN_SECOND = 512
_TRIALS = 32
# Under an average reference the channels sum to this share of one channel, or less.
_AVERAGED = 0.02
# Powers, as shares of the core's. White noise stays under the last two; unfiltered EEG does not.
_EMPTY, _SHOWS, _SWAMPS_BELOW, _SWAMPS_ABOVE = 0.01, 0.1, 0.3, 2.0


@dataclass(frozen=True)
class Likeness:
    """The calibration's first ``n_samples``, summarised."""

    n_samples: int
    #: Whether the channels sum to zero; None if that is unclear.
    averaged: bool | None
    #: First FFT bin of each octave that is read; none where a step does its own filtering.
    edges: np.ndarray
    powers: np.ndarray
    #: The octaves that the others are measured against.
    core: np.ndarray

    @classmethod
    def learn(cls, data: np.ndarray, sfreq: float | None, band: tuple[float, float]) -> "Likeness":
        n_samples = min(data.shape[2], max(32, round(sfreq or _UNKNOWN_SECOND)))
        probe, rate = _probe(data, n_samples), working_rate(data, sfreq)
        edges = np.r_[0, 2 ** np.arange(1, int(np.log2(n_samples)))]
        centres = 1.5 * edges * (rate or sfreq or 0) / n_samples
        read = (centres < band[1]) & (band[0] == 0) & (n_samples >= 32)
        if rate is not None:
            # The slowest octaves count as one, since drift comes and goes.
            read[1:] &= centres[1:] > MOTOR_BAND[0] / 2
        edges, centres = edges[read], centres[read]
        powers = _octaves(probe, edges)
        core = (centres > MOTOR_BAND[0]) & (centres < MOTOR_BAND[1])
        if rate is None:
            # Slow EEG is strongest in its drift, which is no yardstick.
            core = (powers == powers.max(initial=0)) & (edges > 0)
        elif core.any() and powers[0] > _EMPTY * powers[core].sum():
            # Unfiltered EEG may gain or lose any amount of hum.
            edges, powers, core = (own[centres < MOTOR_BAND[1]] for own in (edges, powers, core))
        return cls(n_samples, is_averaged(probe), edges, powers, core)

    def check(self, data: np.ndarray, guard: Guard | None) -> None:
        """Refuse EEG that is not like the calibration. Short input is judged as far as it goes."""
        self.check_reference(data)
        if self.other_filter(data):
            raise ValueError(
                "X is not filtered as the trials in fit were: one has power in a band that the "
                "other lacks. Filter both alike, or pass unfiltered EEG to both and let a step "
                "of the model filter it."
            )
        # Without a guard, the gain is left to a later step.
        if guard is None or data.shape[2] < self.n_samples:
            return
        gain, early = (guard.gain_of(_probe(data, max(2, self.n_samples // k))) for k in (1, 4))
        # A gain is there from the start; what comes later is an artefact.
        if _is_far(gain, MAX_GAIN) and _is_far(early, MAX_GAIN / 3):
            raise ValueError(
                f"X has {gain:.2g} times the amplitude seen in fit, more than days differ by. "
                "If the amplifier's gain has changed, rescale X or calibrate again; otherwise "
                "check the reference and ground electrodes."
            )

    def check_reference(self, data: np.ndarray) -> None:
        averaged = is_averaged(_probe(data, self.n_samples))
        if {averaged, self.averaged} == {True, False}:
            has, lacks = ("X", "the EEG in fit") if averaged else ("The EEG in fit", "X")
            raise ValueError(
                f"{has} has an average reference, but {lacks} has not. Give all recordings the "
                "same reference, over the same channels."
            )

    def other_filter(self, data: np.ndarray, *, slight: bool = False) -> bool:
        """Whether an octave is empty on one side, and on the other swamps the core, or shows."""
        if data.shape[2] < self.n_samples or not self.core.any():
            return False
        later = _octaves(_probe(data, self.n_samples), self.edges)
        if not later[self.core].all():
            return False
        ours, theirs = (powers / powers[self.core].sum() for powers in (self.powers, later))
        less, more = np.minimum(ours, theirs), np.maximum(ours, theirs)
        swamps = np.where(self.edges < self.edges[self.core][0], _SWAMPS_BELOW, _SWAMPS_ABOVE)
        least = np.where(self.core | slight, _SHOWS, swamps)
        return bool(((less < _EMPTY) & (more > least) & (more > less / _EMPTY)).any())


def _is_far(gain: float, limit: float) -> bool:
    return not 1 / limit < gain < limit


def _probe(data: np.ndarray, n_samples: int) -> np.ndarray:
    """Some trials' first samples. A channel that is flat for a quarter of them is all zeros."""
    probe = some_trials(data[..., :n_samples], _TRIALS).astype(float)
    quarters = np.array_split(probe, 4 if probe.shape[2] >= 32 else 1, axis=2)
    return probe * np.all([ranges(quarter) for quarter in quarters], axis=0)[..., None]


def _octaves(probe: np.ndarray, edges: np.ndarray) -> np.ndarray:
    if not len(edges):
        return np.empty(0)
    spectrum = usual_spectrum(probe, probe.shape[2])
    return np.add.reduceat(spectrum[: max(2, 2 * edges[-1])], edges)


def is_averaged(probe: np.ndarray) -> bool | None:
    """Whether the channels sum to a constant; None if that is unclear. Takes one trial too."""
    changes = np.diff(probe.reshape(-1, *probe.shape[-2:]))
    if changes.shape[1] < 3 or changes.shape[2] < 8:
        return None
    sizes = np.abs(changes).mean(axis=-1)
    typical = np.median(sizes, axis=1, keepdims=True)
    if not typical.all():
        return None
    if np.median(np.abs(changes.sum(axis=1)).mean(axis=-1) / typical[:, 0]) < _AVERAGED:
        return True
    # A bad channel upsets the sum by about its own size; another reference, by every channel's.
    sound = (sizes > typical / 2.5) & (sizes < 2.5 * typical)
    rest = np.abs((changes * sound[..., None]).sum(axis=1)).mean(axis=-1) / typical[:, 0]
    return False if np.median(rest - 3 * (~sound).sum(axis=1)) > 1.6 else None
