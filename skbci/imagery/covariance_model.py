"""A linear classifier in the tangent space of a filter bank's covariance matrices."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from scipy import signal
from torch import Tensor

from .._layers import causal_filter
from .._training import to_array, to_tensor
from .._validation.arrays import trial_blocks
from .._validation.settings import check_size
from .tangent_readout import fit_readout
from .training_set import TrainingSet
from .windows import Reader, Scores, Span, Trainer, cut_windows

# Low mu, high mu, low beta and high beta, in Hz.
_MOTOR_BANDS = ((7.0, 11.0), (10.0, 14.0), (14.0, 22.0), (20.0, 32.0))
_FILTER_SECONDS = 0.5
# The pattern of imagery changes over a trial, so the weights do: early, middle and late.
_N_STAGES = 3
# A share of the mean channel power added to the diagonal. It keeps rank-deficient data positive
# definite, and stops whitening from magnifying directions that hold only sensor noise.
_LOADING = 0.02
_REFERENCE_TRIALS = 512
# With more channels than this, power that changes on all alike is arousal or gain, not imagery.
_FEW_CHANNELS = 4


@dataclass(frozen=True)
class TangentSpace:
    """Maps windows to one tangent vector for each band."""

    length: int
    kernels: np.ndarray  # (n_bands, n_taps)
    whiteners: np.ndarray  # (n_bands, n_channels, n_channels)
    loadings: np.ndarray  # (n_bands,)


@dataclass(frozen=True)
class CovarianceModel:
    """Read-outs of each window's tangent vectors, blended between the stages of a trial."""

    space: TangentSpace
    #: The start, in samples, of the window at which each stage's weights apply alone.
    stages: np.ndarray
    coef: np.ndarray  # (n_stages, n_classes + 1, n_features); the last row reads out activity
    intercept: np.ndarray  # (n_stages, n_classes + 1)
    curves: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def lead(self) -> int:
        return self.space.kernels.shape[1] - 1

    def reader(self, device: torch.device) -> Reader:
        project = _Projector(self.space, device)
        coef, intercept = to_tensor(self.coef, device), to_tensor(self.intercept, device)

        def read(span: Span) -> Scores:
            vectors, powers = project(span.signal, span.starts)
            by_stage = (vectors.flatten(2) @ coef.flatten(0, 1).T).unflatten(-1, intercept.shape)
            shares = to_tensor(_stage_shares(span.origin + span.starts, self.stages), device)
            scores = ((by_stage + intercept) * shares[..., None]).sum(2)
            # Imagery shows as a fall in all power too, which the running gain hides.
            activity = scores[..., -1:] + span.loudness
            return Scores(scores[..., :-1].softmax(-1), activity, powers.flatten(2))

        return read


