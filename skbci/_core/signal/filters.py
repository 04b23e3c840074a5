"""Butterworth filters that run forwards only, and the spectra that choose them."""

from typing import Any

import numpy as np
from scipy import signal

from skbci._core.rules import check_below_nyquist
from .offsets import offset_of

#: Mu and beta, in Hz: clear of drift, blinks and mains hum.
MOTOR_BAND = (8.0, 32.0)
#: Where the rate is unknown, seconds are counted at this one.
USUAL_SFREQ = 250.0
_DIFFERENCE = np.array([[1.0, -1, 0, 1, 0, 0]])
_SPECTRUM_TRIALS = 32
# EEG counts as band-passed with this share of its power between these frequencies.
_PASSED_SHARE, _PASSED_BAND = 0.95, (2.0, 45.0)


def butterworth(
    low: float | None, high: float | None, sfreq: float, order: int = 4, name: str | None = None
) -> np.ndarray:
    """Second-order sections. ``name`` is the parameter that holds both edges, if one does."""
    if not (low or high) or (low and high and low >= high):
        edges = f"{name} as (low, high) in Hz" if name else "l_freq below h_freq, or one of them"
        raise ValueError(f"Give {edges}; got {low} and {high}.")
    check_below_nyquist(name or ("h_freq" if high else "l_freq"), high or low or 0, sfreq)
    kind = "bandpass" if low and high else "highpass" if low else "lowpass"
    cutoff = [low, high] if low and high else low or high
    return signal.butter(order, cutoff, kind, fs=sfreq, output="sos")


def filter_causally(
    sos: np.ndarray, chunk: np.ndarray, state: Any = None, passes_offset: bool = False
) -> tuple[np.ndarray, Any]:
    """Filter as if the first sample had always been there, so an offset causes no transient."""
    first, delays = state or (offset_of(chunk[..., :1]), np.zeros((len(sos), *chunk.shape[:2], 2)))
    # SciPy refuses read-only sections, which a memory-mapped model has.
    filtered, delays = signal.sosfilt(sos.copy(), chunk - first, zi=delays)
    return filtered + first if passes_offset else filtered, (first, delays)


def some_trials(trials: np.ndarray, most: int) -> np.ndarray:
    """At most ``most`` items, in order. A fixed draw, since a stride could follow the classes."""
    if len(trials) <= most:
        return trials
    return trials[np.sort(np.random.default_rng(0).choice(len(trials), most, replace=False))]


def power_spectra(data: np.ndarray, n_samples: int) -> np.ndarray:
    """Power in each FFT bin, averaged over pieces of ``n_samples``; ``(..., n_bins)``."""
    n_pieces = data.shape[-1] // n_samples
    pieces = data[..., : n_pieces * n_samples].astype(float)
    pieces = pieces.reshape(*data.shape[:-1], n_pieces, n_samples)
    pieces -= pieces.mean(axis=-1, keepdims=True)
    taper = np.hanning(n_samples + 2)[1:-1]
    return np.square(np.abs(np.fft.rfft(pieces * taper))).mean(axis=-2)


def usual_spectrum(data: np.ndarray, n_samples: int) -> np.ndarray:
    """The median spectrum of trials and channels, on which no artefact or bad channel tells."""
    spectra = power_spectra(some_trials(data, _SPECTRUM_TRIALS), n_samples)
    moving = spectra[spectra.any(axis=-1)]
    return np.median(moving, axis=0) if len(moving) else spectra[0, 0]


def spectrum_by_hertz(data: np.ndarray, sfreq: float) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies and their usual power, from pieces of up to 2 s."""
    n_samples = min(data.shape[-1], max(2, round(2 * sfreq)))
    return np.fft.rfftfreq(n_samples, 1 / sfreq), usual_spectrum(data, n_samples)


def has_motor_band(data: np.ndarray, sfreq: float) -> bool:
    """Whether the rate allows mu and beta, and no filter has emptied them."""
    if sfreq <= 2 * MOTOR_BAND[1]:
        return False
    freqs, power = spectrum_by_hertz(data, sfreq)
    # Weighted so that the 1/f background does not outweigh the rest.
    power = power * freqs**2
    slow, motor, fast = (part.sum() for part in np.split(power, freqs.searchsorted(MOTOR_BAND)))
    return bool(motor > 0.05 * slow + 1e-6 * fast)


def needs_band_pass(raw: np.ndarray, sfreq: float | None) -> bool:
    """Whether the EEG has mu and beta, and has not been band-passed already."""
    if sfreq is None or not has_motor_band(raw, sfreq):
        return False
    freqs, power = spectrum_by_hertz(raw, sfreq)
    inside = power[slice(*freqs.searchsorted(_PASSED_BAND))].sum()
    return bool(inside < _PASSED_SHARE * power.sum())


def working_rate(data: np.ndarray, sfreq: float | None) -> float | None:
    """The rate at which to look for mu and beta, or None where they cannot be picked out.

    For unfiltered EEG of unknown rate, a usual one keeps clear of most drift and hum.
    """
    if sfreq is None:
        freqs, power = spectrum_by_hertz(data, USUAL_SFREQ)
        motor = power[slice(*freqs.searchsorted(MOTOR_BAND))]
        if len(motor) < 4 or power[freqs < MOTOR_BAND[0] / 2].mean() < 0.1 * motor.mean():
            return None
    rate = sfreq or USUAL_SFREQ
    return rate if has_motor_band(data, rate) else None


def watch_filter(rate: float | None) -> np.ndarray:
    """The filter through which amplitudes are judged: mu and beta, or else plain differences."""
    return _DIFFERENCE if rate is None else butterworth(*MOTOR_BAND, rate)


def filtered_like(data: np.ndarray, spectrum: np.ndarray) -> np.ndarray:
    """The middle of each trial, without what a filter took out of those that gave ``spectrum``."""
    n_samples, n_times = 2 * (len(spectrum) - 1), data.shape[-1]
    own = usual_spectrum(data, min(n_samples, n_times))
    freqs = np.fft.rfftfreq(n_times)
    wanted, found = (np.interp(freqs, np.linspace(0, 0.5, len(s)), s) for s in (spectrum, own))
    ratio = wanted / (found + 1e-30 * found.max())
    passed = np.quantile(ratio, 0.5, weights=wanted, method="inverted_cdf")
    # Abrupt ends would leak drift and hum into every bin.
    tapered = signal.detrend(data) * signal.windows.tukey(n_times, 0.2)
    filtered = np.fft.irfft(np.fft.rfft(tapered) * np.sqrt(np.minimum(ratio / passed, 1)), n_times)
    return filtered[..., n_times // 10 : n_times - n_times // 10]
