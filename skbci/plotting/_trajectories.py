"""Figures of ERSP images and trajectories."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from .._validation.settings import one_of
from .._validation.targets import read_trajectories
from ..kinematics import ERSPTransformer
from ._style import BLACK, BLUE, DIVERGING, GREY, ORANGE, grid_of, literal, single

_LINES: dict[str, dict[str, Any]] = {
    "Target": {"color": BLACK, "linewidth": 2},
    "Decoded": {"color": ORANGE, "linestyle": "--"},
    "Corrected": {"color": BLUE},
    "Mean trajectory": {"color": GREY, "linestyle": ":"},
}


def plot_ersp(
    transformer: ERSPTransformer, X: Any, *, channel: int | str = 0, ax: Any = None
) -> Figure:
    """One channel's ERSP, averaged over trials. The slow potential, not being dB, is left out.

    Parameters
    ----------
    transformer : ERSPTransformer
        Fitted.
    X : array of shape (n_trials, n_channels, n_times), or Epochs
        EEG.
    channel : int or str
        A name needs a transformer fitted on Epochs.
    ax : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.figure.Figure
        The figure.
    """
    ersp, names = transformer.transform(X), transformer.recording_.ch_names or ()
    index = names.index(one_of(*names)("channel", channel)) if isinstance(channel, str) else channel
    rows = transformer.freqs_ > 0
    # Power is averaged before the logarithm, as the baseline is.
    image = 10 * np.log10(np.mean(10 ** (ersp[:, index, rows].astype(float) / 10), axis=0))
    times = transformer.times_[0] + transformer.step_ * np.arange(image.shape[1])
    figure, ax = single(ax)
    limit = np.quantile(np.abs(image), 0.995)
    mesh = ax.pcolormesh(
        times, transformer.freqs_[rows], image, cmap=DIVERGING, vmin=-limit, vmax=limit
    )
    ax.axvline(0, color=BLACK, linewidth=0.8)
    figure.colorbar(mesh, ax=ax, label="Power change (dB)")
    title = literal(names[index]) if names else f"Channel {index}"
    ax.set(xlabel="Time (s)", ylabel="Frequency (Hz)", title=title)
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
        The figure.
    """
    lines = _one_trial(trial, target, decoded, corrected, mean)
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
        Those given are drawn, over the steps that the target has.
    step : float
        Seconds between steps.
    trial : int
        Which trial.
    unit : str
        The unit of distance.
    ax : 3-D matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.figure.Figure
        The figure.
    """
    lines = _one_trial(trial, target, decoded, corrected, mean)
    if lines["Target"].shape[1] != 3:
        raise ValueError("Paths need three axes. Use plot_trajectories for any other number.")
    present = np.flatnonzero(~np.isnan(lines["Target"]).any(axis=1))
    figure, ax = single(ax, (5.5, 4.8), subplot_kw={"projection": "3d"})
    for name, values in lines.items():
        path = step * np.vstack([np.zeros(3), values[present].cumsum(axis=0)])
        ax.plot(*path.T, label=name, marker="o", markevery=[-1], **_LINES[name])
    ax.set(**{f"{axis}label": f"{axis} ({literal(unit)})" for axis in "xyz"})
    ax.locator_params(nbins=4)
    ax.set_box_aspect(None, zoom=0.85)
    ax.legend(frameon=False, fontsize="small")
    return figure


def _one_trial(trial: int, *trajectories: Any) -> dict[str, np.ndarray]:
    return {
        name: read_trajectories(values, name=name.lower())[trial]
        for name, values in zip(_LINES, trajectories, strict=True)
        if values is not None
    }
