"""Quieter guides than a few dozen labels: beliefs about each trial's class, and imagined trials.

Stopping early can only be right or wrong where it disagrees with the final decision, and then by
about as much as that decision was sure. A label says the same, with the noise of a coin's toss.
"""

import torch
from torch import Tensor
from torch.nn import functional

from skbci.imagery.scores.outputs import WindowOutputs

# The correlation with the class that is expected of a decoder, and the trials that this is worth.
_USUAL_QUALITY, _GUESS_TRIALS = 0.6, 60
_IMAGINED_TRIALS = 600


def quality_of(proba: Tensor, codes: Tensor) -> float:
    """How final probabilities ``(n_trials, n_classes)`` correlate with the classes."""
    found = _standard(proba).gather(1, codes[:, None]).sum().item() / (proba.shape[1] - 1)
    return min(
        max((found + _GUESS_TRIALS * _USUAL_QUALITY) / (len(proba) + _GUESS_TRIALS), 0.1), 0.95
    )


def beliefs_from(proba: Tensor, quality: float) -> Tensor:
    """Each class's chance, were the final probabilities normal within each class."""
    return (quality / (1 - quality**2) * _standard(proba)).softmax(-1)


def expected_accuracy(beliefs: Tensor, proba: Tensor) -> Tensor:
    """``(..., n_trials)``, for decisions ``proba`` ``(..., n_trials, n_classes)``."""
    return beliefs.expand(proba.shape).gather(-1, proba.argmax(-1, keepdim=True))[..., 0]


def imagined_trials(
    outputs: WindowOutputs, codes: Tensor, seed: int
) -> tuple[WindowOutputs, Tensor]:
    """Normal paths with each class's mean and the real trials' covariance, and their classes."""
    n_classes, device = outputs.proba.shape[-1], codes.device
    real = torch.cat([outputs.proba, outputs.activity], dim=-1)
    members = functional.one_hot(codes, n_classes).T.float()
    means = torch.tensordot(members / members.sum(1, keepdim=True).clamp(min=1), real, 1)
    generator = torch.Generator(device).manual_seed(seed)
    mixing = torch.randn(_IMAGINED_TRIALS, len(real), generator=generator, device=device)
    present = codes.unique()
    drawn = present[torch.arange(_IMAGINED_TRIALS, device=device) % len(present)]
    paths = means[drawn] + torch.tensordot(mixing / len(real) ** 0.5, real - means[codes], 1)
    proba, activity = paths.tensor_split([n_classes], dim=-1)
    return WindowOutputs(proba, activity, proba[..., :0], torch.ones_like(proba[..., 0] > 0)), drawn


def _standard(proba: Tensor) -> Tensor:
    scores = proba.float() - 1 / proba.shape[1]
    return scores / (scores.square().mean().sqrt() + 1e-12) * (proba.shape[1] - 1) ** 0.5
