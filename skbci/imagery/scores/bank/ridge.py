"""Ridge regression on the classes, person by person, for all folds at once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.kernel_ridge import KernelRidge

from skbci._core.signal.filters import some_trials
from skbci.imagery.frames.training_set import TrainingSet
from .domains import Domains
from .space import Space, class_targets
from .transfer import Loan

#: Exact solves grow as the cube of the trials, so more are fitted in parts and averaged.
EXACT_TRIALS = 2000
#: A prior's spreads count as this many of the person's own trials.
BORROWED_TRIALS = 3
# For vectors of length one. The marginal likelihood picks among them.
_PENALTIES = (0.3, 1.0, 3.0)
_PENALTY_TRIALS = 300


class Ridges(NamedTuple):
    #: ``(n_subsets, 2, n_classes, ...)``: from all days, and from a lone person's last day.
    weights: np.ndarray
    #: ``(n_domains, n_stages, n_bands, n_features)``, with the classes counted equally.
    means: np.ndarray
    variance: np.ndarray


def fit_ridges(
    data: TrainingSet, space: Space, domains: Domains, subsets: list[np.ndarray], loan: Loan | None
) -> Ridges:
    """The mean of the people's ridges on each subset of trials; the first subset holds the others.

    That carries over to a new person better than one ridge on all, and costs the same per person.
    """
    trials, shape = subsets[0], (len(space.stages), *domains.shape)
    sums = np.zeros((2 * len(subsets), data.n_classes, *shape), np.float32)
    means = np.zeros((len(domains.each), *shape), np.float32)
    counts, squares = np.zeros(len(sums)), np.zeros(shape[1])
    people, sizes = [own.person for own in domains.each], np.bincount(domains.numbers[trials])
    for part in _parts(trials, np.array(people)[domains.numbers[trials]], data.codes[trials]):
        vectors = np.concatenate([space.by_stage(own) for _, own in domains.in_blocks(part)])
        for number in np.unique(domains.numbers[part]):
            day = domains.numbers[part] == number
            mean = np.average(vectors[day], 0, data.balanced_weights(part[day]))
            means[number] += mean * day.sum() / sizes[number]
            vectors[day] -= mean
        space.levelled(vectors)
        power = np.einsum("nsbf,nsbf->b", vectors, vectors) / vectors[0, :, 0].size
        squares += power
        if data.labelled:
            days = True, np.isin(part, domains.last_day)
            masks = [np.isin(part, subset) & day for subset in subsets for day in days]
            given = class_targets(data.n_classes)[data.codes[part]], data.balanced_weights(part)
            for k, solution in _solve(space, vectors, _floored(power / len(part)), *given, masks):
                share = data.weights[part][masks[k]].sum()
                sums[k] += share * solution
                counts[k] += share
    n_free = len(trials) - int(np.count_nonzero(sizes))
    if loan:
        squares, n_free = squares + BORROWED_TRIALS * loan.variance, n_free + BORROWED_TRIALS
    sums /= counts.clip(1e-30)[:, None, None, None, None]
    return Ridges(sums.reshape(-1, 2, *sums.shape[1:]), means, _floored(squares / max(1, n_free)))


def _parts(trials: np.ndarray, people: np.ndarray, codes: np.ndarray) -> Iterator[np.ndarray]:
    for person in np.unique(people):
        own = people == person
        by_class, n_parts = (
            trials[own][np.argsort(codes[own], kind="stable")],
            -(-own.sum() // EXACT_TRIALS),
        )
        yield from (np.sort(by_class[k::n_parts]) for k in range(n_parts))


def _floored(variance: np.ndarray) -> np.ndarray:
    """An empty band is not blown up to the size of the others."""
    return (variance + 1e-3 * variance.max() + 1e-9).astype(np.float32)


def _solve(
    space: Space,
    vectors: np.ndarray,
    variance: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    subsets: list[np.ndarray],
) -> Iterator[tuple[int, np.ndarray]]:
    """The place and the weights of each mask in ``subsets`` that holds every class."""
    duals = space.dual(vectors, variance).reshape(len(vectors), -1)
    kernel = (duals @ vectors.reshape(duals.shape).T).astype(float)
    size = np.trace(kernel) / len(kernel) or 1.0
    # The constant term is the intercept, and absorbs the direction that centring emptied.
    kernel = (kernel + kernel.T) / (2 * size) + 1e3
    sample = some_trials(np.arange(len(kernel)), _PENALTY_TRIALS)
    ridge = KernelRidge(
        _likeliest(kernel[np.ix_(sample, sample)], targets[sample]), kernel="precomputed"
    )
    solved: dict[bytes, np.ndarray] = {}
    for place, subset in enumerate(subsets):
        if (targets[subset] > 0).any(axis=0).all():
            if (key := subset.tobytes()) not in solved:
                dual = np.zeros(targets.shape, np.float32)
                ridge.fit(kernel[np.ix_(subset, subset)], targets[subset], weights[subset])
                dual[subset] = ridge.dual_coef_ / size
                solved[key] = (dual.T @ duals).reshape(-1, *vectors.shape[1:])
            yield place, solved[key]


def _likeliest(kernel: np.ndarray, targets: np.ndarray) -> float:
    values, basis = np.linalg.eigh(kernel)
    energy = np.square(basis.T @ targets).sum(axis=1)

    def surprise(penalty: float) -> float:
        spread = values + penalty
        return np.log(spread).sum() + (len(values) - 1) * np.log((energy / spread).sum())

    return min(_PENALTIES, key=surprise)
