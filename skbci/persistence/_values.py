"""Turn models into trees of plain values and back."""

import importlib
from collections import OrderedDict
from pathlib import PurePath
from typing import Any

import mne
import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from torch import nn

from skbci.imagery.decision.rule import StoppingRule
from ._layout import LAYOUTS

KIND = "skbci_kind"


def _is_ours(value: Any) -> bool:
    return any(type(value) is layout.kind for layout in LAYOUTS.values())


def flatten(value: Any) -> Any:
    """Replace skbci's and torch's objects by tagged dicts; skops stores the rest."""
    kind = type(value)
    if _is_ours(value):
        # Callbacks belong to the program that fitted a model, not to the model.
        given = {key: own for key, own in value.get_params(False).items() if key != "callbacks"}
        fitted = LAYOUTS[kind.__name__].write(value) if value.__sklearn_is_fitted__() else None
        return {KIND: kind.__name__, "parameters": flatten(given), "fitted": flatten(fitted)}
    if kind is StoppingRule:
        return {KIND: "stopping_rule", "numbers": value._asdict()}
    if kind is Pipeline:
        steps = flatten(list(value.steps))
        return {KIND: "pipeline", "steps": steps, "transform_input": value.transform_input}
    if kind is FrozenEstimator:
        return {KIND: "frozen", "estimator": flatten(value.estimator)}
    if kind is mne.Info:
        # Only what the estimators read: the rest can name the person who was recorded.
        facts = {key: value[key] for key in ("ch_names", "sfreq")} | {"bads": list(value["bads"])}
        return {KIND: "info", "ch_types": value.get_channel_types(), **facts}
    if isinstance(value, nn.Module):
        state = value.__getstate__() if isinstance(value, nn.RNNBase) else vars(value)
        return {KIND: "module", "name": _public_name(kind), "state": flatten(state)}
    if isinstance(value, BaseEstimator) and any(map(_is_ours, value.get_params().values())):
        raise TypeError(
            f"A {kind.__name__} around skbci estimators cannot be stored for later releases. "
            "Save the estimator or Pipeline inside it, such as a search's best_estimator_."
        )
    if isinstance(value, torch.Tensor):
        trained = value.requires_grad if isinstance(value, nn.Parameter) else None
        return {KIND: "tensor", "values": value.detach().cpu().numpy(), "trained": trained}
    if isinstance(value, torch.device | PurePath):
        return str(value)
    if isinstance(value, range):
        return tuple(value)
    if kind in (dict, OrderedDict):
        return kind({key: flatten(item) for key, item in value.items()})
    if kind in (list, tuple):
        return kind(flatten(item) for item in value)
    return value


def rebuild(value: Any, trusted: list[str]) -> Any:
    """Undo ``flatten``. Classes are looked up only in our layouts, torch.nn and ``trusted``."""
    if type(value) in (list, tuple):
        return type(value)(rebuild(item, trusted) for item in value)
    if type(value) not in (dict, OrderedDict):
        return value
    content = type(value)({key: rebuild(item, trusted) for key, item in value.items()})
    if (tag := content.get(KIND)) is None:
        return content
    if tag == "pipeline":
        return Pipeline(content["steps"], transform_input=content["transform_input"])
    if tag == "frozen":
        return FrozenEstimator(content["estimator"])
    if tag == "info":
        info = mne.create_info(content["ch_names"], content["sfreq"], content["ch_types"])
        info["bads"] = content["bads"]
        return info
    if tag == "tensor":
        tensor = torch.from_numpy(np.array(content["values"]))
        return tensor if content["trained"] is None else nn.Parameter(tensor, content["trained"])
    if tag == "stopping_rule":
        return StoppingRule(**content["numbers"])
    if tag == "module":
        module: Any = object.__new__(_module_class(content["name"], trusted))
        vars(module).update(content["state"])
        if isinstance(module, nn.RNNBase):
            module.__setstate__(content["state"])
        return module
    if tag not in LAYOUTS:
        raise ValueError(f"The file holds an unknown kind, {tag!r}. Upgrade skbci.")
    estimator = LAYOUTS[tag].kind(**content["parameters"])
    vars(estimator).update(content.get("extras", {}))
    if content["fitted"] is not None:
        vars(estimator).update(LAYOUTS[tag].read(content["fitted"]))
    return estimator


def _public_name(kind: type) -> str:
    module = "torch.nn" if getattr(nn, kind.__name__, None) is kind else kind.__module__
    name = f"{module}.{kind.__qualname__}"
    if "." in kind.__qualname__ or nn.utils.parametrize.__name__ == kind.__module__:
        raise TypeError(
            f"{name} could not be found again on load. Define it at the top level of a module, "
            "or, if it has torch parametrizations, pass its class instead of an instance."
        )
    return name


def _module_class(name: str, trusted: list[str]) -> type:
    module, _, attribute = name.rpartition(".")
    if module not in ("torch.nn", "torch.nn.modules.linear") and name not in trusted:
        raise ValueError(
            f"The file holds {name}, which skbci does not know. If you wrote the file or trust "
            f"its author, add {name!r} to load(path, trusted=[...])."
        )
    kind = getattr(importlib.import_module(module), attribute)
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise ValueError(f"The file is damaged: {name} is not a torch module.")
    return kind
