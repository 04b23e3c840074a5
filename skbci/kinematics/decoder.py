"""What the decoders share: folds, out-of-fold outputs, and one route for trials and streams."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted

from skbci._core.estimator import Live, fitting
from skbci._core.folds import Fold, cross_fit, cv_rule, trial_folds
from skbci._core.modules import draw_seed
from skbci._core.progress import Progress
from skbci._core.rules import checked, count
from skbci._core.signal.stages import offline
from skbci._core.validation.handovers import read_ersp
from skbci._core.validation.targets import read_groups
from .base import CrossFittedRegressor
from .decoding.scaling import DecoderData, DecoderTrainer, Scaling, standardised
from .decoding.seen_trials import SeenTrials
from .frames.clock import DEFAULT_CONTEXT, MAX_CONTEXT


@dataclass(eq=False, repr=False, kw_only=True)
class Decoder(CrossFittedRegressor):
    """ERSP to trajectories. Subclasses say how to train a model without given folds."""

    context: int = checked(DEFAULT_CONTEXT, count(0, MAX_CONTEXT))
    cv: Any = checked(5, cv_rule(3, 20))

    @fitting
    def _fit(self, X: Any, y: Any, subjects: Any) -> np.ndarray:
        settings = self._checked()
        X = self._fit_input(X, y, settings)
        ersp = read_ersp(X, settings.context)
        targets = self._read_targets(y, len(ersp))
        read_ersp(ersp[:1], settings.context, n_steps=targets.shape[1])
        seed, device = draw_seed(self.random_state), self._device()
        outer = trial_folds(len(ersp), settings.cv, seed, read_groups(subjects, len(ersp)))
        folds = _parts_of(outer)
        self.scaling_ = Scaling.learn(ersp, targets, settings.context)
        data = standardised(ersp, targets, self.scaling_, folds, device)
        train = settings._trainer(data, seed, self._progress)

        def decode(seen: np.ndarray, held_out: np.ndarray) -> np.ndarray:
            model = train(frozenset(k for k, fold in enumerate(folds) if fold[0] in held_out))
            return offline(self.scaling_.stages(model, device), ersp, 1, held_out)

        decoded = cross_fit(decode, outer, self._progress)
        decoded[~data.clean] = 0
        self.model_ = train(frozenset())
        self.seen_ = SeenTrials.remember(ersp, decoded)
        self.n_features_in_ = ersp.shape[1]
        return decoded.copy()

    @property
    def out_of_fold_(self) -> np.ndarray:
        """Each training trial's trajectory from a model that had not seen it; 0 for an artefact."""
        return self.seen_.decoded

    def transform(self, X: Any) -> np.ndarray:
        """Decode trajectories for the next stage.

        New trials get :meth:`predict`'s values. Trials that were seen in ``fit`` get their
        out-of-fold values, so that a decoder is safe inside ``FrozenEstimator``.

        Parameters
        ----------
        X : array-like
            As in :meth:`fit`, of any length.

        Returns
        -------
        ndarray of shape (n_trials, n_steps, n_axes)
            In the targets' unit.
        """
        ersp = self._read(X)
        return self.seen_.out_of_fold(ersp, self._decode(ersp))

    def _trainer(self, data: DecoderData, seed: int, progress: Progress) -> DecoderTrainer:
        raise NotImplementedError

    def _fit_input(self, X: Any, y: Any, settings: Self) -> Any:
        return X

    def _read(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return read_ersp(X, self.scaling_.context, rows=self.scaling_.image_mean.shape)

    def _trajectories(self, X: Any) -> np.ndarray:
        return self._decode(self._read(X))

    def _device(self) -> torch.device:
        return torch.device("cpu")

    def _decode(self, ersp: np.ndarray) -> np.ndarray:
        return offline(self.scaling_.stages(self.model_, self._device()), ersp, growth=1)

    def _live(self, last: bool) -> Live:
        stages = self.scaling_.stages(self.model_, self._device())
        return Live(stages, (0, len(self.scaling_.target_mean)))


def _parts_of(outer: list[Fold]) -> list[np.ndarray]:
    """The trials of each fold, or of its halves: a model without one needs two more to tune by."""
    held_out = [trials for _, trials in outer]
    if any(len(seen) + len(own) < sum(map(len, held_out)) for seen, own in outer):
        raise ValueError(
            "A decoder's cv must train on all trials that it does not hold out, because the folds "
            "share their sums. Use a splitter without gaps, such as KFold or GroupKFold."
        )
    n_parts = 1 if len(outer) > 2 else 2
    if min(map(len, held_out)) < n_parts:
        raise ValueError("There are too few trials to validate on. Pass 10 or more.")
    return [part for trials in held_out for part in np.array_split(trials, n_parts)]
