"""Standardise an ERSP and its targets, and run a model on them as stages."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from skbci._core.arrays import trial_blocks
from skbci._core.modules import to_array, to_tensor
from skbci._core.signal.artefacts import clean_trials
from skbci._core.signal.framer import Framer, Frames
from skbci._core.signal.stages import Stage
from skbci.kinematics._axes import axis_statistics, standardise

_CLIP = 5.0
# Images are clipped and mostly in dB, so a smaller ratio marks an artefact than in the EEG itself.
_ARTEFACT_RATIO = 3.0


class DecoderModel(Protocol):
    def stage(self, device: torch.device) -> Stage:
        """From ``(n, context + n_steps, n_freqs, n_channels)`` to ``(n, n_steps, n_axes)``."""


#: Fits a model without the folds that have the given indices.
DecoderTrainer = Callable[[frozenset[int]], DecoderModel]


class DecoderData(NamedTuple):
    """The standardised trials of one fit."""

    images: Tensor
    #: NaN where a sample is missing, or its trial is an artefact.
    targets: Tensor
    #: The trials of each fold.
    folds: list[np.ndarray]
    #: Which trials are no artefacts.
    clean: np.ndarray


@dataclass(frozen=True)
class Scaling:
    """Between the user's units and the decoder's."""

    context: int
    image_mean: np.ndarray  # (n_channels, n_freqs)
    image_spread: np.ndarray
    target_mean: np.ndarray  # (n_axes,)
    target_spread: np.ndarray
    #: What the ERSP writes where a wavelet hangs over the epoch's edge, NaN if it never does;
    #: (n_channels, n_freqs). None takes every value for a measurement, columns of zeros too.
    fill: np.ndarray | None

    @classmethod
    def learn(cls, ersp: np.ndarray, targets: np.ndarray, context: int) -> "Scaling":
        """From steps that have targets, trial by trial, so that artefacts do not count."""
        first = ersp[..., 0]
        fill = np.quantile(first, 0.5, axis=0, method="lower")
        fill = np.where((first == fill).sum(axis=0) > max(1, len(ersp) / 2), fill, np.nan)
        present = ~np.isnan(targets).all(axis=2) & _has_signal(ersp[..., context:])
        if not present.any():
            raise ValueError("No step has both a usable signal and a target. Check X and y.")
        moments = []
        for trial in np.flatnonzero(present.any(axis=1)):
            columns = ersp[trial][..., context:][..., present[trial]]
            measured = columns != fill[..., None]
            measured |= ~measured.any(axis=-1, keepdims=True)
            moments.append((columns.mean(-1, where=measured), columns.var(-1, where=measured)))
        means, variances = np.array(moments, dtype=float).swapaxes(0, 1)
        mean = np.median(means, axis=0)
        spread = np.sqrt(np.median(variances + (means - mean) ** 2, axis=0))
        # Fill stands at the mean. Were that even slightly off, it would tell the time.
        mean += np.clip(means - mean, -2 * spread, 2 * spread).mean(axis=0)
        # A flat channel holds only rounding noise, which must not be blown up.
        spread[spread <= 1e-4 * spread.max()] = np.inf
        return cls(context, mean, spread, *axis_statistics(targets), fill)

    def images(self, ersp: np.ndarray, device: torch.device) -> Tensor:
        """``(n_trials, n_columns, n_freqs, n_channels)``: channels last convolve fastest."""
        mean, spread = to_tensor(self.image_mean.T, device), to_tensor(self.image_spread.T, device)
        images = to_tensor(ersp.swapaxes(2, 3), device).permute(0, 2, 3, 1)
        standard = torch.sub(images, mean, out=mean.new_empty(images.shape))
        standard.div_(spread).clamp_(-_CLIP, _CLIP)
        if self.fill is not None:
            if not np.isnan(self.fill).all():
                standard.masked_fill_(images == to_tensor(self.fill.T, device), 0)
            if not (has_signal := _has_signal(ersp)).all():
                standard[torch.from_numpy(~has_signal)] = 0
        return standard

    def stages(self, model: DecoderModel, device: torch.device) -> list[Stage]:
        """From ERSP columns to a velocity for each one after the context."""
        run = model.stage(device)

        @torch.no_grad()
        def decode(frames: Frames, state: Any) -> tuple[np.ndarray, Any]:
            standard, state = run(self.images(frames.buffer, device), state)
            decoded = to_array(standard) * self.target_spread + self.target_mean
            if self.fill is not None:
                decoded[~_has_signal(frames.buffer[..., self.context :])] = 0
            return decoded, state

        return [Framer(1, self.context + 1).frame, decode]


def _has_signal(ersp: np.ndarray) -> np.ndarray:
    """``(n_trials, n_columns)``. Where there is no usable signal, the ERSP is 0 throughout."""
    has_signal = ersp[:, -1, -1] != 0
    return has_signal if has_signal.all() else np.any(ersp, axis=(1, 2))


def standardised(
    ersp: np.ndarray,
    targets: np.ndarray,
    scaling: Scaling,
    folds: list[np.ndarray],
    device: torch.device,
) -> DecoderData:
    standard = to_tensor(standardise(targets, scaling.target_mean, scaling.target_spread), device)
    images = torch.empty((len(ersp), *ersp.shape[:0:-1]), device=device)
    sizes = np.empty((len(ersp), ersp.shape[2]))
    for block in trial_blocks(ersp):
        images[block] = scaling.images(ersp[block], device)
        blank = ~_has_signal(ersp[block][..., scaling.context :])
        standard[block][torch.from_numpy(blank)] = torch.nan
        present = ~standard[block].isnan().all(dim=2, keepdim=True)
        power = images[block, scaling.context :].square().mean(3)
        sizes[block] = to_array(((power * present).sum(1) / present.sum(1).clamp(1)).sqrt())
    clean = clean_trials(sizes, 1.0, ratio=_ARTEFACT_RATIO)
    standard[torch.from_numpy(~clean)] = torch.nan
    return DecoderData(images, standard, folds, clean)
