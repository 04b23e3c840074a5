"""ATCNet (Altaheri et al. 2022), shrunk for windows of a second."""

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from skbci._core.layers import Dropout
from .base import Backbone, Recipe
from .layers import SelfAttention, SeparableFrontEnd, TokenConv, WindowPool, samples

_WIDTH = 32
_INNER_WINDOWS = 3


class _TemporalBlock(nn.Module):
    """Two dilated causal convolutions around a residual connection."""

    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList(TokenConv(_WIDTH, _WIDTH, 4, 3, dilation) for _ in range(2))
        self.norms = nn.ModuleList(nn.BatchNorm1d(_WIDTH) for _ in range(2))
        self.dropout = Dropout(0.3)

    def forward(self, x: Tensor) -> Tensor:
        h = x
        for conv, norm in zip(self.convs, self.norms, strict=True):
            h = self.dropout(functional.elu(norm(conv(h).flatten(0, 1)).view(x.shape)))
        return functional.elu(x + h)


class ATCNet(Backbone):
    """A convolutional block, then attention and a temporal network on three inner windows."""

    recipe = Recipe(learning_rate=5e-3, n_updates=600, n_windows=4)
    shortest = 0.75

    def __init__(self, n_channels: int, n_times: int, n_classes: int, sfreq: float) -> None:
        super().__init__(n_channels, n_times, n_classes, sfreq)
        self.lead = samples(0.5, sfreq) - 1
        self.front = SeparableFrontEnd(n_channels, 16, 2, self.lead + 1)
        self.pool = WindowPool(n_times, samples(0.032, sfreq))
        self.conv = nn.Conv1d(_WIDTH, _WIDTH, 16, bias=False)
        self.conv_norm = nn.BatchNorm1d(_WIDTH)
        self.dropout = Dropout(0.3)
        self.attention_norm = nn.LayerNorm(_WIDTH)
        self.attention = SelfAttention(_WIDTH, n_heads=2, head_size=8)
        self.temporal = nn.Sequential(_TemporalBlock(1), _TemporalBlock(2))
        self.head = nn.Linear(_WIDTH, n_classes)

    def features(self, x: Tensor, starts: np.ndarray) -> Tensor:
        x = self.dropout(self.pool(self.front(x), starts)).transpose(0, 1)
        x = functional.elu(self.conv_norm(self.conv(functional.pad(x, (7, 8)))))
        tokens = self.dropout(functional.avg_pool1d(x, min(7, x.shape[-1] // _INNER_WINDOWS)))
        inner = tokens.unfold(2, tokens.shape[2] - _INNER_WINDOWS + 1, 1)
        h = inner.permute(0, 2, 3, 1).flatten(0, 1)
        h = h + self.dropout(self.attention(self.attention_norm(h)))
        return self.temporal(h)[:, -1].unflatten(0, (-1, _INNER_WINDOWS)).mean(1)
