"""Tell how much of a calibration's shift comes from the classes that it happens to hold."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import special

from ._tangent import squared_sizes

# Keeps trials that do not vary at all from dividing by zero.
_TINY = 1e-12
_MIXES = 128
# About as long as a calibration.
_BLOCK_TRIALS = 20
# On another day or head, a class's trials may scatter by any of these times as much.
_SCATTER_SCALES = 2.0 ** np.arange(-2, 5)


@dataclass(frozen=True)
class ClassPatterns:
    """How the training trials' covariances vary, as tangent vectors at their domain's reference.

    A vector's first entry is the overall power, and the rest is its shape. Only the shape tells
    of the class, because any day may bring another gain.
    """

    classes: np.ndarray
    #: (n_classes,): each class's share of the trials.
    shares: np.ndarray
    #: (n_classes, n_entries): each class's mean, as far as it holds on other trials.
    means: np.ndarray
    #: (n_entries - 1, n_classes - 1): they read the class from the shape.
    filters: np.ndarray
    #: (n_classes - 1, n_classes - 1): the covariance of those readings within a class.
    scatter: np.ndarray
    #: (2,): a trial's mean squared distance from its class, in power and in shape.
    noise: np.ndarray
    #: (2,): the same for the mean of another block of trials, however long, from the reference.
    wander: np.ndarray

    @classmethod
    def learn(cls, vectors: np.ndarray, labels: np.ndarray, domains: np.ndarray) -> "ClassPatterns":
        """From ``(n_trials, n_entries)`` vectors in recorded order, of more trials than classes."""
        classes, codes = np.unique(labels, return_inverse=True)
        members, n_free = np.eye(len(classes))[codes], len(codes) - len(classes)
        shares, average = members.mean(axis=0), (members / members.sum(axis=0)).T
        vectors = vectors - vectors.mean(axis=0)
        means = average @ vectors
        residuals = vectors - means[codes]
        noise = squared_sizes(residuals).sum(axis=0) / n_free
        # The reference has a chance error of its own.
        wander = _wander(residuals, domains, noise) + noise / len(codes)
        filters, held_out = _ridge(vectors[:, 1:], (members - shares)[:, 1:])
        # A class's mean holds its own trials' noise, which would overstate how far apart they lie.
        seen, unseen = means[:, 1:] @ filters, average @ held_out
        trust = np.clip((seen * unseen).sum() / ((seen**2).sum() + _TINY), 0, 1)
        errors = held_out - unseen[codes]
        scatter = errors.T @ errors / n_free
        return cls(classes, shares, trust * means, filters, scatter, noise, wander)

    def likely_mix(self, shift: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """The expected share of each class in unlabelled trials whose mean has moved by ``shift``.

        Three kinds of mix are equally likely beforehand: the one in training, one class alone,
        and any at all. Each is judged by the shift, and by how the trials' ``vectors`` spread.
        """
        n_classes = len(self.classes)
        others = np.random.default_rng(0).dirichlet(np.ones(n_classes), _MIXES)
        kinds = [self.shares[None], np.eye(n_classes), others]
        mixes = np.vstack(kinds)
        odds = np.concatenate([np.full(len(kind), -np.log(len(kind))) for kind in kinds])
        odds += self._shift_fit(mixes, shift[1:], len(vectors)) + self._spread_fit(mixes, vectors)
        return special.softmax(odds) @ mixes

    def _shift_fit(self, mixes: np.ndarray, shift: np.ndarray, n_trials: int) -> np.ndarray:
        """Log-likelihoods, if drift goes as far along the classes' patterns as in any direction."""
        patterns = self.means[:, 1:]
        rest = shift - np.linalg.lstsq(patterns.T, shift, rcond=1e-6)[0] @ patterns
        n_directions = max(len(shift) - len(patterns) + 1, 1)
        drift = max(rest @ rest - self.noise[1] / n_trials, 0) / n_directions
        doubt = drift * self.filters.T @ self.filters + self.scatter / n_trials
        errors = shift @ self.filters - mixes @ (patterns @ self.filters)
        return -np.vecdot(errors @ np.linalg.pinv(doubt), errors) / 2

    def _spread_fit(self, mixes: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """Log-likelihoods of the trials' places around their own mean, which no drift changes."""
        readings = (vectors - vectors.mean(axis=0))[:, 1:] @ self.filters
        centres = self.means[:, 1:] @ self.filters
        places, precision = readings + (mixes @ centres)[:, None], np.linalg.pinv(self.scatter)
        # (n_mixes, n_trials, n_classes)
        squares = np.dstack([np.vecdot((places - c) @ precision, places - c) for c in centres])
        fits = [
            special.logsumexp(-squares / (2 * scale), axis=2, b=mixes[:, None]).mean(axis=1)
            - len(self.scatter) * np.log(scale) / 2
            for scale in _SCATTER_SCALES
        ]
        return special.logsumexp((len(vectors) - 1) * np.array(fits), axis=0)


def _wander(residuals: np.ndarray, domains: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The usual squared step between a domain's consecutive blocks, beyond their trials' noise."""
    steps = []
    for domain in np.unique(domains):
        own = residuals[domains == domain]
        for first, second in pairwise(np.array_split(own, max(2, len(own) // _BLOCK_TRIALS))):
            if len(second):
                step = squared_sizes(second.mean(axis=0) - first.mean(axis=0))
                steps.append(step - noise * (1 / len(first) + 1 / len(second)))
    return np.maximum(np.median(steps, axis=0), 0) if steps else np.zeros(2)


def _ridge(features: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights for centred data, and each trial's reading by a fit without it."""
    kernel = features @ features.T
    size = kernel.diagonal().mean() + _TINY
    # The constant term is a free intercept, without which a held-out trial gives its class away.
    inverse = np.linalg.inv(kernel + size * (np.eye(len(kernel)) + len(kernel)))
    duals = inverse @ targets
    return features.T @ duals, targets - duals / inverse.diagonal()[:, None]
