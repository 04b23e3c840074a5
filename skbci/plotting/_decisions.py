"""Figures of the window selector's decisions."""

from typing import Any

import mne
import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from sklearn.utils.validation import check_is_fitted

from .._validation.settings import one_of
from ..evaluation import decision_report, fixed_cutoffs
from ..imagery import Action, Decision, TSEWindowSelector
from ._style import BLACK, BLUE, DIVERGING, GREY, ORANGE, SKY, grid_of, literal, series, single

_ACTION_COLOURS = {
    Action.UNREAD: "white",
    Action.DISCARD: GREY,
    Action.ONSET: ORANGE,
    Action.SUSTAIN: SKY,
    Action.OFFSET: BLACK,
}
_WINDOW_END = "End of window (s)"
_RESAMPLES = 1000


def plot_decision_process(
    selector: TSEWindowSelector,
    X: Any,
    y: Any,
    *,
    label: Any = None,
    channel: int | str = 0,
    baseline: tuple[float, float] = (0.1, 0.5),
    alpha: float = 0.05,
    axes: Any = None,
) -> Figure:
    """One class's ERD/ERS map, the shares of the four actions, and true-class confidence.

    Parameters
    ----------
    selector : TSEWindowSelector
        Fitted.
    X, y : EEG and labels
        Trials that it was not fitted on.
    label : optional
        The class to show; by default the first.
    channel : int or str
        The map's channel; a name needs a selector fitted on Epochs.
    baseline : (float, float)
        The map's reference period, in seconds from the first sample.
    alpha : float
        Contours enclose changes whose bootstrap interval at this level excludes 0. They are
        pointwise, with no correction for the number of points.
    axes : three matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.figure.Figure
        The figure.
    """
    check_is_fitted(selector)
    recording, classes = selector.recording_, selector.classes_.tolist()
    label = classes[0] if label is None else one_of(*classes)("label", label)
    names = recording.ch_names or ()
    index = names.index(one_of(*names)("channel", channel)) if isinstance(channel, str) else channel
    trials = recording.read(X)[np.asarray(y) == label]
    if len(trials) < 2:
        raise ValueError(f"The figure needs two or more trials of {label!r}.")
    decision = selector.decide(trials)
    figure, grid = grid_of(axes, (3, 1), (7.0, 2.2), sharex=True)
    top, middle, bottom = grid[:, 0]

    times, freqs, change, significant = _erds(
        trials[:, index], recording.sfreq or 1, baseline, alpha
    )
    limit = min(100, np.abs(change).max())
    mesh = top.pcolormesh(times, freqs, change, cmap=DIVERGING, vmin=-limit, vmax=limit)
    if significant.any():
        top.contour(times, freqs, significant, [0.5], colors=BLACK, linewidths=0.8)
    figure.colorbar(mesh, ax=top, label="ERD/ERS (%)")
    where = names[index] if names else f"channel {index}"
    top.set(ylabel="Frequency (Hz)", title=literal(f"{label}, {where}, {len(trials)} trials"))

    taken = list(Action)[1:]
    shares = [100 * (decision.actions == action).mean(axis=0) for action in taken]
    middle.stackplot(decision.window_time, shares, colors=[_ACTION_COLOURS[a] for a in taken])
    middle.set(ylabel="Trials (%)", ylim=(0, 100))
    middle.legend(handles=_action_patches(), loc="upper left", fontsize="small")

    confidence = decision.window_proba[..., classes.index(label)]
    mean, error = confidence.mean(axis=0), confidence.std(axis=0, ddof=1) / np.sqrt(len(trials))
    bottom.plot(decision.window_time, mean, color=BLUE, label="Mean ± SE")
    bottom.fill_between(decision.window_time, mean - error, mean + error, color=BLUE, alpha=0.25)
    bottom.axhline(1 / len(classes), color=GREY, linestyle=":", label="Chance")
    bottom.set(xlabel="Time (s); windows are drawn at their end", ylabel="P(true class)")
    bottom.legend(loc="upper left", fontsize="small")
    return figure


