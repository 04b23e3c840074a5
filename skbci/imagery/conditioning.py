"""Bring EEG in any unit, with any offset, to the scale that the window models work in."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .._training import to_tensor
from .._validation.artefacts import channel_spreads, clean_trials, typical_spread, usual_ceiling
from .._validation.eeg import output_type, trial_blocks
from .windows import WindowGrid

_CLIP_SPREADS = 10.0
_CACHE_VALUES = 2**27


@dataclass(frozen=True)
class Conditioner:
    """Removes each trial's offset, divides by one scale and clips artefacts."""

    #: The offset is the mean of this many first samples: one window, so that it stays causal.
    n_offset: int
    scale: float
    limits: np.ndarray

    def offset(self, raw: np.ndarray) -> np.ndarray:
        mean = raw[..., : self.n_offset].mean(axis=-1, keepdims=True, dtype=float)
        return mean.astype(output_type(raw))

    def apply(self, raw: np.ndarray, offset: np.ndarray, device: torch.device) -> Tensor:
        centred = raw - offset
        centred *= 1 / self.scale
        limits = to_tensor(self.limits[:, None], device)
        return to_tensor(centred, device).clamp_(-limits, limits)


class TrainingSet:
    """The trials of one fit, shared by its folds. Large ones are never copied whole."""

    def __init__(
        self,
        raw: np.ndarray,
        codes: np.ndarray,
        grid: WindowGrid,
        sfreq: float | None,
        device: torch.device,
    ) -> None:
        self.raw, self.codes, self.grid, self.sfreq, self.device = raw, codes, grid, sfreq, device
        self.n_classes = int(codes.max()) + 1
        self.starts = grid.starts(grid.count(raw.shape[2]))
        spreads = channel_spreads(raw)
        scale = typical_spread(spreads)
        limits = _CLIP_SPREADS * usual_ceiling(spreads) / scale
        self.conditioner = Conditioner(grid.length, scale, limits)
        self._clean = clean_trials(spreads)
        self._cache: Tensor | None = None
        if raw.size <= _CACHE_VALUES or device.type == "cuda":
            self._cache = torch.cat([self.signal(block) for block in trial_blocks(raw)])

    def signal(self, trials: np.ndarray | slice) -> Tensor:
        """Conditioned trials, on the device."""
        if self._cache is not None:
            return self._cache[trials]
        raw = self.raw[trials]
        return self.conditioner.apply(raw, self.conditioner.offset(raw), self.device)

    def without_artefacts(self, trials: np.ndarray) -> np.ndarray:
        clean = trials[self._clean[trials]]
        return clean if len(set(self.codes[clean])) == self.n_classes else trials
