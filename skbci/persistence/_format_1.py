"""Bring the contents of a format-1 file to format 2. Nothing else knows of format 1.

That stored each object as its attributes. Each later change of behaviour is switched off by a
parameter or an array, so a model predicts as it did.
"""

import inspect
from typing import Any

import numpy as np

from ._layout import LAYOUTS
from ._values import KIND

State = dict[str, Any]

_CLASSIFIERS = "NeuralClassifier", "SlidingWindowClassifier", "TSEWindowSelector"
# Kinds that are neither an estimator, whose name has a capital, nor a part of one.
_STILL_THE_SAME = None, "pipeline", "frozen", "module", "tensor"
_RENAMED = {"window_grid": "windows", "tangent_space": "bands", "covariance_model": "readout"}
_RENAMED |= {"network_model": "network", "window_agent": "agent", "cnn_lstm_model": "cnn_lstm"}
# Tuples whose items now have names.
_POLICY = "n_inputs history history_size history_encoder sees_own_state"
_LAYERS = "n_channels n_freqs width n_axes filters lstm_sizes dropout linear_path"
_SHAPES = {"agent": ("policy", _POLICY), "cnn_lstm": ("layers", _LAYERS)}
_ADDED: dict[str, State] = {
    "fitted": {"band": None, "rule": None, "spectrum": None},
    "recording": {"band": (0.0, np.inf), "rows": None},
    "conditioner": {"sos": None},
    "windows": {"first": 0.5},
    "readout": {"temperature": 1.0},
    "network": {"arguments": {}},
    "scaling": {"fill": None},
    # The weights themselves were halved.
    "cnn_lstm": {"share": 1.0},
    "correction": {"last_step": None, "keeps_rest": False},
}


def from_format_1(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(from_format_1, value))
    if type(value) is not dict:
        return value
    if (kind := value.get(KIND)) in _STILL_THE_SAME:
        return {key: from_format_1(item) for key, item in value.items()}
    state = {key: item for key, item in value["state"].items() if not key.startswith("_")}
    given = {key: from_format_1(state[key]) for key in state if not key.endswith("_")}
    own = {key[:-1]: state[key] for key in state if key.endswith("_")}
    fitted = _stored("fitted", own) if own else {}
    if kind in _CLASSIFIERS:
        given["band"] = None
        fitted |= _of_classifier(fitted) if own else {}
    if kind == "ERSPTransformer" and own:
        fitted |= _of_ersp(fitted)
    # Users could set attributes of their own, and those were stored too.
    known = inspect.signature(LAYOUTS[kind].kind).parameters
    extras = {key: given.pop(key) for key in list(given) if key not in known}
    return {KIND: kind, "parameters": given, "fitted": fitted or None, "extras": extras}


def _stored(part: str, state: State) -> State:
    """An object's values by their flat names, with those of the objects that it holds."""
    stored = _named(part, _ADDED.get(part, {}))
    if part in _SHAPES:
        name, keys = _SHAPES[part]
        stored |= _named(name, dict(zip(keys.split(), state["shape"], strict=True)))
    for key, value in state.items():
        for item in value if key == "members" else [value]:
            kind: Any = item.get(KIND) if type(item) is dict else None
            if kind not in _STILL_THE_SAME and kind.islower():
                stored |= _stored(_RENAMED.get(kind, kind), item["state"])
            else:
                stored[f"{part}.{key}"] = from_format_1(item)
    return stored


def _named(part: str, values: State) -> State:
    return {f"{part}.{key}": value for key, value in values.items()}


def _offset(n_samples: int, least: float = 0.0) -> State:
    rule = {"n_samples": n_samples, "least": least, "follows_from": None, "memory": 1.0}
    return _named("offset", rule)


def _of_classifier(old: State) -> State:
    new = _offset(old["conditioner.n_offset"]) | {"all_windows.action_weights": (1.0, 1.0, 1.0)}
    new |= _named("seen", dict.fromkeys(["fitted", "adapted"], np.empty(0, np.uint64)))
    if "user_model.classifier" in old:
        new["user_model.n_classes"] = len(old["fitted.classes"])
    return new


def _of_ersp(old: State) -> State:
    (n_taps, _, n_freqs), tap = old["spectrogram.bank"].shape, old["spectrogram.current_tap"]
    zero, slack, causal = old["step_clock.zero"], old["step_clock.slack"], tap == n_taps - 1
    early = min(slack, 0) * causal
    steps = {"hop": old["step_clock.step"], "first": zero + early, "delay": 1 + slack - early}
    steps |= {"lead": tap, "context": old["spectrogram.context"]}
    # Nothing stood in for a column past the epoch's end.
    edges = {"settled": np.full(n_freqs, int(causal)), "ahead": np.full(n_freqs, -1)}
    edges["fill"] = np.zeros_like(old["spectrogram.baseline"])
    offset = _offset(max(1, zero), 0.0 if causal else 5 * old["spectrogram.scale"])
    return _named("steps", steps) | _named("spectrogram", edges) | offset
