"""Seeds, devices, weights as arrays, and the one skorch training loop."""

import math
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import torch
from sklearn import clone, config_context
from sklearn.utils import check_random_state
from skorch import NeuralNet
from torch import Tensor, nn

from ._base import Progress
from ._layers import Dropout
from ._pipelines import fill_unset

Weights = dict[str, np.ndarray]
Batches = Callable[[], Iterable[tuple[Any, Tensor]]]
Module = TypeVar("Module", bound=nn.Module)

_GLOBAL_GENERATOR = threading.RLock()


def draw_seed(random_state: Any) -> int:
    """One integer from ``random_state``. None gives a fresh one, not NumPy's global stream."""
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    return int(check_random_state(random_state).randint(2**31))


def seeded(estimator: Any, seed: int) -> Any:
    """A clone in which every ``random_state`` left at None is ``seed``; frozen parts stay."""
    return fill_unset(clone(estimator), "random_state", seed)


def device_rule(name: str, value: Any) -> torch.device:
    device = _supported_device(name, value)
    if device.type == "cuda" and not torch.cuda.is_available():
        raise ValueError(f"{name}={value!r}, but PyTorch finds no GPU. Use device='cpu'.")
    return device


def _supported_device(name: str, value: Any) -> torch.device:
    # Running sums need double precision, which Apple's "mps" lacks.
    if not re.fullmatch(r"(cpu|cuda)(:\d+)?|\d+", str(value)):
        raise ValueError(f"{name} must be 'cpu', 'cuda' or 'cuda:N'; got {value!r}.")
    return torch.device(value)


def prediction_device(value: Any) -> torch.device:
    """The device asked for, or the CPU where a model has moved to a machine with no GPU."""
    device = _supported_device("device", value)
    return (
        torch.device("cpu") if device.type == "cuda" and not torch.cuda.is_available() else device
    )


def to_tensor(values: np.ndarray, device: torch.device) -> Tensor:
    """Single precision on ``device``, sharing memory where the array allows it."""
    return torch.from_numpy(np.require(values, np.float32, ["C", "W"])).to(device)


def to_array(values: Tensor) -> np.ndarray:
    return values.detach().cpu().numpy()


@contextmanager
def borrowed_generator(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch's global generator for one thread at a time, then put it back.

    Layer constructors and users' own modules draw from it and take no other.
    """
    gpus = [device] if device is not None and device.type == "cuda" else []
    with _GLOBAL_GENERATOR, torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield


def new_module(build: Callable[[], Module], seed: int, device: torch.device) -> Module:
    """Build a module whose initial weights and dropout depend on ``seed`` alone."""
    with borrowed_generator(seed):
        module = build().to(device)
    generator = torch.Generator(device).manual_seed(seed)
    for layer in module.modules():
        if isinstance(layer, Dropout):
            layer.generator = generator
    return module


def weights_of(module: nn.Module) -> Weights:
    weights = {name: to_array(value).copy() for name, value in module.state_dict().items()}
    check_converged(all(np.isfinite(value).all() for value in weights.values()))
    return weights


def restore_module(build: Callable[[], Module], weights: Weights, device: torch.device) -> Module:
    """A module holding ``weights``, ready to predict."""
    module = new_module(build, 0, device)
    module.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    return module.eval().requires_grad_(False)


def check_converged(finite: bool) -> None:
    if not finite:
        raise FloatingPointError("Training diverged to NaN or infinity. Lower the learning rate.")


class _Batched(torch.utils.data.IterableDataset):
    """Ready-made batches: skorch's own loader would fetch sample by sample."""

    def __init__(self, batches: Batches) -> None:
        self.batches = batches

    def __iter__(self) -> Iterator[tuple[Any, Tensor]]:
        return iter(self.batches())


def _as_given(dataset: _Batched, batch_size: int) -> _Batched:
    return dataset


def train_network(
    module: nn.Module,
    criterion: nn.Module,
    batches: Batches,
    *,
    max_epochs: int,
    learning_rate: float,
    weight_decay: float,
    device: torch.device,
    progress: Progress,
    validation: Batches | None = None,
    patience: int = 0,
) -> dict[str, np.ndarray]:
    """Train ``module`` in place with AdamW on a cosine schedule; return the loss curves.

    With ``validation``, the best weights are kept, the untrained ones included, and training
    stops after ``patience`` epochs without a new best.
    """
    net = NeuralNet(
        module,
        criterion,
        optimizer=torch.optim.AdamW,
        optimizer__weight_decay=weight_decay,
        optimizer__fused=True,
        lr=learning_rate,
        iterator_train=_as_given,
        train_split=None,
        callbacks="disable",
        device=device,
    ).initialize()

    def validate(held_out: Batches) -> float:
        steps = [(net.validation_step(batch), len(batch[1])) for batch in held_out()]
        return sum(step["loss"].item() * n for step, n in steps) / sum(n for _, n in steps)

    train_loss: list[float] = []
    valid_loss = [validate(validation)] if validation else []
    best = weights_of(module) if validation else {}
    # fit_loop, unlike fit, lets Ctrl-C through instead of returning a half-trained network.
    with config_context(enable_metadata_routing=False):
        for epoch in progress.count("epochs", max_epochs, stoppable=True):
            decay = (1 + math.cos(math.pi * epoch / max_epochs)) / 2
            net.optimizer_.param_groups[0]["lr"] = learning_rate * decay
            net.fit_loop(_Batched(batches), epochs=1)
            train_loss.append(float(np.mean(net.history[-1, "batches", :, "train_loss"])))
            check_converged(math.isfinite(train_loss[-1]))
            if validation:
                valid_loss.append(validate(validation))
                if valid_loss[-1] < min(valid_loss[:-1]):
                    best = weights_of(module)
                elif len(valid_loss) - 1 - np.nanargmin(valid_loss) >= patience:
                    break
    if not validation:
        return {"train_loss": np.array(train_loss)}
    module.load_state_dict({name: torch.tensor(value) for name, value in best.items()})
    return {"train_loss": np.array(train_loss), "valid_loss": np.array(valid_loss[1:])}


def shuffled_batches(
    trials: np.ndarray, batch_size: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Batches of near-equal size, so that none is left too small for batch norm."""
    return np.array_split(rng.permutation(trials), max(1, round(len(trials) / batch_size)))
