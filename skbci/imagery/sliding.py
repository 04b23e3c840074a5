"""The mean over all sliding windows: the baseline, and the selector's first stage."""

from types import SimpleNamespace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import nn

from .._base import Progress, fitting
from .._training import device_rule, draw_seed, prediction_device
from .._validation.eeg import agree, info_rule
from .._validation.settings import Rule, check_size, optional, positive
from ..backbones import BACKBONES
from .base import WindowClassifier, band_rule
from .covariance_model import covariance_trainer
from .first_stage import Ensemble, FirstStage
from .network_model import network_trainer
from .neural_classifier import NeuralClassifier
from .training_set import TrainingSet
from .user_model import user_trainer
from .windows import Trainer, WindowGrid

# With fewer trials, a network adds more noise than it finds signal.
_NETWORK_TRIALS, _NETWORK_TRIALS_PER_CHANNEL = 100, 10


def _estimator_rule(name: str, value: Any) -> Any:
    names = ("auto", "riemann", *BACKBONES)
    known = isinstance(value, str) and value in names
    if known or isinstance(value, nn.Module) or hasattr(value, "predict_proba"):
        return value
    raise ValueError(
        f"{name} must be one of {names}, a torch.nn.Module, or a classifier with predict_proba; "
        f"got {value!r}."
    )


class SlidingWindowClassifier(WindowClassifier):
    """Classify each sliding window of a trial, and average the probabilities.

    Windows are cut inside the estimator, so cross-validation splits whole trials.

    Parameters
    ----------
    estimator : str, torch.nn.Module or classifier
        The window classifier. "auto" is a filter-bank tangent-space model, joined by the
        "logpower" network given 100 trials and ten for each channel. "riemann" is a tangent-space
        model of one band. Otherwise a backbone's name, a module, a
        :class:`NeuralClassifier`, or any classifier with ``predict_proba`` that takes
        ``(n_windows, n_channels, n_times)``.
    sfreq : float, optional
        Sampling rate in Hz. Required unless X is Epochs or there is an ``info``.
    info : mne.Info, optional
        The rate and the channel names of an array, such as an earlier step hands on.
    band : "auto", (float, float) or None
        The causal band-pass, in Hz. "auto" is 8-32 Hz, except for EEG that is band-passed
        already and for a module or classifier of your own.
    window, stride : float
        Length of a window and time between windows, in seconds.
    device : str
        "cpu" or "cuda".
    random_state : int, optional
        Seed.
    verbose : bool
        Show progress.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    band_ : (float, float) or None
        The band-pass that is applied.
    curves_ : dict of ndarray
        The training loss of each epoch, if there is a network.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "estimator": _estimator_rule,
        "sfreq": optional(positive),
        "info": info_rule,
        "band": band_rule,
        "window": positive,
        "stride": positive,
        "device": device_rule,
    }

    def __init__(
        self,
        estimator: Any = "auto",
        *,
        sfreq: float | None = None,
        info: Any = None,
        band: Any = "auto",
        window: float = 1.0,
        stride: float = 0.1,
        device: str = "cpu",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.sfreq = sfreq
        self.info = info
        self.band = band
        self.window = window
        self.stride = stride
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Train the window classifier.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), or Epochs
            EEG in any unit.
        y : array-like of shape (n_trials,)
            Labels of any type.

        Returns
        -------
        self
            The fitted classifier.
        """
        settings = self._settings()
        data = self._training_set(X, y, settings)
        seed = draw_seed(self.random_state)
        self._fit_stage(data, choose_trainer(settings.estimator, data, seed, self._progress))
        return self

    def _training_set(self, X: Any, y: Any, settings: SimpleNamespace) -> TrainingSet:
        model = settings.estimator
        if isinstance(model, NeuralClassifier):
            _adopt(model._settings(), settings)
            model = model.backbone
        raw, codes = self._read_training(X, y, settings, built_in=isinstance(model, str))
        sfreq = self.recording_.sfreq or 0.0
        grid = WindowGrid.from_seconds(settings.window, settings.stride, sfreq, raw.shape[2])
        check_size(len(raw) * grid.count(raw.shape[2]) * 256, "The windows", "Use a larger stride.")
        return TrainingSet(raw, codes, grid, sfreq, self.band_, settings.device)

    def _device(self) -> torch.device:
        own = super()._device()
        nested = own.type == "cpu" and isinstance(self.estimator, NeuralClassifier)
        return prediction_device(self.estimator.device) if nested else own

    def _fit_stage(self, data: TrainingSet, train: Trainer) -> None:
        model = train(data.without_artefacts(np.arange(len(data.raw))))
        self.stage_ = FirstStage(data.grid, data.conditioner, model)
        self.curves_ = model.curves


def _adopt(inner: SimpleNamespace, outer: SimpleNamespace) -> None:
    """Take over a nested network's device and band, which serve the whole estimator."""
    for name, default in ("device", torch.device("cpu")), ("band", "auto"):
        own, given = getattr(outer, name), getattr(inner, name)
        if default not in (own, given) and own != given:
            raise ValueError(f"{name} is {own}, but the estimator's is {given}. Set only one.")
        setattr(outer, name, given if own == default else own)


def choose_trainer(estimator: Any, data: TrainingSet, seed: int, progress: Progress) -> Trainer:
    if isinstance(estimator, NeuralClassifier):
        settings = estimator._settings()
        for sfreq in settings.sfreq, settings.info and settings.info["sfreq"]:
            remedy = "Leave it unset."
            agree("sfreq", data.sfreq, sfreq, "the data's", remedy, source="The estimator has")
        seed = seed if settings.random_state is None else draw_seed(settings.random_state)
        return network_trainer(data, settings, seed, progress)
    if not isinstance(estimator, str | nn.Module):
        return user_trainer(data, estimator, seed)
    if estimator == "riemann":
        return covariance_trainer(data, filter_bank=False, seed=seed)
    if estimator != "auto":
        return choose_trainer(NeuralClassifier(estimator), data, seed, progress)
    trainers = [covariance_trainer(data, filter_bank=True, seed=seed)]
    if len(data.raw) >= max(_NETWORK_TRIALS, _NETWORK_TRIALS_PER_CHANNEL * data.raw.shape[1]):
        trainers.append(choose_trainer("logpower", data, seed, progress))
    return lambda trials: Ensemble(tuple(train(trials) for train in trainers))
