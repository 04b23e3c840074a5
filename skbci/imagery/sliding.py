"""The mean over all sliding windows: the baseline, and the selector's first stage."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import torch

from skbci._core.modules import draw_seed
from skbci._core.progress import Progress
from skbci._core.rules import checked, positive
from skbci._core.signal.framer import Framer
from skbci._core.validation.eeg import Recording, agree
from skbci.backbones import BACKBONES
from .adaptive import NEEDS_BANK, AdaptiveClassifier
from .base import WindowClassifier
from .filter_bank import FilterBankClassifier
from .frames.training_set import TrainingSet
from .frames.windows import windows_in_seconds
from .neural import NeuralClassifier
from .scores.outputs import Trainer
from .scores.user import user_trainer
from .scores.user_network import is_network

_NESTED = FilterBankClassifier, NeuralClassifier


def _estimator_rule(name: str, value: Any) -> Any:
    names = ("auto", "riemann", *BACKBONES)
    named = isinstance(value, str) and value in names
    if named or is_network(value) or hasattr(value, "predict_proba"):
        return value
    raise ValueError(
        f"{name} must be one of {names}, a torch.nn.Module, or a classifier with predict_proba; "
        f"got {value!r}."
    )


def _inner_of(given: Any) -> WindowClassifier | None:
    """The classifier of ours that ``estimator`` stands for, checked."""
    if given == "auto":
        given = FilterBankClassifier()
    elif given == "riemann":
        given = FilterBankClassifier(bands=None, n_stages=1, sharpen=False)
    elif isinstance(given, str) or is_network(given):
        given = NeuralClassifier(given)
    return given._checked() if isinstance(given, _NESTED) else None


@dataclass(eq=False, repr=False)
class SlidingWindowClassifier(AdaptiveClassifier):
    """Classify each sliding window of a trial, and average the probabilities.

    Windows are cut inside the estimator, so cross-validation splits whole trials.

    Parameters
    ----------
    estimator : str, torch.nn.Module or classifier
        The window classifier. "auto" is a :class:`FilterBankClassifier`, and "riemann" the plain
        tangent space of one band. Otherwise a :class:`FilterBankClassifier`, a
        :class:`NeuralClassifier` or its ``backbone``, or any classifier with ``predict_proba``
        that takes ``(n_windows, n_channels, n_times)``.
    prior, sfreq, info, band, window, stride, device, random_state, verbose
        As in :class:`TSEWindowSelector`.

    Attributes
    ----------
    classes_, band_
        As in :class:`TSEWindowSelector`.
    curves_ : dict of ndarray
        The training loss of each epoch, if there is a network.
    """

    estimator: Any = checked("auto", _estimator_rule)
    _: KW_ONLY
    window: float = checked(1.0, positive)
    stride: float = checked(0.1, positive)

    def _checked(self) -> Self:
        """A nested classifier's device, band, info and prior serve the whole estimator."""
        settings = super()._checked()
        inner = settings._inner = _inner_of(settings.estimator)
        for name, default in [("device", "cpu"), ("band", "auto")] if inner else ():
            own, given = getattr(settings, name), getattr(inner, name)
            if default not in (own, given) and own != given:
                raise ValueError(f"{name} is {own}, but the estimator's is {given}. Set only one.")
            setattr(settings, name, given if own == default else own)
        if inner and settings.info is None:
            settings.info = inner.info
        if isinstance(inner, FilterBankClassifier):
            if inner.prior and settings.prior:
                raise ValueError(
                    "Both this classifier and its estimator have a prior. Set only one."
                )
            settings.prior = inner.prior = settings.prior or inner.prior
        elif settings.prior:
            raise ValueError(f"A prior {NEEDS_BANK}")
        return settings

    def _windows(self, recording: Recording) -> Framer:
        return windows_in_seconds(self.window, self.stride, recording.rate, recording.n_times)

    def _trainer(self, data: TrainingSet, seed: int, progress: Progress) -> Trainer:
        if (inner := self._inner) is None:
            return user_trainer(data, self.estimator, seed)
        for sfreq in inner.sfreq, inner.info and inner.info["sfreq"]:
            remedy, source = "Leave it unset.", "The estimator has"
            agree("sfreq", data.recording.rate, sfreq, "the data's", remedy, source=source)
        seed = seed if inner.random_state is None else draw_seed(inner.random_state)
        return inner._trainer(data, seed, progress)

    def _automatic_band(self) -> tuple[float, float] | None:
        return self._inner._automatic_band() if self._inner else None

    def _device(self) -> torch.device:
        own, nested = super()._device(), isinstance(self.estimator, _NESTED)
        return self.estimator._device() if nested and own.type == "cpu" else own
