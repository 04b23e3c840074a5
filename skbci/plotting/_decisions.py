"""Figures of the window selector's decisions."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from skbci._core.pipelines import step_and_input
from skbci._core.rules import number, one_of
from skbci.evaluation import decision_report, fixed_cutoffs
from skbci.imagery import Action, Decision, TSEWindowSelector
from ._eeg import as_given, as_seen_by
from ._erds import erds
from ._style import BLACK, BLUE, DIVERGING, GREY, ORANGE, SKY, grid_of, literal, series, single

_ACTION_COLOURS = {
    Action.UNREAD: "white",
    Action.DISCARD: GREY,
    Action.ONSET: ORANGE,
    Action.SUSTAIN: SKY,
    Action.OFFSET: BLACK,
}


def plot_decision_process(
    selector: Any,
    X: Any,
    y: Any,
    *,
    label: Any = None,
    channel: int | str = 0,
    baseline: tuple[float | None, float | None] | None = None,
    alpha: float = 0.05,
    axes: Any = None,
) -> Figure:
    """One class's ERD/ERS map, the shares of the four actions, and true-class confidence.

    Times are those of the Epochs: of X, or for an array, those that the model was fitted on.
    With arrays throughout, the first sample is at 0 s.

    Parameters
    ----------
    selector : TSEWindowSelector, or a Pipeline or search that holds one
        Fitted.
    X : array of shape (n_trials, n_channels, n_times), or Epochs
        Trials that it was not fitted on. The map shows them as given, before any pipeline step.
    y : array-like of shape (n_trials,)
        Their labels.
    label : optional
        The class to show; by default the first.
    channel : int or str
        The map's channel. A name needs Epochs, here or in ``fit``.
    baseline : (float, float), optional
        The map's reference period in seconds, within the epoch; None is the epoch's start or
        end. By default the time before 0, or the first 0.5 s if under 0.3 s lie before 0. The
        wavelets overhang the epoch's first and last 0.19 s, which count for neither the map nor
        the baseline. The title gives the period used.
    alpha : float
        The chance of any contour where power does not change. Contours enclose the clusters
        that pass a permutation test over the whole map; their exact borders are not tested.
    axes : three matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.figure.Figure
    """
    alpha = number(0.001, 0.5)("alpha", alpha)
    step, step_input = step_and_input(selector, TSEWindowSelector, X)
    check_is_fitted(step)
    given = as_given(selector, X)
    seen = as_seen_by(step, step_input, selector, given)
    classes = step.classes_.tolist()
    label = classes[0] if label is None else one_of(*classes)("label", label)
    check_consistent_length(given.data, y)
    chosen = column_or_1d(y) == label
    index, where = given.channel(channel)
    trials = given.data[chosen, index]
    if len(trials) < 2:
        raise ValueError(f"The figure needs two or more trials of {label!r}.")
    decision = step.decide(step_input)
    window_time = decision.window_time + (seen.tmin or 0)
    sfreq = given.sfreq or step.recording_.sfreq
    tmin = (seen.tmin or 0) if given.tmin is None else given.tmin
    times, freqs, change, significant, (start, stop) = erds(trials, sfreq, tmin, baseline, alpha)
    figure, grid = grid_of(axes, (3, 1), (7.0, 2.2), sharex=True)
    top, middle, bottom = grid[:, 0]

    limit = min(100, np.abs(change).max())
    mesh = top.pcolormesh(times, freqs, change, cmap=DIVERGING, vmin=-limit, vmax=limit)
    if significant.any():
        top.contour(times, freqs, significant, [0.5], colors=BLACK, linewidths=0.8)
    figure.colorbar(mesh, ax=top, label="ERD/ERS (%)")
    title = f"{label}, {where}, {len(trials)} trials, baseline {start:.2f} to {stop:.2f} s"
    top.set(ylabel="Frequency (Hz)", title=literal(title))

    taken = list(Action)[1:]
    shares = [100 * (decision.actions[chosen] == action).mean(axis=0) for action in taken]
    middle.stackplot(window_time, shares, colors=[_ACTION_COLOURS[a] for a in taken])
    middle.set(ylabel="Trials (%)", ylim=(0, 100))
    middle.legend(handles=_action_patches(), loc="upper left", fontsize="small")

    confidence = decision.window_proba[chosen, :, classes.index(label)]
    mean, error = confidence.mean(axis=0), confidence.std(axis=0, ddof=1) / np.sqrt(len(trials))
    bottom.plot(window_time, mean, color=BLUE, label="Mean \N{PLUS-MINUS SIGN} SE")
    bottom.fill_between(window_time, mean - error, mean + error, color=BLUE, alpha=0.25)
    bottom.axhline(1 / len(classes), color=GREY, linestyle=":", label="Chance")
    bottom.set(xlabel="Time (s); windows are drawn at their end", ylabel="P(true class)")
    bottom.legend(loc="upper left", fontsize="small")
    return figure


def plot_actions(
    decision: Decision, *, order: Any = None, tmin: float | None = None, ax: Any = None
) -> Figure:
    """Each trial's actions, as a raster.

    Parameters
    ----------
    decision : Decision
        From :meth:`~skbci.TSEWindowSelector.decide`.
    order : array-like of shape (n_trials,), optional
        Values to sort the trials by, such as true onsets. By default the time of decision.
    tmin : float, optional
        The time of the epochs' first sample in seconds, such as ``epochs.tmin``, to draw in
        their time. A ``Decision`` counts from that sample.
    ax : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.figure.Figure
    """
    order = decision.time if order is None else column_or_1d(order)
    check_consistent_length(decision.actions, order)
    offset, unit = _clock(tmin)
    figure, ax = single(ax, (7.0, 3.8))
    rows = decision.actions[np.argsort(order, kind="stable")]
    colours = ListedColormap(list(_ACTION_COLOURS.values()))
    trials = np.arange(1, len(rows) + 1)
    ax.pcolormesh(offset + decision.window_time, trials, rows, cmap=colours, vmin=-1.5, vmax=3.5)
    ax.set(xlabel=f"End of window ({unit})", ylabel="Trial (sorted)")
    ax.legend(handles=_action_patches(), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def plot_accuracy_vs_time(
    decisions: Decision | dict[Any, Decision], y: Any, *, tmin: float | None = None, ax: Any = None
) -> Figure:
    """Accuracy against the mean time to decide, beside fixed cut-offs on the same windows.

    Parameters
    ----------
    decisions : Decision, or dict of them by name
        On the same trials, for example for several values of ``time_cost``. The cut-offs use
        the first one's windows.
    y : array-like of shape (n_trials,)
        The true labels.
    tmin, ax
        As in :func:`plot_actions`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    named = decisions if isinstance(decisions, dict) else {"Selector": decisions}
    offset, unit = _clock(tmin)
    figure, ax = single(ax)
    cutoffs = fixed_cutoffs(next(iter(named.values())), y)
    seconds = offset + cutoffs["seconds"]
    ax.plot(seconds, 100 * cutoffs["accuracy"], color=GREY, label="Fixed cut-off")
    for index, (name, decision) in enumerate(named.items()):
        report = decision_report(decision, y)
        point = offset + report["seconds"], 100 * report["accuracy"]
        ax.plot(*point, linestyle="", markersize=8, label=literal(name), **series(index))
    ax.set(xlabel=f"Mean time to decision ({unit})", ylabel="Accuracy (%)")
    ax.legend(frameon=False)
    return figure


