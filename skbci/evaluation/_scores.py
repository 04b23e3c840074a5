"""Score a fitted classifier on later trials, as it is or while it adapts to them."""

import copy
import inspect
import warnings
from typing import Any

import numpy as np

from skbci._core.pipelines import step_and_input, steps_of
from skbci.imagery import Decision, TSEWindowSelector
from ._decisions import decision_report

ADAPTATIONS = "none", "unlabelled", "feedback"


def last_step(model: Any) -> Any:
    *_, (_, last) = steps_of(model)
    return last


def scores(fitted: Any, X: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """The accuracy and, for a selector, the rest of its report."""
    if not isinstance(last_step(fitted), TSEWindowSelector):
        # A search's own score would be whatever it was tuned for.
        return {"accuracy": getattr(fitted, "best_estimator_", fitted).score(X, y)}
    selector, seen = step_and_input(fitted, TSEWindowSelector, X)
    return _report(selector, selector.decide(seen), y)


def can_adapt(fitted: Any, adaptation: str) -> bool:
    """Whether the last step has an ``adapt`` that takes the trials alone, or their labels too."""
    if adaptation == "none":
        return True
    if not callable(adapt := getattr(last_step(fitted), "adapt", None)):
        return False
    try:
        inspect.signature(adapt).bind(*(("X", "y") if adaptation == "feedback" else ("X",)))
    except TypeError:
        return False
    return True


def adapting_scores(fitted: Any, X: np.ndarray, y: np.ndarray, feedback: bool) -> dict[str, float]:
    """As ``scores``, for a copy of the last step that adapts to each trial once it has answered."""
    model, answers = copy.deepcopy(last_step(fitted)), []
    selects = isinstance(model, TSEWindowSelector)
    for index in range(len(X)):
        _, trial = step_and_input(fitted, object, X[index : index + 1])
        label = y[index : index + 1]
        answers.append(model.decide(trial) if selects else model.score(trial, label))
        with warnings.catch_warnings():
            # Passing over a spoiled trial is part of what is scored.
            warnings.filterwarnings("ignore", "adapt left the model as it was")
            model.adapt(*((trial, label) if feedback else (trial,)))
    if not selects:
        return {"accuracy": float(np.mean(answers))}
    by_trial = "actions", "window_proba", "proba", "time"
    joined = {name: np.concatenate([getattr(own, name) for own in answers]) for name in by_trial}
    return _report(model, answers[0]._replace(**joined), y)


def _report(selector: TSEWindowSelector, decision: Decision, y: np.ndarray) -> dict[str, float]:
    return {**decision_report(decision, y), "fell_back": float(selector.fell_back_)}
