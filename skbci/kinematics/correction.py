"""Train one SAC agent without each fold, judge them on those folds, and apply their mean."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._folds import Fold
from .._training import Weights, new_module, restore_module, to_array, to_tensor, weights_of
from ..metrics import trajectory_correlation, trajectory_rmse
from .environment import Senses, Watcher, join_trials, reward, roll_out
from .sac import Actor, ReplayBuffer, SoftActorCritic, StackedMLP, Transitions
from .warm_start import fit_linear, with_linear

UPDATES_PER_ROUND = 50
_STEPS_PER_ROLLOUT = 6000
_REPLAY_CAPACITY = 30_000
# The actor that is judged and kept is a running mean of the one that learns.
_AVERAGING = 0.04
_JOININGS = 4
_TINY = 1e-6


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
        self._watcher = None if self._correction is None else Watcher(self._correction.senses)
        self._previous: Tensor | None = None

    @torch.no_grad()
    def push(self, decoded: np.ndarray) -> np.ndarray:
        if self._correction is None or self._watcher is None or not decoded.shape[1]:
            return decoded.copy()
        senses = self._correction.senses
        sensed, base = (
            to_tensor(values, self._device).expand(self._correction.n_agents, -1, -1, -1)
            for values in (self._watcher.push(decoded), senses.standard(decoded))
        )
        sensed = with_linear(sensed, base, self._linear, senses.n_steps is not None)
        previous = base[:, :, 0] if self._previous is None else self._previous
        _, residuals = roll_out(lambda _, seen: self._actor(seen), sensed, base, previous)
        self._previous = base[:, :, -1] + residuals[:, :, -1]
        return decoded + to_array(residuals.mean(0)) * senses.target_spread * self._correction.axes


class Scores(NamedTuple):
    """For each axis, the mean per-trial r, and the RMSE in its standard deviations."""

    r: np.ndarray
    rmse: np.ndarray

    @classmethod
    def of(cls, senses: Senses, targets: np.ndarray, trajectories: np.ndarray) -> "Scores":
        pair = senses.standard(targets), senses.standard(trajectories)
        return cls(
            trajectory_correlation(*pair, per_axis=True), trajectory_rmse(*pair, per_axis=True)
        )


class Checkpoint(NamedTuple):
    correction: Correction
    scores: Scores
    #: The training trials, each corrected by the agent that did not learn from it.
    corrected: np.ndarray


class _Episodes(NamedTuple):
    """Each agent's episodes, ``(n_agents, n_episodes, n_steps, ...)``."""

    sensed: Tensor
    decoded: Tensor
    needed: Tensor


