"""Trajectories: spectral images, decoders of velocity, and the agent that corrects them."""

from .cnn_lstm import PUBLISHED_DECODER, CNNLSTMVelocityRegressor
from .corrector import ResidualSACCorrector
from .ersp import ERSPTransformer
from .linear import MeanTrajectoryRegressor, RidgeVelocityRegressor

__all__ = [
    "PUBLISHED_DECODER",
    "CNNLSTMVelocityRegressor",
    "ERSPTransformer",
    "MeanTrajectoryRegressor",
    "ResidualSACCorrector",
    "RidgeVelocityRegressor",
]
