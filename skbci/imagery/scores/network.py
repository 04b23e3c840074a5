"""Train a built-in backbone or a user's module as a window classifier."""

import copy
import math
from contextlib import nullcontext
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from skorch import NeuralNetClassifier
from skorch.callbacks import Callback
from torch import Tensor, nn

from skbci._core import modules
from skbci._core.progress import Progress
from skbci._core.rules import check_size, checked, count, flag, number, optional, positive
from skbci._core.training import Batches, train_network, unnamed
from skbci.backbones import BACKBONES
from skbci.backbones.base import Backbone, Recipe
from skbci.imagery.frames.training_set import TrainingSet
from .outputs import Reader, Scores, Span, Trainer, generic_outputs
from .user_network import UserNetwork, build_network, is_network

_EPOCH_RANGE = (5, 150)
_N_SEGMENTS = 4


def _backbone_rule(name: str, value: Any) -> Any:
    if is_network(value) or (isinstance(value, str) and value in BACKBONES):
        return value
    raise ValueError(
        f"{name} must be one of {tuple(BACKBONES)}, a torch.nn.Module, or a class or function "
        f"that builds one; got {value!r}."
    )


def _callbacks_rule(name: str, value: Any) -> Any:
    listed = isinstance(value, list | tuple)
    if not listed or not all(isinstance(own, Callback) for own in unnamed(value)):
        raise ValueError(f"{name} must be a list of skorch callbacks; got {value!r}.")
    return value


@dataclass(eq=False, repr=False)
class TrainingSettings:
    """See :class:`skbci.NeuralClassifier`."""

    backbone: Any = checked("eegnet", _backbone_rule)
    _: KW_ONLY
    max_epochs: int | None = checked(None, optional(count(1, 100_000)))
    batch_size: int = checked(32, count(2))
    learning_rate: float | None = checked(None, optional(positive))
    weight_decay: float | None = checked(None, optional(number(0)))
    n_windows: int | None = checked(None, optional(count(1)))
    augment: bool = checked(True, flag)
    callbacks: Any = checked(None, optional(_callbacks_rule))
    validation_fraction: float | None = checked(None, optional(number(0.01, 0.5)))


class _MeanOverWindows(nn.Module):
    """One output, and so one loss, a trial: the mean logits of a fresh draw of its windows."""

    def __init__(
        self, network: nn.Module, starts: np.ndarray, n_drawn: int, rng: np.random.Generator
    ) -> None:
        super().__init__()
        self.network, self.starts, self.n_drawn, self.rng = network, starts, n_drawn, rng

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return self.network(x, self.starts).mean(1)
        drawn = self.rng.choice(self.starts, self.n_drawn, replace=False)
        return self.network(x, np.sort(drawn)).mean(1)


@dataclass(frozen=True)
class NetworkModel:
    """A backbone's name or a user's untrained module or factory, with sizes and weights."""

    backbone: Any
    arguments: dict[str, Any]
    n_channels: int
    length: int
    n_classes: int
    sfreq: Any
    lead: int
    weights: modules.Weights
    curves: dict[str, np.ndarray]

    def build(self) -> nn.Module:
        sizes = {"n_channels": self.n_channels, "n_times": self.length}
        sizes |= {"n_classes": self.n_classes, "sfreq": self.sfreq}
        if isinstance(self.backbone, str):
            return BACKBONES[self.backbone](**sizes)
        return UserNetwork(build_network(self.backbone, self.arguments, sizes), self.length)

    def reader(self, device: torch.device) -> Reader:
        network = modules.restore_module(self.build, self.weights, device)

        def read(span: Span) -> Scores:
            if not isinstance(network, Backbone):
                proba = network(span.signal, span.starts).softmax(-1)
                return generic_outputs(proba, span, self.length)
            features = network.features(span.signal, span.starts)
            features = features.unflatten(0, (-1, len(span.starts)))
            emphasis = network.head.weight.var(dim=0)
            activity = features @ (emphasis / emphasis.sum())[:, None]
            return network.head(features).softmax(-1), activity, features

        return read


def network_trainer(
    data: TrainingSet,
    settings: TrainingSettings,
    arguments: dict[str, Any],
    seed: int,
    progress: Progress,
) -> Trainer:
    """Every fold starts from the same weights, which keeps their features comparable."""
    named = isinstance(settings.backbone, str)
    if arguments and isinstance(settings.backbone, str | nn.Module):
        raise ValueError(
            f"The backbone is built already, so it cannot take {list(arguments)}. Pass its class."
        )
    monitored = [getattr(own, "monitor", "") for own in unnamed(settings.callbacks)]
    if "valid_" in str(monitored) and not settings.validation_fraction:
        raise ValueError("A callback monitors held-out trials. Set validation_fraction.")
    recipe = BACKBONES[settings.backbone].recipe if named else Recipe()
    given = {name: getattr(settings, name, None) for name in recipe._fields}
    recipe = recipe._replace(**{name: value for name, value in given.items() if value is not None})
    n_windows = min(recipe.n_windows, len(data.starts))
    n_channels = data.raw.shape[1]
    n_samples = min(settings.batch_size, len(data.raw)) * n_windows * data.windows.length
    check_size(512 * n_samples, "One batch", "Lower batch_size or n_windows.")
    source = settings.backbone
    source = copy.deepcopy(source).cpu() if isinstance(source, nn.Module) else source
    sfreq = data.recording.rate if named else data.recording.sfreq
    sizes = n_channels, data.windows.length, data.n_classes, sfreq
    untrained = NetworkModel(source, arguments, *sizes, 0, {}, {})
    codes = torch.from_numpy(data.codes).to(data.device)

    def fetch(augment: bool, batch: np.ndarray, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        x = data.signal(batch)
        return _recombined(x, data.codes[batch], rng) if augment else x, codes[batch]

    def train(trials: np.ndarray) -> NetworkModel:
        rng, validation = np.random.default_rng(seed), None
        if settings.validation_fraction:
            fold = data.split(trials, round(1 / settings.validation_fraction), seed)[0]
            trials, held_out = (trials[part] for part in fold)
            validation = Batches(partial(fetch, False), held_out, settings.batch_size, seed)
        trials = data.repeated(trials)
        training = Batches(partial(fetch, settings.augment), trials, settings.batch_size, rng)
        n_batches = math.ceil(len(trials) / settings.batch_size)
        enough_epochs = int(np.clip(recipe.n_updates / n_batches, *_EPOCH_RANGE))
        network = modules.new_module(untrained.build, seed, data.device)
        class_weights = modules.to_tensor(1 / np.bincount(data.codes[trials]), data.device)
        net = NeuralNetClassifier(
            _MeanOverWindows(network, data.starts, n_windows, rng),
            criterion=nn.CrossEntropyLoss(class_weights),
            classes=np.arange(data.n_classes),
            max_epochs=settings.max_epochs or enough_epochs,
            lr=recipe.learning_rate,
            callbacks=copy.deepcopy(settings.callbacks),
            device=data.device,
        )
        with nullcontext() if named else modules.borrowed_generator(seed, data.device):
            if isinstance(network, UserNetwork):
                network.try_out(n_channels, data.n_classes, data.device)
            curves = train_network(net, training, validation, recipe.weight_decay, progress)
        lead = getattr(network, "lead", 0)
        return replace(untrained, lead=lead, weights=modules.weights_of(network), curves=curves)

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
