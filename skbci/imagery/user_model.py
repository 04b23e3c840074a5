"""Use any scikit-learn classifier of ``(n_windows, n_channels, n_times)`` arrays."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from .._training import seeded, to_tensor
from .._validation.settings import check_size
from .conditioning import TrainingSet
from .windows import Reader, Span, Trainer, WindowOutputs, cut_windows, generic_outputs


@dataclass(frozen=True)
class UserModel:
    """A user's fitted classifier. It gets the windows as they were given, in double precision."""

    classifier: Any
    length: int
    lead: int = 0
    curves: dict[str, np.ndarray] = field(default_factory=dict)

    def reader(self, device: torch.device) -> Reader:
        def read(span: Span) -> WindowOutputs:
            proba = self.classifier.predict_proba(_windows(span.raw, span.starts, self.length))
            if not np.isfinite(proba).all():
                raise FloatingPointError(
                    "The window classifier returned NaN probabilities. Regularise it."
                )
            proba = to_tensor(proba, device).unflatten(0, (-1, len(span.starts)))
            return generic_outputs(proba, cut_windows(span.signal, span.starts, self.length))

        return read


def user_trainer(data: TrainingSet, classifier: Any, seed: int) -> Trainer:
    n_values = 2 * data.raw[..., 0].size * len(data.starts) * data.grid.length
    check_size(n_values, "The cut windows", "Use a larger stride, or a built-in estimator.")

    def train(trials: np.ndarray) -> UserModel:
        windows = _windows(data.raw[trials], data.starts, data.grid.length)
        fitted = seeded(classifier, seed)
        fitted.fit(windows, np.repeat(data.codes[trials], len(data.starts)))
        return UserModel(fitted, data.grid.length)

    return train


def _windows(raw: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    views = sliding_window_view(np.asarray(raw, dtype=float), length, axis=-1)
    return views.transpose(0, 2, 1, 3)[:, starts].reshape(-1, raw.shape[1], length)
