"""What the window agent sees of each window, whatever it chooses to do."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import Ridge
from torch import Tensor

from skbci._core.modules import to_array, to_tensor
from skbci.imagery.scores.outputs import WindowOutputs
from .episode import margin, support

#: Columns of an observation. Only the evidence state has a reliability.
PROGRESS, RELIABILITY = 0, -1
_CLIP = 5.0


def _describe(kind: str, n_windows: int, outputs: WindowOutputs, state: Any) -> tuple[Tensor, Any]:
    """Raw descriptions of windows as they come, each from that window and earlier ones."""
    (proba, activity, features, _), (n_seen, sums) = outputs, state or (0, 0.0)
    index = n_seen + torch.arange(proba.shape[1], device=proba.device)[:, None]
    n_seen += proba.shape[1]
    progress = (index / max(1, n_windows - 1)).clamp(max=1).expand(len(proba), -1, -1)
    if kind == "features":
        return torch.cat([progress, features], dim=-1), (n_seen, sums)
    sums = torch.cat([proba, activity], dim=-1).cumsum(1, dtype=torch.float64) + sums
    running, usual = (sums / (index + 1)).float().tensor_split([proba.shape[-1]], dim=-1)
    # No column names a class, so what is learned on one class holds for the others.
    evidence = [margin(proba), margin(running), support(proba, running.argmax(-1))]
    shape = [progress, (progress - 0.5).square(), torch.stack(evidence, dim=-1)]
    return torch.cat([*shape, activity, activity - usual], dim=-1), (n_seen, sums[:, -1:])


@dataclass(frozen=True)
class Observer:
    """Standardises descriptions, and adds how reliable a window that looks like this has been."""

    state: str
    n_windows: int
    mean: np.ndarray
    scale: np.ndarray
    reliability: np.ndarray  # (n_columns, 1), or (n_columns, 0) for the features state

    @classmethod
    def learn(cls, state: str, outputs: WindowOutputs, codes: Tensor) -> "Observer":
        n_windows = outputs.proba.shape[1]
        rows = to_array(_describe(state, n_windows, outputs, None)[0].flatten(0, 1)).astype(float)
        mean, scale = rows.mean(axis=0), rows.std(axis=0) + 1e-6
        mean[PROGRESS], scale[PROGRESS] = 0, 1
        reliability = np.empty((len(mean), 0))
        if state == "evidence":
            standard = np.clip((rows - mean) / scale, -_CLIP, _CLIP)
            right = to_array(outputs.proba.argmax(-1) == codes[:, None]).ravel()
            # A window sways the decision in proportion to its margin.
            stake = to_array(margin(outputs.proba)).ravel().astype(float) ** 2 + 1e-9
            spread = standard.std(axis=0) + 1e-6
            # Windows of a trial overlap, so the penalty is counted in trials.
            ridge = Ridge(alpha=10.0 * n_windows).fit(
                standard / spread, right, stake / stake.mean()
            )
            coef = ridge.coef_ / spread
            reliability = coef[:, None] / ((standard @ coef).std() + 1e-9)
        return cls(state, n_windows, mean, scale, reliability)

    def observe(self, outputs: WindowOutputs, seen: Any = None) -> tuple[Tensor, Any]:
        """The stage that gives ``(n_trials, n_windows, n_inputs)``."""
        description, seen = _describe(self.state, self.n_windows, outputs, seen)
        fitted = self.mean, self.scale, self.reliability
        mean, scale, reliability = (to_tensor(array, description.device) for array in fitted)
        standard = ((description - mean) / scale).clamp(-_CLIP, _CLIP)
        return torch.cat([standard, standard @ reliability], dim=-1), seen

    @property
    def n_inputs(self) -> int:
        return sum(self.reliability.shape)
