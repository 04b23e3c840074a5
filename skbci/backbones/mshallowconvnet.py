"""M-ShallowConvNet (Kim et al. 2022)."""

import numpy as np
from torch import Tensor, nn

from skbci._core.layers import Dropout
from .base import Backbone, Recipe
from .layers import FilterNorm, ShallowFrontEnd, WindowPool, safe_log, samples


class MShallowConvNet(Backbone):
    """24 temporal filters of 0.12 s, a full spatial filter, then log power over 0.3 s."""

    recipe = Recipe(learning_rate=2e-3, weight_decay=0.075, n_updates=400, n_windows=16)
    shortest = 0.45

    def __init__(self, n_channels: int, n_times: int, n_classes: int, sfreq: float) -> None:
        super().__init__(n_channels, n_times, n_classes, sfreq)
        n_taps = samples(0.12, sfreq)
        self.front = ShallowFrontEnd(n_channels, 24, n_taps)
        self.pool = WindowPool(n_times - n_taps + 1, samples(0.3, sfreq), samples(0.09, sfreq))
        self.norm = FilterNorm(24)
        self.dropout = Dropout(0.5)
        self.head = nn.Linear(24 * self.pool.count, n_classes)

    def features(self, x: Tensor, starts: np.ndarray) -> Tensor:
        x = self.norm(safe_log(self.pool(self.front(x).square(), starts)))
        return self.dropout(x.transpose(0, 1).flatten(1))
