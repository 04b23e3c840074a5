"""A neural network as a scikit-learn classifier of EEG trials."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skbci._core.progress import Progress
from skbci._core.signal.filters import MOTOR_BAND
from skbci._core.signal.framer import Framer
from skbci._core.validation.eeg import Recording
from .base import WindowClassifier
from .frames.training_set import TrainingSet
from .frames.windows import window_framer
from .scores.network import TrainingSettings, network_trainer
from .scores.outputs import Trainer

_ARGUMENT = "backbone__"


def _taking_arguments(init: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(init)
    def with_arguments(self: Any, *args: Any, **given: Any) -> None:
        init(self, *args, **_keep_arguments(self, given))

    return with_arguments


def _keep_arguments(estimator: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Set the backbone's arguments as attributes, as skorch does, and return the rest."""
    vars(estimator).update({key: given[key] for key in given if key.startswith(_ARGUMENT)})
    return {key: given[key] for key in given if not key.startswith(_ARGUMENT)}


@dataclass(eq=False, repr=False, kw_only=True)
class NeuralClassifier(TrainingSettings, WindowClassifier):
    """Classify whole trials with a named backbone or your own module, trained through skorch.

    As the ``estimator`` of :class:`SlidingWindowClassifier` or :class:`TSEWindowSelector`, it
    sets how the network is trained on their windows. Classes count equally in the loss.

    Parameters
    ----------
    backbone : str, torch.nn.Module, or a class or function that builds one
        A name in :data:`skbci.backbones.BACKBONES`, or a network that maps
        ``(n, n_channels, n_times)`` to ``(n, n_classes)``. Of a module, a copy is trained. A class
        or function gets each ``backbone__name=value`` as an argument, and from the data any of
        ``n_channels`` (``n_chans``), ``n_times``, ``n_classes`` (``n_outputs``) and ``sfreq`` that
        it names.
    max_epochs : int, optional
        Passes over the trials. By default, enough for a few hundred updates.
    batch_size : int
        Trials in an update.
    learning_rate, weight_decay : float, optional
        For AdamW on a cosine schedule. Each backbone has its own defaults.
    n_windows : int, optional
        Windows drawn from each trial in an update, when training on sliding windows.
    augment : bool
        Swap quarters of a trial among the trials of one class in each batch.
    callbacks : list of skorch callbacks, optional
        Each network gets copies. An ``LRScheduler`` replaces the cosine schedule.
    validation_fraction : float, optional
        About this share of the trials, or of the ``subjects``, is held out, for callbacks such
        as ``EarlyStopping`` that monitor "valid_loss" or "valid_acc".
    sfreq, info, band, device, random_state, verbose
        As in :class:`TSEWindowSelector`. Only a named backbone needs the rate.

    Attributes
    ----------
    classes_, band_
        As in :class:`TSEWindowSelector`.
    curves_ : dict of ndarray
        The training loss of each epoch, and the held-out loss if there is one.
    """

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        parameters = super().get_params(deep)
        parameters.update({_ARGUMENT + name: value for name, value in self._arguments().items()})
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        return super().set_params(**_keep_arguments(self, parameters))

    def _arguments(self) -> dict[str, Any]:
        keys = sorted(key for key in vars(self) if key.startswith(_ARGUMENT))
        return {key.removeprefix(_ARGUMENT): getattr(self, key) for key in keys}

    def _windows(self, recording: Recording) -> Framer:
        # An even length lets trials with and without MNE's inclusive last sample share a model.
        length = recording.n_times // 2 * 2 if isinstance(self.backbone, str) else recording.n_times
        return window_framer(length, max(1, length))

    def _trainer(self, data: TrainingSet, seed: int, progress: Progress) -> Trainer:
        return network_trainer(data, self, self._arguments(), seed, progress)

    def _automatic_band(self) -> tuple[float, float] | None:
        return MOTOR_BAND if isinstance(self.backbone, str) else None

    def _read(self, X: Any) -> np.ndarray:
        raw = super()._read(X)
        if abs(raw.shape[2] - self.recording_.n_times) > 1:
            raise ValueError(
                f"The trials have {raw.shape[2]} samples, but fit saw {self.recording_.n_times}. "
                "Crop them alike, or use SlidingWindowClassifier for trials of any length."
            )
        if raw.shape[2] < self.stage_.windows.length:
            return np.concatenate([raw, raw[..., -1:]], axis=-1)
        return raw


NeuralClassifier.__init__ = _taking_arguments(NeuralClassifier.__init__)  # type: ignore[method-assign]
