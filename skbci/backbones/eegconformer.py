"""EEG Conformer (Song et al. 2023)."""

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from skbci._core.layers import Dropout
from .base import Backbone, Recipe
from .layers import FilterNorm, SelfAttention, ShallowFrontEnd, WindowPool, samples

_WIDTH = 40


class _EncoderLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attend = nn.Sequential(
            nn.LayerNorm(_WIDTH), SelfAttention(_WIDTH, n_heads=10, head_size=4), Dropout(0.5)
        )
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(_WIDTH),
            nn.Linear(_WIDTH, 4 * _WIDTH),
            nn.GELU(),
            nn.Linear(4 * _WIDTH, _WIDTH),
            Dropout(0.5),
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attend(x)
        return x + self.feed_forward(x)


class EEGConformer(Backbone):
    """A shallow convolutional block whose pooled outputs are tokens for six Transformer layers."""

    recipe = Recipe(learning_rate=2e-3, n_updates=400, n_windows=2)
    shortest = 0.45

    def __init__(self, n_channels: int, n_times: int, n_classes: int, sfreq: float) -> None:
        super().__init__(n_channels, n_times, n_classes, sfreq)
        n_taps = samples(0.1, sfreq)
        self.front = ShallowFrontEnd(n_channels, _WIDTH, n_taps)
        self.norm = FilterNorm(_WIDTH)
        self.pool = WindowPool(n_times - n_taps + 1, samples(0.3, sfreq), samples(0.06, sfreq))
        self.encoder = nn.Sequential(
            Dropout(0.5), nn.Linear(_WIDTH, _WIDTH), *(_EncoderLayer() for _ in range(6))
        )
        self.dense = nn.Sequential(
            nn.Linear(_WIDTH * self.pool.count, 256),
            nn.ELU(),
            Dropout(0.5),
            nn.Linear(256, 32),
            nn.ELU(),
            Dropout(0.3),
        )
        self.head = nn.Linear(32, n_classes)

    def features(self, x: Tensor, starts: np.ndarray) -> Tensor:
        tokens = self.pool(functional.elu(self.norm(self.front(x))), starts).permute(1, 2, 0)
        return self.dense(self.encoder(tokens.contiguous()).flatten(1))
