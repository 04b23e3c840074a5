"""What a built-in backbone provides."""

from typing import ClassVar, NamedTuple

import numpy as np
from torch import Tensor, nn


class Recipe(NamedTuple):
    """Training defaults under which a network learns from a few hundred trials."""

    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    n_updates: int = 600
    n_windows: int = 4


class Backbone(nn.Module):
    """A window classifier whose front end runs once a trial, however many windows there are.

    Parameters
    ----------
    n_channels : int
        Number of EEG channels.
    n_times : int
        Samples in one window.
    n_classes : int
        Number of classes.
    sfreq : float
        Sampling rate in Hz; kernels are sized in seconds.
    """

    recipe: ClassVar[Recipe] = Recipe()
    #: The shortest window, in seconds, that leaves every layer some input.
    shortest: ClassVar[float]
    #: Samples before a window that its first filter reads.
    lead: int = 0
    head: nn.Linear

    def __init__(self, n_channels: int, n_times: int, n_classes: int, sfreq: float) -> None:
        super().__init__()
        if n_times < round(self.shortest * sfreq):
            raise ValueError(
                f"A window of {n_times / sfreq:g} s is too short for {type(self).__name__}, "
                f"which needs {self.shortest:g} s. Use a longer window or another backbone."
            )

    def features(self, x: Tensor, starts: np.ndarray) -> Tensor:
        """Describe the windows that begin at samples ``starts`` of each trial in ``x``.

        Parameters
        ----------
        x : Tensor of shape (n_trials, n_channels, n_samples)
            Trials, scaled to about unit variance.
        starts : ndarray of shape (n_windows,)
            First sample of each window.

        Returns
        -------
        Tensor of shape (n_trials * n_windows, n_features)
            The input of the classification head.
        """
        raise NotImplementedError

    def forward(self, x: Tensor, starts: np.ndarray | None = None) -> Tensor:
        """Logits ``(n_trials, n_windows, n_classes)``; without ``starts``, for one window."""
        if starts is None:
            return self.head(self.features(x, np.zeros(1, dtype=int)))
        return self.head(self.features(x, starts)).unflatten(0, (len(x), len(starts)))
