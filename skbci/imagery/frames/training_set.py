"""The conditioned trials of one fit."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from skbci._core.folds import Fold, trial_folds
from skbci._core.modules import to_tensor
from skbci._core.rules import check_size
from skbci._core.signal.artefacts import channel_spreads, clean_eeg
from skbci._core.signal.filters import butterworth
from skbci._core.signal.framer import Framer, throughout
from skbci._core.signal.stages import offline, stateless
from skbci._core.validation.eeg import Recording
from .conditioning import Conditioned, Conditioner

_CACHE_VALUES = 2**27


class Labels(NamedTuple):
    """What ``fit`` is told of each trial."""

    #: Indices of the classes; all 0 if the trials are not ``labelled``.
    codes: np.ndarray
    n_classes: int
    labelled: bool
    #: People and days are numbered, days in their order.
    groups: np.ndarray | None
    days: np.ndarray | None
    weights: np.ndarray

    def of(self, trials: np.ndarray) -> "Labels":
        return Labels._make(own[trials] if isinstance(own, np.ndarray) else own for own in self)


class _Survey(NamedTuple):
    spreads: np.ndarray
    usable_share: np.ndarray
    usable: np.ndarray
    loudness: np.ndarray
    signal: Tensor


class TrainingSet:
    """The trials of one fit, shared by its folds. Large ones are never copied whole."""

    def __init__(
        self,
        raw: np.ndarray,
        recording: Recording,
        labels: Labels,
        windows: Framer,
        band: tuple[float, float] | None,
        device: torch.device,
    ) -> None:
        self.raw, self.recording, codes = raw, recording, labels.codes
        self.codes, self.n_classes, self.labelled, self.groups, self.days, self.weights = labels
        self.windows, self.starts, self.device = windows, windows.all_starts(raw.shape[2]), device
        check_size(len(raw) * len(self.starts) * 256, "The windows", "Use a larger stride.")
        sos = band and butterworth(*band, recording.rate, name="band")
        self.conditioner = Conditioner.learn(raw, codes, recording.sfreq, sos, windows.length)
        self._cached = raw.size <= _CACHE_VALUES or device.type == "cuda"
        # A loud trial is to be left out, not turned down.
        as_recorded = replace(self.conditioner, gain_rule=None).stages()
        survey = offline([*as_recorded, stateless(self._survey)], raw)
        #: ``(n_trials, n_windows)``, as in a ``Span``.
        self.usable, self.loudness, self._cache = survey.usable, survey.loudness, survey.signal
        self._clean = clean_eeg(survey.spreads, survey.usable_share, codes)

    def signal(self, trials: np.ndarray) -> Tensor:
        """Conditioned trials, on the device."""
        if self._cached:
            return self._cache[trials]
        signal = stateless(lambda conditioned: to_tensor(conditioned.signal, self.device))
        return offline([*self.conditioner.stages(), signal], self.raw, chosen=trials)

    def summaries(self, summarise: Callable[[Tensor], Any], trials: np.ndarray, growth: int) -> Any:
        """``summarise`` of conditioned trials, which takes ``growth`` times their size."""
        stages = [stateless(self.signal), stateless(summarise)]
        return offline(stages, trials, growth * self.raw[0].size)

    def split(self, trials: np.ndarray, n_folds: int, seed: int) -> list[Fold]:
        """Folds inside some trials: by person, unless that leaves a fold without a class."""
        codes, groups = self.codes[trials], None if self.groups is None else self.groups[trials]
        try:
            return trial_folds(len(trials), n_folds, seed, groups, codes)
        except ValueError:
            return trial_folds(len(trials), n_folds, seed, None, codes)

    def balanced_weights(self, trials: np.ndarray) -> np.ndarray:
        """These trials' weights, with a mean of 1 and the same sum in each class."""
        codes, weights = self.codes[trials], self.weights[trials]
        weights = weights / np.bincount(codes, weights)[codes]
        return weights / weights.mean()

    def repeated(self, trials: np.ndarray) -> np.ndarray:
        """As many trials of each class, repeated by their weights, for a model that takes none."""
        counts = np.zeros(len(trials), int)
        for code in np.unique(self.codes[trials]):
            own = self.codes[trials] == code
            weights = self.weights[trials[own]]
            counts[own] = np.diff((weights / weights.mean()).cumsum().round(), prepend=0)
        return trials.repeat(counts)

    def _survey(self, conditioned: Conditioned) -> _Survey:
        eeg, signal, usable, loudness = conditioned
        kept = to_tensor(signal if self._cached else signal[..., :0], self.device)
        starts, length = self.starts, self.windows.length
        by_window = throughout(usable, starts, length), loudness[:, starts + length // 2]
        return _Survey(channel_spreads(eeg), usable.mean(axis=1), *by_window, kept)

    def without_artefacts(self, trials: np.ndarray) -> np.ndarray:
        """A class that has no clean trial keeps those that it has."""
        clean, codes = self._clean[trials], self.codes[trials]
        return trials[clean | ~np.isin(codes, codes[clean])]
