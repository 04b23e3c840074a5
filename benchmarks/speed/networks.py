"""Training epochs against braindecode and the textbook forms.

Both sides make the same updates on the same trials, with every window, at the same rate. Ours
is timed through ``fit``, input checks included; the peer is a bare loop on windows already cut.
"""

import copy
import functools
import math

import numpy as np
import torch
from braindecode import models
from torch.nn import functional

import skbci
from skbci.backbones import BACKBONES
from skbci.datasets import make_motor_imagery
from skbci.kinematics.decoding.network import CNNLSTM, NetworkShape
from ..textbook import TextbookTSLANet, cnn_image_by_image
from .timing import Race, timed

# (channels, Hz, seconds, epochs over windows). Only the first shape was used in tuning.
SHAPES = (22, 250, 4, 3), (8, 128, 2, 12)
N_TRAIN, N_TEST, BATCH = 128, 64, 32


def _peer(name, n_channels, n_times, sfreq):
    """braindecode's network at our sizes."""
    sizes = {"n_chans": n_channels, "n_outputs": 2, "n_times": n_times}

    def n(seconds):
        return round(seconds * sfreq)

    if name == "eegnet":
        return models.EEGNet(
            **sizes, kernel_length=n(0.25), pool1_kernel_size=n(0.016), batch_norm_momentum=0.1
        )
    if name == "mshallowconvnet":
        return models.ShallowFBCSPNet(
            **sizes, n_filters_time=24, n_filters_spat=24, filter_time_length=n(0.12),
            pool_time_length=n(0.3), pool_time_stride=n(0.09),
        )  # fmt: skip
    if name == "fbcnet":
        return models.FBCNet(**sizes, sfreq=sfreq, n_bands=[(8, 32)])
    if name == "atcnet":
        return models.ATCNet(
            **sizes, sfreq=sfreq, conv_block_kernel_length_1=n(0.5),
            conv_block_pool_size_1=n(0.032), n_windows=3,
        )  # fmt: skip
    if name == "eegconformer":
        return models.EEGConformer(
            **sizes, filter_time_length=n(0.1), pool_time_length=n(0.3), pool_time_stride=n(0.06)
        )
    return TextbookTSLANet(n_channels, n_times, 2, sfreq)


def _epochs(name, n_channels, sfreq, seconds, n_epochs, target, whole=False):
    X, labels = make_motor_imagery(
        N_TRAIN + N_TEST, n_channels=n_channels, sfreq=sfreq, duration=seconds, onset=0,
        desynchronisation=0.9, return_X_y=True, random_state=0,
    )  # fmt: skip
    y = torch.from_numpy(np.unique(labels, return_inverse=True)[1])
    model = skbci.NeuralClassifier(
        name,
        sfreq=sfreq,
        max_epochs=n_epochs,
        batch_size=BATCH,
        n_windows=1000,
        augment=False,
        random_state=0,
    )
    if not whole:
        model = skbci.SlidingWindowClassifier(model, sfreq=sfreq)
    ours, _ = timed(lambda: model.fit(X[:N_TRAIN], labels[:N_TRAIN]), 2)
    accuracy = model.score(X[N_TRAIN:], labels[N_TRAIN:])

    grid = model.stage_.windows
    starts = grid.all_starts(X.shape[2])
    windows = torch.from_numpy(np.stack([X[..., s : s + grid.length] for s in starts], 1) / X.std())
    torch.manual_seed(0)
    peer, recipe = _peer(name, n_channels, grid.length, sfreq), BACKBONES[name].recipe
    optimizer = torch.optim.AdamW(peer.parameters(), weight_decay=recipe.weight_decay, fused=True)

    def logits(trials):
        return peer(windows[trials].flatten(0, 1)).unflatten(0, (len(trials), -1)).mean(1)

    def train():
        for epoch in range(n_epochs):
            decay = (1 + math.cos(math.pi * epoch / n_epochs)) / 2
            optimizer.param_groups[0]["lr"] = recipe.learning_rate * decay
            for batch in torch.randperm(N_TRAIN).split(BATCH):
                optimizer.zero_grad()
                functional.cross_entropy(logits(batch), y[batch]).backward()
                optimizer.step()

    theirs, _ = timed(train)
    peer.eval()
    with torch.no_grad():
        predicted = torch.cat(
            [logits(b) for b in torch.arange(N_TRAIN, len(X)).split(BATCH)]
        ).argmax(1)
    peer_accuracy = (predicted == y[N_TRAIN:]).float().mean().item()
    return Race(
        f"`{name}` epoch, {'whole trials' if whole else 'windows'}",
        "textbook form" if name == "tslanet" else "braindecode",
        f"{N_TRAIN} x {n_channels} x {X.shape[2]}",
        ours / n_epochs,
        theirs / n_epochs,
        target,
        f"accuracy {accuracy:.2f} / {peer_accuracy:.2f}",
        accuracy > peer_accuracy - 0.1,
    )


