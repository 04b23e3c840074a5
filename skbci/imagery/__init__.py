"""Motor imagery: window classifiers, and the agent that chooses among their windows."""

from .decision.phases import Action
from .decision.rule import StoppingRule
from .filter_bank import FilterBankClassifier
from .neural import NeuralClassifier
from .selector import PUBLISHED_RECIPE, Decision, TSEWindowSelector
from .sliding import SlidingWindowClassifier

__all__ = [
    "PUBLISHED_RECIPE",
    "Action",
    "Decision",
    "FilterBankClassifier",
    "NeuralClassifier",
    "SlidingWindowClassifier",
    "StoppingRule",
    "TSEWindowSelector",
]
