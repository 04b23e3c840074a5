"""What the motor-imagery classifiers share."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from skbci._core.estimator import Estimator, Live, fitting
from skbci._core.modules import device_rule, draw_seed, prediction_device, to_array
from skbci._core.progress import Progress
from skbci._core.rules import checked, one_of, optional, positive, several
from skbci._core.signal.filters import needs_band_pass
from skbci._core.signal.framer import Framer
from skbci._core.validation.eeg import WHOLE_BAND, Recording, info_rule, read_training_eeg
from skbci._core.validation.targets import read_days, read_groups, read_labels, read_weights
from ._digests import DigestedParameters, digests
from .decision.deciders import ALL_WINDOWS
from .decision.episode import accuracy_of, final_proba
from .decision.live import live_stages
from .frames.training_set import Labels, TrainingSet
from .scores.first_stage import FirstStage
from .scores.outputs import Trainer


def _band_rule(name: str, value: Any) -> Any:
    named = value is None or isinstance(value, str)
    return (one_of("auto", None) if named else several(positive, 2))(name, value)


class Given(NamedTuple):
    """What ``fit`` got besides X."""

    y: Any
    subjects: Any
    days: Any
    sample_weight: Any


@dataclass(eq=False, repr=False, kw_only=True)
class WindowClassifier(ClassifierMixin, Estimator):
    """Decides from the windows of a trial. Subclasses say where they lie, and what scores them."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = dict.fromkeys(
        ["subjects", "days", "sample_weight"], True
    )

    sfreq: float | None = checked(None, optional(positive))
    info: Any = checked(None, info_rule)
    band: Any = checked("auto", _band_rule)
    device: str = checked("cpu", device_rule)
    random_state: Any = None
    verbose: bool = False

    @fitting
    def fit(
        self,
        X: Any,
        y: Any = None,
        subjects: Any = None,
        days: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Train the classifier.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), or Epochs
            EEG in any unit.
        y : array-like of shape (n_trials,)
            Labels of any type. With a ``prior`` they may be left out.
        subjects : array-like of shape (n_trials,), optional
            Who each trial came from, so that internal folds split by person. MOABB passes it
            across subjects.
        days : array-like of shape (n_trials,), optional
            The day or run of each trial. The filter bank takes each person's day at its own
            reference, and expects new trials to be most like the last.
        sample_weight : array-like of shape (n_trials,), optional
            How much each trial counts within its class. A trial of weight 0 is left out.

        Returns
        -------
        self
            The fitted classifier.
        """
        self._fit(X, Given(y, subjects, days, sample_weight))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Class probabilities.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), or Epochs
            EEG, in the unit used in ``fit``.

        Returns
        -------
        ndarray of shape (n_trials, n_classes)
            In the order of ``classes_``; all equal for a trial with no usable signal.
        """
        return self._decide(self._read(X))[2]

    def predict(self, X: Any) -> np.ndarray:
        """The most likely class.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), or Epochs
            EEG, in the unit used in ``fit``.

        Returns
        -------
        ndarray of shape (n_trials,)
            Labels, of the type given to ``fit``.

        Raises
        ------
        ValueError
            If a trial has no usable signal, since any label would be a false command.
        """
        *_, proba, decided = self._decide(self._read(X))
        if not decided.all():
            raise ValueError(
                f"Trials {np.flatnonzero(~decided).tolist()[:20]} have no usable signal: most of "
                "their channels are flat, at the rail or far too loud. Drop them, or use "
                "predict_proba, which gives them equal probabilities."
            )
        return self.classes_[proba.argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. A trial with no usable signal counts as wrong.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), or Epochs
            EEG, in the unit used in ``fit``.
        y : array-like of shape (n_trials,)
            The true labels.
        sample_weight : array-like of shape (n_trials,), optional
            Weight of each trial.

        Returns
        -------
        float
            From 0 to 1.
        """
        *_, proba, decided = self._decide(self._read(X))
        labels = self.classes_[proba.argmax(axis=1)]
        return accuracy_of(y, labels, decided, sample_weight)

    def _windows(self, recording: Recording) -> Framer:
        raise NotImplementedError

    def _trainer(self, data: TrainingSet, seed: int, progress: Progress) -> Trainer:
        raise NotImplementedError

    def _automatic_band(self) -> tuple[float, float] | None:
        """What ``band="auto"`` applies to EEG that is not band-passed yet."""
        raise NotImplementedError

    def _labels(self, y: Any, n_trials: int) -> tuple[np.ndarray, np.ndarray]:
        """The classes, and each trial's index into them."""
        return read_labels(y, n_trials)

    def _fit(self, X: Any, given: Given) -> Any:
        settings = self._checked()
        data = self._training_set(X, given, settings)
        trainer = settings._trainer(data, draw_seed(self.random_state), self._progress)
        self._keep(FirstStage.train(data, trainer, np.arange(len(data.raw))))

    def _training_set(self, X: Any, given: Given, settings: Self) -> TrainingSet:
        raw, recording = read_training_eeg(X, sfreq=settings.sfreq, info=settings.info)
        self.classes_, codes = settings._labels(given.y, len(raw))
        groups, days = read_groups(given.subjects, len(raw)), read_days(given.days, len(raw))
        weights, windows = read_weights(given.sample_weight, len(raw)), settings._windows(recording)
        labels = Labels(codes, len(self.classes_), given.y is not None, groups, days, weights)
        if not (counted := weights > 0).all():
            if set(codes[counted]) != set(codes):
                raise ValueError("A class has no sample_weight. Leave its trials out of X and y.")
            raw = raw[counted]
            labels = labels.of(counted)
        band, device = settings.band, torch.device(settings.device)
        if band == "auto":
            band = settings._automatic_band() if needs_band_pass(raw, recording.sfreq) else None
        data = TrainingSet(raw, recording, labels, windows, band, device)
        self.band_, self.n_features_in_ = band, raw.shape[1]
        self.recording_ = recording.reading(raw, band or WHOLE_BAND, data.conditioner.guard)
        return data

    def _keep(self, stage: FirstStage) -> None:
        self.stage_, self.curves_ = stage, dict(stage.models[0].curves)
        self.decider_ = ALL_WINDOWS

    def _read(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.recording_.read(X)

    def _device(self) -> torch.device:
        return prediction_device(self.device)

    def _decide(self, raw: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each window's probabilities and action, each trial's, and whether it had a signal."""
        decider = self.decider_
        outputs = self.stage_.outputs(raw, self._device(), None, decider.needs_features)
        actions = decider.act(outputs)
        proba = final_proba(outputs.proba, actions, decider.action_weights)
        return tuple(map(to_array, (outputs.proba, actions, proba, outputs.usable.any(dim=1))))

    def _live(self, last: bool) -> Live:
        if not last:
            raise NotImplementedError(
                "its transform needs the whole trial. Make it the pipeline's last step."
            )
        fitted = self.stage_, self.decider_, self.classes_, self.recording_.n_times
        return Live(live_stages(*fitted, self._device()), (0, len(self.classes_)))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return DigestedParameters(super().get_params(deep))

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return super().__repr__(N_CHAR_MAX) + digests(self.get_params())
