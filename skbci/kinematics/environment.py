"""The corrector's world: what it sees of a decoded trajectory, and how its actions play out.

Everything is in standard deviations of each target axis, so units do not matter.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import signal
from torch import Tensor

from .base import axis_statistics, standardise

CLIP = 6.0
# The clock spreads wider than the other senses, because whole trajectories are drawn along it.
CLOCK_RANGE = 8.0


@dataclass(frozen=True)
class Senses:
    """The part of the observation that actions cannot change: decoded velocity, memory, time."""

    target_mean: np.ndarray
    target_spread: np.ndarray
    decoded_mean: np.ndarray
    decoded_spread: np.ndarray
    #: How much of itself each fading mean of the decoded velocity keeps at a step.
    retention: np.ndarray
    memory_spread: np.ndarray
    #: Steps in a training trial, or None where there is no clock.
    n_steps: int | None

    @classmethod
    def learn(
        cls, decoded: np.ndarray, targets: np.ndarray, history: int, use_time: bool
    ) -> "Senses":
        n_steps = targets.shape[1]
        scored = np.where(np.isnan(targets), np.nan, decoded)
        retention = np.exp(-1 / np.geomspace(max(2, n_steps), 2, history))
        unscaled = cls(
            *axis_statistics(targets),
            *axis_statistics(scored),
            retention,
            np.ones(history * decoded.shape[2]),
            n_steps if use_time else None,
        )
        seen = Watcher(unscaled).push(decoded)[..., decoded.shape[2] :]
        spread = np.sqrt(np.square(seen).mean(axis=(0, 1)))[: len(unscaled.memory_spread)]
        return replace(unscaled, memory_spread=spread + 1e-9)

    def standard(self, trajectories: np.ndarray) -> np.ndarray:
        return standardise(trajectories, self.target_mean, self.target_spread)


class Watcher:
    """Computes the senses as steps come."""

    def __init__(self, senses: Senses) -> None:
        self._senses = senses
        self._n_seen = 0
        self._memory: np.ndarray | None = None

    def push(self, decoded: np.ndarray) -> np.ndarray:
        """``(n_trials, n_steps, n_axes)`` to ``(n_trials, n_steps, n_senses)``."""
        senses = self._senses
        n_trials, n_steps, n_axes = decoded.shape
        now = standardise(decoded, senses.decoded_mean, senses.decoded_spread).clip(-CLIP, CLIP)
        if self._memory is None:
            self._memory = np.zeros((len(senses.retention), n_trials, 1, n_axes))
        parts = [now]
        spreads = senses.memory_spread.reshape(-1, n_axes)
        for keep, spread, state in zip(senses.retention, spreads, self._memory, strict=True):
            faded, state[...] = signal.lfilter([1 - keep], [1, -keep], now, axis=1, zi=state)
            parts.append((faded / spread).clip(-CLIP, CLIP))
        if senses.n_steps is not None:
            time = np.minimum((self._n_seen + np.arange(n_steps)) / max(1, senses.n_steps - 1), 1)
            parts.append(
                np.broadcast_to(CLOCK_RANGE * (time[:, None] - 0.5), (n_trials, n_steps, 1))
            )
        self._n_seen += n_steps
        return np.concatenate(parts, axis=-1)


def roll_out(
    act: Callable[[int, Tensor], Tensor], senses: Tensor, decoded: Tensor, previous: Tensor
) -> tuple[Tensor, Tensor]:
    """Step every agent's trials at once; return the observations and the residuals.

    ``senses`` and ``decoded`` are ``(n_agents, n_trials, n_steps, ...)``. An observation is the
    senses and the previous corrected velocity; ``act(step, observation)`` gives the residual.
    """
    observations, residuals = [], []
    for step, (sensed, base) in enumerate(zip(senses.unbind(2), decoded.unbind(2), strict=True)):
        observations.append(torch.cat([sensed, previous.clamp(-CLIP, CLIP)], dim=-1))
        residuals.append(act(step, observations[-1]))
        previous = base + residuals[-1]
    return torch.stack(observations, dim=2), torch.stack(residuals, dim=2)


def reward(errors: Tensor) -> Tensor:
    """Minus the Euclidean distance from the target; a missing axis adds nothing."""
    return -errors.nan_to_num().norm(dim=-1, keepdim=True)
