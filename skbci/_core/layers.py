"""Tensor operations that both pipelines use."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_ONE_BLOCK = 96
_SMALL_ATTENTION = 48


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
    if x.shape[:2] == (n_filters, 1) and not torch.is_grad_enabled() and not x.is_cuda:
        # For one signal a filter, building the matrix would cost more than using it.
        padded = functional.pad(x[:, 0], (n_taps - 1 - advance, advance))
        return kernels.flip(1)[:, None] @ padded.unfold(1, n_times, 1).contiguous()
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


def attend(projected: Tensor, n_heads: int) -> Tensor:
    """Multi-head attention; the last axis of ``(n, n_tokens, 3 * width)`` is query, key, value."""
    parts = projected.unflatten(-1, (3, n_heads, -1))
    _, n_tokens, _, _, head_size = parts.shape
    if n_tokens * head_size > _SMALL_ATTENTION:
        attended = functional.scaled_dot_product_attention(*parts.permute(2, 0, 3, 1, 4))
        return attended.transpose(1, 2).flatten(2)
    # torch's kernel loops over sequences, which is slow for many tiny ones. Here they come last.
    query, key, value = parts.permute(2, 3, 4, 1, 0).contiguous()
    scores = (query[:, :, :, None] * key[:, :, None]).sum(1) * head_size**-0.5
    attended = (scores.softmax(2)[:, None] * value[:, :, None]).sum(3)
    return attended.flatten(0, 1).permute(2, 1, 0)


def _toeplitz(kernels: Tensor, n_in: int, n_out: int, advance: int) -> Tensor:
    """``result[f, i, o] = kernels[f, o + advance - i]``."""
    taps = functional.pad(kernels, (n_in - 1, n_out + advance))[:, advance:]
    return taps[:, : n_in + n_out - 1].unfold(1, n_out, 1).flip(1)
