from . import backbones, datasets, evaluation, imagery, kinematics, metrics, plotting, preprocessing
from .channels import dropped_channels
from .imagery import (
    FilterBankClassifier,
    NeuralClassifier,
    SlidingWindowClassifier,
    TSEWindowSelector,
)
from .kinematics import (
    CNNLSTMVelocityRegressor,
    ERSPTransformer,
    MeanTrajectoryRegressor,
    ResidualSACCorrector,
    RidgeVelocityRegressor,
)
from .persistence import load, save
from .preprocessing import CausalBandpass, DomainAligner
from .stream import Stream

__version__: str

__all__ = [
    "CNNLSTMVelocityRegressor",
    "CausalBandpass",
    "DomainAligner",
    "ERSPTransformer",
    "FilterBankClassifier",
    "MeanTrajectoryRegressor",
    "NeuralClassifier",
    "ResidualSACCorrector",
    "RidgeVelocityRegressor",
    "SlidingWindowClassifier",
    "Stream",
    "TSEWindowSelector",
    "backbones",
    "datasets",
    "dropped_channels",
    "evaluation",
    "imagery",
    "kinematics",
    "load",
    "metrics",
    "plotting",
    "preprocessing",
    "save",
]
