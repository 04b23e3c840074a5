"""A linear classifier in the tangent space of a filter bank's covariance matrices."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from scipy import signal
from torch import Tensor

from skbci._core.folds import Fold
from skbci._core.layers import causal_filter
from skbci._core.modules import to_array, to_tensor
from skbci._core.rules import check_size, checked, count, flag, number, optional, positive, several
from skbci._core.signal.filters import butterworth
from skbci.imagery.frames.training_set import TrainingSet
from .outputs import Reader, Scores, Span, Trainer, cut_windows
from .readout import fit_readout

#: Low mu, high mu, low beta and high beta, in Hz.
MOTOR_BANDS = ((7.0, 11.0), (10.0, 14.0), (14.0, 22.0), (20.0, 32.0))
# A band's filter lasts this many periods of its width, and half a second at least.
_FILTER_PERIODS = 2
_REFERENCE_TRIALS = 512
_CALIBRATION_FOLDS = 4
# With more channels than this, power that changes on all alike is arousal or gain, not imagery.
_FEW_CHANNELS = 4


def _bands_rule(name: str, value: Any) -> tuple[tuple[float, float], ...]:
    if not isinstance(value, list | tuple | np.ndarray) or not len(value):
        raise ValueError(f"{name} must hold (low, high) pairs in Hz, or be None; got {value!r}.")
    return tuple(several(positive, 2)(f"each of {name}", band) for band in value)


@dataclass(eq=False, repr=False, kw_only=True)
class FilterBankSettings:
    """See :class:`skbci.FilterBankClassifier`."""

    bands: Any = checked(MOTOR_BANDS, optional(_bands_rule))
    n_stages: int = checked(3, count(1, 100))
    # It keeps rank-deficient data positive definite, and stops whitening from magnifying
    # directions that hold only sensor noise.
    shrinkage: float = checked(0.02, number(1e-4, 1))
    sharpen: bool = checked(True, flag)


@dataclass(frozen=True)
class BandReferences:
    """Each band's filter, and the point at which its tangent vectors are taken."""

    length: int
    kernels: np.ndarray  # (n_bands, n_taps)
    whiteners: np.ndarray  # (n_bands, n_channels, n_channels)
    loadings: np.ndarray  # (n_bands,)

    def projector(
        self, device: torch.device
    ) -> Callable[[Tensor, np.ndarray], tuple[Tensor, Tensor]]:
        """From trials and window starts to tangent vectors and channel log powers.

        Both are ``(n_trials, n_windows, n_bands, ...)``. The vectors are pyRiemann's, but a trial
        is filtered and whitened once for all its windows.
        """
        from pyriemann.geometry.base import logm  # importing pyRiemann loads matplotlib
        from pyriemann.geometry.tangentspace import upper

        kernels, whiteners = to_tensor(self.kernels, device), to_tensor(self.whiteners, device)
        loading = to_tensor(self.loadings, device)[:, None, None] * whiteners @ whiteners

        def project(x: Tensor, starts: np.ndarray) -> tuple[Tensor, Tensor]:
            windows = cut_windows(whiteners[:, None] @ _filter(x, kernels), starts, self.length)
            matrices = _covariances(windows) + loading[:, None, None]
            powers = matrices.diagonal(dim1=-2, dim2=-1).log()
            return upper(logm(matrices)).permute(1, 2, 0, 3), powers.permute(1, 2, 0, 3)

        return project


@dataclass(frozen=True)
class CovarianceModel:
    """Read-outs of each window's tangent vectors, blended between the stages of a trial."""

    references: BandReferences
    #: The start, in samples, of the window at which each stage's weights apply alone.
    stages: np.ndarray
    coef: np.ndarray  # (n_stages, n_classes + 1, n_features); the last row reads out activity
    intercept: np.ndarray  # (n_stages, n_classes + 1)
    curves: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def lead(self) -> int:
        return self.references.kernels.shape[1] - 1

    def reader(self, device: torch.device) -> Reader:
        project = self.references.projector(device)
        coef, intercept = to_tensor(self.coef, device), to_tensor(self.intercept, device)

        def read(span: Span) -> Scores:
            vectors, powers = project(span.signal, span.starts)
            by_stage = (vectors.flatten(2) @ coef.flatten(0, 1).T).unflatten(-1, intercept.shape)
            shares = to_tensor(_stage_shares(span.origin + span.starts, self.stages), device)
            scores = ((by_stage + intercept) * shares[..., None]).sum(2)
            # Imagery shows as a fall in all power too, which the running gain hides.
            activity = scores[..., -1:] + span.loudness
            return scores[..., :-1].softmax(-1), activity, powers.flatten(2)

        return read


