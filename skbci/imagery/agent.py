"""Train a window agent on cached window outputs, and let it act."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import torch
from torch import Tensor

from .._base import Progress
from .._training import Weights, new_module, restore_module, weights_of
from .episode import Walk, margin
from .observation import Observer
from .phases import Action
from .policy import Policy, PolicyShape
from .ppo import train_policy
from .rewards import decision_reward, published_reward
from .starting_rule import adopt_best_rule
from .windows import WindowOutputs

# The width of the reward's sigmoid, as a share of a typical trial's margin.
_SOFTNESS = 0.15
_TRIALS_PER_PASS = 512


@dataclass(frozen=True)
class WindowAgent:
    """A trained policy, as plain arrays."""

    observer: Observer
    shape: tuple[int, int, int, str, bool]
    weights: Weights
    action_weights: tuple[float, ...]
    mask: bool
    returns: np.ndarray

    def act(self, outputs: WindowOutputs) -> Tensor:
        """Actions ``(n_trials, n_windows)`` on whole trials."""
        actor = Actor(self, outputs.proba.device)
        blocks = []
        for block in zip(*(field.split(_TRIALS_PER_PASS) for field in outputs), strict=True):
            actor.reset()
            blocks.append(actor.push(WindowOutputs(*block)))
        return torch.cat(blocks)


class Actor:
    """Takes the agent's most likely action on windows as they come."""

    def __init__(self, agent: WindowAgent, device: torch.device) -> None:
        self._agent, self._device = agent, device
        self._policy = restore_module(
            lambda: Policy(PolicyShape(*agent.shape)), agent.weights, device
        )
        self.reset()

    def reset(self) -> None:
        self._describer = self._agent.observer.describer()
        self._walk = Walk(self._agent.action_weights, self._agent.mask, self._device)
        self._earlier: Tensor | None = None

    @torch.no_grad()
    def push(self, outputs: WindowOutputs) -> Tensor:
        policy = self._policy
        observations = self._agent.observer.observe(self._describer.push(outputs))
        n_trials, n_windows, n_inputs = observations.shape
        if self._earlier is None:
            self._earlier = observations.new_zeros(n_trials, policy.shape.history, n_inputs)
        encoded = policy.encode(observations, self._earlier)
        self._earlier = torch.cat([self._earlier, observations], dim=1)[:, n_windows:]
        unusable = ~outputs.usable

        def choose(window: int, own_state: Tensor, legal: Tensor) -> Tensor:
            best = policy(encoded[:, window], own_state, legal)[0].argmax(-1)
            return best.masked_fill(unusable[:, window], Action.DISCARD)

        return self._walk.advance(outputs.proba, choose).actions


def train_agent(
    outputs: WindowOutputs, codes: Tensor, settings: SimpleNamespace, seed: int, progress: Progress
) -> WindowAgent:
    """Train with ``TSEWindowSelector``'s settings on out-of-fold window outputs."""
    proba, device = outputs.proba, outputs.proba.device
    observer = Observer.learn(settings.state, outputs, codes)
    observations = observer.observe(observer.describer().push(outputs))
    evidence = settings.state == "evidence"
    shape = PolicyShape(
        observer.n_inputs,
        settings.history,
        settings.history_size,
        settings.history_encoder,
        sees_own_state=evidence,
    )
    policy = new_module(lambda: Policy(shape), seed, device)
    typical_margin = margin(proba.mean(1)).mean().item() + 1e-6
    policy.set_margin_unit(typical_margin, proba.shape[1])

    def new_walk() -> Walk:
        return Walk(settings.weights, settings.mask, device)

    def paid_for_decision(trials: Tensor, actions: Tensor) -> Tensor:
        return decision_reward(
            proba[trials],
            codes[trials],
            actions,
            weights=settings.weights,
            window_cost=settings.time_cost * settings.stride,
            softness=_SOFTNESS * typical_margin,
        )

    def paid_as_published(trials: Tensor, actions: Tensor) -> Tensor:
        return published_reward(proba[trials], codes[trials], actions, weights=settings.weights)

    if evidence and settings.init == "rule":
        adopt_best_rule(policy, observations, proba, new_walk, paid_for_decision)
    published = settings.reward == "published"
    returns = train_policy(
        policy,
        observations,
        proba,
        new_walk,
        paid_as_published if published else paid_for_decision,
        stages=list(zip(settings.n_steps, settings.learning_rate, strict=True)),
        discount=0.99 if published else 1.0,
        generator=torch.Generator(device).manual_seed(seed),
        progress=progress,
    )
    return WindowAgent(
        observer, (*shape,), weights_of(policy), settings.weights, settings.mask, returns
    )
