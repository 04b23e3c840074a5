"""Recalibrate the guard without taking one class's levels for the usual ones.

A channel that is loud in the calibration's commonest class would seem lost in every other class.
"""

from dataclasses import replace

import numpy as np

from skbci._core.signal.guard import RANGE, Guard


def lenient(guard: Guard) -> Guard:
    """With limits that hold whichever class set its levels."""
    least, most = _class_range(guard)
    return replace(guard, floor=guard.floor / most, ceiling=guard.ceiling / least)


def following(guard: Guard, raw: np.ndarray, gains: np.ndarray) -> Guard:
    """At ``(n_channels,)`` times its levels, as far as some class in ``raw`` agrees with that."""
    least, most = _class_range(guard)
    live = guard.level > 0
    found = np.divide(guard.recalibrated(raw).level, guard.level, out=gains.copy(), where=live)
    return guard.recalibrated(np.clip(gains / found, 1 / most, 1 / least)[:, None] * raw)


def _class_range(guard: Guard) -> tuple[np.ndarray, np.ndarray]:
    """Bounds on any class's level over the usual one, for which the limits left room."""
    live = (guard.level > 0) & (guard.floor > 0)
    level = np.where(live, guard.level, 1)
    least, most = RANGE * guard.floor / level, guard.ceiling / RANGE / level
    return np.where(live, least, 1), np.where(live, most, 1)
