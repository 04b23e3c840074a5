"""Textbook forms of our fast paths: peers in the benchmarks and oracles in the tests."""

import torch
from torch import nn
from torch.nn import functional

from skbci.backbones import TSLANet


def cnn_image_by_image(cnn, images):
    """What ``SharedCNN`` computes, with each image cut out and pooled by strides."""
    x = images.unfold(1, cnn.width, 1).permute(0, 1, 3, 4, 2).flatten(0, 1)
    for conv, pool in zip(cnn.convs, cnn.pools, strict=True):
        x = functional.conv2d(x, conv.weight, conv.bias).tanh()
        x = cnn.dropout(functional.max_pool2d(x[:, :, x.shape[2] % pool[0] :], pool))
    return torch.unflatten(x.permute(0, 2, 3, 1).flatten(1), 0, (len(images), -1))


class TextbookTSLANet(nn.Module):
    """TSLANet on one cut window, with convolution layers where ours shares and merges products."""

    def __init__(self, n_channels, n_times, n_classes, sfreq):
        super().__init__()
        ours = TSLANet(n_channels, n_times, n_classes, sfreq)
        width = ours.head.in_features
        self.embed = nn.Conv1d(n_channels, width, ours.patch, int(ours.offsets[1]))
        self.position, self.head = ours.position, ours.head
        self.spectral = nn.ModuleList(block.spectral for block in ours.blocks[1:])
        self.narrow = nn.ModuleList(nn.Conv1d(width, 2 * width, 1) for _ in range(3))
        self.wide = nn.ModuleList(nn.Conv1d(width, 2 * width, 3, padding=1) for _ in range(3))
        self.merge = nn.ModuleList(nn.Conv1d(2 * width, width, 1) for _ in range(3))
        self.dropout = nn.Dropout(0.15)

    def forward(self, x):
        x = self.dropout(self.embed(x).mT + self.position)
        for spectral, narrow, wide, merge in zip(
            self.spectral, self.narrow, self.wide, self.merge, strict=True
        ):
            h = spectral(x).mT
            a, b = narrow(h), wide(h)
            x = x + merge(self.dropout(a * functional.gelu(b) + b * functional.gelu(a))).mT
        return self.head(x.mean(1))
