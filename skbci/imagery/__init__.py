"""Motor imagery: window classifiers, and the agent that chooses among their windows."""

from .neural_classifier import NeuralClassifier
from .phases import Action
from .selector import PUBLISHED_RECIPE, Decision, TSEWindowSelector
from .sliding import SlidingWindowClassifier

__all__ = [
    "PUBLISHED_RECIPE",
    "Action",
    "Decision",
    "NeuralClassifier",
    "SlidingWindowClassifier",
    "TSEWindowSelector",
]
