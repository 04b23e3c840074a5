"""From conditioned EEG to tangent vectors: the bands' filters, and the points of reference."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from scipy import signal
from torch import Tensor

from skbci._core.layers import causal_filter
from skbci._core.modules import to_array, to_tensor
from skbci._core.signal.filters import butterworth, some_trials
from skbci.imagery.frames.training_set import TrainingSet
from skbci.imagery.scores.outputs import cut_windows

#: Low mu, high mu, low beta and high beta, in Hz.
MOTOR_BANDS = ((7.0, 11.0), (10.0, 14.0), (14.0, 22.0), (20.0, 32.0))
# A band's filter lasts this many periods of its width, and half a second at least.
_FILTER_PERIODS = 2
_REFERENCE_TRIALS = 128


@dataclass(frozen=True)
class BandReferences:
    """Each band's filter, and the point at which its tangent vectors are taken."""

    length: int
    kernels: np.ndarray  # (n_bands, n_taps)
    whiteners: np.ndarray  # (n_bands, n_channels, n_channels)
    loadings: np.ndarray  # (n_bands,)

    @classmethod
    def learn(
        cls, data: TrainingSet, trials: np.ndarray, kernels: np.ndarray, shrinkage: float
    ) -> Self:
        """In each band, a mean covariance that loud trials do not rule."""
        from pyriemann.geometry.base import invsqrtm  # importing pyRiemann loads matplotlib

        bank = to_tensor(kernels, data.device)

        def by_trial(x: Tensor) -> Tensor:
            return _covariances(_filter(x, bank)).swapaxes(0, 1)

        trials = some_trials(trials, _REFERENCE_TRIALS)
        matrices = data.summaries(by_trial, trials, len(bank)).swapaxes(0, 1)
        power = matrices.diagonal(dim1=-2, dim2=-1).mean(-1).clamp(min=1e-12)
        # An empty band holds only what leaks in, and clipping an artefact leaks a great deal more.
        typical = power.median(dim=1).values.clamp(min=1e-4)
        mean = to_array((matrices * (typical[:, None] / power)[..., None, None]).mean(1))
        loadings = shrinkage * to_array(typical).astype(float)
        whiteners = invsqrtm(mean + loadings[:, None, None] * np.eye(mean.shape[-1]))
        return cls(data.windows.length, kernels, whiteners, loadings)

    @classmethod
    def between(cls, several: Sequence[Self], shares: np.ndarray) -> Self:
        """The weighted log-Euclidean mean of some references."""
        from pyriemann.geometry.base import expm, logm

        logs = np.tensordot(shares, logm(np.array([own.whiteners for own in several])), 1)
        loadings = np.exp(shares @ np.log([own.loadings for own in several]))
        return replace(several[0], whiteners=expm(logs), loadings=loadings)

    def seen_from(self, other: Self, vectors: np.ndarray) -> np.ndarray:
        """Tangent vectors ``(..., n_bands, n_features)`` as they would be at ``other``."""
        from pyriemann.geometry.base import expm, logm
        from pyriemann.geometry.tangentspace import unupper, upper

        change = other.whiteners @ np.linalg.inv(self.whiteners)
        return upper(logm(change @ expm(unupper(vectors.astype(float))) @ change.mT))

    def projector(
        self, device: torch.device
    ) -> Callable[[Tensor, np.ndarray], tuple[Tensor, Tensor]]:
        """From trials and window starts to tangent vectors and channel log powers.

        Both are ``(n_trials, n_windows, n_bands, ...)``. The vectors are pyRiemann's, but a trial
        is filtered and whitened once for all its windows.
        """
        from pyriemann.geometry.base import logm
        from pyriemann.geometry.tangentspace import upper

        kernels, whiteners = to_tensor(self.kernels, device), to_tensor(self.whiteners, device)
        loading = to_tensor(self.loadings, device)[:, None, None] * whiteners @ whiteners

        def project(x: Tensor, starts: np.ndarray) -> tuple[Tensor, Tensor]:
            windows = cut_windows(whiteners[:, None] @ _filter(x, kernels), starts, self.length)
            matrices = _covariances(windows) + loading[:, None, None]
            powers = matrices.diagonal(dim1=-2, dim2=-1).log()
            return upper(logm(matrices)).permute(1, 2, 0, 3), powers.permute(1, 2, 0, 3)

        return project


def usable_bands(bands: Sequence[tuple[float, float]], sfreq: float) -> list[tuple[float, float]]:
    """The default bands give way to a low rate; a user's own are held to it."""
    return [band for band in bands if band[1] < sfreq / 2 or bands != MOTOR_BANDS]


def band_kernels(bands: Sequence[tuple[float, float]], sfreq: float) -> np.ndarray:
    """Butterworth impulse responses, which delay a decision less than symmetric filters."""
    if not bands:
        return np.ones((1, 1))
    sections = [butterworth(*band, sfreq, 3, "bands") for band in bands]
    narrowest = np.clip(np.diff(bands).min(), 0.5, 2 * _FILTER_PERIODS)
    impulse = signal.unit_impulse(round(_FILTER_PERIODS / narrowest * sfreq))
    return np.stack([signal.sosfilt(sos, impulse) for sos in sections])


def _filter(x: Tensor, kernels: Tensor) -> Tensor:
    """``(n_bands, n_trials, n_channels, n_times)``."""
    if kernels.numel() == 1:
        return x[None]
    return causal_filter(x.flatten(0, 1)[None], kernels).unflatten(1, x.shape[:2])


def _covariances(x: Tensor) -> Tensor:
    centred = x - x.mean(-1, keepdim=True)
    return centred @ centred.mT / x.shape[-1]
