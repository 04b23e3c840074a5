"""Window classifiers as PyTorch modules, and the registry of their names."""

from .atcnet import ATCNet
from .base import Backbone
from .eegconformer import EEGConformer
from .eegnet import EEGNet
from .fbcnet import FBCNet
from .logpower import LogPowerNet
from .mshallowconvnet import MShallowConvNet
from .tslanet import TSLANet

#: The names that ``backbone`` and ``estimator`` accept.
BACKBONES: dict[str, type[Backbone]] = {
    "eegnet": EEGNet,
    "mshallowconvnet": MShallowConvNet,
    "fbcnet": FBCNet,
    "atcnet": ATCNet,
    "eegconformer": EEGConformer,
    "tslanet": TSLANet,
    "logpower": LogPowerNet,
}

__all__ = [
    "BACKBONES",
    "ATCNet",
    "Backbone",
    "EEGConformer",
    "EEGNet",
    "FBCNet",
    "LogPowerNet",
    "MShallowConvNet",
    "TSLANet",
]