def plot_actions(decision: Decision, *, order: Any = None, ax: Any = None) -> Figure:
    """Each trial's actions, as a raster.

    Parameters
    ----------
    decision : Decision
        From :meth:`~skbci.TSEWindowSelector.decide`.
    order : array-like of shape (n_trials,), optional
        Values to sort the trials by, such as true onsets. By default the time of decision.
    ax : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.figure.Figure
        The figure.
    """
    figure, ax = single(ax, (7.0, 3.8))
    rows = decision.actions[np.argsort(decision.time if order is None else order, kind="stable")]
    colours = ListedColormap(list(_ACTION_COLOURS.values()))
    trials = np.arange(1, len(rows) + 1)
    ax.pcolormesh(decision.window_time, trials, rows, cmap=colours, vmin=-1.5, vmax=3.5)
    ax.set(xlabel=_WINDOW_END, ylabel="Trial (sorted)")
    ax.legend(handles=_action_patches(), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def plot_accuracy_vs_time(
    decisions: Decision | dict[Any, Decision], y: Any, *, ax: Any = None
) -> Figure:
    """Accuracy against the mean time to decide, beside fixed cut-offs on the same windows.

    Parameters
    ----------
    decisions : Decision, or dict of them by name
        On the same trials, for example for several values of ``time_cost``. The cut-offs use
        the first one's windows.
    y : array-like of shape (n_trials,)
        The true labels.
    ax : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.figure.Figure
        The figure.
    """
    named = decisions if isinstance(decisions, dict) else {"Selector": decisions}
    figure, ax = single(ax)
    cutoffs = fixed_cutoffs(next(iter(named.values())), y)
    ax.plot(cutoffs["seconds"], 100 * cutoffs["accuracy"], color=GREY, label="Fixed cut-off")
    for index, (name, decision) in enumerate(named.items()):
        report = decision_report(decision, y)
        point = report["seconds"], 100 * report["accuracy"]
        ax.plot(*point, linestyle="", markersize=8, label=literal(name), **series(index))
    ax.set(xlabel="Mean time to decision (s)", ylabel="Accuracy (%)")
    ax.legend(frameon=False)
    return figure


def plot_sweep(results: pd.DataFrame, *, axes: Any = None) -> Figure:
    """Accuracy and the share of windows kept, against window, stride and history.

    Parameters
    ----------
    results : DataFrame
        With ``parameter``, ``value``, ``accuracy`` and ``kept_share``, and optionally
        ``protocol``, as in the ``sweep.csv`` of ``python -m skbci.reproduce``. Repeats are
        averaged.
    axes : (n_parameters, 2) matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.figure.Figure
        The figure.
    """
    units = {"window": "Window (s)", "stride": "Stride (s)", "history": "History (windows)"}
    measures = {"accuracy": "Accuracy (%)", "kept_share": "Windows kept (%)"}
    sweeps = results.groupby("parameter", sort=False)
    figure, grid = grid_of(axes, (len(sweeps), 2), (3.8, 2.4))
    for row, (parameter, sweep) in zip(grid, sweeps, strict=True):
        lines = sweep.groupby("protocol", sort=False) if "protocol" in sweep else [("", sweep)]
        for ax, (measure, name) in zip(row, measures.items(), strict=True):
            for index, (protocol, line) in enumerate(lines):
                means = 100 * line.groupby("value")[measure].mean()
                ax.plot(means.index, means, label=literal(protocol), **series(index))
            ax.set(xlabel=units.get(parameter, literal(parameter)), ylabel=name)
    if "protocol" in results:
        grid[0, 0].legend(frameon=False)
    return figure


def _action_patches() -> list[Patch]:
    names = {action: action.name.capitalize() for action in Action} | {Action.UNREAD: "Decided"}
    order = [*list(Action)[1:], Action.UNREAD]
    return [Patch(facecolor=_ACTION_COLOURS[a], edgecolor=GREY, label=names[a]) for a in order]


def _erds(
    trials: np.ndarray, sfreq: float, baseline: tuple[float, float], alpha: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Percent change of induced power, and where resampling the trials keeps its sign."""
    freqs = np.arange(8.0, min(32.5, sfreq / 2))
    decim = max(1, round(sfreq / 30))
    induced = (trials - trials.mean(axis=0))[:, None].astype(float)
    induced -= induced.mean(axis=-1, keepdims=True)
    power = mne.time_frequency.tfr_array_morlet(
        induced, sfreq, freqs, freqs / 2.5, decim=decim, output="power"
    )[:, 0]
    times = np.arange(power.shape[-1]) * decim / sfreq
    resting = (times >= baseline[0]) & (times <= baseline[1])
    if not resting.any():
        raise ValueError(f"baseline={baseline} is outside the trial. Give seconds from its start.")

    def change(mean: np.ndarray) -> np.ndarray:
        return 100 * (mean / mean[..., resting].mean(axis=-1, keepdims=True) - 1)

    counts = np.random.default_rng(0).multinomial(
        len(power), [1 / len(power)] * len(power), _RESAMPLES
    )
    low, high = np.quantile(
        change(np.tensordot(counts, power, 1)), [alpha / 2, 1 - alpha / 2], axis=0
    )
    # Wavelets that hang over an edge lose power, which would pass for desynchronisation.
    inside = (times >= 0.1) & (times <= times[-1] - 0.1)
    return (
        times[inside],
        freqs,
        change(power.mean(axis=0))[:, inside],
        ((low > 0) | (high < 0))[:, inside],
    )
