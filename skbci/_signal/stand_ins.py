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
    #: One period of each channel's noise, as changes between samples; (n_channels, n_period).
    noise: np.ndarray

    @classmethod
    def learn(
        cls, changes: np.ndarray, watched: np.ndarray, watch: np.ndarray, n_period: int
    ) -> "StandIns":
        """From sound trials, as changes between samples and through the ``watch`` filter."""
        covariance = (watched @ watched.swapaxes(1, 2)).mean(axis=0) / watched.shape[-1]
        unexplained = np.linalg.inv(_loaded(covariance)) @ changes
        amplitudes = np.sqrt(power_spectra(unexplained, n_period).mean(axis=0))
        amplitudes[:, : min(_SLOWEST_NOISE, n_period // 8 + 1)] = 0
        phases = np.random.default_rng(0).uniform(0, 2 * np.pi, amplitudes.shape)
        noise = np.fft.irfft(amplitudes * np.exp(1j * phases), n_period)
        spread = signal.sosfilt(watch, np.tile(noise, 2).cumsum(axis=1))[:, n_period:].std(axis=1)
        return cls(covariance, noise / np.where(spread > 0, spread, np.inf)[:, None])

    def changes(
        self, lost: np.ndarray, known: np.ndarray, times: np.ndarray, gain: np.ndarray
    ) -> np.ndarray:
        """``(n, n_lost)`` from the other channels' ``known`` changes at samples ``times``."""
        across = self.covariance[np.ix_(~lost, lost)]
        weights = np.linalg.solve(_loaded(self.covariance)[np.ix_(~lost, ~lost)], across)
        values, vectors = np.linalg.eigh(self.covariance[np.ix_(lost, lost)] - across.T @ weights)
        root = vectors * np.sqrt(values.clip(min=0)) @ vectors.T
        noise = self.noise[lost][:, times % self.noise.shape[1]]
        return known @ weights + gain[:, None] * (noise.T @ root)


def _loaded(covariance: np.ndarray) -> np.ndarray:
    power = covariance.diagonal()
    return covariance + np.diag(_LOADING * np.where(power > 0, power, power.max()))
