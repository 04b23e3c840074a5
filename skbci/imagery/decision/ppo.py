"""Masked PPO (Schulman et al. 2017) over cached windows, with all trials rolled at once."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from skbci._core.modules import check_converged
from skbci._core.progress import Progress
from .episode import Steps, Walk
from .phases import Action
from .policy import Policy
from .task import Task

_STEPS_PER_ROLLOUT = 2048
_PASSES, _MINIBATCHES = 2, 2
_CLIP, _TRACE, _ENTROPY, _VALUE = 0.2, 0.95, 0.01, 0.5


def train_policy(
    policy: Policy,
    task: Task,
    reward: Callable[[Tensor, Tensor], Tensor],
    *,
    stages: Sequence[tuple[int, float]],
    discount: float,
    generator: torch.Generator,
    progress: Progress,
) -> np.ndarray:
    """Train in place through ``stages`` of (steps, learning rate); return each rollout's return.

    ``reward(trials, actions)`` pays each step. The projection learns from the second stage on.
    """
    proba = task.proba
    n_trials, n_windows, _ = proba.shape
    n_episodes = max(_MINIBATCHES, _STEPS_PER_ROLLOUT // n_windows)
    optimizer = torch.optim.Adam(policy.parameters(), fused=True)
    returns: list[float] = []
    reward_unit = None
    for stage, (n_steps, learning_rate) in enumerate(stages):
        optimizer.param_groups[0]["lr"] = learning_rate
        policy.projection.requires_grad_(stage > 0)
        n_rollouts = -(-n_steps // (n_episodes * n_windows))
        for _ in progress.count("PPO rollouts", n_rollouts, stoppable=True):
            trials = torch.randint(
                n_trials, (n_episodes,), generator=generator, device=proba.device
            )
            seen = task.observations[trials]
            with torch.no_grad():
                encoded = policy.encode(seen)
                steps = _explore(policy, encoded, proba[trials], task.walk(), generator)
                logits, values = policy(encoded, steps.own_state, steps.legal)
                rewards = reward(trials, steps.actions)
                if reward_unit is None:
                    reward_unit = rewards.sum(1).std() + 1e-3
                live = steps.actions != Action.UNREAD
                advantages = _advantages(rewards / reward_unit, values * live, discount)
                targets = advantages + values
                advantages = (advantages - advantages[live].mean()) / (
                    advantages[live].std() + 1e-6
                )
                taken = steps.actions.clamp(min=0)[..., None]
                old_log_proba = logits.log_softmax(-1).gather(-1, taken)[..., 0]
            returns.append(rewards.sum(1).mean().item())
            # Episodes are drawn at random, so slices of them are random minibatches.
            for part in [slice(k, None, _MINIBATCHES) for k in range(_MINIBATCHES)] * _PASSES:
                encoded = policy.encode(seen[part])
                logits, values = policy(encoded, steps.own_state[part], steps.legal[part])
                log_proba = logits.log_softmax(-1)
                ratio = (log_proba.gather(-1, taken[part])[..., 0] - old_log_proba[part]).exp()
                clipped = ratio.clamp(1 - _CLIP, 1 + _CLIP)
                gain = torch.minimum(ratio * advantages[part], clipped * advantages[part])
                entropy = -(log_proba.exp() * log_proba).sum(-1)
                losses = _VALUE * (values - targets[part]).square() - gain - _ENTROPY * entropy
                loss = (losses * live[part]).sum() / live[part].sum()
                optimizer.zero_grad()
                loss.backward()
                torch.nn.utils.clip_grad_norm_(policy.parameters(), 0.5, foreach=True)
                optimizer.step()
            check_converged(bool(loss.isfinite()))
    return np.array(returns)


def _explore(
    policy: Policy, encoded: Tensor, proba: Tensor, walk: Walk, generator: torch.Generator
) -> Steps:
    """Sample actions: the largest logit after adding Gumbel noise."""
    uniform = torch.rand((*proba.shape[:2], 4), generator=generator, device=proba.device)
    noise = -(-uniform.clamp(min=1e-20).log()).log()

    def choose(window: int, own_state: Tensor, legal: Tensor) -> Tensor:
        return (policy(encoded[:, window], own_state, legal)[0] + noise[:, window]).argmax(-1)

    return walk.advance(proba, choose)


def _advantages(rewards: Tensor, values: Tensor, discount: float) -> Tensor:
    """Generalised advantage estimates; rewards and values are 0 after an episode's end."""
    errors = rewards - values
    errors[:, :-1] += discount * values[:, 1:]
    for window in reversed(range(errors.shape[1] - 1)):
        errors[:, window].add_(errors[:, window + 1], alpha=discount * _TRACE)
    return errors
