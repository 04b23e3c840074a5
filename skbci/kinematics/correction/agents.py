"""Trained corrector agents, and the one route by which they correct trials and streams."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skbci._core.modules import Weights, restore_module, to_array, to_tensor
from skbci._core.signal.stages import Stage, each
from .environment import Senses, roll_out
from .linear import with_linear
from .sac import Actor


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

    def stage(self, device: torch.device) -> Stage:
        """Adds the agents' mean residual to steps as they come."""
        actor = restore_module(lambda: Actor(self.n_agents, list(self.sizes)), self.weights, device)
        linear, senses = to_tensor(self.linear, device), self.senses

        def for_each_agent(values: np.ndarray) -> Tensor:
            return to_tensor(values, device).expand(self.n_agents, *values.shape)

        @torch.no_grad()
        def correct(decoded: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
            (watching, previous, n_seen), corrected = state or (None, None, 0), decoded.copy()
            n_timed = None if self.last_step is None else max(0, self.last_step + 1 - n_seen)
            timed = corrected[:, :n_timed]
            if timed.size:
                sensed, watching = senses.watch(timed, watching)
                base = for_each_agent(senses.standard(timed))
                world = with_linear(each(for_each_agent, sensed), base, linear)
                _, residuals = roll_out(actor, world, previous)
                previous = base[:, :, -1] + residuals[:, :, -1]
                moving = has_velocity(timed) | (not self.keeps_rest)
                timed += moving * (to_array(residuals.mean(0)) * senses.target_spread * self.axes)
            return corrected, (watching, previous, n_seen + decoded.shape[1])

        return correct


def has_velocity(decoded: np.ndarray) -> np.ndarray:
    """``(n_trials, n_steps, 1)``. With no usable signal, a decoder gives 0 on every axis."""
    return np.any(decoded, axis=2, keepdims=True)
