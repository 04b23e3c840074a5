"""Which EEG sample each step of a trajectory falls on."""

import math
from dataclasses import dataclass

import numpy as np

DEFAULT_STEP = 0.016
_ROUNDING = 1e-6
# What trackers and displays run at, and their halves.
_TRACKER_RATES = (10, 15, 20, 25, 30, 40, 45, 50, 60, 90, 100, 120, 200, 240, 250)


@dataclass(frozen=True)
class StepClock:
    """Step k is at sample ``zero + k * step``; context columns have negative k."""

    zero: int
    step: float
    #: A step exists once the sample this far after it does. It is 1 where the targets leave out
    #: the epoch's inclusive end, and -1 where their last step is on it, so that epochs cut with
    #: and without that sample give the same steps.
    slack: int

    @classmethod
    def for_epoch(
        cls, sfreq: float, tmin: float, n_times: int, step: float | None, n_steps: int | None
    ) -> "StepClock":
        """``step`` is in seconds; ``n_steps`` is the targets' length, where they are known."""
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
        plain = cls(zero, size, 0)
        if n_steps is not None and plain.count(n_times) != n_steps:
            if plain.count(n_times - 1) == n_steps:
                return cls(zero, size, 1)
            raise ValueError(
                f"step={size / sfreq:g} s gives {plain.count(n_times)} steps from time 0 to the "
                f"epoch's end, but y has {n_steps}. Leave step unset to take it from y."
            )
        ends_on_a_step = size >= 2 and last > 0 and plain.count(n_times - 1) < plain.count(n_times)
        return cls(zero, size, -1 if ends_on_a_step else 0)

    @classmethod
    def for_targets(
        cls, sfreq: float, tmin: float, n_times: int, step: float | None, targets: np.ndarray | None
    ) -> "StepClock":
        """As ``for_epoch``, refusing targets that seem to start with the epoch and not at 0."""
        n_steps, zero = None if targets is None else targets.shape[1], round(-tmin * sfreq)
        inside = 0 < zero < n_times
        if targets is not None and inside and _starts_early(targets, sfreq, zero, n_times, step):
            raise ValueError(
                f"The {n_steps} steps of y seem to cover the whole epoch, from tmin={tmin:g} s, "
                "but must start at time 0. Crop off the steps before it; or, if they do start "
                "there, give ERSPTransformer their step in seconds."
            )
        return cls.for_epoch(sfreq, tmin, n_times, step, n_steps)

    def count(self, n_times: int) -> int:
        """Steps from time 0 on that ``n_times`` samples give; negative before time 0."""
        return math.floor((n_times - 1 - self.slack - self.zero) / self.step + _ROUNDING) + 1

    def samples(self, first: int, stop: int) -> np.ndarray:
        """The latest sample at or before each of the steps ``first`` to ``stop``."""
        return np.floor(self.zero + self.step * np.arange(first, stop) + _ROUNDING).astype(int)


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
