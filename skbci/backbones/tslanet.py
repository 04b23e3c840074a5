"""TSLANet (Eldele et al. 2024)."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from skbci._core.layers import Dropout
from .base import Backbone, Recipe
from .layers import TokenConv, samples

_WIDTH = 96


class _AdaptiveSpectralFilter(nn.Module):
    """A learned filter over the tokens' spectrum, plus another on its strongest frequencies."""

    def __init__(self) -> None:
        super().__init__()
        self.gains = nn.Parameter(0.02 * torch.randn(2, _WIDTH, 2))
        self.threshold = nn.Parameter(torch.tensor(0.5))

    def forward(self, x: Tensor) -> Tensor:
        spectrum = torch.fft.rfft(x, dim=1, norm="ortho")
        energy = torch.view_as_real(spectrum.detach()).square().sum((2, 3))
        relative = energy / (energy.median(dim=1, keepdim=True).values + 1e-6)
        # A soft gate gives the threshold a gradient.
        strong = torch.sigmoid(10 * (relative - self.threshold))
        overall, extra = torch.view_as_complex(self.gains)
        filtered = spectrum * (overall + strong[..., None] * extra)
        return torch.fft.irfft(filtered, x.shape[1], dim=1, norm="ortho")


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.spectral = nn.Sequential(
            nn.LayerNorm(_WIDTH), _AdaptiveSpectralFilter(), nn.LayerNorm(_WIDTH)
        )
        self.narrow = TokenConv(_WIDTH, 2 * _WIDTH, n_taps=1, left=0)
        self.wide = TokenConv(_WIDTH, 2 * _WIDTH, n_taps=3, left=1)
        self.merge = TokenConv(2 * _WIDTH, _WIDTH, n_taps=1, left=0)
        self.dropout = Dropout(0.15)

    def forward(self, x: Tensor) -> Tensor:
        h = self.spectral(x)
        narrow, wide = self.narrow(h), self.wide(h)
        gated = narrow * functional.gelu(wide) + wide * functional.gelu(narrow)
        return x + self.merge(self.dropout(gated))


class TSLANet(Backbone):
    """Patches of 0.16 s through three blocks of spectral filtering and gated convolution."""

    recipe = Recipe(learning_rate=1e-3, n_updates=500, n_windows=2)
    shortest = 0.25

    def __init__(self, n_channels: int, n_times: int, n_classes: int, sfreq: float) -> None:
        super().__init__(n_channels, n_times, n_classes, sfreq)
        self.patch = samples(0.16, sfreq)
        self.offsets = np.arange(0, n_times - self.patch + 1, samples(0.08, sfreq))
        self.embed = nn.Linear(n_channels * self.patch, _WIDTH)
        self.position = nn.Parameter(0.02 * torch.randn(len(self.offsets), _WIDTH))
        self.blocks = nn.Sequential(Dropout(0.15), *(_Block() for _ in range(3)))
        self.head = nn.Linear(_WIDTH, n_classes)

    def features(self, x: Tensor, starts: np.ndarray) -> Tensor:
        # Overlapping windows repeat patches; each is embedded once.
        begins, repeats = np.unique(starts[:, None] + self.offsets, return_inverse=True)
        patches = x.unfold(2, self.patch, 1).transpose(1, 2)[:, torch.from_numpy(begins)]
        tokens = self.embed(patches.flatten(2))[:, torch.from_numpy(repeats)]
        return self.blocks(tokens.flatten(0, 1) + self.position).mean(1)
