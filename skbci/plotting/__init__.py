"""Figures of decisions, trajectories and studies.

Each takes ``ax`` or ``axes`` and returns the figure.
"""

from ._calibration import plot_calibration_curves
from ._decisions import plot_accuracy_vs_time, plot_actions, plot_decision_process, plot_sweep
from ._studies import plot_paired_differences, plot_scores_by_day, plot_training_curves
from ._trajectories import plot_ersp, plot_paths, plot_trajectories

__all__ = [
    "plot_accuracy_vs_time",
    "plot_actions",
    "plot_calibration_curves",
    "plot_decision_process",
    "plot_ersp",
    "plot_paired_differences",
    "plot_paths",
    "plot_scores_by_day",
    "plot_sweep",
    "plot_training_curves",
    "plot_trajectories",
]
