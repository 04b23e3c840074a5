"""Decide one trial while its samples arrive."""

import numpy as np
import torch

from .._training import to_array
from .agent import Actor, WindowAgent
from .episode import RunningMean, keep_all
from .first_stage import FirstStage, WindowScanner
from .phases import Action

EQUAL_WEIGHTS = (1.0, 1.0, 1.0)


class LiveDecision:
    """Running class probabilities, up to an Offset or the last window of a fitted trial."""

    def __init__(
        self,
        stage: FirstStage,
        agent: WindowAgent | None,
        classes: np.ndarray,
        n_times: int,
        device: torch.device,
    ) -> None:
        with_features = agent is not None and agent.observer.state == "features"
        self._scanner = WindowScanner(stage, device, with_features)
        self.repair = self._scanner.conditioning.repair
        self._actor = None if agent is None else Actor(agent, device)
        self._weights = EQUAL_WEIGHTS if agent is None else agent.action_weights
        self._classes = classes
        self._n_windows = stage.grid.count(n_times)
        self._end = int(stage.grid.starts(self._n_windows)[-1]) + stage.grid.length
        self.reset()

    def reset(self) -> None:
        self._scanner.reset()
        if self._actor is not None:
            self._actor.reset()
        self._mean = RunningMean(self._weights)
        self._n_samples = self._n_read = 0
        self._any_usable = self.finished = False
        self.decision = None

    @property
    def abandoned(self) -> bool:
        """Whether samples still come, a trial's length after it ended with no decision."""
        return self.decision is None and self._n_samples > 2 * self._end

    def push(self, chunk: np.ndarray) -> np.ndarray:
        """``(1, n_channels, n_samples)`` to ``(1, n_new_windows, n_classes)``."""
        rows = [np.empty((0, len(self._classes)))]
        if self.finished:
            self._n_samples += chunk.shape[-1]
            return rows[0][None]
        runs = self._scanner.push(chunk[..., : self._end - self._n_samples])
        self._n_samples += chunk.shape[-1]
        for run in runs:
            actions = (
                self._actor.push(run) if self._actor else keep_all(run.usable, self._any_usable)
            )
            running, taken = to_array(self._mean.push(run.proba, actions)[0]), to_array(actions[0])
            rows.append(running[taken != Action.UNREAD])
            self._n_read += len(taken)
            self._any_usable |= bool(run.usable.any())
            if Action.OFFSET in taken or self._n_read == self._n_windows:
                self.finished = True
                self.decision = self._classes[running[-1].argmax()] if self._any_usable else None
                break
        return np.concatenate(rows)[None]
