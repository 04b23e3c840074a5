"""Check labels, trajectories and the groups that trials belong to."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from skbci._core.arrays import as_real_array
from .order import in_order
from .outliers import without_outliers

_SHAPE = "(n_trials, n_steps, n_axes)"


def read_labels(y: Any, n_trials: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes and each trial's index into them."""
    classes, codes = np.unique(read_label_column(y, n_trials), return_inverse=True)
    if len(classes) < 2:
        raise ValueError(
            f"y has only one class, {classes[0]}. Pass trials of at least two classes."
        )
    return classes, codes


def read_label_column(y: Any, n_trials: int) -> np.ndarray:
    _require(y)
    if np.ma.is_masked(y):
        raise ValueError("y has masked labels. Drop the unlabelled trials.")
    labels = column_or_1d(y, warn=True)
    _check_count("y", len(labels), n_trials)
    if labels.dtype == object:
        if any(label is None or label != label for label in labels):
            raise ValueError("y has missing labels. Drop the unlabelled trials.")
        labels = np.array(labels.tolist())
    check_classification_targets(labels)
    return labels


def read_trajectories(y: Any, n_trials: int | None = None, name: str = "y") -> np.ndarray:
    """Return float ``(n_trials, n_steps, n_axes)``; a 2-D array is one axis. NaN is kept."""
    _require(y)
    values = np.asarray(as_real_array(y, name), dtype=float)
    if values.ndim not in (2, 3) or 0 in values.shape:
        raise ValueError(
            f"{name} must hold trajectories, {_SHAPE}; got shape {values.shape}. "
            "Reshape your data; one axis may be (n_trials, n_steps)."
        )
    if n_trials is not None:
        _check_count(name, len(values), n_trials)
    if np.isinf(values).any():
        raise ValueError(f"{name} contains infinity. Mark missing samples of a target with NaN.")
    return np.atleast_3d(values)


def read_training_targets(y: Any, n_trials: int | None) -> np.ndarray:
    """As ``read_trajectories``, for targets that a model is to learn from. Outliers become NaN."""
    targets = read_trajectories(y, n_trials)
    if targets.shape[2] > max(targets.shape[1], 3):
        raise ValueError(
            f"y has {targets.shape[1]} steps of {targets.shape[2]} axes, so they look swapped. "
            f"Pass {_SHAPE}, for example y.transpose(0, 2, 1)."
        )
    if (empty := np.isnan(targets).all(axis=(0, 1))).any():
        raise ValueError(f"Axis {empty.argmax()} of y is NaN throughout. Leave that axis out.")
    return without_outliers(targets)


def read_groups(groups: Any, n_trials: int, name: str = "subjects") -> np.ndarray | None:
    """Return one integer code a trial, or None where there are no groups."""
    if groups is None:
        return None
    labels = column_or_1d(groups)
    if np.ma.is_masked(groups) or any(label is None or label != label for label in labels):
        raise ValueError(f"{name} has missing values. Give one for each trial.")
    _check_count(name, len(labels), n_trials)
    return np.unique(labels, return_inverse=True)[1]


def read_days(days: Any, n_trials: int) -> np.ndarray | None:
    """As :func:`read_groups`, with later days numbered higher."""
    if (codes := read_groups(days, n_trials, "days")) is None:
        return None
    labels = column_or_1d(days)
    ordered = np.array(in_order(labels), dtype=labels.dtype)
    return np.argsort(ordered)[codes]


def read_weights(sample_weight: Any, n_trials: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_trials)
    weights = as_real_array(sample_weight, "sample_weight").astype(float)
    weights = np.full(n_trials, weights) if weights.ndim == 0 else weights
    if weights.shape != (n_trials,) or not np.isfinite(weights).all() or weights.min() < 0:
        raise ValueError(
            f"sample_weight must hold a number from 0 up for each of the {n_trials} trials."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero. Give some trials a weight.")
    return weights / weights.max()


def _require(y: Any) -> None:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")


def _check_count(name: str, found: int, n_trials: int) -> None:
    if found != n_trials:
        raise ValueError(
            f"X has {n_trials} trials but {name} has {found}: inconsistent numbers of samples. "
            "Put trials first in both; if Epochs dropped some, index by epochs.selection."
        )
