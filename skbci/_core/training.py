"""Train a network through skorch."""

import copy
import math
import traceback
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn import config_context
from skorch import NeuralNet
from skorch.callbacks import Callback, EarlyStopping, LRScheduler, PrintLog
from skorch.helper import predefined_split
from torch import Tensor
from torch.utils.data import IterableDataset

from .modules import check_converged
from .progress import Progress


@dataclass(eq=False)
class Batches(IterableDataset):
    """Shuffled trials in batches of near-equal size, so that none is too small for batch norm."""

    #: Gives inputs and targets for a whole batch of indices: one by one is many times slower.
    fetch: Callable[[np.ndarray, np.random.Generator], tuple[Any, Tensor]]
    trials: np.ndarray
    size: int
    #: A seed gives the same batches in every epoch.
    random_state: np.random.Generator | int

    def __iter__(self) -> Iterator[tuple[Any, Tensor]]:
        rng = np.random.default_rng(self.random_state)
        n_batches = max(1, round(len(self.trials) / self.size))
        for batch in np.array_split(rng.permutation(self.trials), n_batches):
            yield self.fetch(batch, rng)


def train_network(
    net: NeuralNet,
    training: Batches,
    validation: Batches | None,
    weight_decay: float,
    progress: Progress,
) -> dict[str, np.ndarray]:
    """Train ``net`` with AdamW, on a cosine schedule unless it has one; return the loss curves."""
    callbacks = list(net.callbacks or ())
    if not any(isinstance(own, LRScheduler) for own in unnamed(callbacks)):
        callbacks.append(LRScheduler("CosineAnnealingLR", T_max=net.max_epochs))
    # The loaders get a generator, or they would draw from the global one.
    loader = {"batch_size": None, "generator": torch.Generator()}
    epochs = progress.count("epochs", net.max_epochs, stoppable=True)
    net.set_params(
        optimizer=torch.optim.AdamW,
        optimizer__weight_decay=weight_decay,
        optimizer__fused=True,
        train_split=validation and predefined_split(validation),
        callbacks=[*callbacks, _Reporting(epochs)],
        callbacks__print_log=None,
        verbose=any(isinstance(own, PrintLog) for own in unnamed(callbacks)),
        **{f"iterator_{use}__{key}": loader[key] for use in ("train", "valid") for key in loader},
    ).initialize()
    with config_context(enable_metadata_routing=False), closing(epochs):
        if next(epochs, None) is not None:
            _fit_unless_interrupted(net, training)
    names = ["train_loss", "valid_loss"] if validation else ["train_loss"]
    return {name: np.array([epoch[name] for epoch in net.history]) for name in names}


def unnamed(callbacks: Any) -> list[Any]:
    return [own[-1] if isinstance(own, tuple) else own for own in callbacks or ()]


class KeepBest(EarlyStopping):
    """Early stopping in which the untrained weights compete too."""

    def on_train_begin(self, net: NeuralNet, X: Batches, **kwargs: Any) -> None:
        super().on_train_begin(net)
        batches = list(net.get_iterator(net.get_split_datasets(X)[1]))
        losses = [net.validation_step(batch)["loss"].item() for batch in batches]
        self.dynamic_threshold_ = np.average(losses, weights=[len(y) for _, y in batches])
        self.best_model_weights_ = copy.deepcopy(net.module_.state_dict())


class _Reporting(Callback):
    def __init__(self, epochs: Iterator[int]) -> None:
        self.epochs = epochs

    def on_epoch_end(self, net: NeuralNet, **kwargs: Any) -> None:
        check_converged(math.isfinite(net.history[-1, "train_loss"]))
        if next(self.epochs, None) is None and len(net.history) < net.max_epochs:
            raise KeyboardInterrupt


def _fit_unless_interrupted(net: NeuralNet, training: Batches) -> None:
    """skorch's ``fit`` takes Ctrl-C for a callback's stop, and returns a half-trained network."""
    net.notify("on_train_begin", X=training, y=None)
    try:
        net.fit_loop(training)
    except KeyboardInterrupt as stop:
        if not traceback.extract_tb(stop.__traceback__)[-1].name.startswith("on_"):
            raise
    net.notify("on_train_end", X=training, y=None)
