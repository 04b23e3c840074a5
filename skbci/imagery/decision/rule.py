"""A stopping rule of three numbers.

Those can be chosen well from a few hundred trials, where a network's thousands cannot.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from skbci._core.signal.stages import Stage, offline, stateless
from .deciders import ChoosingDecider
from .episode import IS_WAITING, KEPT_MARGIN, Chooser
from .observation import PROGRESS, RELIABILITY
from .phases import Action
from .task import Task

#: How far a standard deviation of reliability lowers the boundary, and how far one short of the
#: least that is kept raises it.
TRUST, DOUBT = 0.2, 0.15
_DISCARDED_SHARES = (0.0, 0.3, 0.5, 0.7)
_NEVER = (10.0, 10.0)
_HEIGHTS, _DEADLINES = (1.0, 0.7, 0.5, 0.4, 0.3, 0.22, 0.15), (1.5, 1.0, 0.7, 0.45)
# The best of many rules that discard always looks a little better than it is, so it must win by
# this much accuracy.
_DISCARDING_COST = 0.02
_MAX_TRIALS = 2000


class StoppingRule(NamedTuple):
    """Leave out unreliable windows, and decide once the evidence crosses a falling boundary.

    The evidence is the leading class's summed probability over the kept windows, less the
    runner-up's. The boundary is lower at a window that looks reliable.
    """

    #: The share of windows to leave out: those that looked least reliable in training.
    discard: float
    #: The boundary at the first window, as a share of a typical whole trial's evidence.
    height: float
    #: When the boundary reaches 0, from 0 at a trial's first window to 1 at its last.
    deadline: float


@dataclass(frozen=True)
class RuleDecider(ChoosingDecider):
    """A stopping rule, with the scales that it was given in training."""

    rule: StoppingRule
    #: Windows below this are discarded; minus infinity if none is.
    least_reliability: float
    trial_evidence: float

    def _choosing(self, device: torch.device) -> Stage:
        numbers = self.least_reliability, self.rule.height, self.rule.deadline
        return stateless(lambda observed: _chooser(observed, self.trial_evidence, *numbers))


def best_rule(task: Task, given: StoppingRule | None) -> RuleDecider:
    """The rule that earns most on the task's trials, or else the ``given`` one."""
    boundaries = [_NEVER, *itertools.product(_HEIGHTS, _DEADLINES)]
    grid = [StoppingRule(share, *pair) for share in _DISCARDED_SHARES for pair in boundaries]
    rules, n_trials = [given] if given else grid, len(task.proba)
    trials = torch.arange(0, n_trials, -(-n_trials // _MAX_TRIALS), device=task.proba.device)
    observations, proba = task.observations[trials], task.proba[trials]
    ranked = observations[..., RELIABILITY].flatten().sort().values
    least = [ranked[int(r.discard * len(ranked))].item() if r.discard else -math.inf for r in rules]
    numbers = proba.new_tensor(
        [(low, r.height, r.deadline) for low, r in zip(least, rules, strict=True)]
    )
    evidence = task.typical_margin * proba.shape[1]

    def mean_returns(some: Tensor) -> Tensor:
        choose = _chooser(observations, evidence, *some.T[..., None, None])
        actions = task.walk().advance(proba.expand(len(some), -1, -1, -1), choose).actions
        return task.decision_reward(trials, actions).sum(2).mean(1)

    returns = offline([stateless(mean_returns)], numbers, growth=proba.numel() / 3)
    best = int((returns - _DISCARDING_COST * numbers[:, 0].isfinite()).argmax())
    return RuleDecider(task.weights, task.observer, task.mask, rules[best], least[best], evidence)


def _chooser(
    observations: Tensor, evidence: float, least: Any, height: Any, deadline: Any
) -> Chooser:
    """Follow one rule or, given tensors, one for each item of a new first axis."""
    progress, reliability = observations[..., PROGRESS], observations[..., RELIABILITY]
    doubt = (least - reliability).clamp(min=0)
    boundary = evidence * (height * (1 - progress / deadline) - TRUST * reliability + DOUBT * doubt)

    def choose(window: int, own_state: Tensor, legal: Tensor) -> Tensor:
        keep = torch.where(own_state[..., IS_WAITING] > 0, Action.ONSET, Action.SUSTAIN)
        action = keep.masked_fill(doubt[..., window] > 0, Action.DISCARD)
        crossed = own_state[..., KEPT_MARGIN] > boundary[..., window]
        return action.masked_fill(crossed & legal[..., Action.OFFSET], Action.OFFSET)

    return choose
