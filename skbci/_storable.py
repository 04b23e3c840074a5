"""Turn models into trees of plain values and back, naming each kind and not its module."""

import importlib
from collections import OrderedDict
from typing import Any

import mne
import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from torch import nn

from . import imagery, kinematics, preprocessing
from ._signal import guard, offsets, repair, stand_ins
from ._validation.eeg import Recording
from ._validation.history import History
from ._validation.likeness import Likeness
from .imagery import (
    agent,
    conditioning,
    covariance_model,
    first_stage,
    network_model,
    observation,
    user_model,
    windows,
)
from .kinematics import (
    clock,
    cnn_lstm,
    correction,
    decoder,
    environment,
    ridge_path,
    seen_trials,
    spectrogram,
)

KIND = "skbci_kind"
# These names are the file format. A class may move or be renamed; its key may not.
_CLASSES: dict[str, type] = {
    "CausalBandpass": preprocessing.CausalBandpass,
    "DomainAligner": preprocessing.DomainAligner,
    "NeuralClassifier": imagery.NeuralClassifier,
    "SlidingWindowClassifier": imagery.SlidingWindowClassifier,
    "TSEWindowSelector": imagery.TSEWindowSelector,
    "ERSPTransformer": kinematics.ERSPTransformer,
    "CNNLSTMVelocityRegressor": kinematics.CNNLSTMVelocityRegressor,
    "RidgeVelocityRegressor": kinematics.RidgeVelocityRegressor,
    "MeanTrajectoryRegressor": kinematics.MeanTrajectoryRegressor,
    "ResidualSACCorrector": kinematics.ResidualSACCorrector,
    "recording": Recording,
    "history": History,
    "likeness": Likeness,
    "guard": guard.Guard,
    "stand_ins": stand_ins.StandIns,
    "gain_rule": repair.GainRule,
    "offset_rule": offsets.OffsetRule,
    "window_grid": windows.WindowGrid,
    "conditioner": conditioning.Conditioner,
    "first_stage": first_stage.FirstStage,
    "ensemble": first_stage.Ensemble,
    "tangent_space": covariance_model.TangentSpace,
    "covariance_model": covariance_model.CovarianceModel,
    "network_model": network_model.NetworkModel,
    "user_model": user_model.UserModel,
    "observer": observation.Observer,
    "window_agent": agent.WindowAgent,
    "step_clock": clock.StepClock,
    "spectrogram": spectrogram.Spectrogram,
    "scaling": decoder.Scaling,
    "seen_trials": seen_trials.SeenTrials,
    "ridge_path": ridge_path.RidgePath,
    "cnn_lstm_model": cnn_lstm.CNNLSTMModel,
    "senses": environment.Senses,
    "correction": correction.Correction,
}
_NAMES = {kind: name for name, kind in _CLASSES.items()}
# Callbacks and routing requests belong to the program that fitted a model, not to the model.
_NOT_STORED = ("_skl_callbacks", "_metadata_request")


def flatten(value: Any) -> Any:
    """Replace skbci's and torch's objects by tagged dicts; skops stores the rest."""
    kind = type(value)
    if kind in _NAMES:
        return {KIND: _NAMES[kind], "state": _state(value)}
    if kind is Pipeline:
        steps = flatten(list(value.steps))
        return {KIND: "pipeline", "steps": steps, "transform_input": value.transform_input}
    if kind is FrozenEstimator:
        return {KIND: "frozen", "estimator": flatten(value.estimator)}
    if kind is mne.Info:
        # Only what the estimators read: the rest can name the person who was recorded.
        facts = {"ch_names": value["ch_names"], "sfreq": value["sfreq"]}
        return {
            KIND: "info",
            "bads": list(value["bads"]),
            "ch_types": value.get_channel_types(),
            **facts,
        }
    if isinstance(value, nn.Module):
        return {KIND: "module", "name": _public_name(kind), "state": _state(value)}
    if isinstance(value, BaseEstimator) and any(
        type(x) in _NAMES for x in value.get_params().values()
    ):
        raise TypeError(
            f"A {kind.__name__} around skbci estimators cannot be stored for later releases. "
            "Save the estimator or Pipeline inside it, such as a search's best_estimator_."
        )
    if isinstance(value, torch.Tensor):
        trained = value.requires_grad if isinstance(value, nn.Parameter) else None
        return {KIND: "tensor", "values": value.detach().cpu().numpy(), "trained": trained}
    if isinstance(value, torch.device):
        return str(value)
    if isinstance(value, range):
        return tuple(value)
    if kind in (dict, OrderedDict):
        return kind({key: flatten(item) for key, item in value.items()})
    if kind in (list, tuple):
        return kind(flatten(item) for item in value)
    return value


def rebuild(value: Any, trusted: list[str]) -> Any:
    """Undo ``flatten``. Classes are looked up only in our table, torch.nn and ``trusted``."""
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
    if tag == "module":
        kind = _module_class(content["name"], trusted)
    elif (found := _CLASSES.get(tag)) is not None:
        kind = found
    else:
        raise ValueError(f"The file holds an unknown kind, {tag!r}. Upgrade skbci.")
    instance: Any = object.__new__(kind)
    vars(instance).update(content["state"])
    if isinstance(instance, nn.RNNBase):
        instance.__setstate__(content["state"])
    return instance


def _state(value: Any) -> dict[str, Any]:
    state = value.__getstate__() if isinstance(value, nn.RNNBase) else vars(value)
    return {name: flatten(item) for name, item in state.items() if name not in _NOT_STORED}


def _public_name(kind: type) -> str:
    module = "torch.nn" if getattr(nn, kind.__name__, None) is kind else kind.__module__
    name = f"{module}.{kind.__qualname__}"
    if "." in kind.__qualname__ or nn.utils.parametrize.__name__ == kind.__module__:
        raise TypeError(
            f"{name} could not be found again on load. Define it at the top level of a module, "
            "and remove any torch parametrizations."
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
