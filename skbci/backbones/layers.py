"""Layers that several backbones share.

Shared signals are ``(n_filters, n_trials, n_times)``: with filters first, a spatial filter, a
temporal filter and batch norm are each one pass over contiguous memory.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from skbci._core.layers import attend, causal_filter


def samples(seconds: float, sfreq: float) -> int:
    return max(1, round(seconds * sfreq))


def uniform_weight(*shape: int) -> nn.Parameter:
    """A weight drawn as torch's own layers draw theirs."""
    bound = math.prod(shape[1:]) ** -0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


def mix_channels(weight: Tensor, x: Tensor) -> Tensor:
    """Apply ``(n_filters, n_channels)`` to trials ``(n_trials, n_channels, n_times)``."""
    if len(x) == 1:
        return (weight @ x[0])[:, None]
    return torch.bmm(weight.expand(len(x), -1, -1), x).transpose(0, 1)


class FilterNorm(nn.BatchNorm1d):
    """Batch norm over everything but the first axis."""

    _n_batches = 0

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            # A plain mean at first, so that a short fit is not left with the initial statistics.
            self.momentum = max(0.1, 1 / (self._n_batches + 1))
            self._n_batches += 1
        return super().forward(x.reshape(1, len(x), -1)).view(x.shape)


class SeparableFrontEnd(nn.Module):
    """EEGNet's first block: temporal filters, ``depth`` spatial filters on each, norm and ELU.

    The two filters commute, and the spatial one leaves fewer signals, so it runs first.
    """

    def __init__(self, n_channels: int, n_temporal: int, depth: int, n_taps: int) -> None:
        super().__init__()
        self.depth = depth
        self.temporal = uniform_weight(n_temporal, n_taps)
        self.spatial = uniform_weight(n_temporal * depth, n_channels)
        self.norm = FilterNorm(n_temporal * depth)

    def forward(self, x: Tensor) -> Tensor:
        kernels = self.temporal.repeat_interleave(self.depth, dim=0)
        return functional.elu(self.norm(causal_filter(mix_channels(self.spatial, x), kernels)))


class ShallowFrontEnd(nn.Module):
    """ShallowConvNet's temporal, then full spatial convolution, merged into one kernel.

    It does not pad: output ``t`` covers the samples from ``t`` on.
    """

    def __init__(self, n_channels: int, n_filters: int, n_taps: int) -> None:
        super().__init__()
        self.temporal = uniform_weight(n_filters, n_taps)
        self.spatial = uniform_weight(n_filters, n_filters, n_channels)

    def forward(self, x: Tensor) -> Tensor:
        kernel = torch.einsum("ofc,fk->ock", self.spatial, self.temporal)
        return functional.conv1d(x, kernel).transpose(0, 1)


class WindowPool(nn.Module):
    """Average pooling inside each window, read from a signal that the windows share."""

    def __init__(self, n_times: int, size: int, step: int | None = None) -> None:
        super().__init__()
        self.size, self.step = size, step or size
        self.count = max(0, (n_times - size) // self.step + 1)

    def forward(self, x: Tensor, starts: np.ndarray) -> Tensor:
        """``(n_filters, n_trials, n_times)`` to ``(n_filters, n_trials * n_windows, count)``."""
        if len(starts) == 1 and self.size == self.step:
            window = x.narrow(-1, int(starts[0]), self.count * self.size)
            return window.unflatten(-1, (self.count, self.size)).mean(-1)
        begins = (starts[:, None] + self.step * np.arange(self.count)).ravel()
        first = int(begins.min())
        grain = int(np.gcd.reduce(begins - first, initial=self.size))
        index = torch.from_numpy((begins - first) // grain).to(x.device)
        length = self.size // grain
        x = x[..., first : int(begins.max()) + self.size]
        if grain > 1:
            x = x.unflatten(-1, (-1, grain)).sum(-1)
        index = index.expand(*x.shape[:2], -1)
        if length <= 16:
            n_sums = x.shape[-1] - length + 1
            sums = sum((x[..., k : k + n_sums] for k in range(1, length)), x[..., :n_sums])
            pooled = sums.gather(2, index)
        else:
            # Differences of running sums need double precision.
            running = functional.pad(x.cumsum(-1, dtype=torch.float64), (1, 0))
            pooled = (running.gather(2, index + length) - running.gather(2, index)).float()
        return pooled.reshape(len(x), -1, self.count) / self.size


def safe_log(power: Tensor) -> Tensor:
    return power.clamp(min=1e-6).log()


class SelfAttention(nn.Module):
    """Multi-head self-attention over ``(n_sequences, n_tokens, width)``."""

    def __init__(self, width: int, n_heads: int, head_size: int) -> None:
        super().__init__()
        self.n_heads = n_heads
        self.project = nn.Linear(width, 3 * n_heads * head_size)
        self.merge = nn.Linear(n_heads * head_size, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(attend(self.project(x), self.n_heads))


class TokenConv(nn.Module):
    """A 1-D convolution over tokens ``(n_sequences, n_tokens, width)``, in that memory layout.

    ``left`` of the kernel's taps fall before the current token. Taps that only ever meet
    padding are skipped.
    """

    def __init__(self, n_in: int, n_out: int, n_taps: int, left: int, dilation: int = 1) -> None:
        super().__init__()
        self.left, self.dilation = left, dilation
        self.weight = uniform_weight(n_out, n_taps, n_in)
        self.bias = nn.Parameter(torch.zeros(n_out))

    def forward(self, x: Tensor) -> Tensor:
        reach = (x.shape[1] - 1) // self.dilation
        before, after = min(self.left, reach), min(self.weight.shape[1] - 1 - self.left, reach)
        weight = self.weight[:, self.left - before : self.left + after + 1]
        if before != after:
            x = functional.pad(x, (0, 0, before * self.dilation, after * self.dilation))
        padding = 0, before * self.dilation * (before == after)
        # As an image one row high with channels last, which convolves fastest.
        image, kernel = (values[:, None].permute(0, 3, 1, 2) for values in (x, weight))
        return functional.conv2d(image, kernel, self.bias, 1, padding, self.dilation)[:, :, 0].mT
