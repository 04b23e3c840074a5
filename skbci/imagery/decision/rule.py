"""A stopping rule of three numbers.

Those can be chosen well from a few hundred trials, where a network's thousands cannot.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from skbci._core.signal.stages import Stage, offline, stateless
from skbci.imagery.scores.outputs import WindowOutputs
from .deciders import ChoosingDecider
from .episode import kept_weights, margin
from .observation import PROGRESS, RELIABILITY
from .phases import Action
from .task import Task

#: For a rule that discards: how far a standard deviation of reliability lowers the boundary, and
#: how far one short of the least that is kept raises it.
TRUST, DOUBT = 0.2, 0.15
_DISCARDED_SHARES = (0.0, 0.3, 0.5, 0.7)
_NEVER = (10.0, 10.0)
_HEIGHTS, _DEADLINES = (1.3, 1.0, 0.8, 0.65, 0.5, 0.4, 0.3, 0.2, 0.1), (1.2, 0.6)
# Discarding must win by this much accuracy, and by this many standard errors.
_LEAST_GAIN, _LUCK = 0.01, 2.0
_MAX_TRIALS = 2000


class StoppingRule(NamedTuple):
    """Leave out unreliable windows, and decide once the evidence crosses a falling boundary.

    The evidence is the leading class's summed probability over the kept windows, less the
    runner-up's. A rule that discards lowers the boundary at a window that looks reliable.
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

    def stage(self, device: torch.device) -> Stage:
        numbers = torch.tensor([[self.least_reliability, *self.rule[1:]]], device=device)

        def act(outputs: WindowOutputs, state: Any) -> tuple[Tensor, Any]:
            seen, so_far = state or (None, None)
            observations, seen = self.observer.observe(outputs, seen)
            actions, so_far = self.follow(
                numbers, outputs.proba, outputs.usable, observations, so_far
            )
            return actions[0], (seen, so_far)

        return act

    def follow(
        self, numbers: Tensor, proba: Tensor, usable: Tensor, observations: Tensor, so_far: Any
    ) -> tuple[Tensor, Any]:
        """Actions ``(n_rules, n_trials, n_windows)``, for each row of least, height and deadline.

        What is kept does not depend on the evidence, so running sums replace the phase machine.
        """
        n_kept, sums, n_crossed = so_far or (0, 0.0, 0)
        least, height, deadline = numbers.T[..., None, None]
        progress, reliability = observations[..., PROGRESS], observations[..., RELIABILITY]
        doubt, trust = (least - reliability).clamp(min=0), TRUST * least.isfinite()
        boundary = height * (1 - progress / deadline) - trust * reliability + DOUBT * doubt
        keep = (doubt == 0) & usable
        n_kept = n_kept + keep.cumsum(-1)
        actions = keep * torch.where(n_kept == 1, Action.ONSET, Action.SUSTAIN)
        weighted = kept_weights(actions, self.action_weights)[..., None] * proba
        sums = sums + weighted.cumsum(-2, dtype=torch.float64)
        crossed = margin(sums + (proba - weighted)) > self.trial_evidence * boundary
        # An Offset needs an Onset and a Sustain before it.
        crossed &= usable & (n_kept - keep.long() >= 2 * self.mask)
        n_crossed = n_crossed + crossed.cumsum(-1)
        actions = actions.masked_fill(crossed, Action.OFFSET)
        actions = actions.masked_fill(n_crossed > crossed, Action.UNREAD)
        return actions, (n_kept[..., -1:], sums[..., -1:, :], n_crossed[..., -1:])


def best_rule(task: Task, given: StoppingRule | None, seed: int) -> tuple[RuleDecider, Task]:
    """The rule that earns most, or else the ``given`` one, and the task on which to improve it.

    Only real trials can tell what to discard. Without that, what is left to learn is when to stop.
    """
    ranked = task.observations[..., RELIABILITY].flatten().sort().values
    scales = -math.inf, task.typical_margin * task.proba.shape[1]
    decider = RuleDecider(task.weights, task.observer, task.mask, StoppingRule(0, *_NEVER), *scales)

    def least(rule: StoppingRule) -> float:
        return ranked[int(rule.discard * len(ranked))].item() if rule.discard else -math.inf

    def outcomes(rules: list[StoppingRule], task: Task, pay: Callable[..., Tensor]) -> Tensor:
        n_trials = len(task.proba)
        trials = torch.arange(0, n_trials, -(-n_trials // _MAX_TRIALS), device=task.proba.device)
        seen = task.proba[trials], task.usable[trials], task.observations[trials]
        numbers = task.proba.new_tensor([(least(rule), *rule[1:]) for rule in rules])
        paid = stateless(lambda some: pay(trials, decider.follow(some, *seen, None)[0]))
        return offline([paid], numbers, growth=seen[0].numel())

    chosen = given
    if chosen is None:
        rules = [StoppingRule(share, *_NEVER) for share in _DISCARDED_SHARES]
        gains = outcomes(rules, task, task.labelled_gain)
        # The best of several always looks a little better than it is.
        luck = (_LUCK * gains.std(1, correction=0) / gains.shape[1] ** 0.5).clamp(min=_LEAST_GAIN)
        chosen = rules[int((gains.mean(1) - torch.cat([0 * luck[:1], luck[1:]])).argmax())]
    task = task if chosen.discard else task.imagined(seed)
    if given is None:
        boundaries = [_NEVER, *itertools.product(_HEIGHTS, _DEADLINES)]
        rules = [StoppingRule(chosen.discard, *pair) for pair in boundaries]
        chosen = rules[int(outcomes(rules, task, task.decision_reward).sum(2).mean(1).argmax())]
    return replace(decider, rule=chosen, least_reliability=least(chosen)), task
