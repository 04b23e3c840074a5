"""Walk many trials through their windows at once, and read a decision off the actions."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from .phases import DONE, HOLDING, LEGAL, NEXT_PHASE, WAITING, Action

#: What the agent knows of its own choices: the kept evidence's margin, this window's support
#: for the leading class, and the phase.
KEPT_MARGIN, SUPPORT, IS_WAITING, IS_HOLDING, N_OWN = range(5)


def margin(scores: Tensor) -> Tensor:
    """The leading class's score less the runner-up's."""
    if scores.shape[-1] == 2:
        return (scores[..., 0] - scores[..., 1]).abs()
    top = scores.topk(2, dim=-1).values
    return top[..., 0] - top[..., 1]


def support(proba: Tensor, classes: Tensor) -> Tensor:
    """Probability of ``classes`` less that of the best other class."""
    index = classes[..., None]
    proba = proba.expand(*classes.shape, -1)
    return proba.gather(-1, index)[..., 0] - proba.scatter(-1, index, -1.0).amax(-1)


class Steps(NamedTuple):
    """A walk's record; all are ``(..., n_trials, n_windows, ...)``."""

    actions: Tensor
    own_state: Tensor
    legal: Tensor


class Walk:
    """The phase and kept evidence of each trial. Actions never change the signal."""

    def __init__(self, weights: tuple[float, ...], mask: bool, device: torch.device) -> None:
        self._weights = torch.tensor([0.0, *weights], device=device)
        self._legal = torch.tensor(LEGAL, device=device) | (not mask)
        self._next_phase = torch.tensor(NEXT_PHASE, device=device)
        self._phase: Tensor | None = None
        self._kept = torch.empty(0)

    def advance(self, proba: Tensor, choose: Callable[[int, Tensor, Tensor], Tensor]) -> Steps:
        """Act on windows ``proba`` ``(..., n_windows, n_classes)``.

        ``choose(window, own_state, legal)`` returns one action a trial.
        """
        if self._phase is None:
            self._phase = torch.full(proba.shape[:-2], WAITING, device=proba.device)
            self._kept = torch.zeros_like(proba[..., 0, :])
        record = []
        for index, window in enumerate(proba.unbind(-2)):
            phase, kept = self._phase, self._kept + window
            own_state = torch.stack(
                [
                    margin(kept),
                    support(window, kept.argmax(-1)),
                    phase == WAITING,
                    phase == HOLDING,
                ],
                dim=-1,
            )
            legal = self._legal[phase]
            done = phase == DONE
            action = choose(index, own_state, legal).masked_fill(done, Action.DISCARD)
            self._kept = self._kept + self._weights[action][..., None] * window
            self._phase = self._next_phase[phase, action]
            record.append((action.masked_fill(done, Action.UNREAD), own_state, legal))
        return Steps(*(torch.stack(field, proba.ndim - 2) for field in zip(*record, strict=True)))


def keep_all(usable: Tensor, started: bool = False) -> Tensor:
    """The fallback's actions: Onset at the first usable window, and Sustain at the others."""
    first = (usable.cumsum(-1) == 1) & (not started)
    return torch.where(first, Action.ONSET, Action.SUSTAIN).masked_fill(~usable, Action.DISCARD)


def kept_weights(actions: Tensor, weights: tuple[float, ...]) -> Tensor:
    """Each window's weight in the decision."""
    return torch.tensor([0.0, 0.0, *weights], device=actions.device)[actions + 1]


class RunningMean:
    """The weighted mean of the kept windows so far, or of all read while none is kept."""

    def __init__(self, weights: tuple[float, ...]) -> None:
        self._weights = weights
        self._sums: Tensor | float = 0.0

    def push(self, proba: Tensor, actions: Tensor) -> Tensor:
        """Class probabilities after each window, ``(..., n_windows, n_classes)``."""
        shares = torch.stack([kept_weights(actions, self._weights), actions != Action.UNREAD])
        sums = (shares[..., None] * proba).cumsum(-2, dtype=torch.float64) + self._sums
        self._sums = sums[..., -1:, :]
        kept, read = sums
        chosen = torch.where(kept.sum(-1, keepdim=True) > 0, kept, read)
        return chosen / chosen.sum(-1, keepdim=True)


def final_proba(proba: Tensor, actions: Tensor, weights: tuple[float, ...]) -> Tensor:
    return RunningMean(weights).push(proba, actions)[..., -1, :]


def last_read(actions: Tensor) -> Tensor:
    """Index of the window at which each trial was decided."""
    return (actions != Action.UNREAD).sum(-1) - 1
