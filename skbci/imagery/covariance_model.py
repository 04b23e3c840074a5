"""Logistic regression in the tangent space of a filter bank's covariance matrices."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from scipy import signal
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from .._layers import causal_filter
from .._training import to_array, to_tensor
from .._validation.eeg import trial_blocks
from .._validation.settings import check_size
from .conditioning import TrainingSet
from .windows import Reader, Span, Trainer, WindowOutputs, cut_windows

#: Low mu, high mu, low beta and high beta, in Hz.
MOTOR_BANDS = ((7.0, 11.0), (10.0, 14.0), (14.0, 22.0), (20.0, 32.0))
_FILTER_SECONDS = 0.5
# A share of the mean channel power added to the diagonal. It keeps rank-deficient data positive
# definite, and stops whitening from magnifying directions that hold only sensor noise.
_LOADING = 0.05
# For features of total variance one.
_INVERSE_PENALTY = 40.0


@dataclass(frozen=True)
class CovarianceModel:
    """Linear read-outs of each window's tangent vectors and whitened channel powers."""

    length: int
    kernels: np.ndarray  # (n_bands, n_taps)
    whiteners: np.ndarray  # (n_bands, n_channels, n_channels)
    loadings: np.ndarray  # (n_bands,)
    coef: np.ndarray  # (n_classes + 1, n_features); the last row reads out activity
    intercept: np.ndarray
    curves: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def lead(self) -> int:
        return self.kernels.shape[1] - 1

    def reader(self, device: torch.device) -> Reader:
        kernels, whiteners, loadings, coef, intercept = (
            to_tensor(array, device)
            for array in (self.kernels, self.whiteners, self.loadings, self.coef, self.intercept)
        )

        def read(span: Span) -> WindowOutputs:
            windows = cut_windows(_filter(span.signal, kernels), span.starts, self.length)
            features = _features(_covariances(windows).transpose(1, 2), whiteners, loadings)
            scores = features.flatten(2) @ coef.T + intercept
            powers = features[..., -whiteners.shape[-1] :].flatten(2)
            return WindowOutputs(scores[..., :-1].softmax(-1), scores[..., -1:], powers)

        return read


