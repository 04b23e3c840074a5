"""All that the linear model knows, from which its weights follow, and how a trial changes it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .blend import Blend, Shares, candidates
from .drift import Drift
from .space import Space, activity_of, class_targets

_QUALITY_RANGE = (0.1, 0.95)
# Older trials fade once there are this many, so that learning never stops.
_MEMORY = 300
# Labelled trials of one class that may wait for the other classes.
_MOST_WAITING = 4
_MEAN_RATE = 0.15
# A trial this many times as far from the mean as the last ones, in squares, is an artefact.
_FAR = 3.0
# Features vary together, so they count as this share of as many independent ones.
_INDEPENDENT = 0.25


@dataclass(frozen=True)
class Paths:
    """Held-out trials' scores, ``(n_trials, n_tiles, n_classes + 1)`` with the activity last."""

    scores: np.ndarray
    codes: np.ndarray

    @property
    def window_variance(self) -> float:
        """Of a window's score, where a trial's is 1."""
        scores = self.scores[..., :-1]
        return float((np.square(scores).mean() + 1e-9) / (np.square(scores.mean(1)).mean() + 1e-9))

    @property
    def course(self) -> np.ndarray:
        """``(n_tiles,)``: how the class's effect runs through a trial, with a mean of 1."""
        targets = class_targets(self.scores.shape[-1] - 1)[self.codes]
        effect = np.einsum("ntk,nk->t", self.scores[..., :-1], targets) / targets.size
        # With few trials or a weak effect, the course is taken to be flat.
        effect = effect.clip(0) + len(targets) ** -0.5
        return effect / effect.mean()


@dataclass(frozen=True)
class Learner:
    """Shapes are those of :mod:`.space`. Its size does not grow with the trials that it sees."""

    space: Space
    mean: np.ndarray
    #: ``(n_bands,)``: of a feature, within a person's day.
    variance: np.ndarray
    #: The prior's weights, and the ridge's on all own trials and on the last day's.
    prior: np.ndarray
    own: np.ndarray
    recent: np.ndarray
    n_own: float
    blend: Blend
    paths: Paths
    drift: Drift
    #: The mean square of the last trials' features, in units of ``variance``.
    distance: float
    waiting: np.ndarray
    waiting_codes: np.ndarray

    def weights(self, *, recentred: bool = False) -> tuple[np.ndarray, Shares]:
        """Weights whose score for a whole trial has a mean square of 1, and how they were mixed."""
        listed = self._candidates()
        solved = self.blend.solve(listed, self.n_own, recentred=recentred)
        return np.tensordot(solved.shares, listed, 1), solved

    def readout(self, temperature: float) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients ``(n_stages, n_classes + 1, n)`` and intercepts; activity comes last."""
        weights = self.weights()[0]
        activity = activity_of(weights, self.variance)
        rows = np.concatenate([temperature * weights, activity + np.zeros_like(weights[:1])])
        offset = np.einsum("ksbf,sbf->sk", rows, self.mean)
        offset[:, :-1] += temperature * self.drift.offset
        # Activity is measured from one level, so that it can be compared across the trial.
        offset[:, -1] = offset[:, -1].mean()
        return rows.swapaxes(0, 1).reshape(*offset.shape, -1).astype(np.float32), -offset

    def temperature(self) -> float:
        """What turns a window's scores into log odds, were they normal within each class."""
        quality, variance = (
            np.clip(self.weights()[1].quality, *_QUALITY_RANGE),
            self.paths.window_variance,
        )
        return float(quality * np.sqrt(len(self.own) - 1) / (variance - quality**2))

    def after(self, by_tile: np.ndarray, code: int | None) -> Self:
        """Learn from one trial's first tiles."""
        space = self.space
        reached = space.stages <= space.tiles[len(by_tile) - 1]
        vector = np.where(reached[:, None, None], space.by_stage(by_tile[None])[0], self.mean)
        distance = float((np.square(vector - self.mean)[reached] / self.variance[:, None]).mean())
        # A lasting change raises the limit, and is followed after a trial or two.
        limit = _FAR * max(1.0, self.distance)
        learner = replace(self, distance=(3 * self.distance + min(distance, 2 * limit)) / 4)
        if distance > limit:
            return learner
        learner = learner._drifted(vector, reached, len(by_tile), code)
        return learner if code is None else learner._taught(vector, code)

    def _candidates(self) -> np.ndarray:
        return candidates(self.space, self.variance, self.prior, self.own, self.recent)

    def _drifted(
        self, vector: np.ndarray, reached: np.ndarray, n_tiles: int, code: int | None
    ) -> Self:
        (weights, solved), space = self.weights(), self.space
        quality = np.clip(solved.quality, *_QUALITY_RANGE)
        course = space.by_stage(self.paths.course[None])[0]
        means = quality * course[:, None] * class_targets(len(weights))[:, None]
        noise = (1 - quality**2) * len(space.tiles) / n_tiles
        masses = space.masses * reached / (space.masses @ reached)
        scores = np.einsum("ksbf,sbf->sk", weights, vector - self.mean)
        return replace(self, drift=self.drift.after(scores, means, masses, noise, code))

    def _taught(self, vector: np.ndarray, code: int) -> Self:
        """Weights learn only from one trial of each class together, where drift cancels."""
        vectors, codes = np.r_[self.waiting, vector[None]], np.r_[self.waiting_codes, code]
        present, oldest = np.unique(codes, return_index=True)
        if len(present) == len(self.own):
            learner, spent = self._contrasted(vectors[oldest]), oldest
        else:
            learner, spent = self, np.flatnonzero(codes == code)[:-_MOST_WAITING]
        waiting, waiting_codes = (np.delete(own, spent, axis=0) for own in (vectors, codes))
        return replace(learner, waiting=waiting, waiting_codes=waiting_codes)

    def _contrasted(self, vectors: np.ndarray) -> Self:
        """One step of recursive ridge regression, as if all directions were known equally well."""
        space, targets, middle = self.space, class_targets(len(vectors)), vectors.mean(axis=0)
        weighed = (vectors - self.mean) * space.masses[:, None, None]
        scores = np.tensordot(weighed, self._candidates(), ((1, 2, 3), (2, 3, 4)))
        blend = self.blend.within(_MEMORY).after(scores, targets, np.ones(len(targets)))
        contrasts = vectors - middle
        duals = space.dual(contrasts, self.variance)
        doubt = 1 / (1 + min(self.n_own, _MEMORY) / (_INDEPENDENT * self.mean.size))
        errors = targets - np.tensordot(contrasts, self.own, ((1, 2, 3), (1, 2, 3)))
        step = doubt / (1 + doubt * np.vdot(duals, contrasts) / (len(vectors) - 1))
        change = np.tensordot((step * errors.T).astype(np.float32), duals, 1)
        # The mean follows, so that new weights bring no offset of their own.
        move = _MEAN_RATE * (middle - self.mean)
        drift = self.drift.less(np.einsum("ksbf,sbf->sk", self.weights()[0], move))
        own, n_own = self.own + change, self.n_own + len(vectors)
        return replace(self, own=own, n_own=n_own, blend=blend, mean=self.mean + move, drift=drift)
