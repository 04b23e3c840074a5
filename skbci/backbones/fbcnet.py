"""FBCNet (Mane et al. 2021), with the single band that TSE-RL uses."""

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from .base import Backbone, Recipe
from .layers import FilterNorm, WindowPool, mix_channels, safe_log, uniform_weight


class FBCNet(Backbone):
    """32 spatial filters on the input's own band, swish, and log variance over four segments."""

    recipe = Recipe(learning_rate=1e-2, n_updates=500, n_windows=16)
    shortest = 0.2

    def __init__(self, n_channels: int, n_times: int, n_classes: int, sfreq: float) -> None:
        super().__init__(n_channels, n_times, n_classes, sfreq)
        self.spatial = uniform_weight(32, n_channels)
        self.norm = FilterNorm(32)
        self.pool = WindowPool(n_times, n_times // 4)
        self.head = nn.Linear(32 * self.pool.count, n_classes)

    def features(self, x: Tensor, starts: np.ndarray) -> Tensor:
        x = functional.silu(self.norm(mix_channels(self.spatial, x)))
        variance = self.pool(x.square(), starts) - self.pool(x, starts).square()
        return safe_log(variance).transpose(0, 1).flatten(1)