def train_in_rounds(
    decoded: np.ndarray,
    targets: np.ndarray,
    folds: list[Fold],
    settings: SimpleNamespace,
    seed: int,
) -> Iterator[Checkpoint]:
    """Yield the agents as they start, and then after each round of updates."""
    device, rng = settings.device, np.random.default_rng(seed)
    n_steps, n_axes = targets.shape[1:]
    senses = Senses.learn(decoded, targets, settings.history, settings.use_time)
    standard_targets = senses.standard(targets)

    def episodes(steps: list[np.ndarray]) -> _Episodes:
        """From each agent's rows of flat step indices; the last ``n_steps`` of a row count."""
        longest = max(map(len, steps))
        index = np.concatenate([rows[np.arange(longest) % len(rows)] for rows in steps])
        base, wanted = (values.reshape(-1, n_axes)[index] for values in (decoded, targets))
        fields = Watcher(senses).push(base), senses.standard(base), senses.standard(wanted)
        sensed, base_, wanted_ = (
            to_tensor(field[:, -n_steps:], device).unflatten(0, (len(steps), -1))
            for field in fields
        )
        return _Episodes(sensed, base_, wanted_ - base_)

    def whole(trials: np.ndarray) -> np.ndarray:
        return trials[:, None] * n_steps + np.arange(n_steps)

    if settings.use_time:
        learning = episodes([whole(seen) for seen, _ in folds])
        checking = episodes([whole(held_out) for _, held_out in folds])
    else:
        learning = episodes(
            [
                np.concatenate([join_trials(seen, n_steps, rng) for _ in range(_JOININGS)])
                for seen, _ in folds
            ]
        )
        checking = episodes(
            [
                np.hstack([whole(rng.permutation(held_out)), whole(held_out)])
                for _, held_out in folds
            ]
        )

    linear = fit_linear(learning.sensed, learning.needed, settings.use_time)
    linear *= settings.init == "linear"
    learning, checking = (
        part._replace(sensed=with_linear(part.sensed, part.decoded, linear, settings.use_time))
        for part in (learning, checking)
    )
    n_inputs = learning.sensed.shape[-1] + n_axes
    sizes = [n_inputs, *[settings.hidden_size] * settings.n_actor_layers, n_axes]
    critic_sizes = [n_inputs + 2 * n_axes, *[settings.hidden_size] * settings.n_critic_layers, 1]
    actor = new_module(lambda: Actor(len(folds), sizes), seed, device)
    critics = new_module(lambda: StackedMLP(2 * len(folds), critic_sizes), seed + 1, device)
    span = np.nanmax(standard_targets, axis=(0, 1)) - np.nanmin(standard_targets, axis=(0, 1))
    error = np.sqrt(np.nanmean((standard_targets - senses.standard(decoded)) ** 2, axis=(0, 1)))
    scale = np.multiply(settings.action_scale, span) + _TINY
    actor.scale.copy_(to_tensor(scale, device))
    actor.unit.copy_(to_tensor(np.minimum(error + _TINY, scale), device))
    averaged = copy.deepcopy(actor).requires_grad_(False)
    generator = torch.Generator(device).manual_seed(seed)
    learner = SoftActorCritic(actor, critics, settings, generator)
    replay = ReplayBuffer(_REPLAY_CAPACITY)
    pairs = [
        (slow, fast.detach())
        for slow, fast in zip(averaged.parameters(), actor.parameters(), strict=True)
    ]

    while True:
        _, residuals = roll_out(
            lambda _, seen: averaged(seen),
            checking.sensed,
            checking.decoded,
            checking.decoded[:, :, 0],
        )
        corrected = decoded.copy()
        for (_, held_out), residual in zip(folds, to_array(residuals), strict=True):
            corrected[held_out] += residual[: len(held_out)] * senses.target_spread
        correction = Correction(
            senses,
            len(folds),
            tuple(sizes),
            weights_of(averaged),
            to_array(linear),
            np.ones(n_axes, bool),
        )
        yield Checkpoint(correction, Scores.of(senses, targets, corrected), corrected)

        replay.add(_explore(learner, learning, rng, ends=settings.use_time))
        for _ in range(UPDATES_PER_ROUND):
            learner.update(replay.sample(settings.batch_size, generator))
            for slow, fast in pairs:
                slow.lerp_(fast, _AVERAGING)


@torch.no_grad()
def _explore(
    learner: SoftActorCritic, episodes: _Episodes, rng: np.random.Generator, ends: bool
) -> Transitions:
    """Roll out some episodes with sampled actions. Without ``ends``, they are cuts of a stream."""
    _, n_episodes, n_steps, _ = episodes.decoded.shape
    chosen = rng.permutation(n_episodes)[: max(16, _STEPS_PER_ROLLOUT // n_steps)]
    sensed, decoded, needed = (field[:, chosen] for field in episodes)
    noise = learner.noise(decoded)
    observations, actions = roll_out(
        lambda step, seen: learner.actor(seen, noise[:, :, step]), sensed, decoded, decoded[:, :, 0]
    )
    rewards = reward(needed - actions) / learner.actor.unit.norm()
    continues = torch.ones_like(rewards)
    continues[:, :, -1] = 0
    following = observations.roll(-1, 2), needed.roll(-1, 2)
    fields = observations, needed, actions, rewards, *following, continues
    kept = slice(None if ends or n_steps == 1 else -1)
    return Transitions(*(field[:, :, kept].flatten(1, 2) for field in fields))
