"""The figure of a calibration study."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from skbci._core.rules import one_of
from ._style import grid_of, literal, series

_KEYS = ["estimator", "prior", "adaptation", "trials_per_class"]
_TITLES = {
    "none": "No adaptation",
    "unlabelled": "Adapting without labels",
    "feedback": "Adapting with feedback",
}
_METRICS = {"accuracy": (100, "Accuracy (%)"), "seconds": (1, "Time to decision (s)")}
# Curves are shifted apart by up to this share of a tick, so that their error bars show.
_DODGE = 0.16


def plot_calibration_curves(
    results: pd.DataFrame, metric: str = "accuracy", *, axes: Any = None
) -> Figure:
    """Each estimator's score against the labelled trials, as the mean and SE over subjects.

    There is a panel for each kind of adaptation. Lines are solid with a prior, and dashed
    without. An estimator that cannot adapt in a panel's way is drawn there faintly, unadapted.
    Seeds are averaged first, and every subject needs a score at each point.

    Parameters
    ----------
    results : DataFrame
        From :func:`skbci.evaluation.evaluate_calibration`. Filter its rows to show fewer curves.
    metric : {"accuracy", "seconds"}
        What to show. Only selectors have seconds.
    axes : n_adaptations matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.figure.Figure
    """
    scale, ylabel = _METRICS[one_of(*_METRICS)("metric", metric)]
    points = _points(results, metric)
    sizes = sorted(set(points["trials_per_class"]), key=lambda k: np.inf if k == "all" else int(k))
    points = points.assign(place=points["trials_per_class"].map(sizes.index)).sort_values("place")
    names = results["estimator"].unique().tolist()
    curves = sorted(
        points.groupby(["estimator", "prior"]),
        key=lambda curve: (names.index(curve[0][0]), not curve[0][1]),
    )
    shifts = _DODGE * ((np.arange(len(curves)) + 0.5) / len(curves) - 0.5)
    panels = [how for how in _TITLES if (points["adaptation"] == how).any()]
    figure, grid = grid_of(axes, (1, len(panels)), (3.2 + 2.4 / len(panels), 3.6), sharey=True)
    legend: dict[str, Any] = {}
    note = None
    for ax, how in zip(grid[0], panels, strict=True):
        for ((name, prior), rows), shift in zip(curves, shifts, strict=True):
            adapts = (rows["adaptation"] == how).any()
            shown = rows[rows["adaptation"] == (how if adapts else "none")]
            if shown.empty:
                continue
            note = note if adapts else "Faint: not adapted"
            label = f"{literal(name)}, {'with prior' if prior else 'own trials'}"
            line = {"linestyle": "-"} if prior else {"linestyle": "--", "markerfacecolor": "white"}
            drawn = ax.errorbar(
                shown["place"] + shift,
                scale * shown["mean"],
                scale * shown["sem"].fillna(0),
                label=label,
                alpha=1 if adapts else 0.35,
                elinewidth=0.8,
                **series(names.index(name)) | line,
            )
            legend.setdefault(label, drawn)
        ax.set_xticks(range(len(sizes)), [str(size) for size in sizes])
        ax.set(xlabel="Labelled trials of each class", ylabel=ylabel)
        ax.set_title(_TITLES[how], fontsize="medium")
    where = {"loc": "upper left", "bbox_to_anchor": (1, 1), "handlelength": 3, "frameon": False}
    text = {"title": note, "fontsize": "small", "title_fontsize": "small", "alignment": "left"}
    grid[0, -1].legend(legend.values(), legend, **where, **text)
    return figure


def _points(results: pd.DataFrame, metric: str) -> pd.DataFrame:
    """The mean and standard error over subjects at each point of each curve."""
    columns = [*_KEYS, "subject", metric]
    if not set(columns) <= set(results) or results[metric].isna().all():
        raise ValueError(
            f"results needs rows with the columns {columns}. Pass the table from "
            "evaluate_calibration()."
        )
    scored = results.dropna(subset=metric)
    # A table that was read from a file has its sizes as text.
    scored = scored.assign(trials_per_class=scored["trials_per_class"].astype(str))
    people = scored.groupby([*_KEYS, "subject"])[metric].mean()
    points = people.groupby(_KEYS).agg(["mean", "sem", "count"]).reset_index()
    if len(gaps := points[points["count"] < scored["subject"].nunique()]):
        raise ValueError(
            f"Some subjects have no {metric} for {gaps[_KEYS].to_dict('records')[0]}, so the "
            "points would cover different people. Keep the subjects or sizes that all rows have."
        )
    return points
