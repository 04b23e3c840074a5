"""Figures of ERSP images and trajectories."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from skbci._core.pipelines import step_and_input
from skbci._core.rules import positive
from skbci.kinematics import ERSPTransformer
from skbci.metrics import read_trials_of_steps
from ._eeg import as_given, as_seen_by
from ._style import BLACK, BLUE, DIVERGING, GREY, ORANGE, grid_of, literal, single

_LINES: dict[str, dict[str, Any]] = {
    "Target": {"color": BLACK, "linewidth": 2},
    "Decoded": {"color": ORANGE, "linestyle": "--"},
    "Corrected": {"color": BLUE},
    "Mean trajectory": {"color": GREY, "linestyle": ":"},
}


def plot_ersp(transformer: Any, X: Any, *, channel: int | str = 0, ax: Any = None) -> Figure:
    """One channel's ERSP, averaged over trials. The slow potential, not being dB, is left out.

    Parameters
    ----------
    transformer : ERSPTransformer, or a Pipeline or search that holds one
        Fitted.
    X : array of shape (n_trials, n_channels, n_times), or Epochs
        EEG, which passes through any earlier steps.
    channel : int or str
        An index counts the transformer's channels. A name needs Epochs, here or in ``fit``.
    ax : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.figure.Figure
    """
    step, step_input = step_and_input(transformer, ERSPTransformer, X)
    ersp = step.transform(step_input)
    seen = as_seen_by(step, step_input, transformer, as_given(transformer, X))
    index, title = seen.channel(channel)
    rows, n_times = step.freqs_ > 0, seen.data.shape[2]
    if not rows.any():
        raise ValueError("The transformer has only the slow potential. Give it freqs above 0.")
    times = step.times_[0] + step.step_ * np.arange(ersp.shape[3])
    # What stands in at the epoch's edges, or for a lost signal, would read as a change.
    measured = step.plan_.measured(step.plan_.steps.all_starts(n_times), n_times).T[rows]
    measured = measured & ersp.any(axis=(1, 2))[:, None]
    shown = measured.any(axis=(0, 1))
    # Power is averaged before the logarithm, as the baseline is.
    power = np.ma.array(10 ** (ersp[:, index, rows].astype(float) / 10), mask=~measured)
    times, image = times[shown], 10 * np.ma.log10(power.mean(axis=0)[:, shown])
    figure, ax = single(ax)
    limit = np.quantile(np.abs(image.compressed()), 0.995)
    relative = step.baseline is not None
    colours = {"cmap": DIVERGING, "vmin": -limit, "vmax": limit} if relative else {}
    mesh = ax.pcolormesh(times, step.freqs_[rows], image, **colours)
    ax.axvline(0, color=BLACK, linewidth=0.8)
    figure.colorbar(mesh, ax=ax, label="Power change (dB)" if relative else "Power (dB)")
    ax.set(xlabel="Time (s)", ylabel="Frequency (Hz)", title=literal(title))
    return figure


def plot_trajectories(
    target: Any,
    decoded: Any = None,
    corrected: Any = None,
    mean: Any = None,
    *,
    step: float,
    trial: int = 0,
    unit: str = "m/s",
    axes: Any = None,
) -> Figure:
    """One trial's velocities, axis by axis.

    Parameters
    ----------
    target, decoded, corrected, mean : array-like of shape (n_trials, n_steps, n_axes)
        Those given are drawn.
    step : float
        Seconds between steps.
    trial : int
        Which trial.
    unit : str
        The velocities' unit.
    axes : n_axes matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.figure.Figure
    """
    lines, step = _one_trial(trial, target, decoded, corrected, mean), positive("step", step)
    n_axes = lines["Target"].shape[1]
    figure, grid = grid_of(axes, (1, n_axes), (3.4, 3.0))
    for axis, ax in enumerate(grid[0]):
        for name, values in lines.items():
            ax.plot(step * np.arange(len(values)), values[:, axis], label=name, **_LINES[name])
        letter = "xyz"[axis] if n_axes <= 3 else f"Axis {axis}"
        ax.set(xlabel="Time (s)", ylabel=f"{letter} velocity ({literal(unit)})")
    grid[0, 0].legend(frameon=False, fontsize="small")
    return figure


def plot_paths(
    target: Any,
    decoded: Any = None,
    corrected: Any = None,
    mean: Any = None,
    *,
    step: float,
    trial: int = 0,
    unit: str = "m",
    ax: Any = None,
) -> Figure:
    """One trial's velocities, summed into paths through space. A dot marks each end.

    Parameters
    ----------
    target, decoded, corrected, mean : array-like of shape (n_trials, n_steps, 3)
        Those given are drawn, from the target's first sample to its last. Velocity is
        interpolated across gaps.
    step, trial
        As in :func:`plot_trajectories`.
    unit : str
        The unit of distance.
    ax : 3-D matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.figure.Figure
    """
    lines, step = _one_trial(trial, target, decoded, corrected, mean), positive("step", step)
    if lines["Target"].shape[1] != 3:
        raise ValueError("Paths need three axes. Use plot_trajectories for any other number.")
    present = np.flatnonzero(~np.isnan(lines["Target"]).any(axis=1))
    if not len(present):
        raise ValueError(
            f"The target of trial {trial} is missing throughout. Choose another trial."
        )
    figure, ax = single(ax, (5.5, 4.8), subplot_kw={"projection": "3d"})
    for name, values in lines.items():
        # Skipping a gap would lose the distance covered in it.
        velocity = pd.DataFrame(values[present[0] : present[-1] + 1]).interpolate().to_numpy()
        path = step * np.vstack([np.zeros(3), velocity.cumsum(axis=0)])
        ax.plot(*path.T, label=name, marker="o", markevery=[-1], **_LINES[name])
    ax.set(**{f"{axis}label": f"{axis} ({literal(unit)})" for axis in "xyz"})
    ax.locator_params(nbins=4)
    ax.set_box_aspect(None, zoom=0.85)
    ax.legend(frameon=False, fontsize="small")
    return figure


def _one_trial(trial: int, *trajectories: Any) -> dict[str, np.ndarray]:
    drawn = {name: own for name, own in zip(_LINES, trajectories, strict=True) if own is not None}
    arrays = read_trials_of_steps(**{name.lower(): values for name, values in drawn.items()})
    given = dict(zip(drawn, arrays, strict=True))
    for name, values in given.items():
        # An epoch's inclusive end can add one step.
        if (np.abs(np.subtract(values.shape, given["Target"].shape)) > (0, 1, 0)).any():
            raise ValueError(
                f"{name.lower()} has shape {values.shape}, but target {given['Target'].shape}. "
                "Pass the same trials, steps and axes."
            )
    return {name: values[trial] for name, values in given.items()}
