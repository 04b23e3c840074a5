"""See through pipelines, searches and frozen estimators to the steps that do the work."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .validation.channels import channel_key
from .validation.eeg import Recording, agree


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


def ends_frozen(model: Any) -> bool:
    """Whether the last step is inside a ``FrozenEstimator``."""
    if isinstance(model, Pipeline):
        return ends_frozen(model[-1])
    return isinstance(model, FrozenEstimator)


def fill_unset(estimator: Any, key: str, value: Any) -> Any:
    """Set each parameter called ``key`` that is None, at any depth. Frozen parts show none."""
    empty = [name for name, given in estimator.get_params().items() if given is None]
    unset = [name for name in empty if name.rpartition("__")[2] == key]
    if unset:
        estimator.set_params(**dict.fromkeys(unset, value))
    return estimator


def step_and_input(fitted: Any, kind: type, X: Any) -> tuple[Any, Any]:
    """The last step of ``kind``, and what the steps before it make of X."""
    steps = [step for _, step in steps_of(fitted)]
    places = [place for place, step in enumerate(steps) if isinstance(step, kind)]
    if not places:
        raise ValueError(f"Pass a fitted {kind.__name__}, or a Pipeline that holds one.")
    for step in steps[: places[-1]]:
        X = step.transform(X)
    return steps[places[-1]], X


def check_steps_agree(fitted: Any) -> None:
    """Refuse steps that were told different things of the same EEG.

    Steps hand on plain arrays, so no step can see this while it is fitted.
    """
    known: dict[str, tuple[str, Any]] = {}
    n_times = None
    for name, step in steps_of(fitted):
        if not isinstance(recording := getattr(step, "recording_", None), Recording):
            continue
        # Another length means that a step between has cropped or resampled.
        known, n_times = known if recording.n_times == n_times else {}, recording.n_times
        for fact, rate in ("sfreq", None), ("tmin", recording.sfreq or 1000):
            if (value := getattr(recording, fact)) is not None:
                earlier, expected = known.setdefault(fact, (name, value))
                remedy = f"Give each step the recording's {fact}, and fit again."
                agree(fact, expected, value, f"{earlier}, with", remedy, rate, f"{name} has")
        if recording.ch_names is not None:
            earlier, names = known.setdefault("ch_names", (name, recording.ch_names))
            keys = [[*map(channel_key, own)] for own in (names, recording.ch_names)]
            if keys[0] != keys[1] and sorted(keys[0]) == sorted(keys[1]):
                raise ValueError(
                    f"{name} names the channels in another order than {earlier}. Give it the "
                    "recording's info, and fit again."
                )


def channel_names(steps: list[Any], mask: np.ndarray) -> list[Any]:
    """The masked channels by the names that any of the steps knows, or else by index."""
    known = (getattr(getattr(step, "recording_", None), "ch_names", None) for step in steps)
    names = next((own for own in known if own and len(own) == len(mask)), range(len(mask)))
    return [names[index] for index in np.flatnonzero(mask)]
