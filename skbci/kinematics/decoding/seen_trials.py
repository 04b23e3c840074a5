"""Recognise a decoder's training trials, so that its fit to them never reaches the next stage.

``FrozenEstimator`` skips ``fit_transform``, so the next stage gets ``transform``'s output.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics.pairwise import cosine_similarity

_N_PROBES = 128
# Fewer could match by chance.
_FEWEST_PROBES = 12
_SAME_TRIAL = 0.995


@dataclass(frozen=True)
class SeenTrials:
    """Fingerprints of a decoder's training trials, and their out-of-fold trajectories."""

    fingerprints: np.ndarray
    decoded: np.ndarray

    @classmethod
    def remember(cls, ersp: np.ndarray, decoded: np.ndarray) -> "SeenTrials":
        n_steps = decoded.shape[1]
        return cls(_changes(ersp, ersp.shape[3] - n_steps, n_steps), decoded)

    def out_of_fold(self, ersp: np.ndarray, decoded: np.ndarray) -> np.ndarray:
        """``decoded``, with the stored values for the trials seen, also cropped or extended."""
        n_steps = min(decoded.shape[1], self.decoded.shape[1])
        changes = _changes(ersp, ersp.shape[3] - decoded.shape[1], self.decoded.shape[1])
        likeness = cosine_similarity(changes, self.fingerprints[:, : changes.shape[1]])
        telling = np.count_nonzero(changes, axis=1) >= _FEWEST_PROBES
        seen = telling & (likeness.max(axis=1) > _SAME_TRIAL)
        decoded[seen, :n_steps] = self.decoded[likeness[seen].argmax(axis=1), :n_steps]
        return decoded


def _changes(ersp: np.ndarray, context: int, n_steps: int) -> np.ndarray:
    """Changes between columns at scattered places: a refitted baseline leaves them alone.

    The places are those for trials of ``n_steps``, in order of time, as far as ``ersp`` goes.
    """
    shape = (*ersp.shape[1:3], context + n_steps)
    channel, row, _ = np.unravel_index(
        np.linspace(0, np.prod(shape) - 1, _N_PROBES).astype(int), shape
    )
    column = np.linspace(context, shape[2] - 1, _N_PROBES).astype(int)
    channel, row, column = (index[column < ersp.shape[3]] for index in (channel, row, column))
    return np.tanh(ersp[:, channel, row, column] - ersp[:, channel, row, column - 1])
