"""Where the windows of a trial lie, and what a window classifier reads and returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

MAX_WINDOWS = 5000


@dataclass(frozen=True)
class WindowGrid:
    """Windows of ``length`` samples. ``stride`` may be fractional, so that starts never drift."""

    length: int
    stride: float

    @classmethod
    def from_seconds(cls, window: float, stride: float, sfreq: float, n_times: int) -> "WindowGrid":
        grid = cls(round(window * sfreq), stride * sfreq)
        for name, seconds, size in ("window", window, grid.length), ("stride", stride, grid.stride):
            if size > n_times:
                raise ValueError(
                    f"{name}={seconds:g} s is longer than the trial ({n_times} samples, "
                    f"{n_times / sfreq:g} s). Give a shorter {name}, in seconds rather than "
                    "milliseconds or samples, and check sfreq and that time is X's last axis."
                )
        if grid.length < 4:
            raise ValueError(f"window={window:g} s is under 4 samples. Use a longer window.")
        if grid.stride < 1 - 1e-9:
            raise ValueError(
                f"stride={stride:g} s is below the limit of one sample ({1 / sfreq:g} s). "
                "Use a larger stride."
            )
        grid.check_count(n_times)
        return grid

    def check_count(self, n_times: int) -> None:
        if not self.count(n_times):
            raise ValueError(
                f"The trials have {n_times} samples, but one window needs {self.length}. "
                "Pass trials as long as those given to fit."
            )
        if self.count(n_times) > MAX_WINDOWS:
            raise ValueError(
                f"{self.count(n_times)} windows a trial is past the limit of {MAX_WINDOWS}. "
                "Use a larger stride or shorter trials."
            )

    def count(self, n_times: int) -> int:
        """How many windows fit in ``n_times`` samples."""
        return max(0, int(np.ceil((n_times - self.length + 0.5 - 1e-6) / self.stride)))

    def wholly(self, flags: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Whether ``flags`` ``(n_trials, n_samples)`` hold throughout each window."""
        return np.stack([flags[:, start : start + self.length].all(axis=1) for start in starts], 1)

    def starts(self, stop: int, first: int = 0) -> np.ndarray:
        """First sample of windows ``first`` to ``stop``."""
        return (np.arange(first, stop) * self.stride + 0.5 + 1e-6).astype(int)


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


class Scores(NamedTuple):
    """What a classifier says of each window; all are ``(n_trials, n_windows, ...)``."""

    proba: Tensor
    #: Power of the sources that tell the classes apart, whichever class it favours.
    activity: Tensor
    features: Tensor


class WindowOutputs(NamedTuple):
    """A classifier's :class:`Scores`, which are neutral where a window is not ``usable``."""

    proba: Tensor
    activity: Tensor
    features: Tensor
    usable: Tensor

    @classmethod
    def of(cls, scores: Scores, usable: np.ndarray) -> "WindowOutputs":
        mask = torch.from_numpy(usable).to(scores.proba.device)
        if usable.all():
            return cls(*scores, mask)
        neutral = 1 / scores.proba.shape[-1], 0.0, 0.0
        proba, activity, features = map(torch.where, [mask[..., None]] * 3, scores, neutral)
        return cls(proba, activity, features, mask)

    @classmethod
    def join(cls, parts: Sequence["WindowOutputs"], dim: int) -> "WindowOutputs":
        return cls(*(torch.cat(field, dim) for field in zip(*parts, strict=True)))

    def take(self, trials: np.ndarray) -> "WindowOutputs":
        return WindowOutputs(*(field[trials] for field in self))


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
    return Scores(proba, powers.mean(-1, keepdim=True) + span.loudness, powers)
