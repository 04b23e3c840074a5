from ._calibration import evaluate_calibration
from ._decisions import bits_per_minute, decision_report, fixed_cutoffs
from ._imagery_protocols import evaluate_imagery
from ._search import search_corrector
from ._statistics import Comparison, compare
from ._summaries import summarize
from ._trajectory_protocols import evaluate_trajectories

__all__ = [
    "Comparison",
    "bits_per_minute",
    "compare",
    "decision_report",
    "evaluate_calibration",
    "evaluate_imagery",
    "evaluate_trajectories",
    "fixed_cutoffs",
    "search_corrector",
    "summarize",
]
