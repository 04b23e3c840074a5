"""Keep a frozen decoder's fit to its own training trials away from the next stage.

``FrozenEstimator`` skips ``fit_transform``, so the next stage gets ``transform``'s output. That
output must stay causal, so its values are left alone, and the out-of-fold values ride along.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

_N_PROBES = 128
_SAME_TRIAL = 0.999


class InSample(np.ndarray):
    """Decoded trajectories, some of trials that the decoder was fitted on."""

    #: The same array, with those trials decoded by models that had not seen them.
    honest: np.ndarray | None = None

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        if isinstance(part, InSample) and self.honest is not None:
            part.honest = self.honest[key]
        return part

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _tagged, (np.array(self), self.honest)


def _tagged(decoded: np.ndarray, honest: np.ndarray | None) -> InSample:
    tagged = decoded.view(InSample)
    tagged.honest = honest
    return tagged


def out_of_fold(X: Any) -> Any:
    """X, with out-of-fold values for any trials that a frozen decoder had seen."""
    return X.honest if isinstance(X, InSample) and X.honest is not None else X


@dataclass(frozen=True)
class SeenTrials:
    """Fingerprints of a decoder's training trials, and their out-of-fold trajectories."""

    fingerprints: np.ndarray
    decoded: np.ndarray

    @classmethod
    def remember(cls, ersp: np.ndarray, decoded: np.ndarray) -> "SeenTrials":
        return cls(_fingerprints(ersp, decoded.shape[1]), decoded)

    def tag(self, ersp: np.ndarray, decoded: np.ndarray) -> np.ndarray:
        if decoded.shape[1:] != self.decoded.shape[1:]:
            return decoded
        likeness = _fingerprints(ersp, decoded.shape[1]) @ self.fingerprints.T
        seen = likeness.max(axis=1) > _SAME_TRIAL
        if not seen.any():
            return decoded
        honest = decoded.copy()
        honest[seen] = self.decoded[likeness[seen].argmax(axis=1)]
        return _tagged(decoded, honest)


def _fingerprints(ersp: np.ndarray, n_steps: int) -> np.ndarray:
    """Changes between columns at scattered places: a refitted baseline leaves them alone."""
    places = np.linspace(0, ersp[0].size - 1, _N_PROBES).astype(int)
    channel, row, _ = np.unravel_index(places, ersp.shape[1:])
    column = np.linspace(ersp.shape[3] - n_steps, ersp.shape[3] - 1, _N_PROBES).astype(int)
    changes = np.tanh(ersp[:, channel, row, column] - ersp[:, channel, row, column - 1])
    return changes / (np.linalg.norm(changes, axis=1, keepdims=True) + 1e-30)
