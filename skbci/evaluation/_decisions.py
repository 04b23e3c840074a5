"""Accuracy, time and information rate of early decisions."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import xlogy

from skbci.imagery import Action, Decision
from skbci.imagery.decision.episode import accuracy_of


def bits_per_minute(accuracy: Any, n_classes: int, seconds: Any) -> Any:
    """Information transfer rate (Wolpaw et al. 1998); 0 at or below chance.

    Parameters
    ----------
    accuracy : float or array-like
        From 0 to 1.
    n_classes : int
        Number of equally likely classes.
    seconds : float or array-like
        Time for one decision, with any pause that you want counted.

    Returns
    -------
    float or ndarray
        Bits per minute.
    """
    right = np.clip(accuracy, 1 / n_classes, 1)
    nats = np.log(n_classes) + xlogy(right, right) + xlogy(1 - right, (1 - right) / (n_classes - 1))
    return np.maximum(nats, 0) / np.log(2) * 60 / np.asarray(seconds)


def fixed_cutoffs(decision: Decision, y: Any) -> pd.DataFrame:
    """What the same windows give when all are averaged up to a fixed time.

    Parameters
    ----------
    decision : Decision
        From :meth:`~skbci.TSEWindowSelector.decide`.
    y : array-like of shape (n_trials,)
        The true labels.

    Returns
    -------
    DataFrame
        ``seconds`` and ``accuracy``, one row a window. The last is the mean over all windows.
    """
    accuracy = [
        _accuracy(decision, y, sums) for sums in decision.window_proba.cumsum(1).swapaxes(0, 1)
    ]
    return pd.DataFrame({"seconds": decision.window_time, "accuracy": accuracy})


def decision_report(decision: Decision, y: Any, pause: float = 0.0) -> pd.Series:
    """Accuracy, time and information rate together, beside their two baselines.

    Parameters
    ----------
    decision : Decision
        From :meth:`~skbci.TSEWindowSelector.decide`.
    y : array-like of shape (n_trials,)
        The true labels.
    pause : float
        Seconds between trials, counted in the information rate.

    Returns
    -------
    Series
        ``accuracy``, mean ``seconds`` to a decision, ``bits_per_minute``, the ``kept_share`` of
        windows, ``all_windows_accuracy``, and the ``cutoff_accuracy`` of a fixed cut-off at the
        same mean time. A trial with no usable signal counts as wrong.
    """
    accuracy = _accuracy(decision, y, decision.proba)
    seconds, cutoffs = decision.time.mean(), fixed_cutoffs(decision, y)
    return pd.Series(
        {
            "accuracy": accuracy,
            "seconds": seconds,
            "bits_per_minute": bits_per_minute(accuracy, len(decision.classes), seconds + pause),
            "kept_share": (decision.actions > Action.DISCARD).mean(),
            "all_windows_accuracy": cutoffs["accuracy"].iloc[-1],
            "cutoff_accuracy": np.interp(seconds, cutoffs["seconds"], cutoffs["accuracy"]),
        }
    )


def _accuracy(decision: Decision, y: Any, proba: np.ndarray) -> float:
    return accuracy_of(y, decision.classes[proba.argmax(axis=1)], decision.decided)
