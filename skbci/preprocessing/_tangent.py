"""Covariances as tangent vectors: the overall power first, then the shape."""

import numpy as np


def to_vectors(matrices: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """``(..., n_channels, n_channels)`` to ``(..., 1 + n_channels * (n_channels + 1) / 2)``."""
    from pyriemann.geometry.base import invsqrtm, logm  # pyRiemann loads matplotlib
    from pyriemann.geometry.tangentspace import upper

    whitener = invsqrtm(reference)
    vectors, axis = upper(logm(whitener @ matrices @ whitener)), _power_axis(len(reference))
    power = vectors @ axis[:, None]
    return np.concatenate([power, vectors - power * axis], axis=-1)


def to_matrix(vector: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Undo :func:`to_vectors` for one vector."""
    from pyriemann.geometry.base import expm, sqrtm
    from pyriemann.geometry.tangentspace import unupper

    root = sqrtm(reference)
    return root @ expm(unupper(vector[1:] + vector[0] * _power_axis(len(reference)))) @ root


def squared_sizes(vectors: np.ndarray) -> np.ndarray:
    """``(..., 2)``: of the power and of the shape."""
    return np.add.reduceat(vectors**2, [0, 1], axis=-1)


def _power_axis(n_channels: int) -> np.ndarray:
    return np.eye(n_channels)[np.triu_indices(n_channels)] / np.sqrt(n_channels)
