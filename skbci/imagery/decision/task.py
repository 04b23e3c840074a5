"""What a decider learns from: out-of-fold windows, how it may walk them, and what it is paid."""

import copy
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from skbci.imagery.scores.outputs import WindowOutputs
from .beliefs import beliefs_from, expected_accuracy, imagined_trials, quality_of
from .episode import Walk, final_proba, last_read, margin, support
from .observation import Observer
from .phases import Action

# The width of the sigmoid that stands for being right, as a share of a typical trial's margin.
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
        self.weights, self.mask = weights, mask
        self.observer = Observer.learn(state, outputs, codes)
        self._set_trials(outputs, codes)
        #: Each class's chance in each trial; None while only the labels are trusted.
        self.beliefs: Tensor | None = None
        self.typical_margin = margin(self.proba.mean(1)).mean().item() + 1e-6
        self.window_cost = window_cost

    def walk(self) -> Walk:
        return Walk(self.weights, self.mask, self.proba.device)

    def imagined(self, seed: int) -> Self:
        """The task of when to stop, on as many trials as it takes, if all windows are good."""
        task, quality = copy.copy(self), quality_of(self.proba.mean(1), self.codes)
        task._set_trials(*imagined_trials(self._outputs, self.codes, seed))
        task.beliefs = beliefs_from(task.proba.mean(1), quality)
        return task

    def decision_reward(self, trials: Tensor, actions: Tensor) -> Tensor:
        """The decision's accuracy, less ``window_cost`` for each window read.

        It is counted from what all windows would have given, which cuts its noise.
        """
        if self.beliefs is None:
            gain = self.labelled_gain(trials, actions)
        else:
            proba, beliefs = self.proba[trials], self.beliefs[trials]
            gain = expected_accuracy(beliefs, final_proba(proba, actions, self.weights))
            gain = gain - expected_accuracy(beliefs, proba.mean(-2))
        return _at_end(actions, gain) - self.window_cost * (actions != Action.UNREAD)

    def labelled_gain(self, trials: Tensor, actions: Tensor) -> Tensor:
        """``(..., n_trials)``: a sigmoid of the true class's margin, less that of all windows."""
        proba, codes = self.proba[trials], self.codes[trials]

        def correctness(decision: Tensor) -> Tensor:
            lead = support(decision, codes.expand(decision.shape[:-1]))
            return torch.sigmoid(lead / (_SOFTNESS * lead.abs().mean(-1, keepdim=True) + 1e-9))

        decided = final_proba(proba, actions, self.weights).float()
        return correctness(decided) - correctness(proba.mean(-2))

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

    def _set_trials(self, outputs: WindowOutputs, codes: Tensor) -> None:
        self._outputs, self.proba, self.usable, self.codes = (
            outputs,
            outputs.proba,
            outputs.usable,
            codes,
        )
        self.observations = self.observer.observe(outputs)[0]


def _at_end(actions: Tensor, amounts: Tensor) -> Tensor:
    nothing = torch.zeros(actions.shape, device=actions.device)
    return nothing.scatter(-1, last_read(actions)[..., None], amounts[..., None])
