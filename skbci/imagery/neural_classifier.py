"""A neural network as a scikit-learn classifier of EEG trials."""

from typing import Any, ClassVar, Self

import numpy as np
from torch import nn

from .._base import fitting
from .._training import device_rule, draw_seed
from .._validation.eeg import info_rule
from .._validation.settings import Rule, count, flag, number, optional, positive
from ..backbones import BACKBONES
from .base import WindowClassifier, band_rule
from .first_stage import FirstStage
from .network_model import network_trainer
from .training_set import TrainingSet
from .windows import WindowGrid


def _backbone_rule(name: str, value: Any) -> Any:
    if isinstance(value, nn.Module) or (isinstance(value, str) and value in BACKBONES):
        return value
    raise ValueError(
        f"{name} must be one of {tuple(BACKBONES)} or a torch.nn.Module instance; got {value!r}."
    )


class NeuralClassifier(WindowClassifier):
    """Classify whole trials with a named backbone or your own module, trained through skorch.

    As the ``estimator`` of :class:`SlidingWindowClassifier` or :class:`TSEWindowSelector`, it
    sets how the network is trained on their windows. Classes count equally in the loss.

    Parameters
    ----------
    backbone : str or torch.nn.Module
        A name in :data:`skbci.backbones.BACKBONES`, or a module that maps
        ``(n, n_channels, n_times)`` to ``(n, n_classes)``. A copy of it is trained.
    sfreq : float, optional
        Sampling rate in Hz. Named backbones need it, unless X is Epochs or there is an ``info``.
    info : mne.Info, optional
        The rate and the channel names of an array, such as an earlier step hands on.
    band : "auto", (float, float) or None
        The causal band-pass, in Hz. "auto" is 8-32 Hz, except for EEG that is band-passed
        already and for a module of your own.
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
        The training loss of each epoch.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "backbone": _backbone_rule,
        "sfreq": optional(positive),
        "info": info_rule,
        "band": band_rule,
        "max_epochs": optional(count(1, 100_000)),
        "batch_size": count(2),
        "learning_rate": optional(positive),
        "weight_decay": optional(number(0)),
        "n_windows": optional(count(1)),
        "augment": flag,
        "device": device_rule,
    }

    def __init__(
        self,
        backbone: str | nn.Module = "eegnet",
        *,
        sfreq: float | None = None,
        info: Any = None,
        band: Any = "auto",
        max_epochs: int | None = None,
        batch_size: int = 32,
        learning_rate: float | None = None,
        weight_decay: float | None = None,
        n_windows: int | None = None,
        augment: bool = True,
        device: str = "cpu",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.backbone = backbone
        self.sfreq = sfreq
        self.info = info
        self.band = band
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.n_windows = n_windows
        self.augment = augment
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Train the network.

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
        named = isinstance(settings.backbone, str)
        raw, codes = self._read_training(X, y, settings, built_in=named, needs_sfreq=named)
        # An even length lets trials with and without MNE's inclusive last sample share a model.
        length = raw.shape[2] // 2 * 2 if named else raw.shape[2]
        grid = WindowGrid(length, max(1, length))
        data = TrainingSet(raw, codes, grid, self.recording_.sfreq, self.band_, settings.device)
        train = network_trainer(data, settings, draw_seed(self.random_state), self._progress)
        model = train(data.without_artefacts(np.arange(len(raw))))
        self.stage_ = FirstStage(grid, data.conditioner, model)
        self.curves_ = model.curves
        return self

    def _read(self, X: Any) -> np.ndarray:
        raw = super()._read(X)
        if abs(raw.shape[2] - self.recording_.n_times) > 1:
            raise ValueError(
                f"The trials have {raw.shape[2]} samples, but fit saw {self.recording_.n_times}. "
                "Crop them alike, or use SlidingWindowClassifier for trials of any length."
            )
        if raw.shape[2] < self.stage_.grid.length:
            return np.concatenate([raw, raw[..., -1:]], axis=-1)
        return raw
