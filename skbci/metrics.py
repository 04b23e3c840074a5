"""Per-trial correlation and error of trajectories, as functions and as scorers.

scikit-learn's own regression scorers do not take 3-D targets. NaN, a mask or a code such as -999
in a target is a missing sample. Lengths may differ by one step, as they do with and without an
epoch's inclusive end.
One trajectory ``(n_steps, n_axes)`` must be passed as ``y[None]``; it is refused otherwise, as
are swapped axes.
"""

from typing import Any

import numpy as np
from sklearn.metrics import make_scorer

from ._core.rules import one_of, positive
from ._core.validation.outliers import without_codes, without_outliers
from ._core.validation.targets import read_trajectories

__all__ = [
    "correlation_scorer",
    "make_trajectory_scorer",
    "minmax_scale_trials",
    "rmse_scorer",
    "trajectory_correlation",
    "trajectory_rmse",
]

# So few values along a dimension are a hand's axes, and too few for a trajectory.
_SPATIAL_AXES = 3
# Fewer trials than this can look like a smooth series by chance.
_ENOUGH_ROWS = 50
# Variation this far below the values themselves is rounding, in any unit.
_ROUNDING = 1e-9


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
        varies = norm > _ROUNDING * np.linalg.norm(values, axis=1, keepdims=True)
        units.append(np.divide(centred, norm, out=np.zeros_like(centred), where=varies))
    return _average((units[0] * units[1]).sum(axis=1), present, per_axis, sample_weight)


def trajectory_rmse(
    y_true: Any, y_pred: Any, *, per_axis: bool = False, sample_weight: Any = None
) -> Any:
    """Root mean square error over time within each trial and axis, averaged over trials.

    Parameters
    ----------
    y_true, y_pred, per_axis, sample_weight
        As in :func:`trajectory_correlation`.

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
    (values,) = read_trials_of_steps(trajectories=trajectories)
    shifted = values - np.fmin.reduce(values, axis=1, keepdims=True)
    span = np.fmax.reduce(shifted, axis=1, keepdims=True)
    varies = span > _ROUNDING * np.fmax.reduce(np.abs(values), axis=1, keepdims=True)
    return positive("top", top) * shifted / np.where(varies, span, np.inf)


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
    # What fit has taken for missing is not scored either.
    y_true = without_outliers(read_trajectories(y_true, name="y_true")).reshape(np.shape(y_true))
    scores = _METRICS[metric](
        y_true, y_pred, per_axis=axis is not None, sample_weight=sample_weight
    )
    return float(scores if axis is None else scores[axis])


#: Scores the mean per-trial r.
correlation_scorer = make_trajectory_scorer("r")
#: Scores the negated mean per-trial RMSE.
rmse_scorer = make_trajectory_scorer("rmse")


def read_trials_of_steps(**given: Any) -> list[np.ndarray]:
    """Read each array as ``(n_trials, n_steps, n_axes)``, unless time lies on another axis."""
    arrays = [read_trajectories(values, name=name) for name, values in given.items()]
    flat = all(np.ndim(values) == 2 for values in given.values())
    for name, values in zip(given, arrays, strict=True):
        n_trials, n_steps, n_axes = values.shape
        many = n_trials > n_steps and n_trials >= _ENOUGH_ROWS
        time_first = many and _is_smooth(values, 0) and not _is_smooth(values, 1)
        if flat and (time_first or n_steps < min(n_trials, _SPATIAL_AXES + 1)):
            raise ValueError(
                f"{name} has shape {values.shape[:2]}, which looks like one trajectory of "
                f"{n_trials} steps, but would be read as {n_trials} trials. Pass {name}[None] for "
                f"one trial, or {name}[..., None] for trials of one axis."
            )
        if time_first and n_axes > 1:
            raise ValueError(
                f"{name} changes smoothly from trial to trial but not from step to step, so they "
                f"look swapped. Pass {name}.transpose(1, 0, 2), or shuffle trials that are sorted."
            )
        if n_axes > max(n_steps, _SPATIAL_AXES) and not _is_smooth(values, 1):
            raise ValueError(
                f"{name} has {n_steps} steps of {n_axes} axes, so they look swapped. Pass "
                f"(n_trials, n_steps, n_axes), for example {name}.transpose(0, 2, 1)."
            )
    return arrays


def _is_smooth(values: np.ndarray, axis: int) -> bool:
    """Whether most changes along an axis keep their direction. A third do in unrelated values."""
    signs = np.sign(np.diff(np.moveaxis(values, axis, 0), axis=0))
    turns = signs[1:] * signs[:-1]
    return bool((turns > 0).sum() > 1.5 * (turns < 0).sum())


def _aligned(y_true: Any, y_pred: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both with 0 at missing samples, and the mask of the present ones."""
    true, pred = read_trials_of_steps(y_true=y_true, y_pred=y_pred)
    if true.shape[::2] != pred.shape[::2] or abs(true.shape[1] - pred.shape[1]) > 1:
        raise ValueError(
            f"y_true has shape {true.shape} but y_pred has {pred.shape}. Both must be "
            "(n_trials, n_steps, n_axes), at the same step."
        )
    n_steps = min(true.shape[1], pred.shape[1])
    true, pred = without_codes(true[:, :n_steps]), pred[:, :n_steps]
    present = ~np.isnan(true)
    if not present.any():
        raise ValueError("y_true is NaN throughout, so there is nothing to score.")
    if np.isnan(pred[present]).any():
        raise ValueError("y_pred contains NaN where y_true has a value. Pass y_true first.")
    return np.where(present, true, 0), np.where(present, pred, 0), present


def _average(scores: np.ndarray, present: np.ndarray, per_axis: bool, sample_weight: Any) -> Any:
    weights = present.any(axis=1).astype(float)
    if sample_weight is not None:
        given = np.asarray(sample_weight, dtype=float)
        if given.shape != (len(weights),) or not (given >= 0).all() or not given.any():
            raise ValueError(
                f"sample_weight must hold a weight for each of the {len(weights)} trials, none "
                "negative and not all 0."
            )
        weights *= given[:, None]
    total = weights.sum(axis=0)
    by_axis = (scores * weights).sum(axis=0) / np.where(total > 0, total, np.nan)
    return by_axis if per_axis else float(np.nanmean(by_axis))