def covariance_trainer(data: TrainingSet, bands: Sequence[tuple[float, float]] = ()) -> Trainer:
    """Train on whole-trial covariances, in ``bands`` or else in the input's own band.

    A linear model of the log covariance holds for a window as for the trial, and the trial's
    estimate is the less noisy one, at one decomposition instead of one a window.
    """
    kernels = _band_kernels(bands, data.sfreq or 0.0)
    n_trials, n_channels, _ = data.raw.shape
    check_size(
        2 * n_trials * len(kernels) * n_channels**2, "The covariances", "Use fewer channels."
    )
    end = data.starts[-1] + data.grid.length
    covariances = torch.empty(n_trials, len(kernels), n_channels, n_channels, device=data.device)
    for block in trial_blocks(data.raw, len(kernels)):
        filtered = _filter(data.signal(block)[..., :end], to_tensor(kernels, data.device))
        covariances[block] = _covariances(filtered)

    def train(trials: np.ndarray) -> CovarianceModel:
        whiteners, loadings = _reference(covariances, trials)
        features = np.concatenate(
            [
                to_array(_features(covariances[block], whiteners, loadings))
                for block in np.array_split(trials, 1 + len(trials) // 128)
            ]
        )
        coef, intercept = _fit_linear(features, data.codes[trials], n_channels)
        coef = np.concatenate([coef, _activity_row(coef, n_channels)])
        return CovarianceModel(
            data.grid.length,
            kernels,
            to_array(whiteners),
            to_array(loadings),
            coef.reshape(len(coef), -1),
            np.append(intercept, 0),
        )

    return train


def _band_kernels(bands: Sequence[tuple[float, float]], sfreq: float) -> np.ndarray:
    """Butterworth impulse responses, which delay a decision less than symmetric filters."""
    usable = [band for band in bands if band[1] < sfreq / 2]
    if not usable:
        return np.ones((1, 1))
    impulse = signal.unit_impulse(round(_FILTER_SECONDS * sfreq))
    sections = (signal.butter(2, band, "band", fs=sfreq, output="sos") for band in usable)
    return np.stack([signal.sosfilt(sos, impulse) for sos in sections])


def _filter(x: Tensor, kernels: Tensor) -> Tensor:
    """``(n_trials, n_bands, n_channels, n_times)``."""
    if kernels.numel() == 1:
        return x[:, None]
    return causal_filter(x.flatten(0, 1)[None], kernels).unflatten(1, x.shape[:2]).transpose(0, 1)


def _covariances(x: Tensor) -> Tensor:
    mean = x.mean(-1, keepdim=True)
    return x @ x.mT / x.shape[-1] - mean * mean.mT


def _reference(covariances: Tensor, trials: np.ndarray) -> tuple[Tensor, Tensor]:
    """Whitener and diagonal loading of each band, from a mean that loud trials do not rule."""
    from pyriemann.geometry.base import invsqrtm  # importing pyRiemann loads matplotlib

    power = covariances.diagonal(dim1=-2, dim2=-1).mean(-1).clamp(min=1e-12)
    typical = power[trials].median(dim=0).values
    shares = torch.zeros_like(power)
    shares[trials] = typical / power[trials] / len(trials)
    mean = torch.stack(
        [torch.tensordot(shares[:, band], covariances[:, band], 1) for band in range(len(typical))]
    )
    loadings = _LOADING * typical
    return invsqrtm(_loaded(mean, loadings)), loadings


def _loaded(covariances: Tensor, loadings: Tensor) -> Tensor:
    identity = torch.eye(covariances.shape[-1], device=covariances.device)
    return covariances + loadings[:, None, None] * identity


def _features(covariances: Tensor, whiteners: Tensor, loadings: Tensor) -> Tensor:
    """Each band's tangent vector, then its whitened channels' relative log powers.

    Whitening sharpens each channel to the cortex under it, so the powers are a small feature
    set that can be learned from few trials.
    """
    from pyriemann.geometry.base import logm
    from pyriemann.geometry.tangentspace import upper

    whitened = whiteners @ _loaded(covariances, loadings) @ whiteners
    powers = whitened.diagonal(dim1=-2, dim2=-1).log()
    return torch.cat([upper(logm(whitened)), powers - powers.mean(-1, keepdim=True)], dim=-1)


def _fit_linear(
    features: np.ndarray, codes: np.ndarray, n_channels: int
) -> tuple[np.ndarray, np.ndarray]:
    """One row a class, with each band's two feature sets given equal variance."""
    mean = features.mean(axis=0)
    features -= mean
    variance = np.einsum("nbf,nbf->bf", features, features) / len(features)
    scale = np.empty_like(variance)
    for part in (slice(-n_channels), slice(-n_channels, None)):
        total = variance[:, part].sum(axis=1, keepdims=True)
        scale[:, part] = (2 * len(variance) * total + 1e-4) ** -0.5
    features *= scale
    model = LogisticRegression(C=_INVERSE_PENALTY, class_weight="balanced", max_iter=1000)
    model.fit(features.reshape(len(features), -1), codes)
    coef, intercept = model.coef_.reshape(-1, *scale.shape) * scale, model.intercept_
    if len(coef) == 1:
        coef, intercept = np.concatenate([-coef, coef]) / 2, np.append(-intercept, intercept) / 2
    return coef, intercept - (coef * mean).sum(axis=(1, 2))


def _activity_row(coef: np.ndarray, n_channels: int) -> np.ndarray:
    """Weights that add up the log power of the directions that the classes' rows contrast."""
    from pyriemann.geometry.tangentspace import unupper, upper

    contrasts = unupper(coef[..., :-n_channels])
    contrasts = contrasts + coef[..., -n_channels:, None] * np.eye(n_channels)
    emphasis = np.linalg.matrix_power(contrasts, 4).sum(axis=0)
    emphasis /= np.trace(emphasis, axis1=1, axis2=2).sum() + 1e-30
    return np.pad(upper(emphasis), ((0, 0), (0, n_channels)))[None]
