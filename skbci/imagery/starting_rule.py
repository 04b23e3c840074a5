"""Start the policy from the best of a few simple rules, which PPO then refines.

A rule discards the windows that look least reliable, and decides once the kept evidence
crosses a boundary, which falls to zero at a deadline and is lower at reliable windows. Three
numbers can be chosen well from a few hundred trials, where a network's thousands cannot.
"""

import itertools
from collections.abc import Callable

import torch
from torch import Tensor

from .episode import IS_WAITING, KEPT_MARGIN, N_OWN, Walk
from .observation import PROGRESS, RELIABILITY
from .phases import Action
from .policy import Policy, mask_logits

_DISCARDED_SHARES = (0.0, 0.3, 0.5, 0.7)
# (height, deadline): heights are in whole trials of typical evidence, deadlines in progress.
_NEVER = (10.0, 10.0)
_HEIGHTS, _DEADLINES = (1.0, 0.7, 0.5, 0.4, 0.3, 0.22, 0.15), (1.5, 1.0, 0.7, 0.45)
_BOUNDARIES = (_NEVER, *itertools.product(_HEIGHTS, _DEADLINES))
# How far one standard deviation of reliability lowers the boundary.
_TRUST = 0.2
# Sharp enough that PPO's exploration stays near the rule.
_DISCARD_SHARPNESS, _OFFSET_SHARPNESS = 6.0, 40.0
# The best of many rules that discard always looks a little better than it is, so it must win by
# this much accuracy.
_DISCARDING_COST = 0.02
_MAX_TRIALS = 2000
_STEPS_AT_ONCE = 2**19


@torch.no_grad()
def adopt_best_rule(
    policy: Policy,
    observations: Tensor,
    proba: Tensor,
    new_walk: Callable[[], Walk],
    reward: Callable[[Tensor, Tensor], Tensor],
) -> None:
    """Set the policy's linear part to the rule that earns most on these trials."""
    every = -(-len(proba) // _MAX_TRIALS)
    trials = torch.arange(0, len(proba), every, device=proba.device)
    observations, proba = observations[trials], proba[trials]
    window_weights, biases, own_weights = _rules(observations)

    def mean_returns(rules: Tensor) -> Tensor:
        from_windows = observations @ window_weights[rules, None].mT + biases[rules, None, None]
        from_own = (own_weights[rules] * policy.own_scale).mT

        def choose(window: int, own_state: Tensor, legal: Tensor) -> Tensor:
            return mask_logits(from_windows[:, :, window] + own_state @ from_own, legal).argmax(-1)

        actions = new_walk().advance(proba.expand(len(rules), -1, -1, -1), choose).actions
        return reward(trials, actions).sum(2).mean(1)

    groups = torch.arange(len(biases)).split(1 + _STEPS_AT_ONCE // proba[..., 0].numel())
    discards = window_weights[:, Action.DISCARD].any(dim=1)
    best = (
        torch.cat([mean_returns(rules) for rules in groups]) - _DISCARDING_COST * discards
    ).argmax()
    policy.window_rule.weight.copy_(window_weights[best])
    policy.window_rule.bias.copy_(biases[best])
    policy.own_rule.weight.copy_(own_weights[best])


def _rules(observations: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Every rule, as the weights of a linear policy."""
    ranked = observations[..., RELIABILITY].flatten().sort().values.cpu()
    rules = list(itertools.product(_DISCARDED_SHARES, _BOUNDARIES))
    window_weights = torch.zeros(len(rules), 4, observations.shape[-1])
    biases = torch.zeros(len(rules), 4)
    own_weights = torch.zeros(len(rules), 4, N_OWN)
    # Onset is the way to keep a window while waiting, and Sustain from then on.
    biases[:, Action.ONSET], own_weights[:, Action.ONSET, IS_WAITING] = -4.0, 4.5
    own_weights[:, Action.OFFSET, KEPT_MARGIN] = _OFFSET_SHARPNESS
    window_weights[:, Action.OFFSET, RELIABILITY] = _OFFSET_SHARPNESS * _TRUST
    for index, (share, (height, deadline)) in enumerate(rules):
        if share:
            window_weights[index, Action.DISCARD, RELIABILITY] = -_DISCARD_SHARPNESS
            biases[index, Action.DISCARD] = _DISCARD_SHARPNESS * ranked[int(share * len(ranked))]
        else:
            biases[index, Action.DISCARD] = -4.0
        window_weights[index, Action.OFFSET, PROGRESS] = _OFFSET_SHARPNESS * height / deadline
        biases[index, Action.OFFSET] = -_OFFSET_SHARPNESS * height
    device = observations.device
    return window_weights.to(device), biases.to(device), own_weights.to(device)
