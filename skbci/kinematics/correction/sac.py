"""Soft actor-critic (Haarnoja et al. 2018), for several independent agents in one tensor.

Tensors are ``(n_agents, n_samples, ...)``. As in the paper's POMDP, the target velocity is part
of the state but not of the observation: the critics see it, and the actor never does. That
leaves the critics almost no noise to average out, which is why few updates suffice.
"""

import copy
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from skbci._core.rules import checked, count, number, positive

_LOG_STD_RANGE = (-5.0, 1.0)
# The temperature is steered to keep exploration at this share of the decoder's error.
_EXPLORATION = 0.25
_INITIAL_TEMPERATURE = 0.05
# The error decides the reward, so the critics get it louder than their other inputs.
_ERROR_GAIN = 4.0
_adam = partial(torch.optim.Adam, fused=True)


@dataclass(eq=False, repr=False, kw_only=True)
class SACSettings:
    """See :class:`skbci.ResidualSACCorrector`."""

    actor_learning_rate: float = checked(3e-3, positive)
    critic_learning_rate: float = checked(5e-3, positive)
    hidden_size: int = checked(48, count(1, 4096))
    n_actor_layers: int = checked(2, count(1, 16))
    n_critic_layers: int = checked(2, count(1, 16))
    batch_size: int = checked(128, count(1, 65_536))
    discount: float = checked(0.3, number(0, 1))
    target_smoothing: float = checked(0.05, number(0, 1, above=True))


class StackedMLP(nn.Module):
    """Independent ReLU networks, evaluated together by batched matrix products."""

    def __init__(self, n_networks: int, sizes: list[int]) -> None:
        super().__init__()
        self.layers = []
        for index, (n_in, n_out) in enumerate(itertools.pairwise(sizes)):
            weight = nn.Parameter(torch.empty(n_networks, n_in, n_out).uniform_(-1, 1) / n_in**0.5)
            bias = nn.Parameter(torch.empty(n_networks, 1, n_out).uniform_(-1, 1) / n_in**0.5)
            self.register_parameter(f"weight{index}", weight)
            self.register_parameter(f"bias{index}", bias)
            self.layers.append((weight, bias))

    def forward(self, x: Tensor) -> Tensor:
        for weight, bias in self.layers[:-1]:
            x = torch.baddbmm(bias, x, weight).relu_()
        weight, bias = self.layers[-1]
        return torch.baddbmm(bias, x, weight)


