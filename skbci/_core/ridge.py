"""Ridge regression from sums of products, which folds can share. Rows go to scikit-learn's."""

import torch
from torch import Tensor


def solve_ridge(gram: Tensor, moments: Tensor, penalties: Tensor) -> Tensor:
    """Weights ``(..., n_terms, n_outputs)`` from X'X, X'y and one penalty for each term."""
    return torch.cholesky_solve(moments, torch.linalg.cholesky(gram + penalties.diag_embed()))
