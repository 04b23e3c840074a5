"""The CNN-LSTM, computed over a whole ERSP instead of image by image."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from skbci._core.layers import Dropout


class SharedCNN(nn.Module):
    """Three rounds of 3x3 convolution, 2x2 max pooling, tanh and dropout on each sliding image.

    Neighbouring images share all columns but one. Dilating in time, instead of striding, gives
    every image's features from one pass, and the images are never built. Pooling that does not
    divide evenly drops an image's oldest columns. Kernels shrink where an image is too small.
    """

    def __init__(
        self, n_channels: int, n_freqs: int, width: int, filters: tuple[int, ...], dropout: float
    ) -> None:
        super().__init__()
        self.width = width
        self.convs = nn.ModuleList()
        self.pools: list[tuple[int, int]] = []
        self.dropout = Dropout(dropout)
        self.spacing = 1
        for n_in, n_out in zip((n_channels, *filters), filters, strict=False):
            kernel = min(3, width), min(3, n_freqs)
            self.convs.append(nn.Conv2d(n_in, n_out, kernel, dilation=(self.spacing, 1)))
            width, n_freqs = width - kernel[0] + 1, n_freqs - kernel[1] + 1
            pool = min(2, width), min(2, n_freqs)
            self.pools.append(pool)
            width, n_freqs = width // pool[0], n_freqs // pool[1]
            self.spacing *= pool[0]
        self.n_taps = width
        self.n_features = filters[-1] * n_freqs * width

    def forward(self, images: Tensor) -> Tensor:
        """``(n, n_columns, n_freqs, n_channels)`` to ``(n, n_columns - width + 1, n_features)``."""
        n_steps = images.shape[1] - self.width + 1
        x, spacing = images.permute(0, 3, 1, 2), 1
        for conv, pool in zip(self.convs, self.pools, strict=True):
            x = functional.max_pool2d(conv(x), pool, stride=(1, pool[1]), dilation=(spacing, 1))
            x = self.dropout(x.tanh())
            spacing *= pool[0]
        x = x.permute(0, 2, 3, 1).flatten(2)
        ends = [x.shape[1] - tap * self.spacing for tap in reversed(range(self.n_taps))]
        return torch.cat([x[:, end - n_steps : end] for end in ends], dim=-1)


class NetworkShape(NamedTuple):
    n_channels: int
    n_freqs: int
    width: int
    n_axes: int
    filters: tuple[int, ...]
    lstm_sizes: tuple[int, ...]
    dropout: float
    linear_path: bool


class CNNLSTM(nn.Module):
    """CNN features, two LSTM layers and a dense output.

    With a linear path, the LSTMs also read that path's output and the network adds to it,
    starting from adding nothing.
    """

    def __init__(self, shape: NetworkShape) -> None:
        super().__init__()
        n_channels, n_freqs, width, n_axes, filters, (first, second), dropout, linear_path = shape
        self.cnn = SharedCNN(n_channels, n_freqs, width, filters, dropout)
        self.first = nn.LSTM(self.cnn.n_features + linear_path * n_axes, first, batch_first=True)
        self.dropout = Dropout(dropout)
        self.second = nn.LSTM(first, second, batch_first=True)
        self.output = nn.Linear(second, n_axes)
        # The CNN's many features can memorise trials before the few linear ones are used, so
        # beside those they are turned down.
        self.gain = 0.03 if linear_path else 1.0
        if linear_path:
            nn.init.zeros_(self.output.weight)
            nn.init.zeros_(self.output.bias)
            nn.init.normal_(self.first.get_parameter("weight_ih_l0")[:, -n_axes:], std=0.5)

    def forward(self, images: Tensor, linear: Tensor, order: Tensor | None = None) -> Tensor:
        """Trajectories. ``order`` ``(n_trials, n_steps)`` deals the flat steps into other rows."""
        inputs = self._inputs(images, linear)
        if order is None:
            outputs = self._recur(inputs, None)[0]
        else:
            dealt = self._recur(inputs.flatten(0, 1)[order], None)[0].flatten(0, 1)
            outputs = dealt[order.flatten().argsort().view(order.shape)]
        return outputs + linear if linear.shape[-1] else outputs

    def step(self, images: Tensor, linear: Tensor, state: Any) -> tuple[Tensor, Any]:
        """The network's own output, without ``linear``, carrying on from the LSTMs' ``state``."""
        return self._recur(self._inputs(images, linear), state)

    def _inputs(self, images: Tensor, linear: Tensor) -> Tensor:
        return torch.cat([self.gain * self.cnn(images), linear], dim=-1)

    def _recur(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        first_state, second_state = state or (None, None)
        hidden, first_state = self.first(inputs, first_state)
        hidden, second_state = self.second(self.dropout(hidden), second_state)
        return self.output(hidden), (first_state, second_state)
