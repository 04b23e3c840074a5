"""Train a built-in backbone or a user's module as a window classifier."""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._base import Progress
from .._training import (
    Weights,
    borrowed_generator,
    new_module,
    restore_module,
    shuffled_batches,
    to_tensor,
    train_network,
    weights_of,
)
from .._validation.settings import check_size
from ..backbones import BACKBONES, Backbone
from ..backbones.base import Recipe
from .training_set import TrainingSet
from .windows import Reader, Scores, Span, Trainer, cut_windows, generic_outputs

_EPOCH_RANGE = (5, 150)
_N_SEGMENTS = 4


class _UserNetwork(nn.Module):
    """Runs a copy of a user's module on the cut windows."""

    def __init__(self, template: nn.Module, length: int) -> None:
        super().__init__()
        self.module = copy.deepcopy(template).float()
        self.length = length
        self.register_buffer("gives_probabilities", torch.tensor(False))

    def forward(self, x: Tensor, starts: np.ndarray) -> Tensor:
        scores = self.module(cut_windows(x, starts, self.length).flatten(0, 1)).flatten(1)
        if self.gives_probabilities:
            scores = scores.clamp(min=1e-9).log()
        return scores.unflatten(0, (len(x), len(starts)))

    def try_out(self, n_channels: int, n_classes: int, device: torch.device) -> None:
        needs = (
            f"The module must map (n, {n_channels} channels, {self.length} samples) to "
            f"(n, {n_classes} classes). Build it for that shape, or change the window."
        )
        try:
            with torch.no_grad():
                x = torch.randn(2, n_channels, self.length, device=device)
                scores = self.eval()(x, np.zeros(1, dtype=int))
        except (RuntimeError, ValueError, IndexError, AssertionError) as error:
            raise ValueError(f"{needs} It raised: {error}") from error
        if scores.shape[-1] != n_classes:
            raise ValueError(f"{needs} It gave {scores.shape[-1]} outputs.")
        # skorch's convention is to end in a softmax; braindecode's is not to.
        self.gives_probabilities = (scores >= 0).all() & ((scores.sum(-1) - 1).abs() < 1e-4).all()


class _MeanOverWindows(nn.Module):
    """One output, and so one loss, a trial: the mean logits of a fresh draw of its windows."""

    def __init__(self, network: nn.Module, draw_starts: Callable[[], np.ndarray]) -> None:
        super().__init__()
        self.network, self.draw_starts = network, draw_starts

    def forward(self, x: Tensor) -> Tensor:
        return self.network(x, self.draw_starts()).mean(1)


@dataclass(frozen=True)
class NetworkModel:
    """A backbone's name or a user's untrained module, its sizes, and the trained weights."""

    backbone: Any
    n_channels: int
    length: int
    n_classes: int
    sfreq: float
    lead: int
    weights: Weights
    curves: dict[str, np.ndarray]

    def build(self) -> nn.Module:
        if isinstance(self.backbone, str):
            kind = BACKBONES[self.backbone]
            return kind(self.n_channels, self.length, self.n_classes, self.sfreq)
        return _UserNetwork(self.backbone, self.length)

    def reader(self, device: torch.device) -> Reader:
        network = restore_module(self.build, self.weights, device)

        def read(span: Span) -> Scores:
            if not isinstance(network, Backbone):
                proba = network(span.signal, span.starts).softmax(-1)
                return generic_outputs(proba, span, self.length)
            features = network.features(span.signal, span.starts)
            features = features.unflatten(0, (-1, len(span.starts)))
            emphasis = network.head.weight.var(dim=0)
            activity = features @ (emphasis / emphasis.sum())[:, None]
            return Scores(network.head(features).softmax(-1), activity, features)

        return read


def network_trainer(
    data: TrainingSet, settings: SimpleNamespace, seed: int, progress: Progress
) -> Trainer:
    """Train with ``NeuralClassifier``'s settings.

    Every fold starts from the same weights, which keeps their features comparable.
    """
    named = isinstance(settings.backbone, str)
    recipe = BACKBONES[settings.backbone].recipe if named else Recipe()
    given = {name: getattr(settings, name, None) for name in recipe._fields}
    recipe = recipe._replace(**{name: value for name, value in given.items() if value is not None})
    n_windows = min(recipe.n_windows, len(data.starts))
    n_channels = data.raw.shape[1]
    check_size(
        min(settings.batch_size, len(data.raw)) * n_windows * data.grid.length * 512,
        "One batch",
        "Lower batch_size or n_windows.",
    )
    template = settings.backbone if named else copy.deepcopy(settings.backbone).cpu()
    untrained = NetworkModel(
        template, n_channels, data.grid.length, data.n_classes, data.sfreq or 0, 0, {}, {}
    )
    codes = torch.from_numpy(data.codes).to(data.device)

    def train(trials: np.ndarray) -> NetworkModel:
        rng = np.random.default_rng(seed)

        def batches() -> Iterator[tuple[Tensor, Tensor]]:
            for batch in shuffled_batches(trials, settings.batch_size, rng):
                x = data.signal(batch)
                yield (
                    _recombined(x, data.codes[batch], rng) if settings.augment else x,
                    codes[batch],
                )

        def draw_starts() -> np.ndarray:
            return np.sort(rng.choice(data.starts, n_windows, replace=False))

        n_batches = math.ceil(len(trials) / settings.batch_size)
        max_epochs = settings.max_epochs or int(
            np.clip(recipe.n_updates / n_batches, *_EPOCH_RANGE)
        )
        class_weights = to_tensor(1 / np.bincount(data.codes[trials]), data.device)
        network = new_module(untrained.build, seed, data.device)
        with nullcontext() if named else borrowed_generator(seed, data.device):
            if isinstance(network, _UserNetwork):
                network.try_out(n_channels, data.n_classes, data.device)
            curves = train_network(
                _MeanOverWindows(network, draw_starts),
                nn.CrossEntropyLoss(class_weights),
                batches,
                max_epochs=max_epochs,
                learning_rate=recipe.learning_rate,
                weight_decay=recipe.weight_decay,
                device=data.device,
                progress=progress,
            )
        return replace(
            untrained,
            lead=getattr(network, "lead", 0),
            weights=weights_of(network),
            curves=curves,
        )

    return train


def _recombined(x: Tensor, codes: np.ndarray, rng: np.random.Generator) -> Tensor:
    """Swap each segment of time among trials of one class (Lotte 2015)."""
    by_class = np.argsort(codes, kind="stable")
    segments = []
    for segment in x.tensor_split(_N_SEGMENTS, dim=-1):
        donors = np.empty_like(by_class)
        donors[by_class] = np.lexsort((rng.random(len(codes)), codes))
        segments.append(segment.index_select(0, torch.from_numpy(donors).to(x.device)))
    return torch.cat(segments, dim=-1)
