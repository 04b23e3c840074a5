"""The linear part of the corrector's policy, fitted by ridge regression before SAC starts.

The best correction is mostly a gain on the decoder's recent output that varies through the
trial. A network needs many trials to find that product; here it is a few dozen weights.
"""

import torch
from torch import Tensor

from skbci._core.ridge import solve_ridge
from .environment import Sensed, World

_KNOTS = 10
# In trials' worth of evidence for each weight.
_PENALTY = 0.5


def fit_linear(sensed: Sensed, needed: Tensor) -> Tensor:
    """Weights ``(n_agents, n_axes, n_knots, n_terms)`` for ``(n_agents, n, n_steps, ...)`` data."""
    n_steps, timed = needed.shape[2], sensed.time.shape[-1]
    n_knots = max(1, min(_KNOTS, n_steps // 2)) if timed else 1
    terms = _terms(sensed) * ~needed.isnan()[..., None]
    knots = _knot_shares(sensed, n_knots).double()
    by_step = torch.einsum("mntaj,mntak->mtajk", terms, terms).double()
    gram = torch.einsum("tp,tq,mtajk->mapjqk", knots, knots, by_step).flatten(4).flatten(2, 3)
    products = torch.einsum("mntaj,mnta->mtaj", terms, needed.nan_to_num()).double()
    moments = torch.einsum("tp,mtaj->mapj", knots, products)
    penalties = gram.new_full(gram.shape[-1:], _PENALTY * n_steps / n_knots)
    weights = solve_ridge(gram, moments.flatten(2)[..., None], penalties)
    return weights.reshape(moments.shape).float()


def with_linear(sensed: Sensed, decoded: Tensor, weights: Tensor) -> World:
    n_knots = weights.shape[2]
    by_step = torch.einsum("tp,mapj->mtaj", _knot_shares(sensed, n_knots), weights)
    return World.of(sensed, decoded, (_terms(sensed) * by_step[:, None]).sum(-1))


def _terms(sensed: Sensed) -> Tensor:
    """Each axis's own decoded velocity and fading means, and a constant."""
    own = sensed.traces.mT
    return torch.cat([own, torch.ones_like(own[..., :1])], dim=-1)


def _knot_shares(sensed: Sensed, n_knots: int) -> Tensor:
    """``(n_steps, n_knots)``: weights are interpolated between evenly spaced times."""
    place = sensed.time[0, 0].sum(-1, keepdim=True) * (n_knots - 1)
    return (1 - (place - torch.arange(n_knots, device=place.device)).abs()).clamp(min=0)
