"""Which EEG sample each step of a trajectory falls on."""

from dataclasses import replace

import numpy as np

from skbci._core.signal.framer import Framer

DEFAULT_STEP = 0.016
#: Columns of an ERSP before time 0.
DEFAULT_CONTEXT, MAX_CONTEXT = 39, 10_000
_ROUNDING = 1e-6
# What trackers and displays run at, and their halves.
_TRACKER_RATES = (10, 15, 20, 25, 30, 40, 45, 50, 60, 90, 100, 120, 200, 240, 250)


def step_framer(
    sfreq: float, tmin: float, n_times: int, step: float | None, n_steps: int | None
) -> Framer:
    """Steps from time 0 on. ``step`` is in seconds; ``n_steps`` the targets' length, if known."""
    # MNE rounds tmin to a sample; arrays cut from Epochs must agree with them.
    zero = round(-tmin * sfreq)
    last = n_times - 1 - zero
    if last < 0 or zero < 0:
        raise ValueError(
            f"The epoch runs from tmin={tmin:g} to {last / sfreq:g} s, but must include time "
            "0, where the trajectory starts. Give tmin in seconds, and check sfreq."
        )
    if step is None and n_steps is not None:
        size = _step_for(n_steps, last, sfreq)
    else:
        size = (step or max(DEFAULT_STEP, 1 / sfreq)) * sfreq
    if size < 1 - _ROUNDING:
        raise ValueError(
            f"A step of {size / sfreq:g} s is below the limit of one EEG sample "
            f"({1 / sfreq:g} s). Use a larger step, or fewer target samples (y[:, ::4]); "
            "check that tmin is right."
        )
    if size > last + 1 + _ROUNDING:
        raise ValueError(f"step={step:g} s is longer than the epoch. Give it in seconds.")
    steps = Framer(size, first=zero, delay=1)
    inclusive, exclusive = steps.count(n_times), steps.count(n_times - 1)
    if n_steps not in (None, inclusive, exclusive):
        raise ValueError(
            f"step={size / sfreq:g} s gives {inclusive} steps from time 0 to the epoch's end, but "
            f"y has {n_steps}. Leave step unset to take it from y."
        )
    # Epochs cut with and without their inclusive end are to give the same steps.
    if n_steps not in (None, inclusive):
        return replace(steps, delay=2)
    return replace(steps, delay=0) if size >= 2 and last > 0 and exclusive < inclusive else steps


def steps_for_targets(
    sfreq: float, tmin: float, n_times: int, step: float | None, targets: np.ndarray | None
) -> Framer:
    """As ``step_framer``, refusing targets that seem to start with the epoch and not at 0."""
    n_steps, zero = None if targets is None else targets.shape[1], round(-tmin * sfreq)
    inside = 0 < zero < n_times
    if targets is not None and inside and _starts_early(targets, sfreq, zero, n_times, step):
        raise ValueError(
            f"The {n_steps} steps of y seem to cover the whole epoch, from tmin={tmin:g} s, "
            "but must start at time 0. Crop off the steps before it; or, if they do start "
            "there, give ERSPTransformer their step in seconds."
        )
    return step_framer(sfreq, tmin, n_times, step, n_steps)


def _step_for(n_steps: int, last: float, sfreq: float) -> float:
    """The step in samples: a whole number of them if that fits, else a whole rate in Hz."""
    even = (last + 1) / n_steps
    for size in (round(even), sfreq / max(1, round(sfreq / even))):
        if _spans(size, n_steps, last):
            return size
    return even


def _spans(size: float, n_steps: int, last: float) -> bool:
    return size * (n_steps - 1) <= last + _ROUNDING and last <= size * n_steps + _ROUNDING


def _starts_early(
    targets: np.ndarray, sfreq: float, zero: int, n_times: int, step: float | None
) -> bool:
    """Whether a usual step fits the whole epoch better than it fits the time from 0 on."""
    n_steps = targets.shape[1]
    sizes = [*range(1, n_times // n_steps + 2), *(sfreq / rate for rate in _TRACKER_RATES)]
    whole, from_zero = (
        any(_spans(size, n_steps, last) for size in (sizes if step is None else [step * sfreq]))
        for last in (n_times - 1, n_times - 1 - zero)
    )
    n_early = int(n_steps * zero / n_times)
    if not (whole and from_zero) or step is not None:
        return whole and not from_zero and n_early > 1
    # Both fit. A hand that waits for just as long as the epoch runs before 0 tells which.
    motion = np.nan_to_num(np.abs(targets - targets[:, :1])).mean(axis=(0, 2))
    return bool(n_early > n_steps / 5 and motion[:n_early].max() < 0.05 * motion.max())
