"""The window agent's actor-critic network."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from skbci._core.layers import attend
from .episode import IS_WAITING, KEPT_MARGIN, N_OWN, SUPPORT
from .observation import PROGRESS, RELIABILITY
from .phases import Action
from .rule import DOUBT, TRUST, RuleDecider

_HIDDEN = 64
_N_HEADS = 4
_N_ACTIONS = 4
# Logits for a whole trial's evidence: sharp enough that exploration stays near the starting rule.
_SHARPNESS = 40.0
_UNLIKELY = -4.0


class HistoryEncoder(nn.Module):
    """Summarises the ``history`` windows before each window; zeros stand before the start."""

    def __init__(self, n_inputs: int, history: int, width: int, kind: str) -> None:
        super().__init__()
        self.history = history
        self.embed = nn.Linear(n_inputs, width)
        self.layer: nn.LSTM | nn.TransformerEncoderLayer
        if kind == "lstm":
            self.layer = nn.LSTM(width, width, batch_first=True)
        else:
            self.layer = nn.TransformerEncoderLayer(
                width, _N_HEADS, 2 * width, dropout=0.0, batch_first=True
            )

    def forward(self, padded: Tensor) -> Tensor:
        """``(n, history + n_windows, n_inputs)`` to ``(n, n_windows, width)``."""

        def recent(values: Tensor) -> Tensor:
            return values.unfold(1, self.history, 1).mT.flatten(0, 1)

        layer, embedded = self.layer, self.embed(padded[:, :-1])
        if isinstance(layer, nn.LSTM):
            return layer(recent(embedded))[0][:, -1].unflatten(0, (len(padded), -1))
        # The layer's own steps, but each window is projected once for all histories that hold it.
        attention = layer.self_attn
        projected = functional.linear(embedded, attention.in_proj_weight, attention.in_proj_bias)
        x = layer.norm1(recent(embedded) + attention.out_proj(attend(recent(projected), _N_HEADS)))
        x = layer.norm2(x + layer.linear2(layer.linear1(x).relu()))
        return x.mean(1).unflatten(0, (len(padded), -1))


class PolicyShape(NamedTuple):
    n_inputs: int
    history: int
    history_size: int
    history_encoder: str
    #: Whether the agent sees its own kept evidence and phase, besides the windows.
    sees_own_state: bool


class Policy(nn.Module):
    """Action logits and a value, from a small network plus a linear rule over the same inputs."""

    own_scale: Tensor

    def __init__(self, shape: PolicyShape) -> None:
        super().__init__()
        self.shape = shape
        n_inputs, history, width, kind, _ = shape
        # On cached features, this stands for unfreezing the end of the feature extractor.
        self.projection = nn.Parameter(torch.eye(n_inputs))
        self.encoder = HistoryEncoder(n_inputs, history, width, kind) if history else None
        self.from_windows = nn.Linear(n_inputs + (width if history else 0), _HIDDEN)
        self.from_own = nn.Linear(N_OWN, _HIDDEN, bias=False)
        self.heads = nn.Linear(_HIDDEN, _N_ACTIONS + 1)
        nn.init.zeros_(self.heads.weight)
        nn.init.zeros_(self.heads.bias)
        self.window_rule = nn.Linear(n_inputs, _N_ACTIONS)
        self.own_rule = nn.Linear(N_OWN, _N_ACTIONS, bias=False)
        for parameter in (*self.window_rule.parameters(), self.own_rule.weight):
            nn.init.zeros_(parameter)
        self.register_buffer("own_scale", torch.full((N_OWN,), float(shape.sees_own_state)))

    def set_margin_unit(self, margin: float, n_windows: int) -> None:
        """Measure the kept evidence against that of a whole trial of typical windows."""
        self.own_scale[KEPT_MARGIN] /= margin * n_windows
        self.own_scale[SUPPORT] /= margin

    @torch.no_grad()
    def start_from(self, start: RuleDecider) -> None:
        """Set the linear part so that the likeliest action is the rule's. Sustain's logit is 0."""
        weight, bias, own = self.window_rule.weight, self.window_rule.bias, self.own_rule.weight
        bias[Action.DISCARD] = bias[Action.ONSET] = _UNLIKELY
        own[Action.ONSET, IS_WAITING] = 1e-3 - _UNLIKELY
        if start.rule.discard:
            weight[Action.DISCARD, RELIABILITY] = -_SHARPNESS * DOUBT
            bias[Action.DISCARD] = _SHARPNESS * DOUBT * start.least_reliability
            weight[Action.OFFSET, RELIABILITY] = _SHARPNESS * TRUST
        own[Action.OFFSET, KEPT_MARGIN] = _SHARPNESS
        weight[Action.OFFSET, PROGRESS] = _SHARPNESS * start.rule.height / start.rule.deadline
        bias[Action.OFFSET] = -_SHARPNESS * start.rule.height

    def encode(self, observations: Tensor, earlier: Tensor | None = None) -> Tensor:
        """All that does not depend on the actions, for every window in one pass."""
        inputs = observations @ self.projection
        if self.encoder is not None:
            known = inputs if earlier is None else torch.cat([earlier @ self.projection, inputs], 1)
            n_missing = self.shape.history + inputs.shape[1] - known.shape[1]
            padded = functional.pad(known, (0, 0, n_missing, 0))
            inputs = torch.cat([inputs, self.encoder(padded)], dim=-1)
        return torch.cat([self.from_windows(inputs), self.window_rule(observations)], dim=-1)

    def forward(self, encoded: Tensor, own_state: Tensor, legal: Tensor) -> tuple[Tensor, Tensor]:
        own_state = own_state * self.own_scale
        outputs = self.heads(torch.tanh(encoded[..., :_HIDDEN] + self.from_own(own_state)))
        logits = outputs[..., : Action.OFFSET + 1] + encoded[..., _HIDDEN:]
        # Finite, so that an illegal action adds 0 to the entropy and not NaN.
        return torch.where(legal, logits + self.own_rule(own_state), -1e9), outputs[..., -1]
