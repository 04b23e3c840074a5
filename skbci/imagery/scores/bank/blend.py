"""Learn from held-out scores how far to trust each of several sets of weights."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, optimize

from .space import Space, unit

#: The candidates: a prior, the person's own sharpened weights, and then variants that must earn a
#: share: unsharpened, the change over time alone, the whole trial alone, and the last day alone.
PRIOR, OWN, RECENT, N_CANDIDATES = 0, 1, 5, 6
# A person's own weights are expected to be half as good as they will get after this many trials.
_HALF_LEARNT = 25
# How far shares may stray from what is expected, as correlations with the class.
_DOUBT, _VARIANT_DOUBT = 0.35, 0.1
# The correlation that is expected of a decoder, and the trials that this guess is worth.
_USUAL_QUALITY, _GUESS_TRIALS = 0.4, 15
_SPREAD_TRIALS = 3
# Standard errors that the best of several useless candidates may reach.
_LUCK = 2.0


def candidates(
    space: Space, variance: np.ndarray, prior: np.ndarray, own: np.ndarray, recent: np.ndarray
) -> np.ndarray:
    """``(N_CANDIDATES, n_classes, n_stages, n_bands, n_features)``; zeros where there is none."""
    sharp, varies = space.sharpened(own, variance), len(space.stages) > 1
    steady = np.einsum("s,ksbf->kbf", space.masses, sharp)[:, None] + np.zeros_like(sharp)
    variants = own * space.sharpens, (sharp - steady) * varies, steady * varies
    listed = prior, sharp, *variants, space.sharpened(recent, variance)
    return np.stack([unit(weights, variance) for weights in listed])


class Shares(NamedTuple):
    #: Of each candidate, such that a trial's score has a mean square of 1.
    shares: np.ndarray
    #: The correlation of that score with the class.
    quality: float


@dataclass(frozen=True)
class Blend:
    """Sums, over trials that the candidates had not learnt from, of their scores' products."""

    #: The prior's correlation with the class on its own held-out people; 0 without a prior.
    promise: float
    #: The mean square that a score is taken to have until trials show it.
    usual: float
    products: np.ndarray
    agreements: np.ndarray
    n_trials: float
    #: The covariance of the scores' offsets between people or days.
    between: np.ndarray

    @classmethod
    def start(cls, promise: float, usual: float) -> Self:
        nothing = np.zeros((N_CANDIDATES, N_CANDIDATES))
        return cls(promise, usual, nothing, nothing[0], 0.0, nothing)

    def after(self, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Self:
        """``scores`` are ``(n_trials, N_CANDIDATES, n_classes)``."""
        each = weights / targets.shape[1]
        return replace(
            self,
            products=self.products + np.einsum("n,nck,ndk->cd", each, scores, scores),
            agreements=self.agreements + np.einsum("n,nck,nk->c", each, scores, targets),
            n_trials=self.n_trials + float(weights.sum()),
        )

    def within(self, n_trials: float) -> Self:
        """With older trials faded, so that all are worth ``n_trials`` at most."""
        kept = min(1.0, n_trials / max(1.0, self.n_trials))
        sums = {name: kept * getattr(self, name) for name in ("products", "agreements", "n_trials")}
        return replace(self, **sums)

    def beyond_luck(self, quality: float) -> float:
        """What is left of a ``quality`` found on these trials, if chance could have given it."""
        luck = _LUCK / np.sqrt(self.n_trials + _GUESS_TRIALS)
        shown = quality * (1 - (luck / quality) ** 4) if quality > luck else 0.0
        return float(max(shown, min(quality, self.promise), 0))

    def solve(self, listed: np.ndarray, n_own: float, *, recentred: bool = False) -> Shares:
        """Regress the classes on the ``listed``, drawn towards what ``n_own`` labels promise.

        Unless the scores will be ``recentred`` on a new person or day, offsets count as noise.
        """
        present = np.abs(listed).reshape(N_CANDIDATES, -1).max(axis=1) > 0
        n, promise = self.n_trials, self.promise
        guess = _SPREAD_TRIALS * (self.products / n if n else np.eye(N_CANDIDATES) * self.usual)
        guess += np.diag(1e-3 * guess.diagonal() + self.usual * (guess.diagonal() < 1e-9))
        covariance = (self.products + guess) / (n + _SPREAD_TRIALS)
        spread = np.sqrt(covariance.diagonal())
        within = covariance / np.outer(spread, spread)
        noise = within + (not recentred) * self.between / np.outer(spread, spread)
        learnt = n_own / (n_own + _HALF_LEARNT) / 2
        expected, doubt = np.zeros(N_CANDIDATES), np.full(N_CANDIDATES, _VARIANT_DOUBT)
        expected[[PRIOR, OWN]] = promise * (1 - learnt), learnt * (1 - 0.7 * promise)
        # A prior that failed on its own people needs strong evidence.
        doubt[[PRIOR, OWN]] = _DOUBT * (0.1 + 1.2 * promise / _USUAL_QUALITY), _DOUBT
        doubt[RECENT] = _DOUBT
        precision = np.where(present, doubt, 1e-6) ** -2
        factor = linalg.cholesky(n * noise + np.diag(precision))
        pull = self.agreements / spread + precision * expected * present
        shares = optimize.nnls(factor, linalg.solve_triangular(factor, pull, trans="T"))[0]
        # Where the trials show no signal, this keeps their ranking.
        shares[OWN if present[OWN] else PRIOR] += 0.02
        shares /= spread * np.sqrt(shares @ within @ shares)
        hoped = max(promise, _USUAL_QUALITY * 2 * learnt)
        quality = (shares @ self.agreements + _GUESS_TRIALS * hoped) / (n + _GUESS_TRIALS)
        return Shares(shares.astype(np.float32), float(quality))
