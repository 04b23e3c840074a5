"""The time and channel names of EEG, which in a pipeline only the first step knows."""

from typing import Any, NamedTuple

import numpy as np

from skbci._core.pipelines import steps_of
from skbci._core.rules import count, one_of
from skbci._core.validation.channels import find_channels
from skbci._core.validation.eeg import is_epochs, read_training_eeg


class Trials(NamedTuple):
    #: (n_trials, n_channels, n_times)
    data: np.ndarray
    sfreq: float | None
    tmin: float | None
    names: tuple[str, ...] | None

    def channel(self, channel: int | str) -> tuple[int, str]:
        """A channel's index and its title."""
        n_channels = self.data.shape[1]
        if not isinstance(channel, str):
            index = count(-n_channels, n_channels - 1)("channel", channel) % n_channels
        elif self.names:
            (found,) = find_channels([channel], self.names)
            name = one_of(*self.names)("channel", channel if found is None else self.names[found])
            index = self.names.index(name)
        else:
            raise ValueError(
                f"channel={channel!r} needs names, which arrays lack and which a step from outside "
                "skbci may have reordered. Pass Epochs, or give the channel's index."
            )
        return index, self.names[index] if self.names else f"Channel {index}"


def as_given(model: Any, X: Any) -> Trials:
    """X as the model's first step reads it. What X does not say is taken from that step's fit."""
    fitted = getattr(next(steps_of(model))[1], "recording_", None)
    if fitted is not None and not is_epochs(X):
        return Trials(fitted.read(X), fitted.sfreq, fitted.tmin, fitted.ch_names)
    data, own = read_training_eeg(X)
    if fitted is not None and fitted.ch_names:
        return Trials(fitted.read(X), own.sfreq, own.tmin, fitted.ch_names)
    return Trials(data, own.sfreq, own.tmin, own.ch_names)


def as_seen_by(step: Any, step_input: Any, model: Any, given: Trials) -> Trials:
    """A step's input, with the time and names that it still has from the model's."""
    steps = [other for _, other in steps_of(model)]
    earlier = steps[: steps.index(step)]
    seen = as_given(step, step_input) if earlier else given
    if not earlier or is_epochs(step_input):
        return seen
    rate, given_rate = seen.sfreq or 1.0, given.sfreq or seen.sfreq or 1.0
    duration, given_duration = seen.data.shape[2] / rate, given.data.shape[2] / given_rate
    # Resampling rounds the length, and MNE rounds tmin to a sample.
    slack = 1 / min(rate, given_rate)
    if abs(duration - given_duration) > slack:
        if seen.tmin is None or seen.data.shape[2] == given.data.shape[2]:
            raise ValueError(
                f"The trials last {given_duration:g} s, but {duration:g} s for the "
                f"{type(step).__name__}, so its time is unknown. Check its sfreq, and crop the "
                "trials before the pipeline and not in it."
            )
    elif seen.tmin is None:
        seen = seen._replace(tmin=given.tmin)
    elif given.tmin is not None and abs(seen.tmin - given.tmin) > slack:
        raise ValueError(
            f"The trials start at {given.tmin:g} s, but the {type(step).__name__} has "
            f"tmin={seen.tmin:g}. Fit it with the trials' tmin."
        )
    # skbci's own steps keep the channels in their places.
    keeps_channels = all(hasattr(other, "recording_") for other in earlier)
    return seen._replace(names=seen.names or (given.names if keeps_channels else None))
