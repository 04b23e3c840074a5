"""Velocity from a tracker's frames, smoothed only as far as their noise calls for."""

import math
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline, make_interp_spline
from scipy.linalg import solveh_banded
from scipy.signal import welch

from ._frames import FEWEST_FRAMES, SLOWEST_FRAME, Frames
from ._tracker import rounding_of, unbroken_pieces

# Hz. Voluntary movement and tremor lie below this, so whatever lies above it is noise.
_HAND_BAND = 15.0
# Hz. The half-amplitude frequencies to choose from.
_CUTOFFS = np.geomspace(1, 2 * _HAND_BAND, 40)
# Seconds between knots: fine enough for the highest cutoff, and keeps the equations well posed.
_KNOT_SPACING = 0.008
# Noise below this share of the velocity's power is left alone.
_NEGLIGIBLE = 1e-5
# Spectra scatter, and interpolation lowers the noise floor. Neither may pass for movement.
_CAUTION = 1.5
# Cubic splines with a penalty on third differences, which leaves a steady acceleration exact.
_ORDER = 3
# Seconds by which rounding may put a step before its frame.
_ROUNDING = 1e-9


def velocity_at(
    wanted: np.ndarray, times: np.ndarray, values: np.ndarray, kind: str, joins: np.ndarray
) -> np.ndarray:
    """Velocity ``(*wanted.shape, n_axes)``, NaN where unknown. Runs are taken apart at joins."""
    derivative = int(kind == "position")
    values = np.where(np.isfinite(values), values, np.nan)
    if derivative:
        _check_updates(times, values)
    moments, back = np.unique(wanted, return_inverse=True)
    result = np.full((len(moments), values.shape[1]), np.nan)
    ever_moves, rounding = _moves(values), rounding_of(values)
    for start, end in pairwise([-np.inf, *joins, np.inf]):
        run = slice(*np.searchsorted(times, [start, end]))
        # A whole run of one value, beside others that move, had no marker in view.
        if run.start == run.stop or (ever_moves and not _moves(values[run])):
            continue
        for axis, pieces in enumerate(unbroken_pieces(times[run], values[run], kind, rounding)):
            cutoff = _best_cutoff(pieces, derivative) if pieces else None
            for piece in pieces:
                first, last = piece.times[[0, -1]]
                if cutoff and last - first < 0.5 / cutoff:
                    continue
                # The last frame stands until the next is due.
                reach = [first - _ROUNDING, min(last + piece.interval - _ROUNDING, end)]
                inside = slice(*np.searchsorted(moments, reach))
                if inside.stop > inside.start:
                    result[inside, axis] = _spline(piece, cutoff)(moments[inside], derivative)
    return result[back.reshape(wanted.shape)]


def _check_updates(times: np.ndarray, positions: np.ndarray) -> None:
    waits = np.diff(times[1:][(np.abs(np.diff(positions, axis=0)) > 0).any(axis=1)])
    if len(waits) >= FEWEST_FRAMES and np.median(waits) > SLOWEST_FRAME * (1 + _ROUNDING):
        raise ValueError(
            f"The position changes only every {np.median(waits):.2g} s, too seldom to give a "
            f"velocity. Pass the hand's own track, recorded at {1 / SLOWEST_FRAME:g} Hz or more."
        )


def _moves(values: np.ndarray) -> bool:
    return bool((np.fmax.reduce(values) > np.fmin.reduce(values)).any())


def _best_cutoff(pieces: list[Frames], derivative: int) -> float | None:
    """The cutoff in Hz with the least expected error in velocity, or None for clean frames."""
    rate = 1 / np.concatenate([np.diff(piece.times) for piece in pieces]).mean()
    size = max(8, round(2 * rate))
    freqs = np.fft.rfftfreq(size, 1 / rate)
    power = np.zeros(len(freqs))
    for piece in pieces:
        even = np.arange(piece.times[0], piece.times[-1] + _ROUNDING, 1 / rate)
        velocity = np.diff(make_interp_spline(piece.times, piece.values)(even), derivative)
        if (length := min(size, len(velocity))) > 1:
            spectrum = welch(velocity, nperseg=length, nfft=size, detrend=False)[1]
            power += len(velocity) * spectrum
    top = min(_HAND_BAND, rate / 3)
    above = freqs > top
    if power[above].sum() <= _NEGLIGIBLE * power.sum():
        return None
    # Within the hand's band, the noise is taken to be white, at its level just above the band.
    gain = np.sin(np.pi * freqs / rate) ** (2 * derivative)
    beside = above & (freqs <= 2 * top)
    noise = np.where(above, power, gain * _CAUTION * np.median(power[beside] / gain[beside]))
    passed = 1 / (1 + (freqs / _CUTOFFS[:, None]) ** (2 * _ORDER))
    return float(_CUTOFFS[np.argmin((1 - passed) ** 2 @ (power - noise) + passed**2 @ noise)])


def _spline(frames: Frames, cutoff: float | None) -> BSpline:
    """A spline through the frames, or a penalised one that halves the amplitude at ``cutoff``.

    SciPy's smoothing spline has a knot at each frame, which is ill-posed at an amplifier's rate.
    """
    times, values = frames.times, frames.values
    if cutoff is None:
        return make_interp_spline(times, values, _ORDER)
    span = times[-1] - times[0]
    n_spans = math.ceil(span / _KNOT_SPACING)
    spacing = span / n_spans
    knots = times[0] + spacing * np.arange(-_ORDER, n_spans + _ORDER + 1)
    basis = BSpline.design_matrix(times, knots, _ORDER, extrapolate=True)
    differences = sparse.eye_array(n_spans + _ORDER, format="csr")
    for _ in range(_ORDER):
        differences = differences[1:] - differences[:-1]
    stiffness = len(times) / n_spans / (2 * np.sin(np.pi * cutoff * spacing)) ** (2 * _ORDER)
    normal = basis.T @ basis + stiffness * differences.T @ differences
    bands = [np.pad(normal.diagonal(k), (0, k)) for k in range(_ORDER + 1)]
    weights = solveh_banded(bands, basis.T @ (values - values[0]), lower=True)
    return BSpline(knots, weights + values[0], _ORDER)
