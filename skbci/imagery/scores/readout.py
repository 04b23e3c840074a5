"""Fit calibrated linear read-outs to tangent vectors, from few trials or many."""

from collections.abc import Callable

import numpy as np
from scipy import optimize, special
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

from skbci._core.arrays import trial_blocks
from skbci._core.folds import Fold, cross_fit

# For features of total variance one. The marginal likelihood picks among them.
_PENALTIES = (0.1, 0.3, 1.0)
# Each stage's weights borrow this share from every stage.
_BORROWED = 0.2
# Exact solves grow as the cube of the trials, so the penalty and calibration use a sample.
_EXACT_TRIALS = 600


def fit_readout(
    vectors: np.ndarray, codes: np.ndarray, split: Callable[[np.ndarray], list[Fold]], sharpen: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Ridge regression on the classes, scaled and shifted to give out-of-fold log odds.

    ``vectors`` is ``(n_trials, n_stages, n_bands, n_features)`` and is overwritten. Returns
    coefficients ``(n_stages, n_classes + 1, n_bands, n_features)`` and their intercepts. The
    extra row adds up the log power of the sources that the classes' rows contrast.
    ``split`` makes folds inside the trials with the given indices.
    """
    n_trials, n_stages = vectors.shape[:2]
    mean = vectors.mean(axis=0)
    vectors -= mean
    variance = np.einsum("nsbf,nsbf->b", vectors, vectors) / n_trials
    scale = ((len(variance) * variance + 1e-4) ** -0.5)[:, None]
    vectors *= scale
    sample = _stratified_sample(codes)
    sampled = vectors[sample]
    mixing = ((1 - _BORROWED) * np.eye(n_stages) + _BORROWED).astype(np.float32)
    for block in trial_blocks(vectors):
        vectors[block] = _mixed(mixing, vectors[block])
    rows = vectors.reshape(n_trials, -1)
    norm = np.float32(np.sqrt(np.einsum("nf,nf->", rows, rows, dtype=float) / n_trials) + 1e-6)
    rows /= norm
    mixing /= norm

    def weights_from(solution: np.ndarray) -> np.ndarray:
        weights = _mixed(mixing, solution.reshape(-1, *vectors.shape[1:]))
        return _sharpened(weights) if sharpen else weights

    # Dividing by its share makes each class count alike.
    targets = np.eye(codes.max() + 1)[codes] * (n_trials / np.bincount(codes)) - 1
    chosen = rows[sample]
    kernel = (chosen @ chosen.T).astype(float)
    penalty = _likeliest_penalty(kernel, targets[sample])

    def solve(trials: np.ndarray) -> np.ndarray:
        ridge = KernelRidge(penalty, kernel="precomputed")
        ridge.fit(kernel[np.ix_(trials, trials)], targets[sample[trials]])
        dual = np.zeros((len(sample), targets.shape[1]), np.float32)
        dual[trials] = ridge.dual_coef_
        return dual.T @ chosen

    def score(seen: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        return np.einsum("nsbf,ksbf->nsk", sampled[held_out], weights_from(solve(seen)))

    temperature, shift = 1.0, np.zeros((n_stages, targets.shape[1]))
    if np.bincount(codes).min() > 1:
        scores = cross_fit(score, split(sample)).astype(float)
        temperature, shift = _calibration(scores, codes[sample])
    if len(sample) == n_trials:
        solution = solve(np.arange(n_trials))
    else:
        ridge = Ridge(penalty, fit_intercept=False, solver="sparse_cg", copy_X=False, tol=1e-3)
        solution = ridge.fit(rows, targets.astype(np.float32)).coef_
    weights = temperature * weights_from(solution).swapaxes(0, 1)
    activity = np.broadcast_to(_activity(weights), weights[:, :1].shape)
    coef = np.concatenate([weights * scale, activity], axis=1)
    offset = np.einsum("skbf,sbf->sk", coef, mean)
    # Activity is measured from one level, so that it can be compared across the trial.
    offset[:, -1] = offset[:, -1].mean()
    return coef.astype(np.float32), np.pad(temperature * shift, ((0, 0), (0, 1))) - offset


def _stratified_sample(codes: np.ndarray) -> np.ndarray:
    every = -(-len(codes) // _EXACT_TRIALS)
    classes = (np.flatnonzero(codes == code) for code in np.unique(codes))
    return np.sort(
        np.concatenate([own[:: every if len(own) > 4 * every else 1] for own in classes])
    )


def _mixed(mixing: np.ndarray, by_stage: np.ndarray) -> np.ndarray:
    return (mixing @ by_stage.reshape(*by_stage.shape[:2], -1)).reshape(by_stage.shape)


def _likeliest_penalty(kernel: np.ndarray, targets: np.ndarray) -> float:
    # The constant term absorbs the direction that centring emptied.
    values, basis = np.linalg.eigh(kernel + 1e3)
    energy = np.square(basis.T @ targets).sum(axis=1)

    def surprise(penalty: float) -> float:
        spread = values + penalty
        return np.log(spread).sum() + (len(values) - 1) * np.log((energy / spread).sum())

    return min(_PENALTIES, key=surprise)


def _sharpened(weights: np.ndarray) -> np.ndarray:
    """Cube the weights as matrices, keeping their size.

    Imagery changes a few sources, so the true weights have few large eigenvalues, while
    estimation noise spreads over all of them. Cubing keeps the first and mutes the second.
    """
    from pyriemann.geometry.tangentspace import unupper, upper  # pyRiemann loads matplotlib

    matrices = unupper(weights / (np.linalg.norm(weights) + 1e-30))
    cubed = upper(matrices @ matrices @ matrices)
    return cubed * (np.linalg.norm(weights) / (np.linalg.norm(cubed) + 1e-30))


def _activity(weights: np.ndarray) -> np.ndarray:
    from pyriemann.geometry.tangentspace import unupper, upper

    matrices = unupper(weights)
    emphasis = (matrices @ matrices).sum(axis=(0, 1))
    return upper(emphasis / (np.trace(emphasis, axis1=1, axis2=2).sum() + 1e-30))


def _calibration(scores: np.ndarray, codes: np.ndarray) -> tuple[float, np.ndarray]:
    """A shift that puts the classes on an equal footing, and then the best temperature."""
    balance = 1 / np.bincount(codes)[codes]
    shift = -np.average(scores, axis=0, weights=balance)
    spread = (scores + shift).std() + 1e-12
    standard = (scores + shift) / spread

    def loss(slope: float) -> float:
        log_proba = special.log_softmax(slope * standard, axis=-1)
        return -(balance @ log_proba[np.arange(len(codes)), :, codes]).sum()

    # The floor keeps the ranking of trials when the folds show no signal.
    return optimize.minimize_scalar(loss, bounds=(0.1, 3.0)).x / spread, shift
