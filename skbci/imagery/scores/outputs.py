"""What a window classifier reads and returns."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor


class Span(NamedTuple):
    """A stretch of some trials, as given and as conditioned, with its windows' first samples."""

    raw: np.ndarray
    signal: Tensor
    starts: np.ndarray
    #: Where in the trial the stretch begins, in samples.
    origin: int
    #: ``(n_trials, n_windows)``: whether a window has a usable signal throughout.
    usable: np.ndarray
    #: ``(n_trials, n_windows, 1)``: the log power that conditioning took out of each window.
    loudness: Tensor


class WindowOutputs(NamedTuple):
    """What a classifier says of each window; all are ``(n_trials, n_windows, ...)``."""

    proba: Tensor
    #: Power of the sources that tell the classes apart, whichever class it favours.
    activity: Tensor
    features: Tensor
    usable: Tensor

    def neutral_where_unusable(self) -> "WindowOutputs":
        if self.usable.all():
            return self
        masks, neutral = [self.usable[..., None]] * 3, (1 / self.proba.shape[-1], 0.0, 0.0)
        proba, activity, features = map(torch.where, masks, self[:3], neutral)
        return WindowOutputs(proba, activity, features, self.usable)


#: A model's probabilities, activity and features.
Scores = tuple[Tensor, Tensor, Tensor]
Reader = Callable[[Span], Scores]


class WindowModel(Protocol):
    """A fitted window classifier: plain arrays that can be put on a device to read spans."""

    @property
    def lead(self) -> int:
        """Samples before a window that its output depends on."""

    @property
    def curves(self) -> dict[str, np.ndarray]:
        """Training curves by name, if it has any."""

    def reader(self, device: torch.device) -> Reader: ...


#: Fits a window model on the trials with the given indices.
Trainer = Callable[[np.ndarray], WindowModel]


def cut_windows(x: Tensor, starts: np.ndarray, length: int) -> Tensor:
    """``(..., n_channels, n_times)`` to ``(..., n_windows, n_channels, length)``."""
    return torch.stack([x[..., start : start + length] for start in starts], dim=-3)


def generic_outputs(proba: Tensor, span: Span, length: int) -> Scores:
    """Outputs for a classifier whose insides are unknown: channel powers stand in."""
    powers = cut_windows(span.signal, span.starts, length).var(dim=-1).clamp(min=1e-6).log()
    return proba, powers.mean(-1, keepdim=True) + span.loudness, powers
