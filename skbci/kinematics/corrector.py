"""Residual correction of decoded trajectories by soft actor-critic."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted

from skbci._core.estimator import Live, fitting
from skbci._core.folds import cv_rule, trial_folds
from skbci._core.modules import device_rule, draw_seed, prediction_device
from skbci._core.rules import checked
from skbci._core.signal.artefacts import clean_trials
from skbci._core.signal.stages import offline, stateless
from skbci._core.validation.handovers import read_decoded
from skbci._core.validation.targets import read_groups
from .base import CrossFittedRegressor
from .correction import rounds
from .correction.agents import has_velocity


@dataclass(eq=False, repr=False, kw_only=True)
class ResidualSACCorrector(rounds.CorrectionSettings, CrossFittedRegressor):
    """Add a learned residual to a decoder's trajectories, without seeing the EEG.

    At each step the agent sees the decoded velocity, fading means of it, its own previous
    output and the time. Its reward is minus the distance from the target, with each axis in its
    own standard deviations. One agent is trained without each internal fold and their mean is
    applied, on the axes where those folds show a lower error with no fall in the mean r.

    Parameters
    ----------
    use_time : bool
        False removes the clock and trains on trials joined at random offsets, for streams with
        no trial marks.
    action_scale : float or sequence of float
        The largest residual, for all axes or each, as a share of the training targets' range.
    max_updates : int
        Most updates, in rounds of 50. 0 leaves the linear correction alone.
    fallback : bool
        Leave an axis unchanged unless validation prefers the agents on it.
    cv : int or splitter
        Internal folds, and so agents.
    device : str
        "cpu" or "cuda".
    random_state : int, optional
        Seed.
    verbose : bool
        Show progress.

    Other Parameters
    ----------------
    history : int
        Number of fading means, with time constants from 2 steps to a trial. 0 is the paper's
        observation.
    init : {"linear", "zero"}
        Start the policy from a ridge regression on the same observation, or, as the paper does,
        from no correction.
    patience : int
        Updates without a better held-out score before training stops.
    actor_learning_rate, critic_learning_rate : float
        Adam's rates.
    hidden_size : int
        Units in each hidden layer.
    n_actor_layers, n_critic_layers : int
        Hidden layers.
    batch_size : int
        Transitions in an update, for each agent.
    discount : float
        Reward discount. A step's action hardly affects later rewards, so low values do well.
    target_smoothing : float
        How far the target critics move towards the critics at each update.

    Attributes
    ----------
    corrected_axes_ : ndarray of shape (n_axes,)
        Whether each axis is corrected.
    fell_back_ : bool
        Whether none is, so that trajectories pass through unchanged.
    n_updates_ : int
        SAC updates behind the checkpoint that was kept; 0 if none improved on the start.
    validation_ : dict
        Each axis's out-of-fold ``r`` and standardised ``rmse``, "decoded" and "corrected".
    curves_ : dict of ndarray
        Both measures before training and after each round.
    """

    cv: Any = checked(4, cv_rule(2, 20))
    device: str = checked("cpu", device_rule)

    def transform(self, X: Any) -> np.ndarray:
        """Correct trajectories.

        Parameters
        ----------
        X : array of shape (n_trials, n_steps, n_axes)
            Decoded trajectories of any length. With a clock, steps past the length seen in
            ``fit`` pass unchanged. So does a step that is 0 on every axis, which is how a decoder
            says that there is no signal.

        Returns
        -------
        ndarray of shape (n_trials, n_steps, n_axes)
            In the targets' unit.
        """
        check_is_fitted(self)
        return offline(self._live(True).stages, read_decoded(X, (self.n_features_in_,)), growth=4)

    def _trajectories(self, X: Any) -> np.ndarray:
        return self.transform(X)

    def _live(self, last: bool) -> Live:
        correction, device = self.correction_, prediction_device(self.device)
        stage = correction.stage(device) if correction else stateless(np.copy)
        return Live([stage], (0, self.n_features_in_))

    @fitting
    def _fit(self, X: Any, y: Any, subjects: Any) -> np.ndarray:
        settings = self._checked()
        decoded = read_decoded(X)
        targets = self._read_targets(y, len(decoded))
        read_decoded(decoded[:1], targets.shape[1:])
        if len(settings.action_scale) not in (1, targets.shape[2]):
            raise ValueError(
                f"action_scale must be one number, or one for each of the {targets.shape[2]} axes."
            )
        targets = _without_artefacts(targets, decoded)
        seed = draw_seed(self.random_state)
        folds = trial_folds(len(decoded), settings.cv, seed, read_groups(subjects, len(decoded)))
        device = torch.device(settings.device)
        trained = rounds.train_in_rounds(decoded, targets, folds, settings, seed, device)
        plain = rounds.Scores.of(targets, decoded)
        best, curve = rounds.train_to_plateau(trained, plain, settings, self._progress)

        self.corrected_axes_ = rounds.helped_axes(best.scores, plain) | (not settings.fallback)
        self.fell_back_, self.n_updates_ = not self.corrected_axes_.any(), best.n_updates
        self.correction_ = (
            None if self.fell_back_ else replace(best.correction, axes=self.corrected_axes_)
        )
        self.validation_ = {"decoded": plain._asdict(), "corrected": best.scores._asdict()}
        r, rmse = np.mean(curve, axis=2).T
        self.curves_ = {"valid_r": r, "valid_rmse": rmse}
        self.n_features_in_ = targets.shape[2]
        return np.where(self.corrected_axes_ & has_velocity(decoded), best.corrected, decoded)


def _without_artefacts(targets: np.ndarray, decoded: np.ndarray) -> np.ndarray:
    """Targets, marked missing where the decoder had no signal or its output ran wild."""
    centre = np.nanmedian(targets, axis=(0, 1))
    sizes = np.abs(decoded - np.median(decoded, axis=(0, 1))).mean(axis=1)
    # An axis may move in few of the trials, so what real movement reaches is never wild.
    real = np.quantile(np.nan_to_num(np.abs(targets - centre)).mean(axis=1), 0.9, axis=0)
    clean = clean_trials(sizes, real)
    taught = clean[:, None, None] & has_velocity(decoded)
    if np.isnan(targets[taught[..., 0]]).all():
        raise ValueError("X is 0 wherever y has a value, so there is nothing to correct.")
    return np.where(taught, targets, np.nan)
