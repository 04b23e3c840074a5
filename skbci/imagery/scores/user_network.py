"""Build a user's network from a module, a class or a factory, and run it on cut windows."""

import copy
import inspect
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .outputs import cut_windows


class UserNetwork(nn.Module):
    """Runs a user's module on the cut windows."""

    def __init__(self, module: nn.Module, length: int) -> None:
        super().__init__()
        self.module = module.float()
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


def is_network(value: Any) -> bool:
    """Whether this is a module, or a class or function that could build one."""
    return callable(value) and not hasattr(value, "predict_proba")


def build_network(source: Any, arguments: dict[str, Any], sizes: dict[str, Any]) -> nn.Module:
    """A copy of a module, or a factory's. That gets those ``sizes`` that it names and lacks."""
    if isinstance(source, nn.Module):
        return copy.deepcopy(source)
    # braindecode has its own names for two of them.
    sizes = sizes | {"n_chans": sizes["n_channels"], "n_outputs": sizes["n_classes"]}
    wanted = set(inspect.signature(source).parameters) - set(getattr(source, "keywords", ()))
    known = {name: size for name, size in sizes.items() if name in wanted and size is not None}
    module = source(**known | arguments)
    if not isinstance(module, nn.Module):
        raise ValueError(f"{source!r} must build a torch.nn.Module; it gave {module!r}.")
    # A factory may hand out the same layers twice, and the folds must share no weights.
    return copy.deepcopy(module)
