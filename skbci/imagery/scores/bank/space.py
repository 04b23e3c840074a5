"""Where the features lie in a trial and in the spectrum, and what is done to weights on them.

Vectors are ``(..., n_stages, n_bands, n_features)``, and weights have classes before those axes.
"""

import math
from dataclasses import dataclass

import numpy as np

# Each stage's weights are those of the whole trial, plus a change this much smaller.
_CHANGE = 0.5


def shares_of(points: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """``(n_points, n_knots)`` weights that interpolate; points past the ends stay at them."""
    return np.column_stack([np.interp(points, knots, row) for row in np.eye(len(knots))])


@dataclass(frozen=True)
class Space:
    """The windows that stand for a trial, the stages between which weights blend, and the bands."""

    #: Starts, in samples. Windows between the tiles would add cost and no news.
    tiles: np.ndarray
    stages: np.ndarray
    #: ``(n_bands, 2)`` in Hz.
    edges: np.ndarray
    #: Whether power that changes on all channels and bands alike is left out.
    ignores_level: bool
    sharpens: bool

    @property
    def shares(self) -> np.ndarray:
        """``(n_tiles, n_stages)``."""
        return shares_of(self.tiles, self.stages).astype(np.float32)

    @property
    def masses(self) -> np.ndarray:
        """Each stage's share in the mean over a trial's windows."""
        return self.shares.mean(axis=0)

    def by_stage(self, by_tile: np.ndarray) -> np.ndarray:
        """``(n, n_tiles, ...)`` to the means around each stage, which the first tiles may miss."""
        shares = self.shares[: by_tile.shape[1]]
        return _mixed((shares / shares.sum(axis=0).clip(1e-9)).T, by_tile)

    def levelled(self, vectors: np.ndarray) -> np.ndarray:
        """Take out, in place, what all bands and channels share, if that is to be ignored."""
        if self.ignores_level:
            diagonal = np.equal(*np.triu_indices(math.isqrt(2 * vectors.shape[-1])))
            vectors[..., diagonal] -= vectors[..., diagonal].mean(axis=(-2, -1), keepdims=True)
        return vectors

    def dual(self, vectors: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The weights that ``vectors`` suggest. A usual vector times its own dual is about 1."""
        n_stages = len(self.stages)
        tied = _CHANGE**2 * np.eye(n_stages) + (1 - _CHANGE**2) / n_stages
        tied *= 2 / (np.trace(tied) + tied.sum()) / vectors[0, 0].size
        return _mixed(tied.astype(np.float32), vectors) / variance[:, None]

    def sharpened(self, weights: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """Cube the weights as matrices.

        Imagery changes a few sources, so the true weights have few large eigenvalues, while
        estimation noise spreads over all of them. Cubing keeps the first and mutes the second.
        """
        from pyriemann.geometry.tangentspace import unupper, upper  # pyRiemann loads matplotlib

        if not self.sharpens:
            return weights
        spread = np.sqrt(variance)[:, None]
        matrices = unupper(unit(weights, variance) * spread)
        return self.levelled(upper(matrices @ matrices @ matrices) / spread)


def unit(weights: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Scaled so that features which varied independently would give scores of about 1."""
    size = np.sqrt(
        np.einsum("ksbf,ksbf,b->", weights, weights, variance, dtype=float) / len(weights)
    )
    return (weights / (size or 1)).astype(np.float32)


def activity_of(weights: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """``(n_bands, n_features)``: adds up the log power of the sources that the classes contrast."""
    from pyriemann.geometry.tangentspace import unupper, upper

    matrices = unupper(weights * np.sqrt(variance)[:, None])
    emphasis = (matrices @ matrices).sum(axis=(0, 1))
    return upper(emphasis / (np.trace(emphasis, axis1=1, axis2=2).sum() + 1e-30))


def class_targets(n_classes: int) -> np.ndarray:
    """A row for each class, of mean 0 and mean square 1."""
    return (n_classes * np.eye(n_classes) - 1) / np.sqrt(n_classes - 1)


def _mixed(mixing: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Mix along the second axis."""
    mixed = mixing @ values.reshape(*values.shape[:2], -1)
    return mixed.reshape(len(values), len(mixing), *values.shape[2:])
