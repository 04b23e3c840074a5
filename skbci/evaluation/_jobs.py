"""Run independent fits in parallel, keeping each result so that a study can resume."""

import os
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

from skbci._core.validation.order import in_order
from ._cache import cached_results

Rows = list[dict[str, Any]]
Job = tuple[Callable[..., Rows], tuple[Any, ...]]
Folder = str | os.PathLike[str] | None


def run_jobs(
    jobs: Iterable[Job], n_jobs: int | None, cache: Folder, verbose: bool, total: int
) -> pd.DataFrame:
    """Join the jobs' rows. A job is found again by its data, parameters and code."""
    parallel = Parallel(n_jobs=n_jobs, return_as="generator")
    if cache is None:
        results = parallel(delayed(function)(*arguments) for function, arguments in jobs)
    else:
        results = cached_results(jobs, parallel, os.fspath(cache))
    shown = tqdm(results, total=total, desc="fits", disable=not verbose)
    return pd.DataFrame([row for rows in shown for row in rows])


def per_trial(values: Any, n_trials: int, name: str, default: Any) -> np.ndarray:
    column = np.full(n_trials, default) if values is None else np.asarray(values)
    if column.shape != (n_trials,) or pd.isna(column).any():
        raise ValueError(f"{name} must hold one value for each of the {n_trials} trials.")
    return column


def trials_by_day(subjects: np.ndarray, days: np.ndarray) -> dict[Any, list[np.ndarray]]:
    """Each subject's trial indices, a day at a time, earliest first."""
    return {
        subject: [
            np.flatnonzero((subjects == subject) & (days == day))
            for day in in_order(days[subjects == subject])
        ]
        for subject in in_order(subjects)
    }
