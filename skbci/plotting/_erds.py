"""Event-related change of induced power, and where it is more than chance."""

import math
from typing import Any, NamedTuple

import mne
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, signal

from skbci._core.rules import number, optional, several

# Cycles grow with frequency, so every wavelet is as long.
_CYCLES_PER_HZ = 0.4
# Seconds at either end in which a wavelet overhangs and loses power: three of its SDs.
_EDGE = 3 * _CYCLES_PER_HZ / (2 * np.pi)
_SHORTEST_BASELINE = 0.1
_FIRST_STRETCH = 0.5
_CLUSTER_Z = 2.0


class Erds(NamedTuple):
    times: np.ndarray
    freqs: np.ndarray
    #: (n_freqs, n_times) percent.
    change: np.ndarray
    #: (n_freqs, n_times) points of significant clusters.
    significant: np.ndarray
    #: The seconds that served as the reference.
    baseline: tuple[float, float]


def erds(trials: np.ndarray, sfreq: float, tmin: float, baseline: Any, alpha: float) -> Erds:
    """The map of one channel's ``(n_trials, n_times)``, whose first sample is at ``tmin``."""
    times = tmin + np.arange(trials.shape[1]) / sfreq
    start, stop = _usable_baseline(baseline, times)
    freqs, decim = np.arange(8.0, min(32.5, sfreq / 2)), max(1, round(sfreq / 30))
    # The wavelets pad with zeros, which would turn an offset or a drift into a step.
    level = signal.detrend(trials.astype(float))
    if (spread := level.std(axis=0).max()) <= 1e-12 * np.abs(trials).max():
        raise ValueError("The channel is flat, or alike in every trial. Choose another channel.")
    waves = mne.time_frequency.tfr_array_morlet(
        level[:, None] / spread, sfreq, freqs, _CYCLES_PER_HZ * freqs, decim=decim
    )[:, 0]
    inside = (times[::decim] >= times[0] + _EDGE) & (times[::decim] <= times[-1] - _EDGE)
    times = times[::decim][inside]
    power = _power_and_its_null(waves[..., inside], max(500, math.ceil(10 / alpha)))
    ratio = power / power[..., (times >= start) & (times <= stop)].mean(axis=-1, keepdims=True)
    significant = _significant_clusters(np.log(ratio), alpha)
    return Erds(times, freqs, 100 * (ratio[0] - 1), significant, (start, stop))


def _usable_baseline(baseline: Any, times: np.ndarray) -> tuple[float, float]:
    first, last, slack = times[0], times[-1], 1.001 * (times[1] - times[0])
    if baseline is None:
        has_rest = first + _EDGE + _SHORTEST_BASELINE <= 0
        baseline = None, min(last, 0 if has_rest else first + _FIRST_STRETCH)
    start, stop = several(optional(number()), 2)("baseline", baseline)
    start, stop = first if start is None else start, last if stop is None else stop
    if start < first - slack or stop > last + slack:
        raise ValueError(
            f"baseline=({start:g}, {stop:g}) reaches outside the epoch, {first:g} to {last:g} s. "
            "Choose a period inside it. An array starts at 0 s unless the model was fitted on "
            "Epochs, so pass Epochs to use their time."
        )
    usable = max(start, first + _EDGE), min(stop, last - _EDGE)
    if usable[1] - usable[0] < _SHORTEST_BASELINE - 1e-9:
        raise ValueError(
            f"baseline=({start:g}, {stop:g}) must hold {_SHORTEST_BASELINE} s or more between "
            f"{first + _EDGE:.2f} and {last - _EDGE:.2f} s: nearer to the epoch's edge, the "
            "wavelets lose power. Widen or move it, or cut longer epochs."
        )
    return usable


def _power_and_its_null(waves: np.ndarray, n_maps: int) -> np.ndarray:
    """Induced power ``(n_maps, n_freqs, n_times)``: as recorded, then with each trial rotated.

    If power does not change with the event, rotating a trial in time changes nothing. MNE's tests
    flip signs instead, which needs a symmetry that power lacks: they mark white noise too often.
    """
    n_trials, _, n_times = waves.shape
    shifts = np.random.default_rng(0).integers(n_times, size=(n_maps, n_trials))
    shifts[0] = 0
    rotations = sliding_window_view(np.tile(waves.astype(np.complex64), 2), n_times, axis=-1)
    # The variance over trials is their power less that of the evoked response.
    return np.array([rotations[np.arange(n_trials), :, shift].var(axis=0) for shift in shifts])


def _significant_clusters(maps: np.ndarray, alpha: float) -> np.ndarray:
    """Clusters of the first map that outweigh the heaviest of all but ``alpha`` of the maps."""
    z = (maps - maps.mean(axis=(0, 2), keepdims=True)) / maps.std(axis=(0, 2), keepdims=True)
    heaviest = np.sort([_cluster_masses(one).max() for one in z])
    return _cluster_masses(z[0]) > heaviest[-1 - int(alpha * len(maps))]


def _cluster_masses(z: np.ndarray) -> np.ndarray:
    """At each point, the summed size of its cluster of rises or of falls; 0 outside any."""
    masses = np.zeros(z.shape)
    for signed in z, -z:
        labels, _ = ndimage.label(signed > _CLUSTER_Z)
        masses += np.bincount(labels.ravel(), signed.ravel())[labels] * (labels > 0)
    return masses
