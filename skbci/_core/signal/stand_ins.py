"""Rebuild lost channels from the others."""

from dataclasses import dataclass

import numpy as np
from scipy import signal

from .filters import power_spectra

# A share of each channel's power, which keeps the regression sane on rank-deficient data.
_LOADING = 0.003
# Noise below this many cycles a period would pass for a slow potential.
_SLOWEST_NOISE = 5


@dataclass(frozen=True)
class StandIns:
    """A lost channel is its regression on the others, plus noise for the part they cannot tell.

    Without the noise, a model of power would read the missing part as a desynchronisation.
    """

    covariance: np.ndarray  # (n_channels, n_channels), in the watched band
    #: One period of each channel's noise, of unit variance in that band; (n_channels, n_period).
    noise: np.ndarray

    @classmethod
    def learn(
        cls, changes: np.ndarray, watched: np.ndarray, watch: np.ndarray, n_period: int
    ) -> "StandIns":
        """From sound trials, as changes between samples and through the ``watch`` filter."""
        covariance = (watched @ watched.swapaxes(1, 2)).mean(axis=0) / watched.shape[-1]
        unexplained = np.linalg.inv(_loaded(covariance)) @ changes
        amplitudes = np.sqrt(power_spectra(unexplained, n_period).mean(axis=0))
        # Changes were used because drift does not leak in them; this undoes the differencing.
        amplitudes[:, 1:] /= np.sin(np.pi * np.fft.rfftfreq(n_period)[1:])
        amplitudes[:, : min(_SLOWEST_NOISE, n_period // 8 + 1)] = 0
        phases = np.random.default_rng(0).uniform(0, 2 * np.pi, amplitudes.shape)
        noise = np.fft.irfft(amplitudes * np.exp(1j * phases), n_period)
        spread = signal.sosfilt(watch, np.tile(noise, 2))[:, n_period:].std(axis=1)
        return cls(covariance, noise / np.where(spread > 0, spread, np.inf)[:, None])

    def regression(self, lost: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ``lost`` channels' weights on the others, and one period of their noise."""
        across = self.covariance[np.ix_(~lost, lost)]
        weights = np.linalg.solve(_loaded(self.covariance)[np.ix_(~lost, ~lost)], across).T
        values, vectors = np.linalg.eigh(self.covariance[np.ix_(lost, lost)] - weights @ across)
        return weights, vectors * np.sqrt(values.clip(min=0)) @ vectors.T @ self.noise[lost]


def _loaded(covariance: np.ndarray) -> np.ndarray:
    power = covariance.diagonal()
    return covariance + np.diag(_LOADING * np.where(power > 0, power, power.max()))
