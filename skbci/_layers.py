"""Tensor operations that both pipelines use."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_ONE_BLOCK = 96


class Dropout(nn.Module):
    """Dropout that draws from its own generator, so that threads do not disturb each other."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.generator: torch.Generator | None = None

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return x
        # rand is five times as fast as bernoulli_ on a CPU.
        draws = torch.empty_like(x).uniform_(generator=self.generator)
        return x * draws.ge_(self.rate).mul_(1 / (1 - self.rate))


def causal_filter(x: Tensor, kernels: Tensor, advance: int = 0) -> Tensor:
    """Convolve along time, with zeros outside: ``y[t] = sum_k kernels[k] x[t + advance - k]``.

    ``x`` is ``(n_filters or 1, n_signals, n_times)``, ``kernels`` ``(n_filters, n_taps)``, and
    the result ``(n_filters, n_signals, n_times)``. Blocks of samples times a Toeplitz matrix
    are as fast as an FFT, and unlike it never smear a later artefact backwards.
    """
    n_filters, n_taps = kernels.shape
    _, n_signals, n_times = x.shape
    if n_times <= _ONE_BLOCK:
        return x @ _toeplitz(kernels, n_times, n_times, advance)
    size = max(n_taps - 1, 16)
    n_blocks = -(-(n_times + advance) // size)
    padded = functional.pad(x, (0, n_blocks * size - n_times))
    blocks = padded.reshape(len(x), -1, size).expand(n_filters, -1, -1)
    shifted = functional.pad(padded, (size, -size)).reshape(len(x), -1, size)
    own, carried = _toeplitz(kernels, size, 2 * size, 0).split(size, dim=2)
    filtered = torch.baddbmm(blocks @ own, shifted.expand_as(blocks), carried)
    return filtered.view(n_filters, n_signals, -1)[..., advance : advance + n_times]


def _toeplitz(kernels: Tensor, n_in: int, n_out: int, advance: int) -> Tensor:
    """``result[f, i, o] = kernels[f, o + advance - i]``."""
    taps = functional.pad(kernels, (n_in - 1, n_out + advance))[:, advance:]
    return taps[:, : n_in + n_out - 1].unfold(1, n_out, 1).flip(1)
