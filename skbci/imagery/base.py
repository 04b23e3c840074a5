"""What the three motor-imagery classifiers share."""

import hashlib
import io
from typing import Any

import numpy as np
import torch
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted
from torch import nn

from .._base import Estimator
from .._training import prediction_device, to_array
from .._validation.eeg import Recording, read_training_eeg
from .._validation.targets import read_labels
from .agent import WindowAgent
from .episode import final_proba, keep_all
from .first_stage import FirstStage
from .live import EQUAL_WEIGHTS, LiveDecision
from .windows import WindowOutputs


class WindowClassifier(ClassifierMixin, Estimator):
    """Predicts the mean of a first stage's window probabilities."""

    device: str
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
            In the order of ``classes_``.
        """
        proba = self._outputs(self._read(X)).proba
        return to_array(final_proba(proba, keep_all(proba), EQUAL_WEIGHTS))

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
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _read_training(
        self, X: Any, y: Any, sfreq: float | None, needs_sfreq: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        needs = ("sfreq",) if needs_sfreq else ()
        raw, self.recording_ = read_training_eeg(X, sfreq=sfreq, needs=needs)
        self.classes_, codes = read_labels(y, len(raw))
        self.n_features_in_ = raw.shape[1]
        return raw, codes

    def _read(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.recording_.read(X, check_tmin=True)

    def _agent(self) -> WindowAgent | None:
        return None

    def _outputs(self, raw: np.ndarray) -> WindowOutputs:
        agent = self._agent()
        with_features = agent is not None and agent.observer.state == "features"
        return self.stage_.outputs(raw, prediction_device(self.device), None, with_features)

    def _live(self, last: bool) -> LiveDecision:
        if not last:
            raise NotImplementedError(
                "its transform needs the whole trial. Make it the pipeline's last step."
            )
        device = prediction_device(self.device)
        return LiveDecision(
            self.stage_, self._agent(), self.classes_, self.recording_.n_times, device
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
