"""What a decider is. It marks windows as they come, and the kept ones make the decision."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from skbci._core.signal.stages import Stage, offline
from skbci.imagery.scores.outputs import WindowOutputs
from .episode import Walk
from .observation import Observer
from .phases import Action

EQUAL_WEIGHTS = (1.0, 1.0, 1.0)


@dataclass(frozen=True)
class Decider:
    """Keeps all usable windows: Onset at the first, and Sustain at the others."""

    #: Of Onset, Sustain and Offset windows in the decision.
    action_weights: tuple[float, ...]

    @property
    def needs_features(self) -> bool:
        return False

    def stage(self, device: torch.device) -> Stage:
        """From window outputs to actions, ``(n_trials, n_windows)``."""

        def keep_all(outputs: WindowOutputs, n_kept: Any) -> tuple[Tensor, Any]:
            counts = outputs.usable.cumsum(-1) + (0 if n_kept is None else n_kept)
            actions = torch.where(counts == 1, Action.ONSET, Action.SUSTAIN)
            return actions.masked_fill(~outputs.usable, Action.DISCARD), counts[:, -1:]

        return keep_all

    def act(self, outputs: WindowOutputs) -> Tensor:
        """Actions on whole trials."""
        return offline([self.stage(outputs.proba.device)], outputs, growth=16)


ALL_WINDOWS = Decider(EQUAL_WEIGHTS)


@dataclass(frozen=True)
class ChoosingDecider(Decider):
    """Walks the phase machine by what it observes. Subclasses say how they choose."""

    observer: Observer
    mask: bool

    @property
    def needs_features(self) -> bool:
        return self.observer.state == "features"

    def stage(self, device: torch.device) -> Stage:
        prepare = self._choosing(device)

        @torch.no_grad()
        def act(outputs: WindowOutputs, state: Any) -> tuple[Tensor, Any]:
            walk, seen, memory = state or (Walk(self.action_weights, self.mask, device), None, None)
            observations, seen = self.observer.observe(outputs, seen)
            prefer, memory = prepare(observations, memory)
            unusable = ~outputs.usable

            def choose(window: int, own_state: Tensor, legal: Tensor) -> Tensor:
                return prefer(window, own_state, legal).masked_fill(
                    unusable[:, window], Action.DISCARD
                )

            return walk.advance(outputs.proba, choose).actions, (walk, seen, memory)

        return act

    def _choosing(self, device: torch.device) -> Stage:
        """A stage from observations to a ``Chooser`` for those windows."""
        raise NotImplementedError
