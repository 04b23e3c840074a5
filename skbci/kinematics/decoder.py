"""What the decoders share: scaling, out-of-fold outputs, and one route for trials and streams."""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
import torch
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from .._base import fitting
from .._folds import trial_folds
from .._training import draw_seed, prediction_device, to_array, to_tensor
from .._validation.arrays import trial_blocks
from .._validation.artefacts import clean_trials
from .._validation.settings import Rule, count
from .._validation.stages import read_ersp
from .._validation.targets import read_groups
from .base import TrajectoryRegressor, axis_statistics, standardise
from .seen_trials import SeenTrials

_CLIP = 5.0
# Images are clipped and mostly in dB, so a smaller ratio marks an artefact than in the EEG itself.
_ARTEFACT_RATIO = 3.0

#: Maps images ``(n, context + n_steps, n_freqs, n_channels)`` and the state left by the last
#: call (at first None) to standardised ``(n, n_steps, n_axes)`` and the new state.
Step = Callable[[Tensor, Any], tuple[Tensor, Any]]


class DecoderModel(Protocol):
    def stepper(self, device: torch.device) -> Step: ...


#: Fits a model without the folds that have the given indices.
Trainer = Callable[[frozenset[int]], DecoderModel]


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

    def trajectories(self, standard: Tensor) -> np.ndarray:
        return to_array(standard) * self.target_spread + self.target_mean


class StepScanner:
    """Takes ERSP columns as they come and returns a step for each one after the context."""

    def __init__(self, scaling: Scaling, model: DecoderModel, device: torch.device) -> None:
        self._scaling, self._device = scaling, device
        self._step = model.stepper(device)
        self.reset()

    def reset(self) -> None:
        self._earlier: Tensor | None = None
        self._state = None

    @torch.no_grad()
    def push(self, columns: np.ndarray) -> np.ndarray:
        scaling = self._scaling
        images = scaling.images(columns, self._device)
        if self._earlier is not None:
            images = torch.cat([self._earlier, images], dim=1)
        n_steps = max(0, images.shape[1] - scaling.context)
        self._earlier = images[:, n_steps:]
        if not n_steps:
            return np.empty((len(columns), 0, len(scaling.target_mean)))
        standard, self._state = self._step(images, self._state)
        decoded = scaling.trajectories(standard)
        if scaling.fill is not None:
            decoded[~_has_signal(columns[..., -n_steps:])] = 0
        return decoded


class Decoder(TransformerMixin, TrajectoryRegressor):
    """ERSP to trajectories. Subclasses say how to train a model without given folds."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"subjects": True}
    _rules: ClassVar[dict[str, Rule]] = {"context": count(0, 10_000), "cv": count(3, 20)}
    random_state: Any
    model_: DecoderModel

    @fitting
    def fit(self, X: Any, y: Any, subjects: Any = None) -> Self:
        """Train the decoder, and keep out-of-fold trajectories for a later stage.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_freqs, context + n_steps)
            The output of :class:`ERSPTransformer`.
        y : array-like of shape (n_trials, n_steps, n_axes) or (n_trials, n_steps)
            Trajectories in any unit; NaN is a missing sample.
        subjects : array-like of shape (n_trials,), optional
            Who each trial came from, so that internal folds split by person.

        Returns
        -------
        self
            The fitted decoder.
        """
        settings = self._settings()
        X = self._fit_input(X, y, settings)
        ersp = read_ersp(X, settings.context)
        targets = self._read_targets(y, len(ersp))
        read_ersp(ersp[:1], settings.context, n_steps=targets.shape[1])
        seed, device = (
            draw_seed(self.random_state),
            getattr(settings, "device", torch.device("cpu")),
        )
        splits = trial_folds(len(ersp), settings.cv, seed, read_groups(subjects, len(ersp)))
        outer = [held_out for _, held_out in splits]
        # A model fitted without one fold needs two more to choose its settings by.
        n_parts = 1 if len(outer) > 2 else 2
        if min(map(len, outer)) < n_parts:
            raise ValueError("There are too few trials to validate on. Pass 10 or more.")
        folds = [part for trials in outer for part in np.array_split(trials, n_parts)]
        self.scaling_ = Scaling.learn(ersp, targets, settings.context)
        data = _standardised(ersp, targets, self.scaling_, folds, device)
        train = self._trainer(data, settings, seed)
        decoded = np.empty(targets.shape)
        for index in self._progress.count("folds", len(outer)):
            model = train(frozenset(range(n_parts * index, n_parts * (index + 1))))
            decoded[outer[index]] = _decode(self.scaling_, model, ersp, outer[index], device)
        decoded[~data.clean] = 0
        self.model_ = train(frozenset())
        self.seen_ = SeenTrials.remember(ersp, decoded)
        self.n_features_in_ = ersp.shape[1]
        return self

    @property
    def out_of_fold_(self) -> np.ndarray:
        """Each training trial's trajectory from a model that had not seen it; 0 for an artefact."""
        return self.seen_.decoded

    def fit_transform(self, X: Any, y: Any = None, subjects: Any = None) -> np.ndarray:
        """Fit, and return out-of-fold trajectories, whose errors are those of new trials.

        Parameters
        ----------
        X, y, subjects
            As in :meth:`fit`.

        Returns
        -------
        ndarray of shape (n_trials, n_steps, n_axes)
            In the targets' unit.
        """
        return self.fit(X, y, subjects).out_of_fold_.copy()

    def transform(self, X: Any) -> np.ndarray:
        """Decode trajectories for the next stage.

        New trials get :meth:`predict`'s values. Trials that were seen in ``fit`` get their
        out-of-fold values, so that a decoder is safe inside ``FrozenEstimator``.

        Parameters
        ----------
        X : array-like
            As in :meth:`fit`, of any length.

        Returns
        -------
        ndarray of shape (n_trials, n_steps, n_axes)
            In the targets' unit.
        """
        ersp = self._read(X)
        return self.seen_.out_of_fold(ersp, self._decode(ersp))

    def _trainer(self, data: DecoderData, settings: SimpleNamespace, seed: int) -> Trainer:
        raise NotImplementedError

    def _fit_input(self, X: Any, y: Any, settings: SimpleNamespace) -> Any:
        return X

    def _read(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return read_ersp(X, self.scaling_.context, rows=self.scaling_.image_mean.shape)

    def _trajectories(self, X: Any) -> np.ndarray:
        return self._decode(self._read(X))

    def _device(self) -> torch.device:
        return prediction_device(getattr(self, "device", "cpu"))

    def _decode(self, ersp: np.ndarray) -> np.ndarray:
        return _decode(self.scaling_, self.model_, ersp, np.arange(len(ersp)), self._device())

    def _live(self, last: bool) -> StepScanner:
        return StepScanner(self.scaling_, self.model_, self._device())


def _has_signal(ersp: np.ndarray) -> np.ndarray:
    """``(n_trials, n_columns)``. Where there is no usable signal, the ERSP is 0 throughout."""
    has_signal = ersp[:, -1, -1] != 0
    return has_signal if has_signal.all() else np.any(ersp, axis=(1, 2))


def _standardised(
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


def _decode(
    scaling: Scaling,
    model: DecoderModel,
    ersp: np.ndarray,
    trials: np.ndarray,
    device: torch.device,
) -> np.ndarray:
    scanner = StepScanner(scaling, model, device)
    decoded = np.empty((len(trials), ersp.shape[3] - scaling.context, len(scaling.target_mean)))
    for block in trial_blocks(ersp[: len(trials)]):
        scanner.reset()
        decoded[block] = scanner.push(ersp[trials[block]])
    return decoded
