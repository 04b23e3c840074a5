"""A linear classifier in the tangent space of a filter bank's covariance matrices."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from skbci._core.modules import to_array, to_tensor
from skbci.imagery.scores.outputs import Reader, Scores, Span
from .learner import Learner
from .references import BandReferences
from .space import shares_of


@dataclass(frozen=True)
class CovarianceModel:
    """Read-outs of each window's tangent vectors, blended between the stages of a trial."""

    references: BandReferences
    #: The start, in samples, of the window at which each stage's weights apply alone.
    stages: np.ndarray
    coef: np.ndarray  # (n_stages, n_classes + 1, n_features); the last row reads out activity
    intercept: np.ndarray  # (n_stages, n_classes + 1)
    #: Adapting leaves it alone, so that the evidence keeps the scale that the decider knows.
    temperature: float
    #: None in a model from skbci 0.1.
    learner: Learner | None
    curves: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def lead(self) -> int:
        return self.references.kernels.shape[1] - 1

    def reader(self, device: torch.device) -> Reader:
        project = self.references.projector(device)
        coef, intercept = to_tensor(self.coef, device), to_tensor(self.intercept, device)

        def read(span: Span) -> Scores:
            vectors, powers = project(span.signal, span.starts)
            by_stage = (vectors.flatten(2) @ coef.flatten(0, 1).T).unflatten(-1, intercept.shape)
            shares = to_tensor(shares_of(span.origin + span.starts, self.stages), device)
            scores = ((by_stage + intercept) * shares[..., None]).sum(2)
            # Imagery shows as a fall in all power too, which the running gain hides.
            activity = scores[..., -1:] + span.loudness
            return scores[..., :-1].softmax(-1), activity, powers.flatten(2)

        return read

    def adapted(self, signal: Tensor, codes: Sequence[int | None]) -> Self:
        """After these conditioned trials, in order. They may end early."""
        learner = self.learner
        assert learner is not None
        tiles = learner.space.tiles
        tiles = tiles[tiles + self.references.length <= signal.shape[2]]
        vectors = to_array(self.references.projector(signal.device)(signal, tiles)[0])
        for by_tile, code in zip(learner.space.levelled(vectors), codes, strict=True):
            learner = learner.after(by_tile, code)
        coef, intercept = learner.readout(self.temperature)
        return replace(self, coef=coef, intercept=intercept, learner=learner)