def plot_sweep(results: pd.DataFrame, *, axes: Any = None) -> Figure:
    """Accuracy and the share of windows kept, against window, stride and history.

    Parameters
    ----------
    results : DataFrame
        With ``parameter``, ``value``, ``accuracy`` and ``kept_share``, and optionally
        ``protocol``, as in the ``sweep.csv`` of ``python -m skbci.reproduce``. Repeats are
        averaged, so each ``subject``, if given, needs every point. NaN leaves a gap.
    axes : (n_parameters, 2) matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.figure.Figure
    """
    units = {"window": "Window (s)", "stride": "Stride (s)", "history": "History (windows)"}
    measures = {"accuracy": "Accuracy (%)", "kept_share": "Windows kept (%)"}
    if "subject" in results:
        points = results.groupby(
            [key for key in ("parameter", "protocol", "value") if key in results]
        )
        if points["subject"].nunique().min() < results["subject"].nunique():
            raise ValueError(
                "Some subjects lack some values, so the points would be means over different "
                "people. Keep the subjects or the values that are complete."
            )
    sweeps = results.groupby("parameter", sort=False)
    figure, grid = grid_of(axes, (len(sweeps), 2), (3.8, 2.4))
    for row, (parameter, sweep) in zip(grid, sweeps, strict=True):
        lines = sweep.groupby("protocol", sort=False) if "protocol" in sweep else [("", sweep)]
        for ax, (measure, name) in zip(row, measures.items(), strict=True):
            for index, (protocol, line) in enumerate(lines):
                means = 100 * line.groupby("value")[measure].mean(skipna=False)
                ax.plot(means.index, means, label=literal(protocol), **series(index))
            ax.set(xlabel=units.get(parameter, literal(parameter)), ylabel=name)
    if "protocol" in results:
        grid[0, 0].legend(frameon=False)
    return figure


def _action_patches() -> list[Patch]:
    names = {action: action.name.capitalize() for action in Action} | {Action.UNREAD: "Decided"}
    order = [*list(Action)[1:], Action.UNREAD]
    return [Patch(facecolor=_ACTION_COLOURS[a], edgecolor=GREY, label=names[a]) for a in order]


def _clock(tmin: float | None) -> tuple[float, str]:
    """What to add to a decision's times, and the axis's unit then."""
    return (0.0, "s from the first sample") if tmin is None else (number()("tmin", tmin), "s")
