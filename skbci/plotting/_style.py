"""Colours, text and axes that all figures share."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np

# Okabe and Ito's palette, which stays distinct under colour blindness.
BLUE, ORANGE, GREEN = "#0072B2", "#E69F00", "#009E73"
RED, PURPLE, SKY = "#D55E00", "#CC79A7", "#56B4E9"
GREY, BLACK = "#999999", "#000000"
SERIES = tuple(zip((BLUE, ORANGE, GREEN, RED, PURPLE, SKY, BLACK), "os^DvP*", strict=True))
DIVERGING = "RdBu_r"


def series(index: int) -> dict[str, str]:
    colour, marker = SERIES[index % len(SERIES)]
    return {"color": colour, "marker": marker}


def literal(text: Any) -> str:
    """A user's text, kept from being read as mathematics or as a label to hide."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def grid_of(axes: Any, shape: tuple[int, int], size: tuple[float, float], **options: Any) -> Any:
    """The figure, and ``axes`` or new ones as an array of ``shape``; ``size`` is one panel's."""
    if axes is None:
        figsize = size[0] * shape[1], size[1] * shape[0]
        return plt.subplots(*shape, figsize=figsize, squeeze=False, layout="constrained", **options)
    given = np.asarray(axes, dtype=object)
    if given.size != shape[0] * shape[1]:
        raise ValueError(f"This figure needs {shape[0] * shape[1]} axes; got {given.size}.")
    return given.flat[0].get_figure(root=True), given.reshape(shape)


def single(ax: Any, size: tuple[float, float] = (6.0, 3.8), **options: Any) -> Any:
    figure, axes = grid_of(ax, (1, 1), size, **options)
    return figure, axes[0, 0]
