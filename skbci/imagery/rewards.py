"""What the window agent is paid. Each function returns ``(..., n_trials, n_windows)``."""

import torch
from torch import Tensor
from torch.nn import functional

from .episode import final_proba, last_read, support
from .phases import Action


def decision_reward(
    proba: Tensor,
    codes: Tensor,
    actions: Tensor,
    *,
    weights: tuple[float, ...],
    window_cost: float,
    softness: float,
) -> Tensor:
    """The final decision's correctness, less ``window_cost`` for each window read.

    Correctness is a sigmoid of the true class's margin, and is counted from what all windows
    would have given. Both cut the reward's noise; neither favours any action.
    """

    def correctness(decision: Tensor) -> Tensor:
        return torch.sigmoid(support(decision, codes.expand(decision.shape[:-1])) / softness)

    gain = correctness(final_proba(proba, actions, weights).float()) - correctness(proba.mean(-2))
    return _at_end(actions, gain) - window_cost * (actions != Action.UNREAD)


def published_reward(
    proba: Tensor, codes: Tensor, actions: Tensor, *, weights: tuple[float, ...]
) -> Tensor:
    """The reward of Luo et al. 2026, which pays for confident windows and orderly runs."""
    confidence = proba.gather(-1, codes[:, None, None].expand(-1, proba.shape[1], 1))[..., 0] - 0.5
    kept, discarded = actions > Action.DISCARD, actions == Action.DISCARD
    positions = torch.arange(1, actions.shape[1] + 1, device=actions.device)
    latest_kept = functional.pad((kept * positions).cummax(1).values, (1, -1))
    previous = functional.pad(actions, (1, 0)).gather(1, latest_kept)
    continued = 0.1 * (actions == previous)
    continued += 0.2 * ((actions == Action.SUSTAIN) & (previous == Action.ONSET))
    steps = kept * (2 * confidence + continued)
    steps -= discarded * (0.2 * confidence + 0.1 * (latest_kept > 0))

    n_kept = kept.sum(1)
    right = final_proba(proba, actions, weights).argmax(-1) == codes
    by_offset = torch.where(right, 5.0, -3.0) * (1 + 0.1 * (n_kept - 3).clamp(min=0))
    run_out = torch.where(right, 2.0, -3.0).masked_fill(n_kept == 0, -5.0)
    ending = torch.where((actions == Action.OFFSET).any(1), by_offset, run_out)
    return steps + _at_end(actions, ending)


def _at_end(actions: Tensor, amounts: Tensor) -> Tensor:
    nothing = torch.zeros(actions.shape, device=actions.device)
    return nothing.scatter(-1, last_read(actions)[..., None], amounts[..., None])
