"""Figures of scores, of the statistics' assumptions, and of training."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy import stats

from skbci._core.pipelines import steps_of
from skbci._core.rules import one_of
from skbci._core.validation.order import in_order
from skbci.evaluation._summaries import daily_scores
from ._style import BLUE, GREY, grid_of, literal, series

if TYPE_CHECKING:
    from skbci.evaluation import Comparison

# Panels of training curves: the x label, the y label, and each curve's name.
_PANELS = (
    ("Epoch", "Loss", {"train_loss": "Training", "valid_loss": "Held out"}),
    ("PPO rollout", "Mean return", {"agent_return": "Training"}),
    ("SAC round", "Pearson r", {"valid_r": "Held out"}),
    ("SAC round", "RMSE (SDs of the target)", {"valid_rmse": "Held out"}),
)


def plot_scores_by_day(
    results: pd.DataFrame, metric: str = "r", *, unit: str = "m/s", axes: Any = None
) -> Figure:
    """Each protocol's score on each recording day, as the mean and SE over subjects.

    Scores on the trials that were learned from are grey and unconnected. Every subject needs a
    finite score at each point. Days are matched as in :func:`skbci.evaluation.summarize`.

    Parameters
    ----------
    results : DataFrame
        From :func:`skbci.evaluation.evaluate_trajectories`. Filter its ``axis`` to show one.
    metric : {"r", "rmse"}
        What to show.
    unit : str
        The RMSE's unit.
    axes : n_conditions matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.figure.Figure
    """
    one_of("r", "rmse")("metric", metric)
    conditions = daily_scores(results, metric)
    figure, grid = grid_of(axes, (1, len(conditions)), (6.0, 3.8), sharey=True)
    for ax, rows in zip(grid[0], conditions, strict=True):
        days, condition = pd.Index(in_order(rows["day"].to_numpy())), rows["condition"].iloc[0]
        rows = rows.assign(place=days.get_indexer(rows["day"]))
        for index, (protocol, own) in enumerate(rows.groupby("protocol", sort=False)):
            in_sample = own["training_day"] & (protocol != "WSR")
            for seen, part in own.groupby(in_sample):
                scores = part.groupby(["place", "subject"])[metric].mean().groupby("place")
                style = {"color": GREY, "linestyle": ""} if seen else {"label": literal(protocol)}
                mean = scores.mean()
                ax.errorbar(mean.index, mean, scores.sem().fillna(0), **series(index) | style)
        ax.set_xticks(range(len(days)), [literal(day) for day in days.astype(str)])
        ax.set(xlabel="Recording day", title=literal(condition) if len(conditions) > 1 else "")
    grid[0, 0].set_ylabel("Pearson r" if metric == "r" else f"RMSE ({literal(unit)})")
    grid[0, -1].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    return figure


def plot_paired_differences(comparison: "Comparison", *, axes: Any = None) -> Figure:
    """A Q-Q plot and a histogram of each pair's differences across subjects.

    Parameters
    ----------
    comparison : Comparison
        From :func:`skbci.evaluation.compare`.
    axes : (2, n_pairs) matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.figure.Figure
    """
    differences = comparison.differences
    figure, grid = grid_of(axes, (2, differences.shape[1]), (3.4, 2.8))
    for (top, bottom), (name, values) in zip(grid.T, differences.items(), strict=True):
        (normal, ordered), (slope, intercept, _) = stats.probplot(values)
        pair = comparison.pairs.loc[name]
        label = f"{comparison.metric}, {literal(comparison.reference)} less {literal(name)}"
        top.plot(normal, slope * normal + intercept, color=GREY)
        top.plot(normal, ordered, "o", color=BLUE)
        title = f"Shapiro-Wilk p = {pair['shapiro_p']:.3f}"
        top.set(xlabel="Normal quantile (SD)", ylabel=label, title=title)
        bottom.hist(values, bins="sturges", color=BLUE, edgecolor="white")
        bottom.set(xlabel=label, ylabel="Subjects", title=f"Skewness {pair['skewness']:.2f}")
        bottom.xaxis.set_major_locator(MaxNLocator(4))
        bottom.yaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def plot_training_curves(fitted: Any, *, axes: Any = None) -> Figure:
    """The training curves of every network and agent in an estimator or pipeline.

    Parameters
    ----------
    fitted : estimator, Pipeline, search or FrozenEstimator
        Fitted.
    axes : matplotlib Axes, optional
        One for each network, one for a window agent and two for a corrector.

    Returns
    -------
    matplotlib.figure.Figure
    """
    panels = [
        (step, *panel)
        for _, step in steps_of(fitted)
        for panel in _PANELS
        if set(panel[2]) & set(getattr(step, "curves_", ()))
    ]
    if not panels:
        raise ValueError("There are no training curves. Pass a fitted network or agent.")
    figure, grid = grid_of(axes, (1, len(panels)), (3.6, 3.0))
    for ax, (step, xlabel, ylabel, names) in zip(grid[0], panels, strict=True):
        for index, key in enumerate(key for key in names if key in step.curves_):
            curve = step.curves_[key]
            # A corrector's curves start before its first round.
            counts = np.arange(len(curve)) + (xlabel != "SAC round")
            ax.plot(counts, curve, label=names[key], markersize=3, **series(index))
        if not ax.lines[-1].get_xdata().size:
            note = "The rule decides alone.\nSet n_steps to run PPO."
            ax.text(0.5, 0.5, note, ha="center", va="center", transform=ax.transAxes)
        ax.set(xlabel=xlabel, ylabel=ylabel)
        ax.set_title(type(step).__name__, fontsize="medium")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.legend(frameon=False, fontsize="small")
    return figure
