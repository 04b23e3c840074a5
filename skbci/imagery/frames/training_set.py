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
from skbci._core.signal.framer import Framer
from skbci._core.signal.stages import offline, stateless
from skbci._core.validation.eeg import Recording
from .conditioning import Conditioned, Conditioner

_CACHE_VALUES = 2**27


class _Survey(NamedTuple):
    spreads: np.ndarray
    usable: np.ndarray
    signal: Tensor


class TrainingSet:
    """The trials of one fit, shared by its folds. Large ones are never copied whole."""

    def __init__(
        self,
        raw: np.ndarray,
        recording: Recording,
        codes: np.ndarray,
        groups: np.ndarray | None,
        windows: Framer,
        band: tuple[float, float] | None,
        device: torch.device,
    ) -> None:
        self.raw, self.recording, self.codes, self.groups = raw, recording, codes, groups
        self.windows, self.starts, self.device = windows, windows.all_starts(raw.shape[2]), device
        check_size(len(raw) * len(self.starts) * 256, "The windows", "Use a larger stride.")
        self.n_classes = int(codes.max()) + 1
        sos = band and butterworth(*band, recording.rate, name="band")
        self.conditioner = Conditioner.learn(raw, codes, recording.sfreq, sos, windows.length)
        self._cached = raw.size <= _CACHE_VALUES or device.type == "cuda"
        # A loud trial is to be left out, not turned down.
        as_recorded = replace(self.conditioner, gain_rule=None).stages()
        spreads, usable, self._cache = offline([*as_recorded, stateless(self._survey)], raw)
        self._clean = clean_eeg(spreads, usable, codes)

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

    def _survey(self, conditioned: Conditioned) -> _Survey:
        eeg, signal, usable, _ = conditioned
        kept = to_tensor(signal if self._cached else signal[..., :0], self.device)
        return _Survey(channel_spreads(eeg), usable.mean(axis=1), kept)

    def without_artefacts(self, trials: np.ndarray) -> np.ndarray:
        """A class that has no clean trial keeps those that it has."""
        clean, codes = self._clean[trials], self.codes[trials]
        return trials[clean | ~np.isin(codes, codes[clean])]