def eegnet():
    for shape in SHAPES:
        yield _epochs("eegnet", *shape, target=30)
    for *shape, _ in SHAPES:
        yield _epochs("eegnet", *shape, n_epochs=20, target=8, whole=True)


def other_backbones():
    for name in "mshallowconvnet", "fbcnet", "atcnet", "eegconformer", "tslanet":
        for shape in SHAPES:
            yield _epochs(name, *shape, target=3)


def one_window():
    for n_channels, sfreq, *_ in SHAPES:
        x = torch.randn(1, n_channels, sfreq)
        pair = (
            BACKBONES["eegnet"](n_channels, sfreq, 2, sfreq),
            _peer("eegnet", n_channels, sfreq, sfreq),
        )
        with torch.no_grad():
            ours, theirs = (timed(functools.partial(net.eval(), x), 500)[0] for net in pair)
        a, b = (sum(p.numel() for p in net.parameters()) for net in pair)
        check = f"parameters {a} / {b}"
        yield Race(
            "`eegnet`, one window",
            "braindecode",
            f"1 x {n_channels} x {sfreq}",
            ours,
            theirs,
            2,
            check,
            abs(a - b) < 0.1 * b,
        )


def cnn_lstm():
    yield _cnn_lstm(n_trials=32, n_channels=17, n_steps=125)
    yield _cnn_lstm(n_trials=32, n_channels=9, n_steps=50)


def _cnn_lstm(n_trials, n_channels, n_steps):
    torch.manual_seed(0)
    shared = CNNLSTM(NetworkShape(n_channels, 40, 40, 3, (32, 32, 32), (50, 50), 0.25, False))
    apart = copy.deepcopy(shared)
    apart.cnn.forward = functools.partial(cnn_image_by_image, apart.cnn)
    images, y = (
        torch.randn(n_trials, 39 + n_steps, 40, n_channels),
        torch.randn(n_trials, n_steps, 3),
    )
    with torch.no_grad():
        a, b = (net.eval()(images[:2], y[:2, :, :0]) for net in (shared, apart))

    def epoch(network):
        """Returns the most memory kept for a backward pass."""
        optimizer, most = torch.optim.AdamW(network.train().parameters(), fused=True), 0
        for batch, targets in zip(images.split(8), y.split(8), strict=True):
            kept = {}

            def keep(tensor, kept=kept):
                kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
                return tensor

            optimizer.zero_grad()
            with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
                loss = functional.mse_loss(network(batch.clone(), targets[..., :0]), targets)
            loss.backward()
            optimizer.step()
            most = max(most, sum(kept.values()))
        return most

    (ours, memory), (theirs, peer_memory) = (
        timed(lambda: epoch(shared), 3),
        timed(lambda: epoch(apart)),
    )
    error = (a - b).abs().max().item()
    check = f"output within {error:.0e}; {memory / 2**20:.0f} / {peer_memory / 2**20:.0f} MiB"
    check += "" if memory < peer_memory / 10 else ", **over a tenth**"
    size = f"{n_trials} x {n_channels} x {n_steps} steps"
    return Race("CNN-LSTM epoch", "image by image", size, ours, theirs, 25, check, error < 1e-4)
