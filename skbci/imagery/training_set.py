"""The conditioned trials of one fit."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from .._training import to_tensor
from .._validation.arrays import trial_blocks
from .._validation.artefacts import channel_spreads, clean_eeg
from .conditioning import Conditioner, Conditioning
from .windows import WindowGrid

_CACHE_VALUES = 2**27


class TrainingSet:
    """The trials of one fit, shared by its folds. Large ones are never copied whole."""

    def __init__(
        self,
        raw: np.ndarray,
        codes: np.ndarray,
        grid: WindowGrid,
        sfreq: float | None,
        band: tuple[float, float] | None,
        device: torch.device,
    ) -> None:
        self.raw, self.codes, self.grid, self.sfreq, self.device = raw, codes, grid, sfreq, device
        self.n_classes = int(codes.max()) + 1
        self.starts = grid.starts(grid.count(raw.shape[2]))
        self.conditioner = Conditioner.learn(raw, codes, sfreq, band, grid.length)
        cached = raw.size <= _CACHE_VALUES or device.type == "cuda"
        self._cache = torch.empty(raw.shape, device=device) if cached else None
        spreads, usable = np.empty(raw.shape[:2]), np.empty(len(raw))
        # A loud trial is to be left out, not turned down.
        as_recorded = replace(self.conditioner, gain_rule=None)
        for block in trial_blocks(raw, growth=8):
            part = Conditioning(as_recorded).push(raw[block])
            spreads[block], usable[block] = channel_spreads(part.eeg), part.usable.mean(axis=1)
            if self._cache is not None:
                self._cache[block] = to_tensor(part.signal, device)
        self._clean = clean_eeg(spreads, usable, codes)

    def signal(self, trials: np.ndarray | slice) -> Tensor:
        """Conditioned trials, on the device."""
        if self._cache is not None:
            return self._cache[trials]
        return to_tensor(Conditioning(self.conditioner).push(self.raw[trials]).signal, self.device)

    def without_artefacts(self, trials: np.ndarray) -> np.ndarray:
        """A class that has no clean trial keeps those that it has."""
        clean, codes = self._clean[trials], self.codes[trials]
        return trials[clean | ~np.isin(codes, codes[clean])]
