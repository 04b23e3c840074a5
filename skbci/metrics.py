"""Per-trial correlation and error of trajectories, as functions and as scorers.

scikit-learn's own regression scorers do not take 3-D targets. NaN in a target is a missing
sample. Lengths may differ by one step, as they do with and without an epoch's inclusive end.
"""

from typing import Any

import numpy as np
from sklearn.metrics import make_scorer

from ._validation.settings import one_of
from ._validation.targets import read_trajectories

__all__ = [
    "correlation_scorer",
    "make_trajectory_scorer",
    "minmax_scale_trials",
    "rmse_scorer",
    "trajectory_correlation",
    "trajectory_rmse",
]


def trajectory_correlation(
    y_true: Any, y_pred: Any, *, per_axis: bool = False, sample_weight: Any = None
) -> Any:
    """Pearson's r over time within each trial and axis, averaged over trials.

    A trial on which either trajectory is constant counts as 0.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_trials, n_steps, n_axes) or (n_trials, n_steps)
        Target and decoded trajectories.
    per_axis : bool
        Return each axis's value instead of their mean.
    sample_weight : array-like of shape (n_trials,), optional
        Weight of each trial.

    Returns
    -------
    float or ndarray of shape (n_axes,)
        From -1 to 1.
    """
    true, pred, present = _aligned(y_true, y_pred)
    n_present = present.sum(axis=1, keepdims=True).clip(min=1)
    units = []
    for values in (true, pred):
        centred = (values - values.sum(axis=1, keepdims=True) / n_present) * present
        norm = np.linalg.norm(centred, axis=1, keepdims=True)
        # Relative, so that rounding in a constant is not mistaken for a shape in any unit.
        varies = norm > 1e-9 * np.linalg.norm(values, axis=1, keepdims=True)
        units.append(np.divide(centred, norm, out=np.zeros_like(centred), where=varies))
    return _average((units[0] * units[1]).sum(axis=1), present, per_axis, sample_weight)


def trajectory_rmse(
    y_true: Any, y_pred: Any, *, per_axis: bool = False, sample_weight: Any = None
) -> Any:
    """Root mean square error over time within each trial and axis, averaged over trials.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_trials, n_steps, n_axes) or (n_trials, n_steps)
        Target and decoded trajectories.
    per_axis : bool
        Return each axis's value instead of their mean.
    sample_weight : array-like of shape (n_trials,), optional
        Weight of each trial.

    Returns
    -------
    float or ndarray of shape (n_axes,)
        In the trajectories' unit.
    """
    true, pred, present = _aligned(y_true, y_pred)
    mean_square = np.square(true - pred).sum(axis=1) / present.sum(axis=1).clip(min=1)
    return _average(np.sqrt(mean_square), present, per_axis, sample_weight)


def minmax_scale_trials(trajectories: Any, top: float = 0.3) -> np.ndarray:
    """Scale each trial and axis to [0, ``top``], as the residual-SAC paper does.

    It needs the whole trial, so it is a way to score and cannot run live.

    Parameters
    ----------
    trajectories : array-like of shape (n_trials, n_steps, n_axes)
        NaN is kept.
    top : float
        The upper end of the range.

    Returns
    -------
    ndarray of shape (n_trials, n_steps, n_axes)
        A constant trial becomes 0.
    """
    values = read_trajectories(trajectories, name="trajectories")
    shifted = values - np.fmin.reduce(values, axis=1, keepdims=True)
    span = np.fmax.reduce(shifted, axis=1, keepdims=True)
    return top * shifted / np.where(span > 0, span, 1)


def make_trajectory_scorer(metric: str = "r", axis: int | None = None) -> Any:
    """A scorer for ``cross_val_score`` and ``GridSearchCV``.

    Parameters
    ----------
    metric : {"r", "rmse"}
        The error is negated, so that higher is better.
    axis : int, optional
        Score this axis alone.

    Returns
    -------
    callable
        ``scorer(estimator, X, y)``.
    """
    one_of(*_METRICS)("metric", metric)
    return make_scorer(_axis_score, greater_is_better=metric == "r", metric=metric, axis=axis)


_METRICS = {"r": trajectory_correlation, "rmse": trajectory_rmse}


def _axis_score(
    y_true: Any, y_pred: Any, *, metric: str, axis: int | None, sample_weight: Any = None
) -> float:
    scores = _METRICS[metric](
        y_true, y_pred, per_axis=axis is not None, sample_weight=sample_weight
    )
    return float(scores if axis is None else scores[axis])


#: Scores the mean per-trial r.
correlation_scorer = make_trajectory_scorer("r")
#: Scores the negated mean per-trial RMSE.
rmse_scorer = make_trajectory_scorer("rmse")


def _aligned(y_true: Any, y_pred: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both with 0 at missing samples, and the mask of the present ones."""
    true, pred = read_trajectories(y_true, name="y_true"), read_trajectories(y_pred, name="y_pred")
    if true.shape[::2] != pred.shape[::2] or abs(true.shape[1] - pred.shape[1]) > 1:
        raise ValueError(
            f"y_true has shape {true.shape} but y_pred has {pred.shape}. Both must be "
            "(n_trials, n_steps, n_axes), at the same step."
        )
    n_steps = min(true.shape[1], pred.shape[1])
    true, pred = true[:, :n_steps], pred[:, :n_steps]
    present = ~np.isnan(true)
    if not present.any():
        raise ValueError("y_true is NaN throughout, so there is nothing to score.")
    if np.isnan(pred[present]).any():
        raise ValueError("y_pred contains NaN where y_true has a value. Pass y_true first.")
    return np.where(present, true, 0), np.where(present, pred, 0), present


def _average(scores: np.ndarray, present: np.ndarray, per_axis: bool, sample_weight: Any) -> Any:
    weights = present.any(axis=1).astype(float)
    if sample_weight is not None:
        weights *= np.asarray(sample_weight, dtype=float)[:, None]
    total = weights.sum(axis=0)
    by_axis = (scores * weights).sum(axis=0) / np.where(total > 0, total, np.nan)
    return by_axis if per_axis else float(np.nanmean(by_axis))
