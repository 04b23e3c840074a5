"""See through pipelines, searches and frozen estimators to the steps that do the work."""

from collections.abc import Iterator
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline


def steps_of(model: Any, name: str | None = None) -> Iterator[tuple[str, Any]]:
    """Each step in the order that data meets it, with a name for messages."""
    name = name or type(model).__name__
    if isinstance(model, FrozenEstimator):
        yield from steps_of(model.estimator, name)
    elif isinstance(model, Pipeline):
        for step_name, step in model.steps:
            if step not in (None, "passthrough"):
                yield from steps_of(step, f"Step {step_name!r} ({type(step).__name__})")
    elif hasattr(model, "best_estimator_"):
        yield from steps_of(model.best_estimator_, name)
    else:
        yield name, model


def step_and_input(fitted: Any, kind: type, X: Any) -> tuple[Any, Any]:
    """The last step of ``kind``, and what the steps before it make of X."""
    steps = [step for _, step in steps_of(fitted)]
    places = [place for place, step in enumerate(steps) if isinstance(step, kind)]
    if not places:
        raise ValueError(f"Pass a fitted {kind.__name__}, or a Pipeline that holds one.")
    for step in steps[: places[-1]]:
        X = step.transform(X)
    return steps[places[-1]], X
