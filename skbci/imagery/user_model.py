"""Use any scikit-learn classifier of ``(n_windows, n_channels, n_times)`` arrays."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from .._training import seeded, to_tensor
from .._validation.settings import check_size
from .conditioning import Conditioning
from .training_set import TrainingSet
from .windows import Reader, Scores, Span, Trainer, generic_outputs


@dataclass(frozen=True)
class UserModel:
    """A user's fitted classifier. It gets the usable windows, in double precision."""

    classifier: Any
    length: int
    n_classes: int
    lead: int = 0
    curves: dict[str, np.ndarray] = field(default_factory=dict)

    def reader(self, device: torch.device) -> Reader:
        def read(span: Span) -> Scores:
            proba = np.zeros((*span.usable.shape, self.n_classes))
            if span.usable.any():
                given = _windows(span.raw, span.starts, self.length, span.usable)
                proba[span.usable] = self.classifier.predict_proba(given)
            if not np.isfinite(proba).all():
                raise FloatingPointError(
                    "The window classifier returned NaN probabilities. Regularise it."
                )
            return generic_outputs(to_tensor(proba, device), span, self.length)

        return read


def user_trainer(data: TrainingSet, classifier: Any, seed: int) -> Trainer:
    n_values = 2 * data.raw[..., 0].size * len(data.starts) * data.grid.length
    check_size(n_values, "The cut windows", "Use a larger stride, or a built-in estimator.")

    def train(trials: np.ndarray) -> UserModel:
        eeg, _, usable, _ = Conditioning(data.conditioner).push(data.raw[trials])
        usable = data.grid.wholly(usable, data.starts)
        fitted = seeded(classifier, seed)
        fitted.fit(
            _windows(eeg, data.starts, data.grid.length, usable),
            np.repeat(data.codes[trials], usable.sum(axis=1)),
        )
        return UserModel(fitted, data.grid.length, data.n_classes)

    return train


def _windows(raw: np.ndarray, starts: np.ndarray, length: int, usable: np.ndarray) -> np.ndarray:
    views = sliding_window_view(np.asarray(raw, dtype=float), length, axis=-1)
    trial, window = np.nonzero(usable)
    return views[trial, :, starts[window]]
