"""EEGNet (Lawhern et al. 2018)."""

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from skbci._core.layers import Dropout, causal_filter
from .base import Backbone, Recipe
from .layers import FilterNorm, SeparableFrontEnd, WindowPool, samples, uniform_weight


class EEGNet(Backbone):
    """Eight temporal filters of 0.25 s with two spatial filters each, then a separable block."""

    recipe = Recipe(learning_rate=1e-2, n_updates=700, n_windows=8)
    shortest = 0.2

    def __init__(self, n_channels: int, n_times: int, n_classes: int, sfreq: float) -> None:
        super().__init__(n_channels, n_times, n_classes, sfreq)
        self.lead = samples(0.25, sfreq) - 1
        self.front = SeparableFrontEnd(n_channels, 8, 2, self.lead + 1)
        self.pool = WindowPool(n_times, samples(0.016, sfreq))
        self.depthwise = uniform_weight(16, 16)
        self.pointwise = uniform_weight(16, 16)
        self.norm = FilterNorm(16)
        self.dropout = Dropout(0.25)
        self.head = nn.Linear(16 * (self.pool.count // 8), n_classes)

    def features(self, x: Tensor, starts: np.ndarray) -> Tensor:
        x = self.dropout(self.pool(self.front(x), starts))
        # Centred, as published: inside a window, looking ahead is allowed.
        x = causal_filter(x, self.depthwise, advance=8)
        x = functional.elu(self.norm((self.pointwise @ x.flatten(1)).view(x.shape)))
        x = x[..., : self.pool.count // 8 * 8].unflatten(-1, (-1, 8)).mean(-1)
        return self.dropout(x.transpose(0, 1).flatten(1))
