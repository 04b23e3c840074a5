"""Train one SAC agent without each fold, in rounds, and judge them on those folds."""

import copy
from collections.abc import Iterator
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import torch

from .._folds import Fold
from .._training import new_module, to_array, to_tensor, weights_of
from ..metrics import trajectory_correlation, trajectory_rmse
from .correction import Correction
from .environment import Senses, reward, roll_out
from .episodes import Episodes, split_episodes
from .sac import Actor, ReplayBuffer, SoftActorCritic, StackedMLP, Transitions
from .warm_start import fit_linear, with_linear

UPDATES_PER_ROUND = 50
_STEPS_PER_ROLLOUT = 6000
_REPLAY_CAPACITY = 30_000
# The actor that is judged and kept is a running mean of the one that learns.
_AVERAGING = 0.04
_TINY = 1e-6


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


def train_in_rounds(
    decoded: np.ndarray,
    targets: np.ndarray,
    folds: list[Fold],
    settings: SimpleNamespace,
    seed: int,
) -> Iterator[Checkpoint]:
    """Yield the agents as they start, and then after each round of updates."""
    device, rng, n_axes = settings.device, np.random.default_rng(seed), targets.shape[2]
    senses = Senses.learn(decoded, targets, settings.history, settings.use_time)
    learning, checking = split_episodes(senses, decoded, targets, folds, rng, device)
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
    _set_ranges(actor, senses.standard(decoded), senses.standard(targets), settings.action_scale)
    critics = new_module(lambda: StackedMLP(2 * len(folds), critic_sizes), seed + 1, device)
    averaged = copy.deepcopy(actor).requires_grad_(False)
    pairs = list(zip(averaged.parameters(), actor.parameters(), strict=True))
    generator = torch.Generator(device).manual_seed(seed)
    learner = SoftActorCritic(actor, critics, settings, generator)
    replay = ReplayBuffer(_REPLAY_CAPACITY)

    def checkpoint() -> Checkpoint:
        sensed, base, _ = checking
        _, residuals = roll_out(lambda _, seen: averaged(seen), sensed, base, base[:, :, 0])
        corrected = decoded.copy()
        for (_, held_out), residual in zip(folds, to_array(residuals), strict=True):
            corrected[held_out] += residual[: len(held_out)] * senses.target_spread
        trained = weights_of(averaged), to_array(linear), np.ones(n_axes, bool)
        # One step more than a trial has, for an epoch's inclusive end.
        correction = Correction(senses, len(folds), tuple(sizes), *trained, senses.n_steps, True)
        return Checkpoint(correction, Scores.of(senses, targets, corrected), corrected)

    while True:
        yield checkpoint()
        replay.add(_explore(learner, learning, rng, ends=settings.use_time))
        for _ in range(UPDATES_PER_ROUND):
            learner.update(replay.sample(settings.batch_size, generator))
            for slow, fast in pairs:
                slow.lerp_(fast.detach(), _AVERAGING)


def _set_ranges(
    actor: Actor, decoded: np.ndarray, targets: np.ndarray, action_scale: tuple[float, ...]
) -> None:
    span = np.nanmax(targets, axis=(0, 1)) - np.nanmin(targets, axis=(0, 1))
    error = np.sqrt(np.nanmean((targets - decoded) ** 2, axis=(0, 1)))
    scale = np.multiply(action_scale, span) + _TINY
    actor.scale.copy_(to_tensor(scale, actor.scale.device))
    actor.unit.copy_(to_tensor(np.minimum(error + _TINY, scale), actor.unit.device))


@torch.no_grad()
def _explore(
    learner: SoftActorCritic, episodes: Episodes, rng: np.random.Generator, ends: bool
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
