"""Decide one trial while its samples arrive."""

from typing import Any, NamedTuple

import numpy as np
import torch

from skbci._core.modules import to_array
from skbci._core.signal.stages import Stage
from skbci.imagery.scores.first_stage import FirstStage
from skbci.imagery.scores.outputs import WindowOutputs
from .deciders import Decider
from .episode import running_mean
from .phases import Action


class Trial(NamedTuple):
    """The state of a live trial, which ends at an Offset or at a fitted trial's last window."""

    deciding: Any = None
    sums: Any = 0.0
    n_read: int = 0
    has_signal: bool = False
    finished: bool = False
    decision: Any = None


def live_stages(
    first: FirstStage, decider: Decider, classes: np.ndarray, n_times: int, device: torch.device
) -> list[Stage]:
    """From one trial's samples to running probabilities, ``(1, n_new_windows, n_classes)``."""
    starts, act = first.windows.all_starts(n_times), decider.stage(device)

    def until_the_end(chunk: np.ndarray, n_seen: int | None) -> tuple[np.ndarray, int]:
        n_seen = n_seen or 0
        return chunk[..., : starts[-1] + first.windows.length - n_seen], n_seen + chunk.shape[-1]

    def decide(outputs: WindowOutputs, trial: Trial | None) -> tuple[np.ndarray, Trial]:
        trial = trial or Trial()
        actions, deciding = act(outputs, trial.deciding)
        mean, sums = running_mean(outputs.proba, actions, decider.action_weights, trial.sums)
        running, new = to_array(mean), to_array(actions[0])
        n_read, has_signal = trial.n_read + len(new), trial.has_signal or bool(outputs.usable.any())
        finished = Action.OFFSET in new or n_read == len(starts)
        decision = classes[running[0, -1].argmax()] if finished and has_signal else None
        trial = Trial(deciding, sums, n_read, has_signal, finished, decision)
        return running[:, new != Action.UNREAD], trial

    return [until_the_end, *first.stages(device, decider.needs_features), decide]
