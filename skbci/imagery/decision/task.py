"""What a decider learns from: out-of-fold windows, how it may walk them, and what it is paid."""

import torch
from torch import Tensor
from torch.nn import functional

from skbci.imagery.scores.outputs import WindowOutputs
from .episode import Walk, final_proba, last_read, margin, support
from .observation import Observer
from .phases import Action

# The width of the reward's sigmoid, as a share of a typical trial's margin.
_SOFTNESS = 0.15


class Task:
    """Rewards are for each step of the given trials, ``(..., n_trials, n_windows)``."""

    def __init__(
        self,
        outputs: WindowOutputs,
        codes: Tensor,
        state: str,
        weights: tuple[float, ...],
        mask: bool,
        window_cost: float,
    ) -> None:
        self.proba, self.codes, self.weights, self.mask = outputs.proba, codes, weights, mask
        self.observer = Observer.learn(state, outputs, codes)
        self.observations = self.observer.observe(outputs)[0]
        self.typical_margin = margin(self.proba.mean(1)).mean().item() + 1e-6
        self.window_cost, self.softness = window_cost, _SOFTNESS * self.typical_margin

    def walk(self) -> Walk:
        return Walk(self.weights, self.mask, self.proba.device)

    def decision_reward(self, trials: Tensor, actions: Tensor) -> Tensor:
        """The final decision's correctness, less ``window_cost`` for each window read.

        Correctness is a sigmoid of the true class's margin, and is counted from what all windows
        would have given. Both cut the reward's noise; neither favours any action.
        """
        proba, codes = self.proba[trials], self.codes[trials]

        def correctness(decision: Tensor) -> Tensor:
            lead = support(decision, codes.expand(decision.shape[:-1]))
            return torch.sigmoid(lead / self.softness)

        decided = final_proba(proba, actions, self.weights).float()
        gain = correctness(decided) - correctness(proba.mean(-2))
        return _at_end(actions, gain) - self.window_cost * (actions != Action.UNREAD)

    def published_reward(self, trials: Tensor, actions: Tensor) -> Tensor:
        """The reward of Luo et al. 2026, which pays for confident windows and orderly runs."""
        proba, codes = self.proba[trials], self.codes[trials]
        confidence = proba.take_along_dim(codes[:, None, None], dim=-1)[..., 0] - 0.5
        kept, discarded = actions > Action.DISCARD, actions == Action.DISCARD
        positions = torch.arange(1, actions.shape[1] + 1, device=actions.device)
        latest_kept = functional.pad((kept * positions).cummax(1).values, (1, -1))
        previous = functional.pad(actions, (1, 0)).gather(1, latest_kept)
        continued = 0.1 * (actions == previous)
        continued += 0.2 * ((actions == Action.SUSTAIN) & (previous == Action.ONSET))
        steps = kept * (2 * confidence + continued)
        steps -= discarded * (0.2 * confidence + 0.1 * (latest_kept > 0))

        n_kept = kept.sum(1)
        right = final_proba(proba, actions, self.weights).argmax(-1) == codes
        by_offset = torch.where(right, 5.0, -3.0) * (1 + 0.1 * (n_kept - 3).clamp(min=0))
        run_out = torch.where(right, 2.0, -3.0).masked_fill(n_kept == 0, -5.0)
        ending = torch.where((actions == Action.OFFSET).any(1), by_offset, run_out)
        return steps + _at_end(actions, ending)


def _at_end(actions: Tensor, amounts: Tensor) -> Tensor:
    nothing = torch.zeros(actions.shape, device=actions.device)
    return nothing.scatter(-1, last_read(actions)[..., None], amounts[..., None])
