"""TSE-RL: learn which windows of a trial to trust, and when to decide."""

from collections.abc import Mapping
from types import MappingProxyType, SimpleNamespace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from sklearn.base import TransformerMixin
from torch import Tensor

from .._base import fitting
from .._folds import Fold, trial_folds
from .._training import draw_seed, to_array
from .._validation.settings import Rule, count, flag, number, one_of, positive, several
from .._validation.targets import read_groups
from .agent import WindowAgent, train_agent
from .episode import final_proba, keep_all, kept_weights, last_read
from .first_stage import FirstStage
from .live import EQUAL_WEIGHTS
from .phases import Action
from .sliding import SlidingWindowClassifier, choose_trainer
from .weighting import weight_samples
from .windows import WindowOutputs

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


class TSEWindowSelector(TransformerMixin, SlidingWindowClassifier):
    """Choose sliding windows by reinforcement learning, and decide as early as they allow.

    An agent marks each window Discard, Onset, Sustain or Offset, in the order that a phase
    machine permits (Luo et al. 2026). The decision is the weighted mean of the kept windows'
    probabilities. The agent learns by PPO from out-of-fold outputs of the window classifier,
    and is used only if it beats the mean over all windows on trials that it did not learn from.

    Parameters
    ----------
    estimator : str, torch.nn.Module or classifier
        The window classifier, as in :class:`SlidingWindowClassifier`.
    sfreq : float, optional
        Sampling rate in Hz. Required unless X is Epochs or there is an ``info``.
    info : mne.Info, optional
        The rate and the channel names of an array, such as an earlier step hands on.
    band : "auto", (float, float) or None
        The causal band-pass, in Hz. "auto" is 8-32 Hz, except for EEG that is band-passed
        already and for a module or classifier of your own.
    window, stride : float
        Length of a window and time between windows, in seconds.
    history : int
        Earlier windows that the history encoder summarises; 0 for none.
    time_cost : float
        Accuracy (0 to 1) that you would give up to decide one second sooner.
    state : {"evidence", "features"}
        The agent sees class-symmetric summaries of the evidence, or the classifier's features.
    reward : {"decision", "published"}
        It is paid for the final decision less time, or window by window as in the paper.
    weights : (float, float, float)
        Weights of Onset, Sustain and Offset windows in the decision.
    mask : bool
        Enforce the phase machine. False is for ablations.
    history_encoder : {"transformer", "lstm"}
        The network that summarises earlier windows.
    history_size : int
        Width of that summary; a multiple of 4.
    init : {"rule", "random"}
        With the evidence state, start PPO from the best simple threshold rule, or from chance.
    n_steps, learning_rate : number or sequence of numbers
        Windows rolled out, and Adam's rate, in each stage of PPO. From the second stage on, a
        projection of the agent's input is trained too.
    fallback : bool
        Keep all windows unless validation prefers the agent.
    cv : int
        Internal folds: by person if ``fit`` gets ``subjects``, and otherwise by trial.
    device : str
        "cpu" or "cuda".
    random_state : int, optional
        Seed.
    verbose : bool
        Show progress.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    band_ : (float, float) or None
        The band-pass that is applied.
    fell_back_ : bool
        Whether all windows are used instead of the agent.
    validation_ : dict or None
        Out-of-fold ``accuracy`` and mean ``time`` of the "agent" and of "all_windows". ``fit``
        skips the validation if there is no fallback.
    curves_ : dict of ndarray
        The network's loss by epoch, and the agent's return by rollout.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"subjects": True}
    _rules: ClassVar[dict[str, Rule]] = {
        **SlidingWindowClassifier._rules,
        "history": count(0, 100),
        "time_cost": number(0),
        "state": one_of("evidence", "features"),
        "reward": one_of("decision", "published"),
        "weights": several(positive, 3),
        "mask": flag,
        "history_encoder": one_of("transformer", "lstm"),
        "history_size": count(4, 1024),
        "init": one_of("rule", "random"),
        "n_steps": several(count(0)),
        "learning_rate": several(positive),
        "fallback": flag,
        "cv": count(2, 100),
    }

    def __init__(
        self,
        estimator: Any = "auto",
        *,
        sfreq: float | None = None,
        info: Any = None,
        band: Any = "auto",
        window: float = 1.0,
        stride: float = 0.1,
        history: int = 5,
        time_cost: float = 0.02,
        state: str = "evidence",
        reward: str = "decision",
        weights: tuple[float, float, float] = EQUAL_WEIGHTS,
        mask: bool = True,
        history_encoder: str = "transformer",
        history_size: int = 16,
        init: str = "rule",
        n_steps: int | tuple[int, ...] = 10_000,
        learning_rate: float | tuple[float, ...] = 1e-3,
        fallback: bool = True,
        cv: int = 4,
        device: str = "cpu",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.sfreq = sfreq
        self.info = info
        self.band = band
        self.window = window
        self.stride = stride
        self.history = history
        self.time_cost = time_cost
        self.state = state
        self.reward = reward
        self.weights = weights
        self.mask = mask
        self.history_encoder = history_encoder
        self.history_size = history_size
        self.init = init
        self.n_steps = n_steps
        self.learning_rate = learning_rate
        self.fallback = fallback
        self.cv = cv
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, y: Any, subjects: Any = None) -> Self:
        """Train the window classifier, then the agent.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), or Epochs
            EEG in any unit.
        y : array-like of shape (n_trials,)
            Labels of any type.
        subjects : array-like of shape (n_trials,), optional
            Who each trial came from. MOABB passes it across subjects.

        Returns
        -------
        self
            The fitted selector.
        """
        self._fit(X, y, subjects, validate=False)
        return self

    @fitting
    def fit_transform(self, X: Any, y: Any = None, subjects: Any = None) -> np.ndarray:
        """Fit, and weight each trial by the choices of models that did not learn from it.

        Parameters
        ----------
        X, y, subjects
            As in :meth:`fit`.

        Returns
        -------
        ndarray of shape (n_trials, n_channels, n_times)
            As :meth:`transform`, but out of fold.
        """
        return self._weighted(*self._fit(X, y, subjects, validate=True))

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
        (proba, *_), actions = self._act(self._read(X))
        window_time = self._window_time(proba.shape[1])
        return Decision(
            to_array(actions),
            to_array(proba).astype(float),
            to_array(final_proba(proba, actions, self._action_weights())),
            window_time[to_array(last_read(actions))],
            window_time,
            self.classes_,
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
        return self._weighted(raw, self._act(raw)[1])

    def _fit(self, X: Any, y: Any, subjects: Any, validate: bool) -> tuple[np.ndarray, Tensor]:
        """Fit; return the trials and, if the agent was validated, their out-of-fold actions."""
        settings = self._settings()
        if len(settings.n_steps) != len(settings.learning_rate):
            raise ValueError("n_steps and learning_rate need one value each for every stage.")
        if settings.history_size % 4:
            raise ValueError("history_size must be a multiple of 4, the number of heads.")
        data = self._training_set(X, y, settings)
        raw, seed = data.raw, draw_seed(self.random_state)
        groups = read_groups(subjects, len(raw))
        folds = trial_folds(len(raw), settings.cv, seed, groups, data.codes)
        train = choose_trainer(settings.estimator, data, seed, self._progress)

        parts = []
        for index in self._progress.count("window classifier folds", len(folds)):
            seen, held_out = folds[index]
            stage = FirstStage(data.grid, data.conditioner, train(data.without_artefacts(seen)))
            parts.append(stage.outputs(raw, data.device, held_out, settings.state == "features"))
        order = np.argsort(np.concatenate([held_out for _, held_out in folds]))
        outputs = WindowOutputs.join(parts, dim=0).take(order)
        self._fit_stage(data, train)
        codes = torch.from_numpy(data.codes).to(data.device)
        folds = folds if validate or settings.fallback else []
        return raw, self._fit_agent(outputs, codes, folds, settings, seed)

    def _fit_agent(
        self,
        outputs: WindowOutputs,
        codes: Tensor,
        folds: list[Fold],
        settings: SimpleNamespace,
        seed: int,
    ) -> Tensor:
        """Validate the agent on ``folds``, if there are any, then train it on all trials."""
        all_windows = keep_all(outputs.usable)
        actions = all_windows.clone()
        for index in self._progress.count("agent folds", len(folds)) if folds else ():
            seen, held_out = folds[index]
            agent = train_agent(outputs.take(seen), codes[seen], settings, seed, self._progress)
            actions[held_out] = agent.act(outputs.take(held_out))

        def judge(taken: Tensor, weights: tuple[float, ...]) -> dict[str, float]:
            right = final_proba(outputs.proba, taken, weights).argmax(-1) == codes
            time = self._window_time(taken.shape[1])[to_array(last_read(taken))]
            return {"accuracy": float(to_array(right).mean()), "time": float(time.mean())}

        ours, plain = judge(actions, settings.weights), judge(all_windows, EQUAL_WEIGHTS)
        self.validation_ = {"agent": ours, "all_windows": plain} if folds else None
        gain = ours["accuracy"] - plain["accuracy"]
        gain += settings.time_cost * (plain["time"] - ours["time"])
        # A lead of a trial or two is luck, which matters where there are few.
        self.fell_back_ = bool(settings.fallback and gain <= 2 / len(codes))
        if not self.fell_back_:
            agent = train_agent(outputs, codes, settings, seed, self._progress)
        self.agent_ = None if self.fell_back_ else agent
        self.curves_ = {**self.curves_, "agent_return": agent.returns}
        return all_windows if self.fell_back_ else actions

    def _agent(self) -> WindowAgent | None:
        return self.agent_

    def _window_time(self, n_windows: int) -> np.ndarray:
        grid = self.stage_.grid
        return (grid.starts(n_windows) + grid.length) / (self.recording_.sfreq or 1.0)

    def _weighted(self, raw: np.ndarray, actions: Tensor) -> np.ndarray:
        weights = to_array(kept_weights(actions, self._action_weights()))
        return weight_samples(raw, weights, self.stage_.grid, self._guard())
