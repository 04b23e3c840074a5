"""The linear decoder, and the control that ignores the EEG."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skbci._core.arrays import as_real_array
from skbci._core.estimator import Live, fitting
from skbci._core.progress import Progress
from skbci._core.rules import checked, count
from skbci._core.signal.framer import Framer, Frames
from skbci._core.signal.stages import offline, stateless
from skbci._core.validation.eeg import Recording, is_epochs, read_training_eeg
from skbci._core.validation.handovers import read_ersp
from .base import TrajectoryRegressor
from .decoder import Decoder
from .decoding.ridge_path import RidgeSolver
from .decoding.scaling import DecoderData, DecoderTrainer
from .ersp import ERSPTransformer
from .frames.clock import DEFAULT_CONTEXT, MAX_CONTEXT


@dataclass(eq=False, repr=False, kw_only=True)
class RidgeVelocityRegressor(Decoder):
    """Decode trajectories by ridge regression on the slow potential and band powers.

    The features are means over 5 bands and 6 spans of the last ``context + 1`` ERSP columns,
    with the first row kept apart. Its penalty and that of the bands are chosen for each axis by
    cross-validation, as is whether to push the weights towards low rank. It has no
    trial clock.

    Parameters
    ----------
    context : int
        ERSP columns before time 0; must equal the transformer's.
    sfreq, tmin : float, optional
        Needed only for arrays of EEG, whose default ERSP is then computed inside.
    info : mne.Info, optional
        The rate and the channel names of such an array.
    cv : int or splitter
        Internal folds.
    random_state : int, optional
        Seed of the folds.
    verbose : bool
        Show progress.

    Attributes
    ----------
    ersp_ : ERSPTransformer or None
        The inner transformer, if ``fit`` was given EEG.
    """

    sfreq: float | None = None
    tmin: float | None = None
    info: Any = None

    @property
    def recording_(self) -> Recording | None:
        return None if self.ersp_ is None else self.ersp_.recording_

    def _fit_input(self, X: Any, y: Any, settings: Self) -> Any:
        self.ersp_: ERSPTransformer | None = None
        if not _is_eeg(X):
            return X
        self.ersp_ = ERSPTransformer(
            sfreq=self.sfreq, tmin=self.tmin, info=self.info, context=settings.context
        )
        return self.ersp_.fit_transform(X, y)

    def _read(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return super()._read(X if self.ersp_ is None else self.ersp_.transform(X))

    def _trainer(self, data: DecoderData, seed: int, progress: Progress) -> DecoderTrainer:
        solver = RidgeSolver(data)
        return lambda left_out: solver.fit(left_out)[0]

    def _live(self, last: bool) -> Live:
        stages, idle_shape = super()._live(last)
        return Live(self.ersp_._live(False).stages + stages if self.ersp_ else stages, idle_shape)


@dataclass(eq=False, repr=False, kw_only=True)
class MeanTrajectoryRegressor(TrajectoryRegressor):
    """Predict the training trials' mean trajectory, whatever the EEG.

    Where reaches share a direction this scores well with no brain signal, so report it beside
    every decoder.

    Parameters
    ----------
    context : int
        For ERSP input, its columns before time 0. Steps past those seen in ``fit`` repeat the
        last. EEG input always gives as many steps as ``fit`` saw.

    Attributes
    ----------
    mean_ : ndarray of shape (n_steps, n_axes)
        The mean trajectory. Steps missing from every trial are interpolated.
    """

    context: int = checked(DEFAULT_CONTEXT, count(0, MAX_CONTEXT))

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Average the trajectories.

        Parameters
        ----------
        X : EEG or ERSP
            Only checked.
        y : array-like of shape (n_trials, n_steps, n_axes) or (n_trials, n_steps)
            Trajectories in any unit; NaN is a missing sample.

        Returns
        -------
        self
            The fitted control.
        """
        self.context_ = self._checked().context
        self.recording_ = None
        if _is_eeg(X):
            data, self.recording_ = read_training_eeg(X)
        else:
            data = read_ersp(X, self.context_)
        targets = self._read_targets(y, len(data))
        if self.recording_ is None:
            read_ersp(data[:1], self.context_, n_steps=targets.shape[1])
        known = pd.DataFrame(np.ma.masked_invalid(targets).mean(axis=0))
        self.mean_ = known.interpolate(limit_direction="both").to_numpy(copy=True)
        self.rows_ = data.shape[1:-1]
        self.n_features_in_ = data.shape[1]
        return self

    def _trajectories(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if self.recording_ is not None:
            return np.repeat(self.mean_[None], len(self.recording_.read(X)), axis=0)
        ersp = read_ersp(X, self.context_, rows=self.rows_)
        return offline(self._live(True).stages, ersp)

    def _live(self, last: bool) -> Live:
        if self.recording_ is not None:
            raise NotImplementedError("on EEG it has no clock. Put an ERSPTransformer before it.")
        stages = [Framer(1, self.context_ + 1).frame, stateless(self._mean_at)]
        return Live(stages, (0, self.mean_.shape[1]))

    def _mean_at(self, frames: Frames) -> np.ndarray:
        steps = self.mean_.take(frames.origin + frames.starts, axis=0, mode="clip")
        return np.repeat(steps[None], len(frames.buffer), axis=0)


def _is_eeg(X: Any) -> bool:
    return is_epochs(X) or as_real_array(X).ndim != 4
