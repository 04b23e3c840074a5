"""The CNN-LSTM decoder."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType
from typing import Any, Self, cast

import numpy as np
import torch

from skbci._core.modules import device_rule, prediction_device
from skbci._core.progress import Progress
from skbci._core.rules import checked
from .decoder import Decoder
from .decoding.ridge_path import RidgeSolver
from .decoding.scaling import DecoderData, DecoderTrainer
from .decoding.training import CNNLSTMModel, CNNLSTMSettings, train_cnn_lstm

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


@dataclass(eq=False, repr=False, kw_only=True)
class CNNLSTMVelocityRegressor(CNNLSTMSettings, Decoder):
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
    cv : int or splitter
        Internal folds. One network is trained without each, and one more for prediction.
    device : str
        "cpu" or "cuda".
    random_state : int, optional
        Seed.
    verbose : bool
        Show progress.
    """

    device: str = checked("cpu", device_rule)

    @property
    def curves_(self) -> dict[str, np.ndarray]:
        """The training and held-out loss of each epoch."""
        return cast(CNNLSTMModel, self.model_).curves

    def _fit_input(self, X: Any, y: Any, settings: Self) -> Any:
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

    def _trainer(self, data: DecoderData, seed: int, progress: Progress) -> DecoderTrainer:
        solver = RidgeSolver(data) if self.linear_path else None
        return partial(train_cnn_lstm, data, solver, self, seed, progress)

    def _device(self) -> torch.device:
        return prediction_device(self.device)
