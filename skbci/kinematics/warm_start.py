"""The linear part of the corrector's policy, fitted by ridge regression before SAC starts.

The best correction is mostly a gain on the decoder's recent output that varies through the
trial. A network needs many trials to find that product; here it is a few dozen weights.
"""

import torch
from torch import Tensor

from .environment import CLIP, CLOCK_RANGE

_KNOTS = 10
# In trials' worth of evidence for each weight.
_PENALTY = 0.5


def fit_linear(sensed: Tensor, needed: Tensor, timed: bool) -> Tensor:
    """Weights ``(n_agents, n_axes, n_knots, n_terms)`` for ``(n_agents, n, n_steps, ...)`` data."""
    _, _, n_steps, n_axes = needed.shape
    n_knots = max(1, min(_KNOTS, n_steps // 2)) if timed else 1
    terms = _terms(sensed, n_axes, timed) * ~needed.isnan()[..., None]
    knots = _knot_shares(sensed[0, 0], n_knots).double()
    by_step = torch.einsum("mntaj,mntak->mtajk", terms, terms).double()
    gram = torch.einsum("tp,tq,mtajk->mapjqk", knots, knots, by_step).flatten(4).flatten(2, 3)
    products = torch.einsum("mntaj,mnta->mtaj", terms, needed.nan_to_num()).double()
    moments = torch.einsum("tp,mtaj->mapj", knots, products)
    penalty = _PENALTY * n_steps / n_knots * torch.eye(gram.shape[-1], device=gram.device)
    return (
        torch.linalg.solve(gram + penalty, moments.flatten(2)[..., None])
        .view(moments.shape)
        .float()
    )


def with_linear(sensed: Tensor, decoded: Tensor, weights: Tensor, timed: bool) -> Tensor:
    """Append the linear estimate of the velocity to the senses, and then its residual."""
    _, n_axes, n_knots, _ = weights.shape
    by_step = torch.einsum("tp,mapj->mtaj", _knot_shares(sensed[0, 0], n_knots), weights)
    residual = (_terms(sensed, n_axes, timed) * by_step[:, None]).sum(-1)
    return torch.cat([sensed, (decoded + residual).clamp(-CLIP, CLIP), residual], dim=-1)


def _terms(sensed: Tensor, n_axes: int, timed: bool) -> Tensor:
    """Each axis's own decoded velocity and fading means, and a constant."""
    own = sensed[..., : sensed.shape[-1] - timed].unflatten(-1, (-1, n_axes)).mT
    return torch.cat([own, torch.ones_like(own[..., :1])], dim=-1)


def _knot_shares(sensed: Tensor, n_knots: int) -> Tensor:
    """``(n_steps, n_knots)``: weights are interpolated between evenly spaced times."""
    place = (sensed[:, -1:] / CLOCK_RANGE + 0.5) * (n_knots - 1)
    return (1 - (place - torch.arange(n_knots, device=sensed.device)).abs()).clamp(min=0)
