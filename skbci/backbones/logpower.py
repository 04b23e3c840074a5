"""A compact log-power network: a learned form of filter-bank CSP."""

import numpy as np
import torch
from torch import Tensor, nn

from skbci._core.layers import Dropout, causal_filter
from .base import Backbone, Recipe
from .layers import FilterNorm, WindowPool, mix_channels, safe_log, samples, uniform_weight

_FILTERS = 16


class LogPowerNet(Backbone):
    """Pairs of a spatial and a temporal filter, each giving one log power a window."""

    recipe = Recipe(learning_rate=1e-2, n_updates=300, n_windows=4)
    shortest = 0.1

    def __init__(self, n_channels: int, n_times: int, n_classes: int, sfreq: float) -> None:
        super().__init__(n_channels, n_times, n_classes, sfreq)
        self.lead = samples(0.2, sfreq) - 1
        self.spatial = uniform_weight(_FILTERS, n_channels)
        # Filters start as wavelets across the mu and beta bands.
        times = torch.arange(self.lead + 1) / sfreq
        centres = 9 * (26 / 9) ** torch.linspace(0, 1, _FILTERS)[:, None]
        wavelets = torch.cos(2 * torch.pi * centres * times) * torch.sin(torch.pi * times / 0.2)
        self.temporal = nn.Parameter(wavelets)
        self.pool = WindowPool(n_times, n_times)
        self.norm = FilterNorm(_FILTERS)
        self.dropout = Dropout(0.25)
        self.head = nn.Linear(_FILTERS, n_classes)

    def features(self, x: Tensor, starts: np.ndarray) -> Tensor:
        sources = causal_filter(mix_channels(self.spatial, x), self.temporal / self.lead)
        return self.dropout(self.norm(safe_log(self.pool(sources.square(), starts)))[..., 0].T)
