"""What the three motor-imagery classifiers share."""

import hashlib
import io
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from .._base import Estimator
from .._signal.guard import Guard
from .._training import prediction_device, to_array
from .._validation.eeg import WHOLE_BAND, Recording, read_training_eeg
from .._validation.settings import one_of, positive, several
from .._validation.targets import read_labels
from .agent import WindowAgent
from .conditioning import automatic_band
from .episode import final_proba, keep_all
from .first_stage import FirstStage
from .live import EQUAL_WEIGHTS, LiveDecision
from .windows import WindowOutputs


def band_rule(name: str, value: Any) -> Any:
    named = value is None or isinstance(value, str)
    return (one_of("auto", None) if named else several(positive, 2))(name, value)


class WindowClassifier(ClassifierMixin, Estimator):
    """Predicts the mean of a first stage's window probabilities."""

    device: str
    band_: Any
    classes_: np.ndarray
    recording_: Recording
    stage_: FirstStage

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
        return self._decided(X)[0]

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
        proba, usable = self._decided(X)
        if not usable.all():
            raise ValueError(
                f"Trials {np.flatnonzero(~usable).tolist()[:20]} have no usable signal: most of "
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
        proba, usable = self._decided(X)
        weights = np.ones(len(proba)) if sample_weight is None else np.asarray(sample_weight, float)
        if not (weights * usable).any():
            return 0.0
        labels = self.classes_[proba.argmax(axis=1)]
        right = accuracy_score(y, labels, normalize=False, sample_weight=weights * usable)
        return float(right / weights.sum())

    def _read_training(
        self, X: Any, y: Any, settings: SimpleNamespace, built_in: bool, needs_sfreq: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """The trials and their class indices. Only a ``built_in`` model has an automatic band."""
        needs = ("sfreq",) if needs_sfreq or isinstance(settings.band, tuple) else ()
        raw, recording = read_training_eeg(X, sfreq=settings.sfreq, info=settings.info, needs=needs)
        self.classes_, codes = read_labels(y, len(raw))
        self.band_ = settings.band
        if settings.band == "auto":
            self.band_ = automatic_band(raw, recording.sfreq) if built_in else None
        self.recording_ = recording.reading(raw, self.band_ or WHOLE_BAND)
        self.n_features_in_ = raw.shape[1]
        return raw, codes

    def _read(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.recording_.read(X)

    def _guard(self) -> Guard | None:
        return self.stage_.conditioner.guard

    def _agent(self) -> WindowAgent | None:
        return None

    def _device(self) -> torch.device:
        return prediction_device(self.device)

    def _action_weights(self) -> tuple[float, ...]:
        agent = self._agent()
        return EQUAL_WEIGHTS if agent is None else agent.action_weights

    def _act(self, raw: np.ndarray) -> tuple[WindowOutputs, Tensor]:
        agent = self._agent()
        with_features = agent is not None and agent.observer.state == "features"
        outputs = self.stage_.outputs(raw, self._device(), None, with_features)
        return outputs, keep_all(outputs.usable) if agent is None else agent.act(outputs)

    def _decided(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each trial's probabilities, and whether any of its windows was usable."""
        outputs, actions = self._act(self._read(X))
        proba = final_proba(outputs.proba, actions, self._action_weights())
        return to_array(proba), to_array(outputs.usable.any(dim=1))

    def _live(self, last: bool) -> LiveDecision:
        if not last:
            raise NotImplementedError(
                "its transform needs the whole trial. Make it the pipeline's last step."
            )
        return LiveDecision(
            self.stage_, self._agent(), self.classes_, self.recording_.n_times, self._device()
        )

    # MOABB keys its cache on the repr of get_params(), and a module's repr hides its weights
    # and plain attributes. A digest of them keeps different modules apart.
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters, as any scikit-learn estimator does.

        Parameters
        ----------
        deep : bool
            Include those of nested estimators.

        Returns
        -------
        dict
            Values by name.
        """
        return _Parameters(super().get_params(deep))

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return super().__repr__(N_CHAR_MAX) + _module_digests(self.get_params())


class _Parameters(dict[str, Any]):
    def __repr__(self) -> str:
        return super().__repr__() + _module_digests(self)


def _module_digests(parameters: dict[str, Any]) -> str:
    digests = ""
    for module in parameters.values():
        if isinstance(module, nn.Module):
            content = io.BytesIO()
            for layer in module.modules():
                plain = {
                    name: value
                    for name, value in vars(layer).items()
                    if isinstance(value, int | float | str | tuple | list)
                }
                content.write(f"{type(layer).__qualname__}{plain}".encode())
            for value in module.state_dict().values():
                if not nn.parameter.is_lazy(value):
                    content.write(to_array(value.to(torch.float32)).tobytes())
            digests += f" <module {hashlib.sha256(content.getvalue()).hexdigest()[:12]}>"
    return digests
