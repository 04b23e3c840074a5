"""Plain arrays of real numbers, and blocks of their trials."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

_BLOCK_VALUES = 2**20


def as_real_array(X: Any, name: str = "X") -> np.ndarray:
    """An array of real numbers, without copying one that already is. Masked values become NaN."""
    if sparse.issparse(X):
        raise TypeError(f"Sparse input is not supported. Pass {name} as a dense array.")
    try:
        has_masks = np.ma.isMaskedArray(X) or (
            isinstance(X, list | tuple) and any(map(np.ma.isMaskedArray, X))
        )
        data = np.ma.asarray(X) if has_masks else np.asarray(X)
    except ValueError as error:
        raise ValueError(
            f"The trials of {name} differ in shape. Crop them to one length, or pad them "
            "(targets with NaN)."
        ) from error
    if data.dtype.kind == "c":
        raise ValueError(f"Complex data not supported. Pass real-valued {name}.")
    if np.ma.is_masked(data):
        return np.ma.filled(data.astype(float), np.nan)
    return np.asarray(data, dtype=None if data.dtype.kind in "fiu" else float)


def ranges(data: np.ndarray) -> np.ndarray:
    """Peak to peak over time; 0 where that is only the rounding of an offset."""
    low, high = data.min(axis=-1).astype(float), data.max(axis=-1).astype(float)
    return np.where(high - low > 1e-11 * np.abs(high), high - low, 0)


def check_finite(data: np.ndarray, names: tuple[str, ...] | None = None) -> None:
    for block in trial_blocks(data):
        finite = np.isfinite(data[block])
        if not finite.all():
            trial, channel = np.argwhere(~finite)[0][:2]
            raise ValueError(
                f"X contains masked values, NaN or infinity, first in trial {block.start + trial}, "
                f"channel {names[channel] if names else channel}. Drop that trial or interpolate "
                "the gap; write a lost channel as zeros."
            )


def blocks(n_items: int, item_size: float) -> Iterator[slice]:
    """Slices that stay cache-sized when each item takes ``item_size`` values."""
    size = max(1, int(_BLOCK_VALUES / max(1.0, item_size)))
    return (slice(start, start + size) for start in range(0, n_items, size))


def trial_blocks(data: Any, growth: float = 1.0) -> Iterator[slice]:
    """:func:`blocks` of trials that each grow ``growth``-fold."""
    return blocks(len(data), growth * math.prod(data.shape[1:]))
