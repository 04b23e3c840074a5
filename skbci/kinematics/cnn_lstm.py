"""The CNN-LSTM decoder."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import MappingProxyType, SimpleNamespace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from .._base import Progress
from .._training import (
    Weights,
    device_rule,
    new_module,
    restore_module,
    shuffled_batches,
    to_array,
    train_network,
    weights_of,
)
from .._validation.settings import Rule, count, flag, number, positive, several
from .base import unpadded_lengths
from .decoder import Decoder, DecoderData, Step, Trainer
from .network import CNNLSTM, NetworkShape
from .ridge_path import RidgePath, RidgeSolver

#: The paper's plain network: ``CNNLSTMVelocityRegressor(**PUBLISHED_DECODER)``, after
#: ``ERSPTransformer(freqs=range(1, 41))``.
PUBLISHED_DECODER: Mapping[str, Any] = MappingProxyType(
    {
        "linear_path": False,
        "filters": (32, 32, 32),
        "lstm_sizes": (50, 50),
        "learning_rate": 2e-3,
        "max_epochs": 40,
        "patience": 15,
    }
)


class CNNLSTMVelocityRegressor(Decoder):
    """Decode trajectories from sliding ERSP images with a CNN and two LSTM layers.

    By default the network learns what :class:`RidgeVelocityRegressor` leaves over, from that
    model's out-of-fold outputs, and half of that is added. It adds nothing unless held-out
    training trials improve.

    Parameters
    ----------
    context : int
        ERSP columns before time 0; must equal the transformer's. Images are one column wider.
    linear_path : bool
        Start from ridge regression. False is the paper's plain network.
    filters : (int, int, int)
        Filters in each convolution.
    lstm_sizes : (int, int)
        Units in each LSTM layer.
    dropout : float
        Rate after each convolution and between the LSTM layers.
    use_time : bool
        False trains on trials joined at random offsets, so that the LSTMs' reset cannot tell
        them the time. The epochs must then cover the context, since padding would too.
    max_epochs : int
        Most passes over the trials. 0 leaves the linear path alone.
    patience : int
        Epochs without a lower held-out error before training stops.
    batch_size : int
        Trials in an update.
    learning_rate, weight_decay : float
        For AdamW on a cosine schedule.
    cv : int
        Internal folds. One network is trained without each, and one more for prediction.
    device : str
        "cpu" or "cuda".
    random_state : int, optional
        Seed.
    verbose : bool
        Show progress.
    """

    model_: "CNNLSTMModel"
    _rules: ClassVar[dict[str, Rule]] = {
        **Decoder._rules,
        "linear_path": flag,
        "filters": several(count(1, 1024), 3),
        "lstm_sizes": several(count(1, 4096), 2),
        "dropout": number(0, 0.95),
        "use_time": flag,
        "max_epochs": count(0, 100_000),
        "patience": count(1),
        "batch_size": count(1),
        "learning_rate": positive,
        "weight_decay": number(0),
        "device": device_rule,
    }

    def __init__(
        self,
        *,
        context: int = 39,
        linear_path: bool = True,
        filters: tuple[int, int, int] = (4, 4, 4),
        lstm_sizes: tuple[int, int] = (24, 16),
        dropout: float = 0.25,
        use_time: bool = True,
        max_epochs: int = 15,
        patience: int = 6,
        batch_size: int = 16,
        learning_rate: float = 1e-2,
        weight_decay: float = 0.05,
        cv: int = 5,
        device: str = "cpu",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.context = context
        self.linear_path = linear_path
        self.filters = filters
        self.lstm_sizes = lstm_sizes
        self.dropout = dropout
        self.use_time = use_time
        self.max_epochs = max_epochs
        self.patience = patience
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.cv = cv
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    @property
    def curves_(self) -> dict[str, np.ndarray]:
        """The training and held-out loss of each epoch."""
        return self.model_.curves

    def _fit_input(self, X: Any, y: Any, settings: SimpleNamespace) -> Any:
        is_ersp = isinstance(X, np.ndarray) and X.ndim == 4 and X.size
        if (
            is_ersp
            and not settings.use_time
            and len(X) > 1
            and (X[1:, ..., 0] == X[0, ..., 0]).all()
        ):
            raise ValueError(
                "use_time=False, but the ERSP starts with padding, which tells the time. Start "
                "the epochs earlier, or lower context in the transformer and the decoder."
            )
        return X

    def _trainer(self, data: DecoderData, settings: SimpleNamespace, seed: int) -> Trainer:
        solver = RidgeSolver(data) if settings.linear_path else None
        return lambda left_out: _train(data, solver, left_out, settings, seed, self._progress)


@dataclass(frozen=True)
class CNNLSTMModel:
    """A trained network and its linear path, as plain arrays."""

    shape: tuple[Any, ...]
    weights: Weights
    path: RidgePath | None
    curves: dict[str, np.ndarray]

    def stepper(self, device: torch.device) -> Step:
        network = restore_module(lambda: CNNLSTM(NetworkShape(*self.shape)), self.weights, device)
        path = None if self.path is None else self.path.stepper(device)

        def step(images: Tensor, state: Any) -> tuple[Tensor, Any]:
            nothing = images[:, network.cnn.width - 1 :, 0, :0]
            return network.step(images, path(images, None)[0] if path else nothing, state)

        return step


class _MaskedError(nn.Module):
    """Mean squared error over the samples that are not missing."""

    def forward(self, decoded: Tensor, targets: Tensor) -> Tensor:
        present = ~targets.isnan()
        return ((decoded - targets.nan_to_num()) * present).square().sum() / present.sum().clamp(1)


def _train(
    data: DecoderData,
    solver: RidgeSolver | None,
    left_out: frozenset[int],
    settings: SimpleNamespace,
    seed: int,
    progress: Progress,
) -> CNNLSTMModel:
    images, targets, folds, _ = data
    _, n_columns, n_freqs, n_channels = images.shape
    _, n_steps, n_axes = targets.shape
    path, linear = None, targets[..., :0]
    if solver is not None:
        path, inner_paths = solver.fit(left_out)
        linear = torch.zeros_like(targets)
        for fold, inner_path in inner_paths.items():
            step = inner_path.stepper(images.device)
            for block in np.array_split(folds[fold], 1 + len(folds[fold]) // 32):
                linear[block] = step(images[block], None)[0]

    rng = np.random.default_rng(seed)
    # The checkpoint is chosen on the next fold along, never on the one left out.
    first = max(left_out, default=-1) + 1
    others = [folds[(first + k) % len(folds)] for k in range(len(folds) - len(left_out))]
    checking, learning = others[0], np.concatenate(others[1:])

    lengths = unpadded_lengths(to_array(targets))

    def batches(trials: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[Any, Tensor]]:
        for batch in shuffled_batches(trials, settings.batch_size, rng):
            inputs = {"images": images[batch], "linear": linear[batch]}
            if not settings.use_time:
                inputs["order"] = _as_one_stream(lengths[batch], n_steps, rng)
            yield inputs, targets[batch]

    shape = NetworkShape(
        n_channels,
        n_freqs,
        n_columns - n_steps + 1,
        n_axes,
        settings.filters,
        settings.lstm_sizes,
        settings.dropout,
        settings.linear_path,
    )
    network = new_module(lambda: CNNLSTM(shape), seed, settings.device)
    curves = train_network(
        network,
        _MaskedError(),
        lambda: batches(learning, rng),
        validation=lambda: batches(checking, np.random.default_rng(seed)),
        patience=settings.patience,
        max_epochs=settings.max_epochs,
        learning_rate=settings.learning_rate,
        weight_decay=settings.weight_decay,
        device=settings.device,
        progress=progress,
    )
    if path is not None:
        # Predict the mean of the two models. The network's errors persist through a trial, where
        # the path's do not, and at full weight a corrector could no longer average them out.
        for parameter in network.output.parameters():
            parameter.data /= 2
    return CNNLSTMModel((*shape,), weights_of(network), path, curves)


def _as_one_stream(lengths: np.ndarray, n_steps: int, rng: np.random.Generator) -> Tensor:
    """Flat steps of trials joined end to end and cut at a random offset; padding goes last."""
    real = (np.arange(n_steps) < lengths[:, None]).ravel()
    joined = np.roll(np.flatnonzero(real), rng.integers(n_steps))
    return torch.from_numpy(np.concatenate([joined, np.flatnonzero(~real)])).view(-1, n_steps)
