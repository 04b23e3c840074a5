"""Walk many trials through their windows at once, and read a decision off the actions."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.metrics import accuracy_score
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


#: From a window's number, the walk's own state and the legal actions to one action a trial.
Chooser = Callable[[int, Tensor, Tensor], Tensor]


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

    def advance(self, proba: Tensor, choose: Chooser) -> Steps:
        """Act on windows ``proba`` ``(..., n_windows, n_classes)``."""
        if self._phase is None:
            self._phase = torch.full(proba.shape[:-2], WAITING, device=proba.device)
            self._kept = torch.zeros_like(proba[..., 0, :])
        record = []
        for index, window in enumerate(proba.unbind(-2)):
            phase, kept = self._phase, self._kept + window
            evidence = margin(kept), support(window, kept.argmax(-1))
            own_state = torch.stack([*evidence, phase == WAITING, phase == HOLDING], dim=-1)
            legal = self._legal[phase]
            done = phase == DONE
            action = choose(index, own_state, legal).masked_fill(done, Action.DISCARD)
            self._kept = self._kept + self._weights[action][..., None] * window
            self._phase = self._next_phase[phase, action]
            record.append((action.masked_fill(done, Action.UNREAD), own_state, legal))
        return Steps(*(torch.stack(field, proba.ndim - 2) for field in zip(*record, strict=True)))


def kept_weights(actions: Tensor, weights: tuple[float, ...]) -> Tensor:
    """Each window's weight in the decision."""
    return torch.tensor([0.0, 0.0, *weights], device=actions.device)[actions + 1]


def running_mean(
    proba: Tensor, actions: Tensor, weights: tuple[float, ...], sums: Any = 0.0
) -> tuple[Tensor, Tensor]:
    """After each window, the weighted mean of those kept, or of all read while none is kept."""
    shares = torch.stack([kept_weights(actions, weights), actions != Action.UNREAD])
    kept, read = sums = (shares[..., None] * proba).cumsum(-2, dtype=torch.float64) + sums
    chosen = torch.where(kept.sum(-1, keepdim=True) > 0, kept, read)
    return chosen / chosen.sum(-1, keepdim=True), sums[..., -1:, :]


def final_proba(proba: Tensor, actions: Tensor, weights: tuple[float, ...]) -> Tensor:
    """The last of :func:`running_mean`."""
    kept = kept_weights(actions, weights)
    shares = torch.where(kept.sum(-1, keepdim=True) > 0, kept, actions != Action.UNREAD)
    sums = torch.einsum("...w,...wk->...k", shares.double(), proba.double())
    return sums / sums.sum(-1, keepdim=True)


def last_read(actions: Any) -> Any:
    """Index of the window at which each trial was decided."""
    return (actions != Action.UNREAD).sum(-1) - 1


def accuracy_of(
    y: Any, labels: np.ndarray, decided: np.ndarray, sample_weight: Any = None
) -> float:
    """Accuracy, in which a trial without a command is wrong."""
    weights = np.ones(len(labels)) if sample_weight is None else np.asarray(sample_weight, float)
    if not (counted := weights * decided).any():
        return 0.0
    return float(accuracy_score(y, labels, normalize=False, sample_weight=counted) / weights.sum())
