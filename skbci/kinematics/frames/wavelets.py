"""The filter bank behind the ERSP, as one matrix that frames of samples are multiplied by."""

from typing import Any

import mne
import numpy as np

from skbci._core.rules import check_below_nyquist

# The causal envelope is a gamma density of this order: smooth, yet it peaks early.
_ORDER = 3
_CAUSAL_SPREADS = 6.0
_SLOW_SECONDS = 0.16
_LONGEST_WAVELET = 60.0
# A wavelet has settled once no more than this share of its energy lies outside the epoch.
_OVERHANG = 0.005


def filter_bank(
    sfreq: float, freqs: np.ndarray, n_cycles: np.ndarray, causal: bool
) -> tuple[np.ndarray, int]:
    """Kernels ``(n_taps, 2, n_freqs)``, real and imaginary, and the tap on the current sample.

    0 Hz is a moving average. The others are MNE's Morlet wavelets or, if ``causal``, one-sided
    wavelets of the same spread in time; delaying a Morlet would cost three times the lag.
    """
    kernels = []
    for freq, cycles in zip(freqs, n_cycles, strict=True):
        if freq == 0:
            n_taps = max(1, round(_SLOW_SECONDS * sfreq)) | (not causal)
            kernels.append(np.full(n_taps, 1 / n_taps))
        elif causal:
            kernels.append(_one_sided_wavelet(sfreq, freq, cycles))
        else:
            kernels.append(mne.time_frequency.morlet(sfreq, freq, cycles, zero_mean=True))
    n_taps = max(map(len, kernels))
    bank = np.zeros((n_taps, 2, len(freqs)))
    for row, kernel in enumerate(kernels):
        first = (n_taps - len(kernel)) // (1 if causal else 2)
        bank[first : first + len(kernel), :, row] = np.c_[kernel.real, kernel.imag][::-1]
    return bank, n_taps - 1 if causal else n_taps // 2


def settling_samples(bank: np.ndarray, current_tap: int) -> np.ndarray:
    """For each row, the samples that its kernel needs before the current one."""
    energy = np.square(bank).sum(axis=1).cumsum(axis=0)
    return current_tap - (energy <= _OVERHANG * energy[-1]).sum(axis=0)


def _one_sided_wavelet(sfreq: float, freq: float, n_cycles: float) -> np.ndarray:
    spread = n_cycles / (2 * np.pi * freq)
    lags = np.arange(1, max(3, _CAUSAL_SPREADS * spread * sfreq) + 1) / sfreq
    envelope = lags ** (_ORDER - 1) * np.exp(-lags * np.sqrt(_ORDER) / spread)
    wave = np.exp(2j * np.pi * freq * lags)
    wavelet = envelope * (wave - np.average(wave, weights=envelope))
    return wavelet * np.sqrt(2) / np.linalg.norm(wavelet)


def read_rows(freqs: Any, n_cycles: Any, sfreq: float) -> tuple[np.ndarray, np.ndarray]:
    """Each row's frequency and cycles."""
    freqs = np.r_[0.0, 2:41] if freqs is None else np.array(freqs)
    if (np.diff(freqs) <= 0).any():
        raise ValueError("freqs must rise, without repeats. Sort them.")
    check_below_nyquist("freqs", freqs[-1], sfreq)
    if n_cycles is not None and len(n_cycles) not in (1, len(freqs)):
        raise ValueError("n_cycles must be one number, or one for each of freqs.")
    cycles = freqs / 2 if n_cycles is None else np.broadcast_to(n_cycles, freqs.shape)
    if (cycles > _LONGEST_WAVELET * freqs)[freqs > 0].any():
        raise ValueError(
            f"A wavelet is longer than the limit of {_LONGEST_WAVELET:g} s. Lower n_cycles."
        )
    return freqs, cycles