def covariance_trainer(data: TrainingSet, filter_bank: bool, seed: int) -> Trainer:
    """Train on windows that tile each trial; overlapping ones would add cost and no news.

    Without ``filter_bank``, this is the plain tangent space of the input's own band. The
    reference point needs no labels, so the folds share it and the tangent vectors.
    """
    n_trials, n_channels, _ = data.raw.shape
    kernels = _band_kernels(_MOTOR_BANDS if filter_bank else (), data.sfreq or 0.0)
    n_tiles = 1 + int(np.ceil(data.starts[-1] / data.grid.length - 0.05))
    tiles = np.linspace(0, data.starts[-1], n_tiles).round().astype(int)
    stages = np.linspace(0, data.starts[-1], min(n_tiles, _N_STAGES) if filter_bank else 1)
    shape = (n_trials, len(stages), len(kernels), n_channels * (n_channels + 1) // 2)
    check_size(2 * np.prod(shape, dtype=float), "The tangent vectors", "Use fewer channels.")
    space = _reference(data, kernels)
    project = _Projector(space, data.device)
    shares = _stage_shares(tiles, stages)
    averaging = to_tensor((shares / shares.sum(axis=0)).T, data.device)
    vectors = np.empty(shape, np.float32)
    ignores_level = filter_bank and n_channels > _FEW_CHANNELS
    for block in trial_blocks(data.raw, len(kernels)):
        tiled = project(data.signal(block), tiles)[0]
        vectors[block] = to_array(torch.einsum("st,ntbf->nsbf", averaging, tiled))
        if ignores_level:
            _remove_level(vectors[block], n_channels)

    def train(trials: np.ndarray) -> CovarianceModel:
        coef, intercept = fit_readout(vectors[trials], data.codes[trials], filter_bank, seed)
        if ignores_level:
            _remove_level(coef[:, :-1], n_channels)
        return CovarianceModel(space, stages, coef.reshape(*intercept.shape, -1), intercept)

    return train


class _Projector:
    def __init__(self, space: TangentSpace, device: torch.device) -> None:
        self._length = space.length
        self._kernels = to_tensor(space.kernels, device)
        self._whiteners = to_tensor(space.whiteners, device)[:, None]
        loadings = to_tensor(space.loadings, device)[:, None, None, None]
        self._loading = (loadings * self._whiteners @ self._whiteners)[:, None]

    def __call__(self, x: Tensor, starts: np.ndarray) -> tuple[Tensor, Tensor]:
        """Tangent vectors and channel log powers, ``(n_trials, n_windows, n_bands, ...)``."""
        from pyriemann.geometry.base import logm  # importing pyRiemann loads matplotlib
        from pyriemann.geometry.tangentspace import upper

        whitened = self._whiteners @ _filter(x, self._kernels)
        matrices = _covariances(cut_windows(whitened, starts, self._length)) + self._loading
        powers = matrices.diagonal(dim1=-2, dim2=-1).log()
        return upper(logm(matrices)).permute(1, 2, 0, 3), powers.permute(1, 2, 0, 3)


def _remove_level(vectors: np.ndarray, n_channels: int) -> None:
    """Take out of ``(..., n_bands, n_features)``, in place, what all bands and channels share."""
    diagonal = np.equal(*np.triu_indices(n_channels))
    vectors[..., diagonal] -= vectors[..., diagonal].mean(axis=(-2, -1), keepdims=True)


def _stage_shares(starts: np.ndarray, stages: np.ndarray) -> np.ndarray:
    """``(n_windows, n_stages)``; windows past the last stage stay at it."""
    return np.column_stack([np.interp(starts, stages, row) for row in np.eye(len(stages))])


def _band_kernels(bands: Sequence[tuple[float, float]], sfreq: float) -> np.ndarray:
    """Butterworth impulse responses, which delay a decision less than symmetric filters."""
    usable = [band for band in bands if band[1] < sfreq / 2]
    if not usable:
        return np.ones((1, 1))
    impulse = signal.unit_impulse(round(_FILTER_SECONDS * sfreq))
    sections = (signal.butter(3, band, "band", fs=sfreq, output="sos") for band in usable)
    return np.stack([signal.sosfilt(sos, impulse) for sos in sections])


def _filter(x: Tensor, kernels: Tensor) -> Tensor:
    """``(n_bands, n_trials, n_channels, n_times)``."""
    if kernels.numel() == 1:
        return x[None]
    return causal_filter(x.flatten(0, 1)[None], kernels).unflatten(1, x.shape[:2])


def _covariances(x: Tensor) -> Tensor:
    centred = x - x.mean(-1, keepdim=True)
    return centred @ centred.mT / x.shape[-1]


def _reference(data: TrainingSet, kernels: np.ndarray) -> TangentSpace:
    """The tangent space at a mean covariance that loud trials do not rule."""
    from pyriemann.geometry.base import invsqrtm

    trials = data.without_artefacts(np.arange(len(data.raw)))
    trials = trials[:: -(-len(trials) // _REFERENCE_TRIALS)]
    bank = to_tensor(kernels, data.device)
    blocks = trial_blocks(data.raw[: len(trials)], len(kernels))
    matrices = torch.cat([_covariances(_filter(data.signal(trials[b]), bank)) for b in blocks], 1)
    power = matrices.diagonal(dim1=-2, dim2=-1).mean(-1).clamp(min=1e-12)
    # An empty band holds only what leaks in, and clipping an artefact leaks a great deal more.
    typical = power.median(dim=1).values.clamp(min=1e-4)
    mean = to_array((matrices * (typical[:, None] / power)[..., None, None]).mean(1)).astype(float)
    loadings = _LOADING * to_array(typical).astype(float)
    whiteners = invsqrtm(mean + loadings[:, None, None] * np.eye(mean.shape[-1]))
    return TangentSpace(data.grid.length, kernels, whiteners, loadings)
