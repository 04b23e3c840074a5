"""Trained corrector agents, and the one route by which they correct trials and streams."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .._training import Weights, restore_module, to_array, to_tensor
from .environment import Senses, Watcher, roll_out
from .sac import Actor
from .warm_start import with_linear


@dataclass(frozen=True)
class Correction:
    """Trained agents, as plain arrays."""

    senses: Senses
    n_agents: int
    sizes: tuple[int, ...]
    weights: Weights
    linear: np.ndarray
    #: Which axes are corrected.
    axes: np.ndarray
    #: The last step that is corrected, or None for no end. A clock knows only its trial.
    last_step: int | None
    #: Whether a step with no velocity on any axis keeps none.
    keeps_rest: bool


def has_velocity(decoded: np.ndarray) -> np.ndarray:
    """``(n_trials, n_steps, 1)``. With no usable signal, a decoder gives 0 on every axis."""
    return np.any(decoded, axis=2, keepdims=True)


class LiveCorrection:
    """Adds the agents' mean residual to steps as they come; without agents, adds nothing."""

    def __init__(self, correction: Correction | None, device: torch.device) -> None:
        self._correction, self._device = correction, device
        if correction is not None:
            self._actor = restore_module(
                lambda: Actor(correction.n_agents, list(correction.sizes)),
                correction.weights,
                device,
            )
            self._linear = to_tensor(correction.linear, device)
        self.reset()

    def reset(self) -> None:
        self._watcher: Watcher | None = None
        self._previous: Tensor | None = None
        self._n_seen = 0

    @torch.no_grad()
    def push(self, decoded: np.ndarray) -> np.ndarray:
        corrected, correction = decoded.copy(), self._correction
        if correction is None:
            return corrected
        last = correction.last_step
        timed = corrected[:, : None if last is None else max(0, last + 1 - self._n_seen)]
        self._n_seen += decoded.shape[1]
        if timed.size:
            moving = has_velocity(timed) | (not correction.keeps_rest)
            timed += moving * self._residuals(correction, timed)
        return corrected

    def _residuals(self, correction: Correction, decoded: np.ndarray) -> np.ndarray:
        senses = correction.senses
        self._watcher = self._watcher or Watcher(senses)
        sensed, base = (
            to_tensor(values, self._device).expand(correction.n_agents, -1, -1, -1)
            for values in (self._watcher.push(decoded), senses.standard(decoded))
        )
        sensed = with_linear(sensed, base, self._linear, senses.n_steps is not None)
        previous = base[:, :, 0] if self._previous is None else self._previous
        _, residuals = roll_out(lambda _, seen: self._actor(seen), sensed, base, previous)
        self._previous = base[:, :, -1] + residuals[:, :, -1]
        return to_array(residuals.mean(0)) * senses.target_spread * correction.axes
