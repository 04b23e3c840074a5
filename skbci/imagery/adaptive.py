"""Start from a model of other people, and go on learning after ``fit``."""

import os
import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skbci._core.arrays import trial_blocks
from skbci._core.modules import to_tensor
from skbci._core.pipelines import steps_of
from skbci._core.rules import checked, optional
from skbci._core.signal.stages import advance
from skbci._core.validation.eeg import read_training_eeg
from skbci._core.validation.targets import read_label_column
from .base import Given, WindowClassifier
from .frames.training_set import TrainingSet
from .frames.windows import check_window_count
from .scores.bank.model import CovarianceModel
from .scores.bank.training import FEW_TRIALS
from .scores.bank.transfer import Prior
from .seen import Seen

NEEDS_BANK = (
    'needs the filter bank: estimator="auto", "riemann" or a FilterBankClassifier. With a network '
    "or a classifier of your own, put a DomainAligner before it. A model stored by skbci 0.1 must "
    "be fitted again."
)
# Among fewer trials, an artefact cannot be told from another gain, filter or reference.
_TELLING_TRIALS = 4


def _prior_rule(name: str, value: Any) -> Prior:
    if isinstance(value, str | os.PathLike):
        from skbci.persistence import load  # it lists the estimators, so it cannot come first

        value = load(value)
    *_, (_, model) = steps_of(value)
    if not isinstance(model, AdaptiveClassifier) or not model.__sklearn_is_fitted__():
        raise ValueError(
            f"{name} must be a fitted FilterBankClassifier, SlidingWindowClassifier or "
            f"TSEWindowSelector; got {value!r}. Wrap it in "
            "sklearn.frozen.FrozenEstimator, so that clone leaves it fitted, or give the path of "
            "a saved model."
        )
    bank = model._bank("To be a prior, a model")
    assert bank.learner
    return Prior(model.recording_, bank.references, bank.learner, model.classes_, model.seen_)


@dataclass(eq=False, repr=False, kw_only=True)
class AdaptiveClassifier(WindowClassifier):
    """Takes a ``prior``, and can ``adapt``."""

    prior: Any = checked(None, optional(_prior_rule))

    def adapt(self, X: Any, y: Any = None) -> Self:
        """Follow drift and, given labels, learn from them. The model changes in place.

        One trial at a time gives the same model as all at once, at a cost that does not grow. A
        run of one class is told from drift. Trials with an artefact or a lost channel are left
        out, with a warning if that is all of them.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), or Epochs
            Later trials, in the order recorded and the unit used in ``fit``. They may end early.
        y : array-like of shape (n_trials,), optional
            Their labels, from ``classes_``.

        Returns
        -------
        self
            The adapted classifier.
        """
        check_is_fitted(self)
        bank, recording = self._bank("adapt"), self.recording_
        raw = recording.unpack(X, recording.tmin)
        check_window_count(self.stage_.windows, raw.shape[2])
        codes = np.full(len(raw), None) if y is None else self._codes_of(y, len(raw))
        recording.check_unit(raw)
        try:
            recording.check_start(raw)
        except ValueError as reason:
            if len(raw) >= _TELLING_TRIALS:
                raise
            warnings.warn(f"adapt left the model as it was. {reason}", stacklevel=2)
            return self
        raw, n_sound = raw[..., : recording.n_times], 0
        for block in trial_blocks(raw, 16):
            signal, sound = self._conditioned(raw[block])
            if sound.any():
                bank = bank.adapted(to_tensor(signal[sound], self._device()), codes[block][sound])
                n_sound += sound.sum()
        if not n_sound:
            warnings.warn(
                "adapt left the model as it was, because each trial has an artefact or a lost "
                "channel; see skbci.dropped_channels. If a channel is lost for good, fit again "
                "without it, with this model as the prior.",
                stacklevel=2,
            )
        self.stage_ = replace(self.stage_, models=(bank,))
        self.seen_: Seen = self.seen_.and_then(raw)
        return self

    def has_seen(self, X: Any) -> np.ndarray:
        """Which trials this model or its prior has learnt from, and so must not be tested on.

        A trial is known by a hash of its first samples, in any unit, but not once it is filtered
        anew or starts elsewhere. Of those given to :meth:`adapt`, the last thousand are known.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), or Epochs
            EEG, on any channels.

        Returns
        -------
        ndarray of bool, shape (n_trials,)
            True for each trial that is known.
        """
        check_is_fitted(self)
        return self.seen_.holds(read_training_eeg(X)[0])

    def _bank(self, wanted_by: str) -> CovarianceModel:
        bank = self.stage_.models[0]
        if not isinstance(bank, CovarianceModel) or bank.learner is None:
            raise ValueError(f"{wanted_by} {NEEDS_BANK}")
        return bank

    def _conditioned(self, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The trials' signals, and which needed no repair: a stand-in would pass for drift."""
        conditioner = self.stage_.conditioner
        stages = conditioner.stages()
        states: list[Any] = [None] * len(stages)
        conditioned = advance(stages, raw, states)
        assert conditioner.guard
        lost = states[0].dropped[:, conditioner.guard.level > 0].any(axis=1)
        return conditioned.signal, ~lost

    def _codes_of(self, y: Any, n_trials: int) -> np.ndarray:
        labels, classes = (
            read_label_column(np.atleast_1d(y), n_trials).tolist(),
            self.classes_.tolist(),
        )
        if unknown := set(labels) - set(classes):
            raise ValueError(
                f"y holds {sorted(unknown)}, but the model's classes are {classes}. Use those "
                "labels, or fit again to add a class."
            )
        return np.array([classes.index(label) for label in labels])

    def _labels(self, y: Any, n_trials: int) -> tuple[np.ndarray, np.ndarray]:
        if self.prior is None:
            return super()._labels(y, n_trials)
        if y is None:
            return self.prior.classes.copy(), np.zeros(n_trials, int)
        classes, codes = np.unique(read_label_column(y, n_trials), return_inverse=True)
        theirs = self.prior.classes.tolist()
        # MOABB and cross_val_predict number the sorted names. A user's own numbers may mean
        # anything, which does no harm once there are enough labels to judge the prior by.
        numbered = isinstance(theirs[0], str) and classes.tolist() == [*range(len(theirs))]
        if classes.tolist() != theirs and not (numbered and n_trials >= FEW_TRIALS):
            hint = " For MOABB, fit the prior on LabelEncoder().fit_transform(y)."
            raise ValueError(
                f"y has the classes {classes.tolist()}, but the prior has {theirs}. Give both the "
                f"same labels, with trials of each, or leave y out.{hint if numbered else ''}"
            )
        return classes, codes

    def _training_set(self, X: Any, given: Given, settings: Self) -> TrainingSet:
        data = super()._training_set(X, given, settings)
        self.seen_ = Seen.of(data.raw, settings.prior and settings.prior.seen)
        return data
