"""Cut EEG and hand velocity from a continuous recording."""

from collections.abc import Sequence
from typing import Any

import mne
import numpy as np
from sklearn.utils import Bunch

from .._validation.channels import brain_channels
from .._validation.settings import one_of, positive
from .._validation.targets import read_trajectories
from ..kinematics.clock import DEFAULT_STEP, StepClock

# A tracker frame that comes this many usual intervals late leaves a gap.
_GAP_INTERVALS = 2.5


def cut_reaches(
    raw: Any,
    events: Any,
    *,
    tmin: float,
    tmax: float,
    channels: Sequence[str] | None = None,
    tracker: tuple[Any, Any] | None = None,
    kind: str = "position",
    step: float = DEFAULT_STEP,
) -> Bunch:
    """Cut trials of EEG, and the velocity from each event to the trial's end.

    Parameters
    ----------
    raw : mne.io.Raw
        The recording. Only its good EEG channels go into X, never those in ``channels``.
    events : array of shape (n_events, 3)
        MNE events at each trial's time 0. Trials that run off the recording or overlap a "bad"
        annotation are dropped.
    tmin, tmax : float
        Seconds around each event; ``tmax`` is excluded.
    channels : list of str, optional
        The channels of ``raw`` that hold the movement, one for each axis.
    tracker : (times, values), optional
        Instead of ``channels``: rising timestamps ``(n,)`` in seconds from the first sample of
        ``raw``, and values ``(n, n_axes)``. They may be uneven.
    kind : {"position", "velocity"}
        What the movement data is. Positions are differentiated, per second.
    step : float
        Seconds between steps of the trajectories.

    Returns
    -------
    Bunch
        ``X`` (n_trials, n_channels, n_times) in volts; ``y`` (n_trials, n_steps, n_axes), NaN
        where the tracker has a gap; the ``events`` kept; ``sfreq``, ``tmin``, ``step`` and
        ``ch_names``.
    """
    one_of("position", "velocity")("kind", kind)
    if (channels is None) == (tracker is None):
        raise ValueError("Give either channels or tracker, to say where the movement is.")
    moving = [channels] if isinstance(channels, str) else list(channels or ())
    if missing := [name for name in moving if name not in raw.ch_names]:
        raise ValueError(f"Channels {missing} are not in raw. Choose from raw.ch_names.")
    times, values = tracker or (raw.times, raw.get_data(moving).T)
    times, velocity = _velocity(times, values, kind)

    sfreq = raw.info["sfreq"]
    names = brain_channels(raw.info, [*raw.info["bads"], *moving])
    epochs = mne.Epochs(
        raw, events, None, tmin, tmax - 1 / sfreq, None, list(names), proj=False, verbose="error"
    )
    X = epochs.get_data(verbose="error")
    if not len(X):
        raise ValueError("No trial lies within the recording. Give tmin and tmax in seconds.")
    clock = StepClock.for_epoch(sfreq, epochs.tmin, X.shape[2], positive("step", step), None)
    onsets = (epochs.events[:, 0] - raw.first_samp) / sfreq
    wanted = onsets[:, None] + step * np.arange(clock.count(X.shape[2]))
    y = np.stack([np.interp(wanted, times, axis, np.nan, np.nan) for axis in velocity.T], axis=-1)
    if np.isnan(y).all():
        raise ValueError(
            "The tracker covers none of the trials. Give its times in seconds from the first "
            "sample of raw."
        )
    facts = {"sfreq": sfreq, "tmin": epochs.tmin, "step": step, "ch_names": list(names)}
    return Bunch(X=X, y=y, events=epochs.events, **facts)


def blend_assistance(decoded: Any, target: Any, assistance: Any) -> np.ndarray:
    """Blend decoded and target trajectories, as feedback for a user who is still learning.

    The result holds the target, so never score it.

    Parameters
    ----------
    decoded, target : array-like of shape (n_trials, n_steps, n_axes)
        In the same unit. Where the target is NaN, the decoded value stays.
    assistance : float or array-like of shape (n_trials,)
        The target's share, from 0 to 1.

    Returns
    -------
    ndarray
        ``(1 - assistance) * decoded + assistance * target``, in ``decoded``'s shape.
    """
    ours, wanted = (
        read_trajectories(decoded, name="decoded"),
        read_trajectories(target, name="target"),
    )
    share = np.asarray(assistance, dtype=float).reshape(-1, 1, 1)
    if ours.shape != wanted.shape:
        raise ValueError(f"decoded is {ours.shape} but target is {wanted.shape}; they must match.")
    if len(share) not in (1, len(ours)) or not ((share >= 0) & (share <= 1)).all():
        raise ValueError("assistance must be a share from 0 to 1, or one for each trial.")
    return (ours + share * np.nan_to_num(wanted - ours)).reshape(np.shape(decoded))


def _velocity(times: Any, values: Any, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """Velocity on the tracker's own clock, with a NaN sample put into each gap."""
    times, values = np.asarray(times, dtype=float), np.asarray(values, dtype=float)
    if times.ndim != 1 or len(times) < 2 or len(values) != len(times):
        raise ValueError("tracker must be (times, values), of shapes (n,) and (n, n_axes).")
    intervals = np.diff(times)
    if not (intervals > 0).all():
        raise ValueError("The tracker's times must rise. Sort them, and drop repeated frames.")
    gaps = np.flatnonzero(intervals > _GAP_INTERVALS * np.median(intervals))
    values = np.insert(values.reshape(len(times), -1), gaps + 1, np.nan, axis=0)
    times = np.insert(times, gaps + 1, times[gaps] + intervals[gaps] / 2)
    return times, np.gradient(values, times, axis=0) if kind == "position" else values
