"""Ridge regression from an ERSP's recent past, cross-validated from sums over folds."""

import functools
import itertools
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from skbci._core.arrays import blocks
from skbci._core.modules import to_array, to_tensor
from skbci._core.ridge import solve_ridge
from skbci._core.rules import check_size
from skbci._core.signal.stages import Stage, stateless
from .scaling import DecoderData

_N_BANDS, _N_LAGS = 5, 6
# The first row, the slow potential, and the bands of power each get their own penalty: either
# may hold all the signal. Penalties are per sample, for features of about unit variance.
_SLOW_PENALTIES = (0.03, 0.3, 3.0, 100.0)
_POWER_PENALTIES = (0.03, 0.3, 3.0, 100.0)
_SHARPENED_PENALTY = 0.02
# Neighbouring steps say almost the same, so long trials are thinned to about this many.
_STEPS_USED = 40


@dataclass(frozen=True)
class RidgePath:
    """Velocity as a linear function of band averages over spans of the last columns."""

    bands: np.ndarray  # (n_freqs, n_bands)
    lags: np.ndarray  # (context + 1, n_lags)
    coef: np.ndarray  # (n_bands * n_channels * n_lags + 1, n_axes)

    def stage(self, device: torch.device) -> Stage:
        bands, lags, coef = (to_tensor(x, device) for x in (self.bands, self.lags, self.coef))
        return stateless(lambda images: _features(images, bands, lags) @ coef[:-1] + coef[-1])


class RidgeSolver:
    """Fits a ridge path to any set of folds, with penalties chosen inside that set alone."""

    def __init__(self, data: DecoderData) -> None:
        _, n_columns, n_freqs, n_channels = data.images.shape
        n_steps, device = data.targets.shape[1], data.images.device
        self._bands, self._lags = _band_means(n_freqs), _lag_means(n_columns - n_steps + 1)
        n_slow = n_channels * self._lags.shape[1]
        n_features = n_slow * self._bands.shape[1]
        check_size(8 * len(data.folds) * n_features**2, "The linear path", "Use fewer channels.")
        pairs = itertools.product(_SLOW_PENALTIES, _POWER_PENALTIES)
        rows = [[slow] * n_slow + [power] * (n_features - n_slow) + [1e-9] for slow, power in pairs]
        self._penalties = torch.tensor(rows, device=device)
        self._sums = [self._fold_sums(data, trials) for trials in data.folds]
        self._solve = functools.cache(self._solve_without)

    def fit(self, outer: frozenset[int]) -> tuple[RidgePath, dict[int, RidgePath]]:
        """The path fitted without some folds, and for each other fold one without it too."""
        inner = [fold for fold in range(len(self._sums)) if fold not in outer]
        errors = sum(self._error(self._solve(outer | {fold}), fold) for fold in inner)
        best = torch.as_tensor(errors).argmin(dim=0)

        def path(without: frozenset[int]) -> RidgePath:
            coef = self._solve(without)[best, :, torch.arange(len(best))].T
            return RidgePath(self._bands, self._lags, to_array(coef))

        return path(outer), {fold: path(outer | {fold}) for fold in inner}

    def _fold_sums(self, data: DecoderData, trials: np.ndarray) -> tuple[Tensor, Tensor]:
        device = data.images.device
        bands, lags = to_tensor(self._bands, device), to_tensor(self._lags, device)
        every = max(1, data.targets.shape[1] // _STEPS_USED)
        size = self._penalties.shape[1]
        gram = torch.zeros(size, size, device=device)
        moments = torch.zeros(size, data.targets.shape[2], device=device)
        for block in (trials[part] for part in blocks(len(trials), data.images[0].numel() / 4)):
            targets = data.targets[block, ::every]
            present = ~targets.isnan().any(dim=2)
            rows = _features(data.images[block], bands, lags, every)[present]
            rows = torch.cat([rows, rows.new_ones(len(rows), 1)], dim=1)
            gram += rows.T @ rows
            moments += rows.T @ targets[present]
        return gram, moments

    def _solve_without(self, folds: frozenset[int]) -> Tensor:
        """``(n_candidates, n_features + 1, n_axes)``: each penalty's weights, also sharpened."""
        gram, moments = (torch.zeros_like(total) for total in self._sums[0])
        for fold, (fold_gram, fold_moments) in enumerate(self._sums):
            if fold not in folds:
                gram += fold_gram
                moments += fold_moments
        n_rows = gram[-1, -1].clamp(min=1)
        plain = torch.stack([solve_ridge(gram, moments, n_rows * row) for row in self._penalties])
        weights = plain[:, :-1].mT.unflatten(2, (self._bands.shape[1], -1, self._lags.shape[1]))
        # Least squares sets how much of the slow row, the powers and the intercept to take.
        basis = plain.new_zeros(*weights.shape[:2], len(gram), 3)
        n_slow = weights[0, 0, 0].numel()
        basis[..., :n_slow, 0] = _sharpened(weights[:, :, :1]).flatten(2)
        basis[..., n_slow:-1, 1] = _sharpened(weights[:, :, 1:]).flatten(2)
        basis[..., -1, 2] = 1
        penalties = n_rows * plain.new_tensor([_SHARPENED_PENALTY] * 2 + [1e-9])
        shares = solve_ridge(basis.mT @ gram @ basis, basis.mT @ moments.T[..., None], penalties)
        return torch.cat([plain, (basis @ shares)[..., 0].mT])

    def _error(self, coef: Tensor, fold: int) -> Tensor:
        """A fold's squared error for each candidate and axis, less a constant."""
        gram, moments = self._sums[fold]
        return (coef * (gram @ coef - 2 * moments)).sum(dim=1)


def _sharpened(weights: Tensor) -> Tensor:
    """Push ``(..., n_bands, n_channels, n_lags)`` towards low rank, at unit length.

    A source has one spectrum, one topography and one time course, so true weights have few
    large singular values along each axis, while estimation noise spreads over all of them.
    """
    if not weights.numel():
        return weights
    for axis in (-3, -2, -1):
        moved = weights.movedim(axis, -3)
        rows = functional.normalize(moved.flatten(-3), dim=-1).view(moved.shape).flatten(-2)
        values, vectors = torch.linalg.eigh(rows @ rows.mT)
        rows = vectors * values.clamp(min=0).sqrt()[..., None, :] @ vectors.mT @ rows
        weights = rows.view(moved.shape).movedim(-3, axis)
    return functional.normalize(weights.flatten(-3), dim=-1).view(weights.shape)


def _features(images: Tensor, bands: Tensor, lags: Tensor, every: int = 1) -> Tensor:
    """``(n_trials, n_steps, n_bands * n_channels * n_lags)``."""
    pooled = (bands.T @ images).flatten(2)
    return (pooled.unfold(1, len(lags), every) @ lags).flatten(2)


def _band_means(n_freqs: int) -> np.ndarray:
    """The first row alone, then even groups of the others."""
    groups = np.array_split(np.arange(1, n_freqs), _N_BANDS)
    return _means(n_freqs, [np.zeros(1, int), *groups])


def _lag_means(width: int) -> np.ndarray:
    """Spans of columns that lengthen into the past."""
    edges = np.ceil(width * np.linspace(0, 1, _N_LAGS + 1) ** 2.5).astype(int)
    return _means(width, [width - 1 - np.arange(*pair) for pair in itertools.pairwise(edges)])


def _means(size: int, groups: list[np.ndarray]) -> np.ndarray:
    return np.stack([np.isin(np.arange(size), g) / len(g) for g in groups if len(g)], axis=1)
