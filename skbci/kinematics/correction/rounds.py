"""Train one SAC agent without each fold, in rounds, and judge them on those folds."""

import copy
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from skbci._core.folds import Fold
from skbci._core.modules import new_module, to_array, to_tensor, weights_of
from skbci._core.progress import Progress
from skbci._core.rules import checked, count, flag, one_of, positive, several
from skbci._core.signal.stages import take
from skbci.kinematics._axes import axis_statistics, standardise
from skbci.kinematics.correction import sac
from skbci.metrics import trajectory_correlation, trajectory_rmse
from .agents import Correction
from .environment import Senses, World, reward, roll_out
from .episodes import split_episodes
from .linear import fit_linear, with_linear

_UPDATES_PER_ROUND = 50
_STEPS_PER_ROLLOUT = 6000
_REPLAY_CAPACITY = 30_000
# The actor that is judged and kept is a running mean of the one that learns.
_AVERAGING = 0.04
_TINY = 1e-6
# The share by which the error must fall. A smaller lead can come from choosing the checkpoint.
_MARGIN = 0.005


@dataclass(eq=False, repr=False, kw_only=True)
class CorrectionSettings(sac.SACSettings):
    """See :class:`skbci.ResidualSACCorrector`."""

    use_time: bool = checked(True, flag)
    action_scale: Any = checked(1.0, several(positive))
    history: int = checked(3, count(0, 64))
    init: str = checked("linear", one_of("linear", "zero"))
    max_updates: int = checked(2000, count(0))
    patience: int = checked(200, count(1))
    fallback: bool = checked(True, flag)


class Scores(NamedTuple):
    """For each axis, the mean per-trial r, and the RMSE in its standard deviations."""

    r: np.ndarray
    rmse: np.ndarray

    @classmethod
    def of(cls, targets: np.ndarray, trajectories: np.ndarray) -> "Scores":
        statistics = axis_statistics(targets)
        pair = standardise(targets, *statistics), standardise(trajectories, *statistics)
        return cls(
            trajectory_correlation(*pair, per_axis=True), trajectory_rmse(*pair, per_axis=True)
        )


class Checkpoint(NamedTuple):
    correction: Correction
    scores: Scores
    #: The training trials, each corrected by the agent that did not learn from it.
    corrected: np.ndarray
    n_updates: int


def train_in_rounds(
    decoded: np.ndarray,
    targets: np.ndarray,
    folds: list[Fold],
    settings: CorrectionSettings,
    seed: int,
    device: torch.device,
) -> Iterator[Checkpoint]:
    """Yield the agents as they start, and then after each round of updates."""
    rng, n_axes = np.random.default_rng(seed), targets.shape[2]
    senses = Senses.learn(decoded, targets, settings.history, settings.use_time)
    learning, checking = split_episodes(senses, decoded, targets, folds, rng, device)
    linear = fit_linear(learning.sensed, learning.needed)
    linear *= settings.init == "linear"
    world = with_linear(learning.sensed, learning.decoded, linear)
    held_out_world = with_linear(checking.sensed, checking.decoded, linear)

    n_inputs = world.sensed.shape[-1] + n_axes
    sizes = [n_inputs, *[settings.hidden_size] * settings.n_actor_layers, n_axes]
    critic_sizes = [n_inputs + 2 * n_axes, *[settings.hidden_size] * settings.n_critic_layers, 1]
    actor = new_module(lambda: sac.Actor(len(folds), sizes), seed, device)
    _set_ranges(actor, senses.standard(decoded), senses.standard(targets), settings.action_scale)
    critics = new_module(lambda: sac.StackedMLP(2 * len(folds), critic_sizes), seed + 1, device)
    averaged = copy.deepcopy(actor).requires_grad_(False)
    update_average = sac.follower(averaged, actor, _AVERAGING)
    generator = torch.Generator(device).manual_seed(seed)
    learner = sac.SoftActorCritic(actor, critics, settings, generator)
    replay = sac.ReplayBuffer(_REPLAY_CAPACITY, device)

    def checkpoint(n_updates: int) -> Checkpoint:
        _, residuals = roll_out(averaged, held_out_world)
        corrected = decoded.copy()
        for (_, held_out), residual in zip(folds, to_array(residuals), strict=True):
            corrected[held_out] += residual[: len(held_out)] * senses.target_spread
        trained = weights_of(averaged), to_array(linear), np.ones(n_axes, bool)
        # One step more than a trial has, for an epoch's inclusive end.
        correction = Correction(senses, len(folds), tuple(sizes), *trained, senses.n_steps, True)
        return Checkpoint(correction, Scores.of(targets, corrected), corrected, n_updates)

    for n_updates in itertools.count(0, _UPDATES_PER_ROUND):
        yield checkpoint(n_updates)
        replay.add(_explore(learner, world, learning.needed, rng, ends=settings.use_time))
        for _ in range(_UPDATES_PER_ROUND):
            learner.update(replay.sample(settings.batch_size, generator))
            update_average()