class Actor(nn.Module):
    """``action = scale * tanh(u)`` with Gaussian ``u``.

    The mean of ``u`` starts at the linear residual ``start``, and the network adds to it. It works
    in ``unit``, the decoder's typical error, so a generous scale does not make exploration wild.
    """

    scale: Tensor
    unit: Tensor

    def __init__(self, n_agents: int, sizes: list[int]) -> None:
        super().__init__()
        n_axes = sizes[-1]
        self.network = StackedMLP(n_agents, [*sizes[:-1], 2 * n_axes])
        weight, bias = self.network.layers[-1]
        nn.init.zeros_(weight)
        nn.init.zeros_(bias)
        nn.init.constant_(bias[..., n_axes:], math.log(2 * _EXPLORATION))
        self.register_buffer("scale", torch.ones(n_axes))
        self.register_buffer("unit", torch.ones(n_axes))

    def gaussian(self, observation: Tensor, start: Tensor) -> tuple[Tensor, Tensor]:
        """Mean and standard deviation of ``u``."""
        mean, log_std = self.network(observation).chunk(2, dim=-1)
        ratio = self.unit / self.scale
        std = ratio * log_std.clamp(*_LOG_STD_RANGE).exp()
        return (start / self.scale).addcmul(ratio, mean), std

    def forward(self, observation: Tensor, start: Tensor, noise: Tensor | None = None) -> Tensor:
        """The action for standard normal ``noise``, or without it the most central one."""
        mean, std = self.gaussian(observation, start)
        return self.scale * (mean if noise is None else mean.addcmul(std, noise)).tanh()

    def sample(self, observation: Tensor, start: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """An action and its log-density, the paper's equation 6."""
        mean, std = self.gaussian(observation, start)
        u = mean.addcmul(std, noise)
        log_normal = -0.5 * noise.square() - std.log() - 0.5 * math.log(2 * math.pi)
        # log(1 - tanh(u)^2), in a form that does not underflow
        log_slope = 2 * (math.log(2) - u - functional.softplus(-2 * u))
        log_density = (log_normal - log_slope - self.scale.log()).sum(-1, keepdim=True)
        return self.scale * u.tanh(), log_density


class Transitions(NamedTuple):
    """``needed`` is the residual that would hit the target, and NaN where that is missing."""

    observation: Tensor
    start: Tensor
    needed: Tensor
    action: Tensor
    reward: Tensor
    next_observation: Tensor
    next_start: Tensor
    next_needed: Tensor
    #: 0 on a trial's last step, and otherwise 1.
    continues: Tensor


class ReplayBuffer:
    """The latest transitions of each agent, side by side so that one lookup draws a batch."""

    def __init__(self, capacity: int, device: torch.device) -> None:
        self._capacity, self._rows = capacity, torch.empty(0, device=device)

    def add(self, transitions: Transitions) -> None:
        self._widths = [field.shape[-1] for field in transitions]
        rows = torch.cat([self._rows, torch.cat(transitions, dim=-1)], dim=1)
        self._rows = rows[:, -self._capacity :].contiguous()

    def sample(self, size: int, generator: torch.Generator) -> Transitions:
        rows = self._rows
        places = torch.randint(rows.shape[1], (size,), generator=generator, device=rows.device)
        return Transitions(*rows.index_select(1, places).split(self._widths, dim=-1))


def follower(slow: nn.Module, fast: nn.Module, share: float) -> Callable[[], Any]:
    """A call that moves one network's weights a ``share`` of the way to another's."""
    pairs = [(a, b.detach()) for a, b in zip(slow.parameters(), fast.parameters(), strict=True)]
    return lambda: [own.lerp_(other, share) for own, other in pairs]


class SoftActorCritic:
    """Twin critics with target copies, a learned temperature, and the update that trains them."""

    def __init__(
        self,
        actor: Actor,
        critics: StackedMLP,
        settings: SACSettings,
        generator: torch.Generator,
    ) -> None:
        self.actor, self.critics = actor, critics
        self.target_critics = copy.deepcopy(critics).requires_grad_(False)
        n_agents = len(actor.network.layers[0][0])
        self.log_temperature = actor.unit.new_full((n_agents, 1, 1), math.log(_INITIAL_TEMPERATURE))
        self.log_temperature.requires_grad_()
        spread = _EXPLORATION * actor.unit * (2 * math.pi * math.e) ** 0.5
        self._target_entropy = spread.log().sum()
        self._discount, self._generator = settings.discount, generator
        self._actor_parameters = [*actor.parameters(), self.log_temperature]
        self._actor_optimizer = _adam(self._actor_parameters, settings.actor_learning_rate)
        self._critic_optimizer = _adam(critics.parameters(), settings.critic_learning_rate)
        self._update_targets = follower(self.target_critics, critics, settings.target_smoothing)

    def noise(self, like: Tensor) -> Tensor:
        return torch.randn(like.shape, generator=self._generator, device=like.device)

    def update(self, batch: Transitions) -> None:
        temperature = self.log_temperature.detach().exp()
        with torch.no_grad():
            action, log_density = self.actor.sample(
                batch.next_observation, batch.next_start, self.noise(batch.action)
            )
            value = self._q(self.target_critics, batch.next_observation, batch.next_needed, action)
            # Entropy is counted from its target: in raw nats it would depend on the unit.
            soft_value = value.amin(1) - temperature * (log_density + self._target_entropy)
            target = batch.reward + self._discount * batch.continues * soft_value
        value = self._q(self.critics, batch.observation, batch.needed, batch.action)
        self._critic_optimizer.zero_grad()
        (value - target[:, None]).square().mean().backward()
        self._critic_optimizer.step()

        action, log_density = self.actor.sample(
            batch.observation, batch.start, self.noise(batch.action)
        )
        value = self._q(self.critics, batch.observation, batch.needed, action).amin(1)
        surplus = -(log_density.detach() + self._target_entropy)
        loss = (temperature * log_density - value + self.log_temperature * surplus).mean()
        self._actor_optimizer.zero_grad()
        loss.backward(inputs=self._actor_parameters)
        self._actor_optimizer.step()
        self._update_targets()

    def _q(
        self, critics: StackedMLP, observation: Tensor, needed: Tensor, action: Tensor
    ) -> Tensor:
        """Both critics' values, ``(n_agents, 2, n_samples, 1)``."""
        error = torch.where(needed.isnan(), 0, needed - action) / self.actor.unit
        state = torch.cat([observation, action / self.actor.unit, _ERROR_GAIN * error], dim=-1)
        return critics(state.repeat_interleave(2, dim=0)).unflatten(0, (-1, 2))
