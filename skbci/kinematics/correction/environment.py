"""The corrector's world: what it sees of a decoded trajectory, and how its actions play out.

Everything is in standard deviations of each target axis, so units do not matter.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import signal
from torch import Tensor

from skbci.kinematics._axes import axis_statistics, standardise

CLIP = 6.0
# The clock spreads wider than the other senses, because whole trajectories are drawn along it.
_CLOCK_RANGE = 8.0


class Sensed(NamedTuple):
    """Each field starts with trials and steps."""

    #: The decoded velocity and then its fading means; ``(..., 1 + history, n_axes)``.
    traces: Any
    #: From 0 to 1 over a trial, ``(..., 1)``; ``(..., 0)`` where there is no clock.
    time: Any


class World(NamedTuple):
    """What actions cannot change of each agent's episodes, ``(n_agents, n, n_steps, ...)``."""

    sensed: Tensor
    decoded: Tensor
    #: The linear correction's residual, at which the policy starts.
    start: Tensor

    @classmethod
    def of(cls, sensed: Sensed, decoded: Tensor, start: Tensor) -> "World":
        clock, estimate = _CLOCK_RANGE * (sensed.time - 0.5), (decoded + start).clamp(-CLIP, CLIP)
        return cls(
            torch.cat([sensed.traces.flatten(-2), clock, estimate, start], -1), decoded, start
        )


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
        faded = unscaled.watch(decoded)[0].traces[:, :, 1:]
        spread = np.sqrt(np.square(faded).mean(axis=(0, 1))).ravel()
        return replace(unscaled, memory_spread=spread + 1e-9)

    def standard(self, trajectories: np.ndarray) -> np.ndarray:
        return standardise(trajectories, self.target_mean, self.target_spread)

    def watch(self, decoded: np.ndarray, state: Any = None) -> tuple[Sensed, Any]:
        """The stage from ``(n_trials, n_steps, n_axes)``."""
        n_trials, n_steps, n_axes = decoded.shape
        memory, n_seen = state or (np.zeros((len(self.retention), n_trials, 1, n_axes)), 0)
        now = standardise(decoded, self.decoded_mean, self.decoded_spread).clip(-CLIP, CLIP)
        traces, spreads = [now], self.memory_spread.reshape(-1, n_axes)
        for keep, spread, delay in zip(self.retention, spreads, memory, strict=True):
            faded, delay[...] = signal.lfilter([1 - keep], [1, -keep], now, axis=1, zi=delay)
            traces.append((faded / spread).clip(-CLIP, CLIP))
        time = np.empty((n_trials, n_steps, int(self.n_steps is not None)))
        if self.n_steps is not None:
            time[..., 0] = np.minimum((n_seen + np.arange(n_steps)) / max(1, self.n_steps - 1), 1)
        return Sensed(np.stack(traces, axis=2), time), (memory, n_seen + n_steps)


def roll_out(
    act: Callable[..., Tensor],
    world: World,
    previous: Tensor | None = None,
    noise: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Step every agent's trials at once; return the observations and the residuals.

    An observation is the senses and the previous corrected velocity, at first the decoded one.
    ``act(observation, start, noise)`` gives the residual.
    """
    previous = world.decoded[:, :, 0] if previous is None else previous
    observations, residuals = [], []
    for step, (sensed, decoded, start) in enumerate(
        zip(*(own.unbind(2) for own in world), strict=True)
    ):
        observations.append(torch.cat([sensed, previous.clamp(-CLIP, CLIP)], dim=-1))
        residuals.append(act(observations[-1], start, None if noise is None else noise[:, :, step]))
        previous = decoded + residuals[-1]
    return torch.stack(observations, dim=2), torch.stack(residuals, dim=2)


def reward(errors: Tensor) -> Tensor:
    """Minus the Euclidean distance from the target; a missing axis adds nothing."""
    return -errors.nan_to_num().norm(dim=-1, keepdim=True)
