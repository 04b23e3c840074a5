"""TSE-RL: learn which windows of a trial to trust, and when to decide."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from sklearn.base import TransformerMixin
from torch import Tensor

from skbci._core.estimator import fitting
from skbci._core.folds import Fold, cross_fit, cv_rule, trial_folds
from skbci._core.modules import draw_seed, to_array
from skbci._core.rules import checked, flag
from skbci._core.signal.stages import take
from skbci._core.validation.targets import read_weights
from .base import Given
from .decision.agent import AgentSettings, Learned, learn_decider
from .decision.beliefs import beliefs_from, expected_accuracy, quality_of
from .decision.deciders import ALL_WINDOWS, EQUAL_WEIGHTS, Decider
from .decision.episode import final_proba, kept_weights, last_read
from .decision.phases import Action
from .filter_bank import FilterBankClassifier
from .frames.training_set import TrainingSet
from .frames.weighting import weight_samples
from .scores.bank.training import BankTrainer
from .scores.first_stage import FirstStage
from .scores.outputs import Trainer, WindowOutputs
from .sliding import SlidingWindowClassifier

#: The agent of Luo et al. 2026: ``TSEWindowSelector("eegnet", **PUBLISHED_RECIPE)``.
PUBLISHED_RECIPE: Mapping[str, Any] = MappingProxyType(
    {
        "state": "features",
        "reward": "published",
        "weights": (1.5, 1.0, 0.8),
        "history_size": 64,
        "init": "random",
        "n_steps": (40_000, 20_000),
        "learning_rate": (3e-4, 3e-5),
        "time_cost": 0.0,
        "fallback": False,
    }
)


class Decision(NamedTuple):
    """How :class:`TSEWindowSelector` decided each trial."""

    #: (n_trials, n_windows) values of :class:`~skbci.imagery.Action`; -1 after the decision.
    actions: np.ndarray
    #: (n_trials, n_windows, n_classes) each window's own probabilities, unread windows too.
    window_proba: np.ndarray
    #: (n_trials, n_classes) the decision's probabilities.
    proba: np.ndarray
    #: (n_trials,) seconds from the epoch's first sample to the end of the last window read.
    time: np.ndarray
    #: (n_windows,) seconds from the epoch's first sample to the end of each window.
    window_time: np.ndarray
    #: (n_classes,) the labels, in the order of the probabilities.
    classes: np.ndarray

    @property
    def decided(self) -> np.ndarray:
        """(n_trials,) False where there is no command, because no window had a usable signal."""
        return (self.actions > Action.DISCARD).any(axis=1) | (np.ptp(self.proba, axis=1) > 0)


@dataclass(eq=False, repr=False, kw_only=True)
class TSEWindowSelector(AgentSettings, TransformerMixin, SlidingWindowClassifier):
    """Choose sliding windows by reinforcement learning, and decide as early as they allow.

    An agent marks each window Discard, Onset, Sustain or Offset, in the order that a phase
    machine permits (Luo et al. 2026). The decision is the weighted mean of the kept windows'
    probabilities. The agent is a stopping rule, which PPO can refine, learnt from out-of-fold
    outputs of the window classifier. It is used unless the mean over all windows does better on
    trials that it did not learn from.

    Parameters
    ----------
    estimator : str, torch.nn.Module or classifier
        The window classifier, as in :class:`SlidingWindowClassifier`.
    prior : FrozenEstimator or path, optional
        A classifier fitted on other people or days, or the file that :func:`skbci.save` made of
        it. ``fit`` then needs few labels or none. Both need the filter bank and the same classes.
        Channels are matched by name, or by position if either has no names.
    sfreq : float, optional
        Sampling rate in Hz. Required unless X is Epochs or there is an ``info``.
    info : mne.Info, optional
        The rate and the channel names of an array, such as an earlier step hands on.
    band : "auto", (float, float) or None
        The causal band-pass, in Hz. "auto" is 8-32 Hz, except for EEG that is band-passed
        already and for a module or classifier of your own.
    window, stride : float
        Length of a window and time between windows, in seconds.
    time_cost : float
        Accuracy (0 to 1) that you would give up to decide one second sooner.
    fallback : bool
        Keep all windows if the time that the agent saves is not worth the accuracy that it loses.
    cv : int or splitter
        Internal folds: by person if ``fit`` gets ``subjects``, and otherwise by trial.
    device : str
        "cpu" or "cuda".
    random_state : int, optional
        Seed.
    verbose : bool
        Show progress.

    Other Parameters
    ----------------
    init : {"rule", "random"} or StoppingRule
        With the evidence state, start PPO from the best stopping rule, from chance, or from yours.
    n_steps : "auto", int or sequence of int
        Windows rolled out in each stage of PPO. From the second stage on, a projection of the
        agent's input is trained too. With 0, the rule decides alone. "auto" is 0 with the filter
        bank, and 10,000 with another window classifier or once a setting of PPO's is changed.
    learning_rate : float or sequence of float
        Adam's rate in each stage.
    state : {"evidence", "features"}
        The agent sees class-symmetric summaries of the evidence, or the classifier's features.
    reward : {"decision", "published"}
        It is paid for the final decision less time, or window by window as in the paper.
    weights : (float, float, float)
        Weights of Onset, Sustain and Offset windows in the decision.
    mask : bool
        Enforce the phase machine. False is for ablations.
    history : int
        Earlier windows that the history encoder summarises; 0 for none.
    history_encoder : {"transformer", "lstm"}
        The network that does so.
    history_size : int
        Width of that summary; a multiple of 4.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    band_ : (float, float) or None
        The band-pass that is applied.
    fell_back_ : bool
        Whether all windows are used instead of the agent.
    rule_ : StoppingRule or None
        The rule that decides, or that the agent started from.
    validation_ : dict or None
        Out-of-fold ``accuracy`` and mean ``time`` of the "agent" and of "all_windows". ``fit``
        skips the validation if there is no fallback. With a prior and fewer than 30 labels, the
        figures are those of the prior's trials.
    curves_ : dict of ndarray
        The network's loss by epoch, and PPO's return by rollout.
    """

    fallback: bool = checked(True, flag)
    cv: Any = checked(4, cv_rule(2, 100))

    @fitting
    def fit_transform(
        self,
        X: Any,
        y: Any = None,
        subjects: Any = None,
        days: Any = None,
        sample_weight: Any = None,
    ) -> np.ndarray:
        """Fit, and weight each trial by the choices of models that did not learn from it.

        Parameters
        ----------
        X, y, subjects, days, sample_weight
            As in :meth:`fit`.

        Returns
        -------
        ndarray of shape (n_trials, n_channels, n_times)
            As :meth:`transform`, but out of fold.
        """
        held_out = self._fit(X, Given(y, subjects, days, sample_weight), validate=True)
        raw = self._read(X)
        if held_out is not None and len(held_out) == len(raw):
            return self._weighted(raw, held_out)
        # The decider has not learnt from the trials that are missing there.
        actions = torch.from_numpy(self._decide(raw)[1])
        if held_out is not None:
            actions[torch.from_numpy(read_weights(sample_weight, len(raw)) > 0)] = held_out.cpu()
        return self._weighted(raw, actions)

    def decide(self, X: Any) -> Decision:
        """Read each trial window by window until the agent decides.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), or Epochs
            EEG, in the unit used in ``fit``.

        Returns
        -------
        Decision
            Actions and probabilities by window; probabilities and seconds by trial.
        """
        window_proba, actions, proba, _ = self._decide(self._read(X))
        window_time = self._window_time(actions.shape[1])
        time = window_time[last_read(actions)]
        return Decision(
            actions, window_proba.astype(float), proba, time, window_time, self.classes_
        )

    def transform(self, X: Any) -> np.ndarray:
        """Weight each sample by the kept windows that cover it. This is not causal.

        The covariance of the result is the weighted mean of the kept windows' covariances, so
        CSP, a Riemannian model or a network can follow in a ``Pipeline``.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), or Epochs
            EEG, in the unit used in ``fit``.

        Returns
        -------
        ndarray of shape (n_trials, n_channels, n_times)
            In X's unit and band, with lost channels rebuilt; zero where no kept window lies.
        """
        raw = self._read(X)
        return self._weighted(raw, torch.from_numpy(self._decide(raw)[1]))

    def _fit(self, X: Any, given: Given, validate: bool = False) -> Tensor | None:
        """Fit, and return the out-of-fold actions if the decider learnt from these trials."""
        settings, seed = self._checked(), draw_seed(self.random_state)
        settings._settle(isinstance(settings._inner, FilterBankClassifier))
        data = self._training_set(X, given, settings)
        trainer, trials = settings._trainer(data, seed, self._progress), np.arange(len(data.raw))
        borrows = isinstance(trainer, BankTrainer) and trainer.borrows_paths
        if borrows:
            outputs, codes = self._borrowed_outputs(data, trainer, settings)
            folds = trial_folds(len(codes), 2, seed)
        else:
            folds, codes = (
                trial_folds(len(trials), settings.cv, seed, data.groups, data.codes),
                data.codes,
            )
            outputs = self._held_out_outputs(data, trainer, folds, settings)
        folds = folds if validate or settings.fallback else []
        actions = self._fit_decider(
            outputs, torch.tensor(codes).to(data.device), folds, settings, seed
        )
        return None if borrows else actions

    def _held_out_outputs(
        self, data: TrainingSet, trainer: Trainer, folds: list[Fold], settings: Self
    ) -> WindowOutputs:
        """Fit the first stage, and give each trial's outputs from a model that did not see it."""
        trials, with_features = np.arange(len(data.raw)), settings.state == "features"
        if isinstance(trainer, BankTrainer) and not with_features:
            clean = [(data.without_artefacts(seen), held_out) for seen, held_out in folds]
            model, scores = trainer.with_held_out(data.without_artefacts(trials), clean)
            self._keep(FirstStage(data.conditioner, data.windows, (model,)))
            return trainer.outputs(model, scores, data.usable)

        def score(seen: np.ndarray, held_out: np.ndarray) -> WindowOutputs:
            stage = FirstStage.train(data, trainer, seen)
            return stage.outputs(data.raw, data.device, held_out, with_features)

        outputs = cross_fit(score, folds, self._progress, "window classifier folds")
        self._keep(FirstStage.train(data, trainer, trials))
        return outputs

    def _borrowed_outputs(
        self, data: TrainingSet, trainer: Any, settings: Self
    ) -> tuple[WindowOutputs, np.ndarray]:
        """Fit the first stage, and give the outputs and classes of its prior's held-out trials."""
        if settings.state == "features":
            raise ValueError(
                "With so few labels the agent learns from the prior's trials, whose features are "
                "not kept. Set state='evidence', or pass more labelled trials."
            )
        self._keep(FirstStage.train(data, trainer, np.arange(len(data.raw))))
        model: Any = self.stage_.models[0]
        paths = model.learner.paths
        usable = np.ones((len(paths.codes), len(data.starts)), bool)
        return trainer.outputs(model, paths.scores, usable), paths.codes

    def _fit_decider(
        self, outputs: WindowOutputs, codes: Tensor, folds: list[Fold], settings: Self, seed: int
    ) -> Tensor:
        """Validate the agent on ``folds``, if there are any, then train it on all trials."""
        learned: list[Learned] = []

        def learn(trials: Any) -> Decider:
            given = take(outputs, trials), codes[trials], settings, settings.stride
            learned.append(learn_decider(*given, seed, self._progress))
            return learned[-1].decider

        def act(seen: np.ndarray, held_out: np.ndarray) -> Tensor:
            return learn(seen).act(take(outputs, held_out))

        def judge(taken: Tensor, weights: tuple[float, ...]) -> dict[str, float]:
            right = final_proba(outputs.proba, taken, weights).argmax(-1) == codes
            time = self._window_time(taken.shape[1])[to_array(last_read(taken))]
            return {"accuracy": float(to_array(right).mean()), "time": float(time.mean())}

        all_windows = ALL_WINDOWS.act(outputs)
        actions = cross_fit(act, folds, self._progress, "agent folds") if folds else all_windows
        ours, plain = judge(actions, settings.weights), judge(all_windows, EQUAL_WEIGHTS)
        self.validation_ = {"agent": ours, "all_windows": plain} if folds else None
        saving = settings.time_cost * (plain["time"] - ours["time"])
        final, early = outputs.proba.mean(1), final_proba(outputs.proba, actions, settings.weights)
        beliefs = beliefs_from(final, quality_of(final, codes))
        loss = (expected_accuracy(beliefs, final) - expected_accuracy(beliefs, early)).mean()
        # Beliefs measure a loss well but cannot show a gain. By the labels, a trial or two is luck.
        leads = saving > loss or ours["accuracy"] - plain["accuracy"] + saving > 2 / len(codes)
        self.fell_back_ = bool(settings.fallback and not leads)
        self.decider_ = ALL_WINDOWS if self.fell_back_ else learn(slice(None))
        self.rule_ = None if self.fell_back_ else learned[-1].rule
        self.curves_ = {**self.curves_, "agent_return": learned[-1].returns}
        return all_windows if self.fell_back_ else actions

    def _window_time(self, n_windows: int) -> np.ndarray:
        windows = self.stage_.windows
        return (windows.starts(n_windows) + windows.length) / self.recording_.rate

    def _weighted(self, raw: np.ndarray, actions: Tensor) -> np.ndarray:
        weights = to_array(kept_weights(actions, self.decider_.action_weights))
        return weight_samples(raw, weights, self.stage_.windows, self.recording_.guard)
