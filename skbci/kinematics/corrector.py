"""Residual correction of decoded trajectories by soft actor-critic."""

from collections.abc import Iterator
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._base import fitting
from .._folds import trial_folds
from .._training import device_rule, draw_seed, prediction_device
from .._validation.arrays import trial_blocks
from .._validation.artefacts import clean_trials
from .._validation.settings import Rule, count, flag, number, one_of, positive, several
from .._validation.stages import read_decoded
from .._validation.targets import read_groups
from .base import TrajectoryRegressor
from .correction import LiveCorrection, has_velocity
from .rounds import UPDATES_PER_ROUND, Checkpoint, Scores, train_in_rounds

# The share by which the error must fall. A smaller lead can come from choosing the checkpoint.
_MARGIN = 0.005


class ResidualSACCorrector(TransformerMixin, TrajectoryRegressor):
    """Add a learned residual to a decoder's trajectories, without seeing the EEG.

    At each step the agent sees the decoded velocity, fading means of it, its own previous
    output and the time. Its reward is minus the distance from the target, with each axis in its
    own standard deviations. One agent is trained without each internal fold and their mean is
    applied, on the axes where those folds show a lower error with no fall in the mean r.

    Parameters
    ----------
    action_scale : float or sequence of float
        The largest residual, for all axes or each, as a share of the training targets' range.
    history : int
        Number of fading means, with time constants from 2 steps to a trial. 0 is the paper's
        observation.
    use_time : bool
        False removes the clock and trains on trials joined at random offsets, for streams with
        no trial marks.
    init : {"linear", "zero"}
        Start the policy from a ridge regression on the same observation, or, as the paper does,
        from no correction.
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
    max_updates : int
        Most updates, in rounds of 50.
    patience : int
        Updates without a better held-out score before training stops.
    fallback : bool
        Leave an axis unchanged unless validation prefers the agents on it.
    cv : int
        Internal folds, and so agents.
    device : str
        "cpu" or "cuda".
    random_state : int, optional
        Seed.
    verbose : bool
        Show progress.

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

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"subjects": True}
    _rules: ClassVar[dict[str, Rule]] = {
        "action_scale": several(positive),
        "history": count(0, 64),
        "use_time": flag,
        "init": one_of("linear", "zero"),
        "actor_learning_rate": positive,
        "critic_learning_rate": positive,
        "hidden_size": count(1, 4096),
        "n_actor_layers": count(1, 16),
        "n_critic_layers": count(1, 16),
        "batch_size": count(1, 65_536),
        "discount": number(0, 1),
        "target_smoothing": number(0, 1, above=True),
        "max_updates": count(0),
        "patience": count(1),
        "fallback": flag,
        "cv": count(2, 20),
        "device": device_rule,
    }

    def __init__(
        self,
        *,
        action_scale: Any = 1.0,
        history: int = 3,
        use_time: bool = True,
        init: str = "linear",
        actor_learning_rate: float = 3e-3,
        critic_learning_rate: float = 5e-3,
        hidden_size: int = 48,
        n_actor_layers: int = 2,
        n_critic_layers: int = 2,
        batch_size: int = 128,
        discount: float = 0.3,
        target_smoothing: float = 0.05,
        max_updates: int = 2000,
        patience: int = 200,
        fallback: bool = True,
        cv: int = 4,
        device: str = "cpu",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.action_scale = action_scale
        self.history = history
        self.use_time = use_time
        self.init = init
        self.actor_learning_rate = actor_learning_rate
        self.critic_learning_rate = critic_learning_rate
        self.hidden_size = hidden_size
        self.n_actor_layers = n_actor_layers
        self.n_critic_layers = n_critic_layers
        self.batch_size = batch_size
        self.discount = discount
        self.target_smoothing = target_smoothing
        self.max_updates = max_updates
        self.patience = patience
        self.fallback = fallback
        self.cv = cv
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, y: Any, subjects: Any = None) -> Self:
        """Train the agents.

        Parameters
        ----------
        X : array of shape (n_trials, n_steps, n_axes)
            Decoded trajectories of trials that the decoder had not seen, or out of fold. In a
            ``Pipeline``, skbci's decoders see to that.
        y : array-like of shape (n_trials, n_steps, n_axes) or (n_trials, n_steps)
            Target trajectories, in the same unit; NaN is a missing sample.
        subjects : array-like of shape (n_trials,), optional
            Who each trial came from, so that internal folds split by person.

        Returns
        -------
        self
            The fitted corrector.
        """
        self._fit(X, y, subjects)
        return self

    @fitting
    def fit_transform(self, X: Any, y: Any = None, subjects: Any = None) -> np.ndarray:
        """Fit, and correct each trial with the agent that did not learn from it.

        Parameters
        ----------
        X, y, subjects
            As in :meth:`fit`.

        Returns
        -------
        ndarray of shape (n_trials, n_steps, n_axes)
            In the targets' unit.
        """
        return self._fit(X, y, subjects)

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
        decoded = read_decoded(X, (self.n_features_in_,))
        live, corrected = self._live(last=True), np.empty(decoded.shape)
        for block in trial_blocks(decoded, growth=4):
            live.reset()
            corrected[block] = live.push(decoded[block])
        return corrected

    def _trajectories(self, X: Any) -> np.ndarray:
        return self.transform(X)

    def _live(self, last: bool) -> LiveCorrection:
        return LiveCorrection(self.correction_, prediction_device(self.device))

    def _fit(self, X: Any, y: Any, subjects: Any) -> np.ndarray:
        settings = self._settings()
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
        rounds = train_in_rounds(decoded, targets, folds, settings, seed)
        start = next(rounds)
        plain = Scores.of(start.correction.senses, targets, decoded)
        best, curve = self._train_to_plateau(start, rounds, plain, settings)

        self.corrected_axes_ = _helped(best.scores, plain) | (not settings.fallback)
        self.fell_back_ = not self.corrected_axes_.any()
        self.correction_ = (
            None if self.fell_back_ else replace(best.correction, axes=self.corrected_axes_)
        )
        self.validation_ = {"decoded": plain._asdict(), "corrected": best.scores._asdict()}
        r, rmse = np.mean(curve, axis=2).T
        self.curves_ = {"valid_r": r, "valid_rmse": rmse}
        self.n_features_in_ = targets.shape[2]
        return np.where(self.corrected_axes_ & has_velocity(decoded), best.corrected, decoded)

    def _train_to_plateau(
        self,
        start: Checkpoint,
        rounds: Iterator[Checkpoint],
        plain: Scores,
        settings: SimpleNamespace,
    ) -> tuple[Checkpoint, list[Scores]]:
        def merits(scores: Scores) -> np.ndarray:
            """The gain that picks the checkpoint, and the error, which shows progress sooner."""
            gains = scores.r - plain.r + (plain.rmse - scores.rmse) / (plain.rmse + 1e-9)
            counted = gains * _helped(scores, plain) if settings.fallback else gains
            return np.array([counted.mean(), -scores.rmse.mean() / (plain.rmse.mean() + 1e-9)])

        best, curve, records, last_record = start, [start.scores], merits(start.scores), 0
        self.n_updates_ = 0
        n_rounds = -(-settings.max_updates // UPDATES_PER_ROUND)
        for index in self._progress.count("SAC rounds", n_rounds, stoppable=True):
            checkpoint, n_updates = next(rounds), (index + 1) * UPDATES_PER_ROUND
            curve.append(checkpoint.scores)
            latest = merits(checkpoint.scores)
            if latest[0] > merits(best.scores)[0]:
                best, self.n_updates_ = checkpoint, n_updates
            if (latest > records + _MARGIN).any():
                records, last_record = np.maximum(records, latest), n_updates
            elif n_updates - last_record >= settings.patience:
                break
        return best, curve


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


def _helped(corrected: Scores, decoded: Scores) -> np.ndarray:
    """The axes to correct: those whose error falls, less any that would bring the mean r down.

    r is judged over the axes together, because on one alone it is too noisy.
    """
    axes = corrected.rmse < (1 - _MARGIN) * decoded.rmse - 1e-6
    change = corrected.r - decoded.r
    for axis in np.argsort(change):
        if change[axes].sum() < 0:
            axes[axis] = False
    return axes
