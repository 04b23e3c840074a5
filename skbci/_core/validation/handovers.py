"""Check what one stage of the trajectory pipeline hands to the next."""

from typing import Any

import numpy as np

from skbci._core.arrays import as_real_array, check_finite
from .eeg import is_epochs


def read_ersp(
    X: Any, context: int, n_steps: int | None = None, rows: tuple[int, ...] | None = None
) -> np.ndarray:
    """Return ``(n_trials, n_channels, n_freqs, n_columns)``, with ``rows`` as its middle axes."""
    ersp = None if is_epochs(X) else as_real_array(X)
    if ersp is None or ersp.ndim != 4 or 0 in ersp.shape:
        found = "raw EEG" if ersp is None or ersp.ndim == 3 else f"shape {ersp.shape}"
        raise ValueError(
            f"X must be an ERSP, (n_trials, n_channels, n_freqs, n_columns); got {found}. "
            "Reshape your data with an ERSPTransformer placed before this step in a Pipeline."
        )
    if rows is not None and ersp.shape[1:3] != rows:
        raise ValueError(
            f"X has {ersp.shape[1]} channels and {ersp.shape[2]} frequencies, but fit saw "
            f"{rows[0]} and {rows[1]}. Use the same channels and the same ERSPTransformer."
        )
    n_columns = ersp.shape[3]
    if n_columns <= context or n_steps not in (None, n_columns - context):
        raise ValueError(
            f"X has {n_columns} columns, but needs context={context} plus "
            f"{n_steps or 'one or more'} steps. Give ERSPTransformer the same context, and fit "
            "it with y (a Pipeline does) so that it takes its step from the targets."
        )
    check_finite(ersp)
    return ersp


def read_decoded(X: Any, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """Return decoded trajectories ``(n_trials, n_steps, n_axes)`` that end in ``shape``."""
    decoded = None if is_epochs(X) else as_real_array(X)
    if decoded is None or decoded.ndim != 3 or 0 in decoded.shape:
        found = "Epochs" if decoded is None else f"shape {decoded.shape}"
        raise ValueError(
            f"X must hold decoded trajectories, (n_trials, n_steps, n_axes); got {found}. "
            "Reshape your data (one axis is X[..., None]), or put a decoder before this step."
        )
    if shape is not None and decoded.shape[-len(shape) :] != shape:
        raise ValueError(
            f"X has shape {decoded.shape}, but must end in {shape}, as the targets do. It takes "
            "a decoder's output, (n_trials, n_steps, n_axes), and not EEG."
        )
    if not np.isfinite(decoded).all():
        trial, _, axis = np.argwhere(~np.isfinite(decoded))[0]
        raise ValueError(
            f"X contains NaN or infinity, first in trial {trial}, axis {axis}. Fill in the "
            "decoded trajectory, and mark missing samples in y alone."
        )
    return np.asarray(decoded, dtype=float)