def _set_ranges(
    actor: sac.Actor, decoded: np.ndarray, targets: np.ndarray, action_scale: tuple[float, ...]
) -> None:
    span = np.nanmax(targets, axis=(0, 1)) - np.nanmin(targets, axis=(0, 1))
    error = np.sqrt(np.nanmean((targets - decoded) ** 2, axis=(0, 1)))
    scale = np.multiply(action_scale, span) + _TINY
    actor.scale.copy_(to_tensor(scale, actor.scale.device))
    actor.unit.copy_(to_tensor(np.minimum(error + _TINY, scale), actor.unit.device))


@torch.no_grad()
def _explore(
    learner: sac.SoftActorCritic, world: World, needed: Tensor, rng: np.random.Generator, ends: bool
) -> sac.Transitions:
    """Roll out some episodes with sampled actions. Without ``ends``, they are cuts of a stream."""
    _, n_episodes, n_steps, _ = needed.shape
    chosen = rng.permutation(n_episodes)[: max(16, _STEPS_PER_ROLLOUT // n_steps)]
    world, needed = take(world, np.s_[:, chosen]), needed[:, chosen]
    observations, actions = roll_out(learner.actor, world, noise=learner.noise(needed))
    rewards = reward(needed - actions) / learner.actor.unit.norm()
    continues = torch.ones_like(rewards)
    continues[:, :, -1] = 0
    now = observations, world.start, needed
    fields = *now, actions, rewards, *(field.roll(-1, 2) for field in now), continues
    kept = slice(None if ends or n_steps == 1 else -1)
    return sac.Transitions(*(field[:, :, kept].flatten(1, 2) for field in fields))


def train_to_plateau(
    rounds: Iterator[Checkpoint], plain: Scores, settings: CorrectionSettings, progress: Progress
) -> tuple[Checkpoint, list[Scores]]:
    """The best checkpoint beside the decoder's ``plain`` scores, and the scores of each."""

    def merits(scores: Scores) -> np.ndarray:
        """The gain that picks the checkpoint, and the error, which shows progress sooner."""
        gains = scores.r - plain.r + (plain.rmse - scores.rmse) / (plain.rmse + 1e-9)
        counted = gains * helped_axes(scores, plain) if settings.fallback else gains
        return np.array([counted.mean(), -scores.rmse.mean() / (plain.rmse.mean() + 1e-9)])

    best = next(rounds)
    curve, records, last_record = [best.scores], merits(best.scores), 0
    n_rounds = -(-settings.max_updates // _UPDATES_PER_ROUND)
    for _ in progress.count("SAC rounds", n_rounds, stoppable=True):
        checkpoint = next(rounds)
        curve.append(checkpoint.scores)
        latest = merits(checkpoint.scores)
        if latest[0] > merits(best.scores)[0]:
            best = checkpoint
        if (latest > records + _MARGIN).any():
            records, last_record = np.maximum(records, latest), checkpoint.n_updates
        elif checkpoint.n_updates - last_record >= settings.patience:
            break
    return best, curve


def helped_axes(corrected: Scores, decoded: Scores) -> np.ndarray:
    """The axes to correct: those whose error falls, less any that would bring the mean r down.

    r is judged over the axes together, because on one alone it is too noisy.
    """
    axes = corrected.rmse < (1 - _MARGIN) * decoded.rmse - 1e-6
    change = corrected.r - decoded.r
    for axis in np.argsort(change):
        if change[axes].sum() < 0:
            axes[axis] = False
    return axes
