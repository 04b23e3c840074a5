"""Follow the offset of the scores from trial to trial, with or without labels.

A shift towards one class is either drift or a run of that class. So there is a Kalman filter for
each account: mixed classes, mixed classes after a jump, or a run of each class. They are weighed by
how well they explain the trials (interacting multiple models).
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

# Variances, in units of a trial's score: of a new recording's offset, its usual step, and a jump.
_NEW_RECORDING, _STEP, _JUMP = 0.15, 0.003, 3.0
# The chances that a recording opens with a run of one class, that one starts, and that it ends.
_OPENS, _STARTS, _ENDS = 0.5, 0.01, 0.03
# Likewise for a jump, which ends once the offset has settled.
_OPENS_FAR, _JUMPS, _SETTLES = 0.02, 0.001, 0.1
_MIXED, _JUMPED, _RUNS = 0, 1, slice(2, None)
# Student's t, so that a wild trial moves little.
_DEGREES = 8.0
# In a run, an error in the class's usual score passes for drift, so each trial counts for less.
_RUN_NOISE = 3.0


@dataclass(frozen=True)
class Drift:
    """Each has a row for each account."""

    chances: np.ndarray
    offsets: np.ndarray  # (n_accounts, n_stages, n_classes)
    variances: np.ndarray
    #: The offsets to act on. In a run they stay as they were, since drift cannot be told from a
    #: stronger or weaker effect of that class.
    trusted: np.ndarray

    @classmethod
    def start(cls, n_stages: int, n_classes: int, known_variance: float) -> Self:
        chances = np.r_[1 - _OPENS - _OPENS_FAR, _OPENS_FAR, np.full(n_classes, _OPENS / n_classes)]
        variances = np.full(len(chances), _NEW_RECORDING + known_variance)
        variances[_JUMPED] += _JUMP
        offsets = np.zeros((len(chances), n_stages, n_classes))
        return cls(chances, offsets, variances, offsets)

    @property
    def offset(self) -> np.ndarray:
        """``(n_stages, n_classes)``."""
        return np.tensordot(self.chances, self.trusted, 1)

    def less(self, offset: np.ndarray) -> Self:
        return replace(self, offsets=self.offsets - offset, trusted=self.trusted - offset)

    def after(
        self,
        scores: np.ndarray,
        means: np.ndarray,
        masses: np.ndarray,
        noise: float,
        code: int | None,
    ) -> "Drift":
        """Take one trial's ``scores`` ``(n_stages, n_classes)``, whose class may be known.

        ``means`` are each class's usual scores, ``masses`` the stages' shares in the trial (0 for
        those that it did not reach), and ``noise`` the variance of its score within a class.
        """
        n_classes = len(means)
        moves, steps = np.zeros((2, n_classes + 2, n_classes + 2))
        # Rows are the next account, and columns the last.
        moves[_RUNS, _MIXED], moves[_MIXED, _RUNS] = _STARTS / n_classes, _ENDS
        moves[_JUMPED, _MIXED], moves[_MIXED, _JUMPED] = _JUMPS, _SETTLES
        steps[_JUMPED, _MIXED] = _JUMP
        flows = (moves + np.diag(1 - moves.sum(axis=0))) * self.chances
        now = _merged(flows, self.offsets[None], self.variances + steps + _STEP, masses)
        classes = np.r_[np.full((2, n_classes), 1 / n_classes), np.eye(n_classes)]
        if code is not None:
            classes = classes * (np.arange(n_classes) == code)
        # From here on, the axes start with account and class.
        errors = (scores - now.offsets[:, None] - means) * (masses > 0)[:, None]
        total, n_free = now.variances[:, None] + noise, n_classes - 1
        misfit = n_free * np.square(masses @ errors).mean(axis=-1) / total
        fit = -n_free / 2 * np.log(total) - (_DEGREES + n_free) / 2 * np.log1p(misfit / _DEGREES)
        trusted_noise = noise * (_DEGREES + misfit) / (_DEGREES + n_free)
        trusted_noise[_RUNS] *= _RUN_NOISE
        gains = now.variances[:, None] / (now.variances[:, None] + trusted_noise)
        chances = now.chances[:, None] * (classes + 1e-12) * special.softmax(fit)
        offsets = now.offsets[:, None] + gains[..., None, None] * errors
        new = _merged(chances, offsets, now.variances[:, None] * (1 - gains), masses)
        held = np.tensordot(flows / flows.sum(axis=1, keepdims=True), self.trusted, 1)
        return replace(new, trusted=np.r_[new.offsets[: _RUNS.start], held[_RUNS]])


def _merged(
    chances: np.ndarray, offsets: np.ndarray, variances: np.ndarray, masses: np.ndarray
) -> Drift:
    """One Gaussian for each account, from a mixture along the second axis."""
    chances = chances + 1e-300
    shares = chances / chances.sum(axis=1, keepdims=True)
    mean = (shares[..., None, None] * offsets).sum(axis=1)
    scatter = np.square(masses @ (offsets - mean[:, None])).mean(axis=-1)
    variances = (shares * (variances + scatter)).sum(axis=1)
    return Drift(chances.sum(axis=1) / chances.sum(), mean, variances, mean)
