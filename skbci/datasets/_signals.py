"""Building blocks of the simulators: rhythms, 1/f background and a head that drifts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft
from sklearn.utils import Bunch

_BACKGROUND_SOURCES = 40


def shaped_noise(
    rng: np.random.Generator, shape: tuple[int, ...], sfreq: float, gain: Any
) -> np.ndarray:
    """Unit-variance Gaussian noise with amplitude spectrum ``gain(frequencies)``."""
    # Twice the length, so that a trial's end does not wrap round to its start.
    length = fft.next_fast_len(2 * shape[-1], real=True)
    amplitude = gain(fft.rfftfreq(length, 1 / sfreq)).astype(np.float32)
    amplitude[0] = 0
    draws = rng.standard_normal((*shape[:-1], len(amplitude), 2), dtype=np.float32)
    spectrum = draws.view(np.complex64)[..., 0] * (amplitude / np.linalg.norm(amplitude))
    return fft.irfft(spectrum, length)[..., : shape[-1]] * (length / 2)


def rhythm(
    rng: np.random.Generator, shape: tuple[int, ...], sfreq: float, peak: float, width: float
) -> np.ndarray:
    """A narrow-band rhythm whose strength varies from trial to trial."""
    wave = shaped_noise(rng, shape, sfreq, lambda f: np.exp(-0.5 * ((f - peak) / width) ** 2))
    return wave * rng.lognormal(0, 0.15, (*shape[:-1], 1)).astype(np.float32)


@dataclass(frozen=True)
class Head:
    """Electrodes and sources on a unit disc; x points right and y to the nose."""

    electrodes: np.ndarray
    sources: np.ndarray
    background: np.ndarray
    gains: np.ndarray
    mu: float

    @classmethod
    def of_person(
        cls, rng: np.random.Generator, electrodes: np.ndarray, sources: np.ndarray
    ) -> "Head":
        return cls(
            electrodes,
            sources + rng.normal(0, 0.07, sources.shape),
            rng.uniform(-1, 1, (_BACKGROUND_SOURCES, 2)),
            np.ones(len(electrodes)),
            rng.uniform(9.5, 12),
        )

    def on_new_day(self, rng: np.random.Generator) -> "Head":
        """The cap sits a little differently, and each electrode's contact changes."""
        return Head(
            self.electrodes + rng.normal(0, 0.03, 2),
            self.sources,
            self.background + rng.normal(0, 0.03, self.background.shape),
            rng.lognormal(0, 0.05, len(self.electrodes)),
            self.mu + rng.normal(0, 0.2),
        )

    def record(
        self, rng: np.random.Generator, activity: np.ndarray, sfreq: float, noise: float
    ) -> np.ndarray:
        """EEG in volts from source ``activity`` ``(n_trials, n_sources, n_times)``."""
        n_trials, _, n_times = activity.shape
        shape = (n_trials, _BACKGROUND_SOURCES, n_times)
        pink = shaped_noise(rng, shape, sfreq, lambda f: np.maximum(f, 0.5) ** -0.5)
        pink *= rng.lognormal(0, 0.2, (*shape[:-1], 1)).astype(np.float32)
        sensor = rng.standard_normal((n_trials, len(self.electrodes), n_times), dtype=np.float32)
        eeg = self._lead_field(self.sources) @ activity.astype(np.float32)
        eeg += noise * (self._lead_field(self.background) @ pink + 0.3 * sensor)
        return eeg * (4e-6 * self.gains[:, None]).astype(np.float32)

    def _lead_field(self, sources: np.ndarray) -> np.ndarray:
        distance = np.linalg.norm(self.electrodes[:, None] - sources, axis=-1)
        return np.exp(-0.5 * (distance / 0.35) ** 2).astype(np.float32)


def join_days(days: dict[tuple[int, int], dict[str, np.ndarray]], **facts: Any) -> Bunch:
    """One Bunch from the per-trial arrays of each (subject, day)."""
    parts = list(days.values())
    subject, day = np.repeat(list(days), len(parts[0]["X"]), axis=0).T
    joined = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    return Bunch(**joined, subject=subject, day=day, **facts)