def covariance_trainer(data: TrainingSet, settings: FilterBankSettings, seed: int) -> Trainer:
    """Train on windows that tile each trial; overlapping ones would add cost and no news.

    The reference point needs no labels, so the folds share it and the tangent vectors.
    """
    n_trials, n_channels, _ = data.raw.shape
    kernels = _band_kernels(settings.bands or (), data.recording.rate)
    n_tiles = 1 + int(np.ceil(data.starts[-1] / data.windows.length - 0.05))
    tiles = np.linspace(0, data.starts[-1], n_tiles).round().astype(int)
    stages = np.linspace(0, data.starts[-1], min(n_tiles, settings.n_stages))
    shape = (n_trials, len(stages), len(kernels), n_channels * (n_channels + 1) // 2)
    check_size(2 * np.prod(shape, dtype=float), "The tangent vectors", "Use fewer channels.")
    references = _references(data, kernels, settings.shrinkage)
    project = references.projector(data.device)
    shares = _stage_shares(tiles, stages)
    averaging = to_tensor((shares / shares.sum(axis=0)).T, data.device)
    ignores_level = settings.bands is not None and n_channels > _FEW_CHANNELS

    def by_stage(x: Tensor) -> np.ndarray:
        vectors = to_array(torch.einsum("st,ntbf->nsbf", averaging, project(x, tiles)[0]))
        if ignores_level:
            _remove_level(vectors, n_channels)
        return np.ascontiguousarray(vectors)

    vectors = data.summaries(by_stage, np.arange(n_trials), len(kernels))

    def train(trials: np.ndarray) -> CovarianceModel:
        def split(sample: np.ndarray) -> list[Fold]:
            return data.split(trials[sample], _CALIBRATION_FOLDS, seed)

        coef, intercept = fit_readout(vectors[trials], data.codes[trials], split, settings.sharpen)
        if ignores_level:
            _remove_level(coef[:, :-1], n_channels)
        return CovarianceModel(references, stages, coef.reshape(*intercept.shape, -1), intercept)

    return train


def _remove_level(vectors: np.ndarray, n_channels: int) -> None:
    """Take out of ``(..., n_bands, n_features)``, in place, what all bands and channels share."""
    diagonal = np.equal(*np.triu_indices(n_channels))
    vectors[..., diagonal] -= vectors[..., diagonal].mean(axis=(-2, -1), keepdims=True)


def _stage_shares(starts: np.ndarray, stages: np.ndarray) -> np.ndarray:
    """``(n_windows, n_stages)``; windows past the last stage stay at it."""
    return np.column_stack([np.interp(starts, stages, row) for row in np.eye(len(stages))])


def _band_kernels(bands: Sequence[tuple[float, float]], sfreq: float) -> np.ndarray:
    """Butterworth impulse responses, which delay a decision less than symmetric filters."""
    if bands == MOTOR_BANDS:
        bands = [band for band in bands if band[1] < sfreq / 2]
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


def _references(data: TrainingSet, kernels: np.ndarray, shrinkage: float) -> BandReferences:
    """In each band, a mean covariance that loud trials do not rule."""
    from pyriemann.geometry.base import invsqrtm

    trials = data.without_artefacts(np.arange(len(data.raw)))
    trials = trials[:: -(-len(trials) // _REFERENCE_TRIALS)]
    bank = to_tensor(kernels, data.device)

    def by_trial(x: Tensor) -> Tensor:
        return _covariances(_filter(x, bank)).swapaxes(0, 1)

    matrices = data.summaries(by_trial, trials, len(bank)).swapaxes(0, 1)
    power = matrices.diagonal(dim1=-2, dim2=-1).mean(-1).clamp(min=1e-12)
    # An empty band holds only what leaks in, and clipping an artefact leaks a great deal more.
    typical = power.median(dim=1).values.clamp(min=1e-4)
    mean = to_array((matrices * (typical[:, None] / power)[..., None, None]).mean(1)).astype(float)
    loadings = shrinkage * to_array(typical).astype(float)
    whiteners = invsqrtm(mean + loadings[:, None, None] * np.eye(mean.shape[-1]))
    return BandReferences(data.windows.length, kernels, whiteners, loadings)
