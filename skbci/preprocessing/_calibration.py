"""Move the aligner's reference only as far as a calibration warrants."""

from dataclasses import dataclass

import numpy as np

from skbci._core.signal.artefacts import clean_trials
from ._class_mix import ClassPatterns
from ._tangent import to_matrix, to_vectors

#: Among fewer trials, no majority tells an artefact from a changed recording.
ENOUGH_TRIALS = 3
# So few move the reference by at most this share of a trial's usual distance from it.
_STEP = 0.25
# A trial is left out if its strongest source has this many times the power usual among them.
_BURST = 3.0
# Means that lie this many times as far apart as by chance, in squares, show a changed recording.
_CHANGED = 2.0
_COMPLETE_TRIALS = 20


@dataclass(frozen=True)
class Calibration:
    """Later trials, and the reference that held before them."""

    before: np.ndarray  # (n_channels, n_channels)
    matrices: np.ndarray  # (n_trials, n_channels, n_channels)
    #: (n_trials, n_classes): whether a trial is of a class; all False without a label.
    members: np.ndarray

    @property
    def is_complete(self) -> bool:
        return len(self.matrices) >= _COMPLETE_TRIALS

    def after(self, earlier: "Calibration | None", patterns: ClassPatterns) -> "Calibration":
        """Joined to ``earlier``, unless it shows another recording or needs no more trials.

        Followed a few at a time, trials of one class would add up to a drift.
        """
        if earlier is None or self.is_complete:
            return self
        gap = to_vectors(self.matrices.mean(axis=0), earlier.matrices.mean(axis=0))
        chance = patterns.noise.sum() * (1 / len(self.matrices) + 1 / len(earlier.matrices))
        if len(self.matrices) >= ENOUGH_TRIALS and gap @ gap > _CHANGED * chance:
            return self
        matrices = np.concatenate([earlier.matrices, self.matrices])
        return Calibration(earlier.before, matrices, np.vstack([earlier.members, self.members]))

    def reference(self, patterns: ClassPatterns, metric: str) -> np.ndarray:
        """The trials' mean, less what artefacts, their mix of classes and chance explain."""
        from pyriemann.geometry.base import invsqrtm, sqrtm  # pyRiemann loads matplotlib
        from pyriemann.geometry.mean import gmean

        whitener = invsqrtm(gmean(self.matrices, metric="logeuclid"))
        strongest = np.linalg.eigvalsh(whitener @ self.matrices @ whitener)[:, -1:]
        calm = clean_trials(strongest, 0, ratio=_BURST)
        found, members = gmean(self.matrices[calm], metric=metric), self.members[calm]

        if members.any(axis=1).all():
            mix = members.mean(axis=0)
        else:
            vectors = to_vectors(self.matrices[calm], found)
            mix = patterns.likely_mix(to_vectors(found, self.before), vectors)
        # The inverse of the one symmetric whitener that takes the trials to where that mix lay.
        target, root = _aligned_mean(patterns, mix, len(found), metric), sqrtm(found)
        colouring = root @ invsqrtm(root @ target @ root) @ root
        shift = to_vectors(colouring @ colouring, self.before)

        # As James-Stein, for the power and for the shape, but steeper: a wander should be ignored
        # altogether, and a new person followed all the way.
        chances = _CHANGED * (patterns.noise / len(members) + patterns.wander)
        for part, chance in zip(np.split(shift, [1]), chances, strict=True):
            size = part @ part
            part *= 1 - (chance / size) ** 2 if size > chance else 0
        limit, length = _STEP * np.sqrt(patterns.noise.sum()), np.linalg.norm(shift)
        if len(self.matrices) < ENOUGH_TRIALS and length > limit:
            shift *= limit / length
        return to_matrix(shift, self.before)


def _aligned_mean(
    patterns: ClassPatterns, mix: np.ndarray, n_channels: int, metric: str
) -> np.ndarray:
    """The mean covariance of a mix of classes, where the training mix is white."""
    from pyriemann.geometry.base import invsqrtm
    from pyriemann.geometry.mean import gmean

    classes = np.array([to_matrix(mean, np.eye(n_channels)) for mean in patterns.means])
    whitener = invsqrtm(gmean(classes, metric=metric, sample_weight=patterns.shares))
    return whitener @ gmean(classes, metric=metric, sample_weight=mix) @ whitener
