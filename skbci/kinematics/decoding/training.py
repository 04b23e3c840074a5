"""Train the CNN-LSTM on what its linear path leaves over."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from skorch import NeuralNet
from torch import Tensor, nn

from skbci._core.modules import Weights, new_module, restore_module, to_array, weights_of
from skbci._core.progress import Progress
from skbci._core.rules import checked, count, flag, number, positive, several
from skbci._core.signal.stages import Stage, offline
from skbci._core.training import Batches, KeepBest, train_network
from skbci.kinematics._axes import unpadded_lengths
from .network import CNNLSTM, NetworkShape
from .ridge_path import RidgePath, RidgeSolver
from .scaling import DecoderData

# Predict the mean of the path and the whole network. The network's errors persist through a trial,
# where the path's do not, and at full weight a corrector could no longer average them out.
_NETWORK_SHARE = 0.5


@dataclass(eq=False, repr=False, kw_only=True)
class CNNLSTMSettings:
    """See :class:`skbci.CNNLSTMVelocityRegressor`."""

    linear_path: bool = checked(True, flag)
    filters: tuple[int, ...] = checked((4, 4, 4), several(count(1, 1024), 3))
    lstm_sizes: tuple[int, ...] = checked((24, 16), several(count(1, 4096), 2))
    dropout: float = checked(0.25, number(0, 0.95))
    use_time: bool = checked(True, flag)
    max_epochs: int = checked(15, count(0, 100_000))
    patience: int = checked(6, count(1))
    batch_size: int = checked(16, count(1))
    learning_rate: float = checked(1e-2, positive)
    weight_decay: float = checked(0.05, number(0))


@dataclass(frozen=True)
class CNNLSTMModel:
    """A trained network and its linear path, as plain arrays."""

    shape: NetworkShape
    weights: Weights
    path: RidgePath | None
    #: How much of the network's output is added to the path's.
    share: float
    curves: dict[str, np.ndarray]

    def stage(self, device: torch.device) -> Stage:
        network = restore_module(lambda: CNNLSTM(self.shape), self.weights, device)
        path = None if self.path is None else self.path.stage(device)

        def step(images: Tensor, state: Any) -> tuple[Tensor, Any]:
            linear = path(images, None)[0] if path else images[:, self.shape.width - 1 :, 0, :0]
            outputs, state = network.step(images, linear, state)
            return linear + self.share * outputs if path else outputs, state

        return step


class _MaskedError(nn.Module):
    """Mean squared error over the samples that are not missing."""

    def forward(self, decoded: Tensor, targets: Tensor) -> Tensor:
        present = ~targets.isnan()
        return ((decoded - targets.nan_to_num()) * present).square().sum() / present.sum().clamp(1)


def train_cnn_lstm(
    data: DecoderData,
    solver: RidgeSolver | None,
    settings: CNNLSTMSettings,
    seed: int,
    progress: Progress,
    left_out: frozenset[int],
) -> CNNLSTMModel:
    images, targets, folds, _ = data
    _, n_columns, n_freqs, n_channels = images.shape
    _, n_steps, n_axes = targets.shape
    path, linear = None, targets[..., :0]
    if solver is not None:
        path, inner_paths = solver.fit(left_out)
        linear = torch.zeros_like(targets)
        for fold, inner_path in inner_paths.items():
            linear[folds[fold]] = offline([inner_path.stage(images.device)], images, 1, folds[fold])

    # The checkpoint is chosen on the next fold along, never on the one left out.
    first = max(left_out, default=-1) + 1
    others = [folds[(first + k) % len(folds)] for k in range(len(folds) - len(left_out))]
    checking, learning = others[0], np.concatenate(others[1:])

    lengths = unpadded_lengths(to_array(targets))

    def fetch(batch: np.ndarray, rng: np.random.Generator) -> tuple[Any, Tensor]:
        inputs = {"images": images[batch], "linear": linear[batch]}
        if not settings.use_time:
            inputs["order"] = _as_one_stream(lengths[batch], n_steps, rng)
        return inputs, targets[batch]

    layers = settings.filters, settings.lstm_sizes, settings.dropout, settings.linear_path
    shape = NetworkShape(n_channels, n_freqs, n_columns - n_steps + 1, n_axes, *layers)
    network = new_module(lambda: CNNLSTM(shape), seed, images.device)
    net = NeuralNet(
        network,
        _MaskedError(),
        max_epochs=settings.max_epochs,
        lr=settings.learning_rate,
        callbacks=[KeepBest(patience=settings.patience, threshold=0, load_best=True)],
        device=images.device,
    )
    training = Batches(fetch, learning, settings.batch_size, np.random.default_rng(seed))
    validation = Batches(fetch, checking, settings.batch_size, seed)
    curves = train_network(net, training, validation, settings.weight_decay, progress)
    return CNNLSTMModel(shape, weights_of(network), path, _NETWORK_SHARE, curves)


def _as_one_stream(lengths: np.ndarray, n_steps: int, rng: np.random.Generator) -> Tensor:
    """Flat steps of trials joined end to end and cut at a random offset; padding goes last."""
    real = (np.arange(n_steps) < lengths[:, None]).ravel()
    joined = np.roll(np.flatnonzero(real), rng.integers(n_steps))
    return torch.from_numpy(np.concatenate([joined, np.flatnonzero(~real)])).view(-1, n_steps)
