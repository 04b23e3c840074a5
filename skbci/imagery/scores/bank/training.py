"""Fit the filter bank's model, and score each trial out of fold on the way."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from skbci._core.folds import Fold
from skbci._core.modules import to_tensor
from skbci._core.rules import check_size, checked, count, flag, number, optional, positive, several
from skbci._core.signal.filters import MOTOR_BAND, some_trials
from skbci.imagery.frames.training_set import TrainingSet
from skbci.imagery.scores.outputs import WindowOutputs
from .blend import N_CANDIDATES, OWN, PRIOR, Blend, candidates
from .domains import Domains
from .drift import Drift
from .learner import Learner, Paths
from .model import CovarianceModel
from .references import MOTOR_BANDS, BandReferences, band_kernels, usable_bands
from .ridge import BORROWED_TRIALS, EXACT_TRIALS, Ridges, fit_ridges
from .space import Space, activity_of, class_targets, shares_of
from .transfer import Prior, borrow

_FOLDS = 4
_TILES_A_WINDOW = 2
# With more channels than this, power that changes on all alike is arousal or gain, not imagery.
_FEW_CHANNELS = 4
# A prior that correlates less with its own classes is no guide to when to stop.
_TELLING_QUALITY = 0.2
_KEPT_PATHS, _JUDGING_TRIALS = 200, 60
#: Fewer labels can neither show how evidence builds up nor overrule a prior.
FEW_TRIALS = 30


def _bands_rule(name: str, value: Any) -> tuple[tuple[float, float], ...]:
    if not isinstance(value, list | tuple | np.ndarray) or not len(value):
        raise ValueError(f"{name} must hold (low, high) pairs in Hz, or be None; got {value!r}.")
    return tuple(several(positive, 2)(f"each of {name}", band) for band in value)


@dataclass(eq=False, repr=False, kw_only=True)
class FilterBankSettings:
    """See :class:`skbci.FilterBankClassifier`."""

    bands: Any = checked(MOTOR_BANDS, optional(_bands_rule))
    n_stages: int = checked(4, count(1, 100))
    # It keeps rank-deficient data positive definite, and stops whitening from magnifying
    # directions that hold only sensor noise.
    shrinkage: float = checked(0.005, number(1e-4, 1))
    sharpen: bool = checked(True, flag)


class BankTrainer:
    """References need no labels, so all folds share them and the tangent vectors."""

    def __init__(
        self, data: TrainingSet, settings: FilterBankSettings, prior: Prior | None, seed: int
    ) -> None:
        self._data, self._seed = data, seed
        n_trials, n_channels, _ = data.raw.shape
        bands, last = usable_bands(settings.bands or (), data.recording.rate), data.starts[-1]
        n_tiles = 1 + int(np.ceil(_TILES_A_WINDOW * last / data.windows.length - 0.1))
        tiles = np.linspace(0, last, min(n_tiles, len(data.starts))).round().astype(int)
        stages = np.linspace(0, tiles[-1], min(len(tiles), settings.n_stages))
        ignores_level = settings.bands is not None and n_channels > _FEW_CHANNELS
        edges = np.array(bands or [MOTOR_BAND])
        self._space = Space(tiles, stages, edges, ignores_level, settings.sharpen)
        n_rows = 3 * min(n_trials, EXACT_TRIALS) + 4 * N_CANDIDATES * data.n_classes
        n_values = n_rows * len(stages) * len(edges) * n_channels**2 / 2
        check_size(n_values, "The tangent vectors", "Use fewer channels.")
        kernels = band_kernels(bands, data.recording.rate)
        self._domains = Domains(data, self._space, kernels, settings.shrinkage)
        each = [domain.references for domain in self._domains.each]
        self._references = BandReferences.between(each, self._domains.shares)
        self._loan = prior and borrow(prior, data.recording, self._references, self._space)

    @property
    def borrows_paths(self) -> bool:
        """Whether the own labels are too few to show how evidence builds up, and a prior can."""
        data, loan = self._data, self._loan
        if not loan or len(data.raw) * data.labelled >= FEW_TRIALS:
            return False
        # In a useless prior's paths the evidence never grows, so waiting would seem not to pay.
        return loan.quality > _TELLING_QUALITY or not self._can_split(np.arange(len(data.raw)))

    def __call__(self, trials: np.ndarray) -> CovarianceModel:
        return self.with_held_out(trials, [])[0]

    def with_held_out(
        self, trials: np.ndarray, folds: list[Fold]
    ) -> tuple[CovarianceModel, np.ndarray]:
        """The model of ``trials``, and held-out scores by ``folds``, as in :class:`Paths`."""
        data, space, domains = self._data, self._space, self._domains
        own_folds = self._folds(trials)
        subsets = [trials, *(seen for seen, _ in own_folds + folds)]
        ridges = fit_ridges(data, space, domains, subsets, self._loan)
        prior = self._loan.weights if self._loan else np.zeros_like(ridges.weights[0, 0])
        listed, *by_fold = (
            candidates(space, ridges.variance, prior, *own) for own in ridges.weights
        )
        mean, offsets = domains.centre(ridges.means, self._references)

        scores = self._scores(by_fold, own_folds, ridges)
        blend = self._blend(scores[trials, :, :-1].mean(axis=1), trials, own_folds)
        blend = replace(blend, between=self._between(by_fold, own_folds, offsets))
        n_own = len(trials) * data.labelled
        shares = blend.solve(listed, n_own).shares
        learner = Learner(
            space,
            mean,
            ridges.variance,
            prior,
            own=ridges.weights[0, 0],
            recent=ridges.weights[0, 1],
            n_own=n_own,
            blend=blend,
            paths=self._paths(self._mixed(shares, scores), trials),
            drift=Drift.start(
                len(space.stages), data.n_classes, shares @ blend.between @ shares + domains.doubt
            ),
            distance=1 + float((np.square(offsets) / ridges.variance[:, None]).mean()),
            waiting=np.empty((0, *mean.shape), np.float32),
            waiting_codes=np.empty(0, int),
        )
        temperature = learner.temperature()
        model = CovarianceModel(
            self._references, space.stages, *learner.readout(temperature), temperature, learner
        )
        if folds and [own.tolist() for _, own in folds] != [own.tolist() for _, own in own_folds]:
            scores = self._scores(by_fold[len(own_folds) :], folds, ridges)
        return model, self._mixed(shares, scores)

    def outputs(
        self, model: CovarianceModel, scores: np.ndarray, usable: np.ndarray
    ) -> WindowOutputs:
        """Scores at the tiles, as the outputs of every window."""
        data = self._data
        by_window = to_tensor(shares_of(data.starts, self._space.tiles) @ scores, data.device)
        proba, activity = (model.temperature * by_window[..., :-1]).softmax(-1), by_window[..., -1:]
        outputs = WindowOutputs(
            proba, activity, proba[..., :0], torch.tensor(usable).to(data.device)
        )
        return outputs.neutral_where_unusable()

    def _can_split(self, trials: np.ndarray) -> bool:
        return self._data.labelled and np.bincount(self._data.codes[trials]).min() >= 2

    def _folds(self, trials: np.ndarray) -> list[Fold]:
        """With too few labels to split, one fold that learns from none and so judges the prior."""
        if not self._can_split(trials):
            return [(trials[:0], trials)]
        return [(trials[a], trials[b]) for a, b in self._data.split(trials, _FOLDS, self._seed)]

    def _scores(self, by_fold: list[np.ndarray], folds: list[Fold], ridges: Ridges) -> np.ndarray:
        """``(n_trials, n_tiles, N_CANDIDATES + 1, n_classes)``, with the activity last."""
        space, domains = self._space, self._domains
        shape = len(space.tiles), N_CANDIDATES + 1, self._data.n_classes
        scores = np.zeros((len(self._data.raw), *shape), np.float32)
        for listed, (_, held_out) in zip(by_fold, folds, strict=False):
            activity = activity_of(listed[PRIOR] + listed[OWN], ridges.variance)
            rows = np.concatenate([listed, activity + np.zeros_like(listed[:1])])
            centres = np.einsum("cksbf,dsbf->dsck", rows, ridges.means, optimize=True)
            centres[:, :, -1] = centres[:, :, -1].mean(axis=1, keepdims=True)
            for trials, vectors in domains.in_blocks(held_out):
                by_stage = np.moveaxis(np.tensordot(vectors, rows, ((2, 3), (3, 4))), -1, 2)
                by_stage -= centres[domains.numbers[trials], None]
                scores[trials] = np.einsum("ts,ntsck->ntck", space.shares, by_stage)
        return scores

    def _mixed(self, shares: np.ndarray, scores: np.ndarray) -> np.ndarray:
        loudness = self._data.loudness @ shares_of(self._space.tiles, self._data.starts).T
        activity = scores[:, :, -1, :1] + loudness[..., None].astype(np.float32)
        return np.concatenate([shares @ scores[:, :, :-1], activity], axis=-1)

    def _blend(self, scores: np.ndarray, trials: np.ndarray, folds: list[Fold]) -> Blend:
        data, blend = self._data, Blend.start(0.0, 1.0)
        if loan := self._loan:
            squares = np.square(scores[:, PRIOR]).mean(axis=1).sum() + BORROWED_TRIALS * loan.usual
            blend = Blend.start(loan.quality, float(squares) / (len(trials) - 1 + BORROWED_TRIALS))
        if len(folds) == 1:
            return blend
        targets = class_targets(data.n_classes)[data.codes[trials]]
        weights, earlier = data.balanced_weights(trials), ~np.isin(trials, self._domains.last_day)
        if not earlier.all():
            # New trials will be most like the last day's. Earlier ones only make up the number.
            weights[earlier] *= np.clip((_JUDGING_TRIALS - (~earlier).sum()) / earlier.sum(), 0, 1)
        return blend.after(scores, targets, weights)

    def _between(
        self, by_fold: list[np.ndarray], folds: list[Fold], offsets: np.ndarray
    ) -> np.ndarray:
        """The covariance of what the domains' ``offsets`` would add to the held-out scores."""
        weighed, numbers = offsets * self._space.masses[:, None, None], self._domains.numbers
        shifts = np.concatenate(
            [
                np.tensordot(weighed, listed, ((1, 2, 3), (2, 3, 4)))[numbers[held_out]]
                for listed, (_, held_out) in zip(by_fold, folds, strict=False)
            ]
        )
        return np.einsum("nck,ndk->cd", shifts, shifts) / shifts[:, 0].size

    def _paths(self, scores: np.ndarray, trials: np.ndarray) -> Paths:
        if self._loan and self.borrows_paths:
            return self._loan.paths
        kept = some_trials(trials, _KEPT_PATHS)
        return Paths(scores[kept], self._data.codes[kept])
