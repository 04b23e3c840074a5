"""The linear decoder, and the control that ignores the EEG."""

from types import SimpleNamespace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._base import fitting
from .._validation.arrays import as_real_array
from .._validation.eeg import is_epochs, read_training_eeg
from .._validation.settings import Rule, count
from .._validation.stages import read_ersp
from .base import TrajectoryRegressor
from .decoder import Decoder, DecoderData, Trainer
from .ersp import ERSPTransformer
from .ridge_path import RidgeSolver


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
    cv : int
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

    def __init__(
        self,
        *,
        context: int = 39,
        sfreq: float | None = None,
        tmin: float | None = None,
        info: Any = None,
        cv: int = 5,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.context = context
        self.sfreq = sfreq
        self.tmin = tmin
        self.info = info
        self.cv = cv
        self.random_state = random_state
        self.verbose = verbose

    def _fit_input(self, X: Any, y: Any, settings: SimpleNamespace) -> Any:
        self.ersp_ = None
        if not _is_eeg(X):
            return X
        self.ersp_ = ERSPTransformer(
            sfreq=self.sfreq, tmin=self.tmin, info=self.info, context=settings.context
        )
        return self.ersp_.fit_transform(X, y)

    def _read(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return super()._read(X if self.ersp_ is None else self.ersp_.transform(X))

    def _trainer(self, data: DecoderData, settings: SimpleNamespace, seed: int) -> Trainer:
        solver = RidgeSolver(data)
        return lambda left_out: solver.fit(left_out)[0]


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

    _rules: ClassVar[dict[str, Rule]] = {"context": count(0, 10_000)}

    def __init__(self, *, context: int = 39) -> None:
        self.context = context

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
        self.context_ = self._settings().context
        self.recording_ = None
        if _is_eeg(X):
            data, self.recording_ = read_training_eeg(X)
        else:
            data = read_ersp(X, self.context_)
        targets = self._read_targets(y, len(data))
        if self.recording_ is None:
            read_ersp(data[:1], self.context_, n_steps=targets.shape[1])
        counts, steps = (~np.isnan(targets)).sum(axis=0).T, np.arange(targets.shape[1])
        self.mean_ = np.column_stack(
            [
                np.interp(steps, steps[n > 0], total[n > 0] / n[n > 0])
                for total, n in zip(np.nansum(targets, axis=0).T, counts, strict=True)
            ]
        )
        self.rows_ = data.shape[1:-1]
        self.n_features_in_ = data.shape[1]
        return self

    def _trajectories(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if self.recording_ is not None:
            return np.repeat(self.mean_[None], len(self.recording_.read(X)), axis=0)
        ersp = read_ersp(X, self.context_, rows=self.rows_)
        return _LiveMean(self.mean_, self.context_).push(ersp)

    def _live(self, last: bool) -> "_LiveMean":
        if self.recording_ is not None:
            raise NotImplementedError("on EEG it has no clock. Put an ERSPTransformer before it.")
        return _LiveMean(self.mean_, self.context_)


class _LiveMean:
    def __init__(self, mean: np.ndarray, context: int) -> None:
        self._mean, self._context = mean, context
        self.reset()

    def reset(self) -> None:
        self._next_step = -self._context

    def push(self, columns: np.ndarray) -> np.ndarray:
        steps = np.arange(max(0, self._next_step), self._next_step + columns.shape[-1])
        self._next_step += columns.shape[-1]
        return np.repeat(self._mean.take(steps, axis=0, mode="clip")[None], len(columns), axis=0)


def _is_eeg(X: Any) -> bool:
    return is_epochs(X) or as_real_array(X).ndim != 4
