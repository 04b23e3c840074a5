"""Learn a decider from cached window outputs: a stopping rule, and the PPO agent that it starts."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from skbci._core.modules import Weights, new_module, restore_module, weights_of
from skbci._core.progress import Progress
from skbci._core.rules import checked, count, flag, number, one_of, positive, several
from skbci._core.signal.stages import Stage
from skbci.imagery.scores.outputs import WindowOutputs
from .deciders import EQUAL_WEIGHTS, ChoosingDecider, Decider
from .episode import Chooser
from .policy import Policy, PolicyShape
from .ppo import train_policy
from .rule import StoppingRule, best_rule
from .task import Task

_USUAL_STEPS = 10_000
_FOR_PPO_ALONE = "learning_rate", "state", "reward", "history", "history_encoder", "history_size"


def _init_rule(name: str, value: Any) -> Any:
    if not isinstance(value, StoppingRule):
        return one_of("rule", "random")(name, value)
    rules = number(0, 0.99), number(0), positive
    parts = zip(rules, value._fields, value, strict=True)
    return StoppingRule(*(rule(f"{name}.{part}", given) for rule, part, given in parts))


def _steps_rule(name: str, value: Any) -> Any:
    return value if isinstance(value, str) and value == "auto" else several(count(0))(name, value)


@dataclass(eq=False, repr=False, kw_only=True)
class AgentSettings:
    """See :class:`skbci.TSEWindowSelector`."""

    time_cost: float = checked(0.02, number(0))
    init: Any = checked("rule", _init_rule)
    n_steps: Any = checked("auto", _steps_rule)
    learning_rate: Any = checked(1e-3, several(positive))
    state: str = checked("evidence", one_of("evidence", "features"))
    reward: str = checked("decision", one_of("decision", "published"))
    weights: tuple[float, ...] = checked(EQUAL_WEIGHTS, several(positive, 3))
    mask: bool = checked(True, flag)
    history: int = checked(5, count(0, 100))
    history_encoder: str = checked("transformer", one_of("transformer", "lstm"))
    history_size: int = checked(16, count(4, 1024))

    def _settle(self, quick_first_stage: bool) -> None:
        """Resolve "auto". PPO would be most of a quick fit, so there it must be asked for."""
        if self.n_steps == "auto":
            usual = AgentSettings(learning_rate=(AgentSettings.learning_rate,))
            asked = any(getattr(self, name) != getattr(usual, name) for name in _FOR_PPO_ALONE)
            needed = asked or self.init == "random" or not quick_first_stage
            self.n_steps = (_USUAL_STEPS * needed,)
        if len(self.n_steps) != len(self.learning_rate):
            raise ValueError("n_steps and learning_rate need one value each for every stage.")
        if self.history_size % 4:
            raise ValueError("history_size must be a multiple of 4, the number of heads.")
        if isinstance(self.init, StoppingRule) and self.state != "evidence":
            raise ValueError("A StoppingRule as init reads the evidence. Set state='evidence'.")


@dataclass(frozen=True)
class Agent(ChoosingDecider):
    """A trained policy, as plain arrays. It takes its most likely action."""

    shape: PolicyShape
    weights: Weights

    def _choosing(self, device: torch.device) -> Stage:
        policy = restore_module(lambda: Policy(self.shape), self.weights, device)

        def prepare(observations: Tensor, earlier: Tensor | None) -> tuple[Chooser, Tensor]:
            encoded = policy.encode(observations, earlier)

            def choose(window: int, own_state: Tensor, legal: Tensor) -> Tensor:
                return policy(encoded[:, window], own_state, legal)[0].argmax(-1)

            known = observations if earlier is None else torch.cat([earlier, observations], 1)
            return choose, known[:, max(0, known.shape[1] - self.shape.history) :]

        return prepare


class Learned(NamedTuple):
    decider: Decider
    #: The rule that is the decider, or that started it.
    rule: StoppingRule | None
    #: PPO's mean return in each rollout.
    returns: np.ndarray


def learn_decider(
    outputs: WindowOutputs,
    codes: Tensor,
    settings: AgentSettings,
    stride: float,
    seed: int,
    progress: Progress,
) -> Learned:
    """From out-of-fold outputs of windows that are ``stride`` seconds apart."""
    cost, device = settings.time_cost * stride, outputs.proba.device
    task = Task(outputs, codes, settings.state, settings.weights, settings.mask, cost)
    evidence, start = settings.state == "evidence", None
    if evidence and settings.init != "random":
        start, task = best_rule(task, None if settings.init == "rule" else settings.init, seed)
        if not any(settings.n_steps):
            return Learned(start, start.rule, np.empty(0))
    history = settings.history, settings.history_size, settings.history_encoder
    shape = PolicyShape(task.observer.n_inputs, *history, sees_own_state=evidence)
    policy = new_module(lambda: Policy(shape), seed, device)
    policy.set_margin_unit(task.typical_margin, task.proba.shape[1])
    if start:
        policy.start_from(start)
    published = settings.reward == "published"
    returns = train_policy(
        policy,
        task,
        task.published_reward if published else task.decision_reward,
        stages=list(zip(settings.n_steps, settings.learning_rate, strict=True)),
        discount=0.99 if published else 1.0,
        generator=torch.Generator(device).manual_seed(seed),
        progress=progress,
    )
    agent = Agent(task.weights, task.observer, task.mask, shape, weights_of(policy))
    return Learned(agent, start.rule if start else None, returns)
