"""Bring the contents of a format-1 file to today's format. Nothing else knows of format 1.

Each later change is switched off by a parameter or an array, so a model predicts as it did.
"""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import numpy as np

from ._storable import KIND

State = dict[str, Any]


def from_format_1(value: Any) -> Any:
    """Change a flattened model in place, and return it."""
    if type(value) in (dict, OrderedDict):
        for item in value.values():
            from_format_1(item)
        if (change := _CHANGES.get(value.get(KIND, ""))) is not None:
            change(value["state"])
    elif type(value) in (list, tuple):
        for item in value:
            from_format_1(item)
    return value


def _adding(**values: Any) -> Callable[[State], None]:
    return lambda state: state.update(values)


def _offset_rule(n_samples: int, least: float = 0.0) -> State:
    state = {"n_samples": n_samples, "least": least, "follows_from": None, "memory": 1.0}
    return {KIND: "offset_rule", "state": state}


def _classifier(state: State) -> None:
    state.update(info=None, band=None)
    if "stage_" in state:
        state["band_"] = None
        if (model := state["stage_"]["state"]["model"])[KIND] == "user_model":
            model["state"]["n_classes"] = len(state["classes_"])


def _aligner(state: State) -> None:
    state["info"] = None
    if "whitener_" in state:
        state["guard_"] = None


def _conditioner(state: State) -> None:
    state.update(offset=_offset_rule(state.pop("n_offset")), guard=None, sos=None, gain_rule=None)


def _spectrogram(state: State) -> None:
    causal = state["current_tap"] == len(state["bank"]) - 1
    n_freqs, zero = state["bank"].shape[2], state["clock"]["state"]["zero"]
    state.update(
        settled=np.full(n_freqs, int(causal)),
        fill=np.zeros_like(state["baseline"]),
        ahead=np.zeros(n_freqs, int),
        offset=_offset_rule(max(1, zero), 0.0 if causal else 5 * state["scale"]),
        guard=None,
        gain_rule=None,
    )


_CHANGES: dict[str, Callable[[State], None]] = {
    **dict.fromkeys(
        ["NeuralClassifier", "SlidingWindowClassifier", "TSEWindowSelector"], _classifier
    ),
    **dict.fromkeys(
        ["CausalBandpass", "ERSPTransformer", "RidgeVelocityRegressor"], _adding(info=None)
    ),
    "DomainAligner": _aligner,
    "recording": _adding(history=None, band=(0.0, np.inf), likeness=None, rows=None, repairs=False),
    "conditioner": _conditioner,
    "spectrogram": _spectrogram,
    "scaling": _adding(fill=None),
    "correction": _adding(last_step=None, keeps_rest=False),
}
