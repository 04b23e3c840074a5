"""Read and set the ``prior`` of an estimator's last step, through pipelines and searches."""

import os
from typing import Any

from sklearn import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from ._inputs import is_search


def prior_parameter(estimator: Any) -> str | None:
    """Its name for ``set_params``; None if the last step takes no prior, or is frozen."""
    if isinstance(estimator, FrozenEstimator):
        return None
    if isinstance(estimator, Pipeline):
        name, inner = estimator.steps[-1]
    elif is_search(estimator):
        name, inner = "estimator", estimator.estimator
    else:
        takes = hasattr(estimator, "get_params") and "prior" in estimator.get_params(deep=False)
        return "prior" if takes else None
    found = prior_parameter(inner)
    return found and f"{name}__{found}"


def given_prior(estimator: Any) -> Any:
    """The last step's. One in another place is refused: it would count as the person's own."""
    own, parameters = prior_parameter(estimator), estimator.get_params()
    for name, value in parameters.items():
        is_model = isinstance(value, FrozenEstimator | str | os.PathLike)
        if is_model and name != own and name.rpartition("__")[2] == "prior":
            raise ValueError(
                f"{name} is set, but only the last step's own prior can be compared with having "
                "none. Move it there, or use evaluate_imagery."
            )
    return parameters[own] if own else None


def with_prior(estimator: Any, prior: Any) -> Any:
    """A clone with that prior, if it takes one."""
    estimator, name = clone(estimator), prior_parameter(estimator)
    return estimator.set_params(**{name: prior}) if name else estimator


def without_search(estimator: Any) -> Any:
    """Each search replaced by its choice or, if it is not fitted, by its starting point."""
    if isinstance(estimator, Pipeline):
        steps = [(name, without_search(step)) for name, step in estimator.steps]
        return clone(estimator).set_params(steps=steps)
    if is_search(estimator) and not isinstance(estimator, FrozenEstimator):
        return without_search(getattr(estimator, "best_estimator_", estimator.estimator))
    return estimator
