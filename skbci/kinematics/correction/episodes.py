"""Arrange trials as each agent's episodes: whole trials with a clock, cuts of a stream without."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from skbci._core.folds import Fold
from skbci._core.modules import to_tensor
from skbci._core.signal.stages import each
from skbci.kinematics._axes import unpadded_lengths
from .environment import Sensed, Senses

_JOININGS = 4


class Episodes(NamedTuple):
    """Each agent's episodes, ``(n_agents, n_episodes, n_steps, ...)``."""

    sensed: Sensed
    decoded: Tensor
    #: The residual that would hit the target.
    needed: Tensor


def split_episodes(
    senses: Senses,
    decoded: np.ndarray,
    targets: np.ndarray,
    folds: list[Fold],
    rng: np.random.Generator,
    device: torch.device,
) -> tuple[Episodes, Episodes]:
    """Episodes to learn from, and the held-out trials in order; one agent a fold."""
    n_steps, n_axes = targets.shape[1:]
    lengths = unpadded_lengths(targets)

    def gather(rows_by_agent: list[np.ndarray]) -> Episodes:
        """Rows hold flat step indices; all but a row's last ``n_steps`` only fill the memory."""
        longest = max(map(len, rows_by_agent))
        index = np.concatenate([rows[np.arange(longest) % len(rows)] for rows in rows_by_agent])
        outputs, wanted = (values.reshape(-1, n_axes)[index] for values in (decoded, targets))

        def by_agent(values: np.ndarray) -> Tensor:
            return to_tensor(values[:, -n_steps:], device).unflatten(0, (len(folds), -1))

        base, goal = by_agent(senses.standard(outputs)), by_agent(senses.standard(wanted))
        return Episodes(each(by_agent, senses.watch(outputs)[0]), base, goal - base)

    def whole(trials: np.ndarray) -> np.ndarray:
        return trials[:, None] * n_steps + np.arange(n_steps)

    def cuts(trials: np.ndarray) -> np.ndarray:
        """Trials joined in random order without their padding, and cut at random offsets."""
        order = rng.permutation(trials)
        stream = whole(order)[np.arange(n_steps) < lengths[order, None]]
        starts = len(stream) * np.arange(len(order)) // len(order)
        starts += rng.integers(n_steps, size=len(order))
        return stream.take(starts[:, None] + np.arange(2 * n_steps), mode="wrap")

    def after_another(trials: np.ndarray) -> np.ndarray:
        before = rng.permutation(trials)[:, None]
        lead_in = before * n_steps + np.arange(-n_steps, 0) % lengths[before]
        return np.hstack([lead_in, whole(trials)])

    if senses.n_steps is not None:
        return gather([whole(seen) for seen, _ in folds]), gather([whole(out) for _, out in folds])
    joined = [np.concatenate([cuts(seen) for _ in range(_JOININGS)]) for seen, _ in folds]
    return gather(joined), gather([after_another(held_out) for _, held_out in folds])
