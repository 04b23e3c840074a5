"""Textbook forms of our fast paths: peers in the benchmarks and oracles in the tests."""

import torch
from torch.nn import functional


def cnn_image_by_image(cnn, images):
    """What ``SharedCNN`` computes, with each image cut out and pooled by strides."""
    x = images.unfold(1, cnn.width, 1).permute(0, 1, 3, 4, 2).flatten(0, 1)
    for conv, pool in zip(cnn.convs, cnn.pools, strict=True):
        x = functional.conv2d(x, conv.weight, conv.bias).tanh()
        x = cnn.dropout(functional.max_pool2d(x[:, :, x.shape[2] % pool[0] :], pool))
    return torch.unflatten(x.permute(0, 2, 3, 1).flatten(1), 0, (len(images), -1))
