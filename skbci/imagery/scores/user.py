"""Use any scikit-learn classifier of ``(n_windows, n_channels, n_times)`` arrays."""

from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from skorch import NeuralNet
from torch import nn

from skbci._core.modules import borrowed_generator, seeded, to_array, to_tensor
from skbci._core.pipelines import steps_of
from skbci._core.rules import check_size
from skbci._core.signal.framer import throughout
from skbci._core.signal.stages import offline
from skbci.imagery.frames.training_set import TrainingSet
from .outputs import Reader, Scores, Span, Trainer, generic_outputs


@dataclass(frozen=True)
class UserModel:
    """A user's fitted classifier. It gets the usable windows."""

    classifier: Any
    length: int
    n_classes: int
    lead: int = 0
    curves: dict[str, np.ndarray] = field(default_factory=dict)

    def reader(self, device: torch.device) -> Reader:
        def read(span: Span) -> Scores:
            proba = np.zeros((*span.usable.shape, self.n_classes))
            if span.usable.any():
                given = _samples(self.classifier, span.raw, to_array(span.signal))
                given = _windows(given, span.starts, self.length, span.usable)
                proba[span.usable] = self.classifier.predict_proba(given)
            if not np.isfinite(proba).all():
                raise FloatingPointError(
                    "The window classifier returned NaN probabilities. Regularise it."
                )
            return generic_outputs(to_tensor(proba, device), span, self.length)

        return read


def user_trainer(data: TrainingSet, classifier: Any, seed: int) -> Trainer:
    n_values = 2 * data.raw[..., 0].size * len(data.starts) * data.windows.length
    check_size(n_values, "The cut windows", "Use a larger stride, or a built-in estimator.")
    parts = classifier, *classifier.get_params().values()
    has_net = any(isinstance(part, NeuralNet) for part in parts)

    def train(trials: np.ndarray) -> UserModel:
        trials = data.repeated(trials)
        eeg, signal, usable, _ = offline(data.conditioner.stages(), data.raw, chosen=trials)
        usable = throughout(usable, data.starts, data.windows.length)
        samples = _samples(classifier, eeg, signal)
        given = _windows(samples, data.starts, data.windows.length, usable)
        fitted = seeded(classifier, seed)
        with borrowed_generator(seed) if has_net else nullcontext():
            fitted.fit(given, np.repeat(data.codes[trials], usable.sum(axis=1)))
        return UserModel(fitted, data.windows.length, data.n_classes)

    return train


def _samples(classifier: Any, eeg: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """The user's unit in double precision, except for a network, which could not learn from it."""
    _, first = next(steps_of(classifier))
    net = getattr(first, "estimator", first)
    if not isinstance(net, NeuralNet):
        return np.asarray(eeg, dtype=float)
    built = net.module.parameters() if isinstance(net.module, nn.Module) else ()
    return signal.astype(float) if any(own.dtype == torch.float64 for own in built) else signal


def _windows(raw: np.ndarray, starts: np.ndarray, length: int, usable: np.ndarray) -> np.ndarray:
    views = sliding_window_view(raw, length, axis=-1)
    trial, window = np.nonzero(usable)
    return views[trial, :, starts[window]]
