"""Seeds, devices, and torch modules to and from plain arrays."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import torch
from sklearn import clone
from sklearn.utils import check_random_state
from torch import Tensor, nn

from .layers import Dropout
from .pipelines import fill_unset

Weights = dict[str, np.ndarray]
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


def device_rule(name: str, value: Any) -> str:
    device = _supported_device(name, value)
    if device.type == "cuda" and not torch.cuda.is_available():
        raise ValueError(f"{name}={value!r}, but PyTorch finds no GPU. Use device='cpu'.")
    return str(device)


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
