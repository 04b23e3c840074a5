"""Cut EEG and hand velocity from a continuous recording."""

from collections.abc import Sequence
from typing import Any

import mne
import numpy as np
from sklearn.utils import Bunch

from skbci._core.arrays import as_real_array
from skbci._core.rules import one_of, positive
from skbci._core.validation.channels import brain_channels
from skbci._core.validation.likeness import is_averaged
from skbci.kinematics.frames.clock import DEFAULT_STEP, step_framer
from skbci.metrics import read_trials_of_steps
from ._frames import SLOWEST_FRAME
from ._recordings import joins
from ._velocity import velocity_at

# With movement for less than this share of the trials, the input is wrong rather than patchy.
_LEAST_KNOWN = 0.1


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

    Values that a slower tracker holds are reduced to its frames. Noise is smoothed away without
    delay, as far as the movement's own spectrum allows. No velocity is taken across a lost
    marker, a jump or the join of two runs.

    Parameters
    ----------
    raw : mne.io.Raw
        The recording. Only its good EEG channels go into X, never those in ``channels``.
        Its projectors are applied to them.
    events : array of shape (n_events, 3)
        MNE events at each trial's time 0. Trials that run off the recording, span the join of
        two runs or overlap a "bad" annotation are dropped.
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
        where the tracker has a gap or lost its marker; the ``events`` kept; ``sfreq``, ``tmin``,
        ``step`` and ``ch_names``.
    """
    one_of("position", "velocity")("kind", kind)
    if (channels is None) == (tracker is None):
        raise ValueError("Give either channels or tracker, to say where the movement is.")
    moving = [channels] if isinstance(channels, str) else list(channels or ())
    if missing := [name for name in moving if name not in raw.ch_names]:
        raise ValueError(f"Channels {missing} are not in raw. Choose from raw.ch_names.")
    _check_unmixed(raw, moving)

    sfreq, run_starts = raw.info["sfreq"], joins(raw)
    names = brain_channels(raw.info, [*raw.info["bads"], *moving])
    epochs = mne.Epochs(
        raw, events, None, tmin, tmax - 1 / sfreq, None, list(names), proj=True, verbose="error"
    )
    first = epochs.events[:, 0] - raw.first_samp + round(epochs.tmin * sfreq)
    runs = np.searchsorted(run_starts, [first, first + len(epochs.times) - 1], side="right")
    X = epochs.drop(runs[0] != runs[1], verbose="error").get_data(verbose="error")
    if not len(X):
        raise ValueError(
            "No trial lies within the recording, clear of joins and bad spans. Give tmin and tmax "
            "in seconds, and count events from raw.first_samp as MNE does."
        )
    steps = step_framer(sfreq, epochs.tmin, X.shape[2], positive("step", step), None)
    onsets = (epochs.events[:, 0] - raw.first_samp) / sfreq
    wanted = onsets[:, None] + step * np.arange(steps.count(X.shape[2]))
    if tracker is None:
        times, values = raw.times, raw.get_data(moving).T
    else:
        times, values = _read_tracker(tracker)
        _check_clock(times, raw, wanted)
    y = velocity_at(wanted, times, values, kind, (run_starts - 0.5) / sfreq)
    if (known := np.isfinite(y).any(axis=2).mean()) < _LEAST_KNOWN:
        raise ValueError(
            f"The movement is known in only {known:.0%} of the trials' steps; elsewhere it is NaN, "
            "stuck or jumping. Check that the tracker saw its marker, and cut only those trials."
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
    ours, wanted = read_trials_of_steps(decoded=decoded, target=target)
    share = np.asarray(assistance, dtype=float).reshape(-1, 1, 1)
    if ours.shape != wanted.shape:
        raise ValueError(f"decoded is {ours.shape} but target is {wanted.shape}; they must match.")
    if len(share) not in (1, len(ours)) or not ((share >= 0) & (share <= 1)).all():
        raise ValueError("assistance must be a share from 0 to 1, or one for each trial.")
    return (ours + share * np.nan_to_num(wanted - ours)).reshape(np.shape(decoded))


def _check_unmixed(raw: Any, moving: list[str]) -> None:
    """Refuse movement channels that were filtered or re-referenced along with the EEG."""
    eeg = brain_channels(raw.info, raw.info["bads"])
    if not (mistyped := [name for name in moving if name in eeg]):
        return
    applied = [projector for projector in raw.info["projs"] if projector["active"]]
    if raw.info["highpass"] > 0:
        harm = f"the high-pass at {raw.info['highpass']:g} Hz may have distorted them"
    elif any(set(mistyped) & set(projector["data"]["col_names"]) for projector in applied) or (
        raw.info["custom_ref_applied"] and is_averaged(raw.get_data(list(eeg)))
    ):
        harm = "the reference or a projector has mixed the movement into the EEG"
    else:
        return
    raise ValueError(
        f"Channels {mistyped} have the type of EEG, so {harm}. Make them 'misc' with "
        "set_channel_types() right after reading the file."
    )


def _read_tracker(tracker: tuple[Any, Any]) -> tuple[np.ndarray, np.ndarray]:
    times, values = (as_real_array(part, "tracker").astype(float) for part in tracker)
    if times.ndim != 1 or len(times) < 2 or values.shape[:1] != times.shape:
        raise ValueError("tracker must be (times, values), of shapes (n,) and (n, n_axes).")
    if not (np.diff(times) > 0).all():
        raise ValueError("The tracker's times must rise. Sort them, and drop repeated frames.")
    return times, values.reshape(len(times), -1)


def _check_clock(times: np.ndarray, raw: Any, wanted: np.ndarray) -> None:
    """Refuse timestamps in another unit, or counted from another moment."""
    duration, interval = raw.times[-1], np.median(np.diff(times))
    start, overrun, slack = times[0], times[-1] - duration, max(0.1, 2 * interval)
    covered = ((wanted >= start) & (wanted <= times[-1])).any(axis=1).mean()
    starts_as_late = start > slack and (start > wanted.min() or abs(start - overrun) < slack)
    fits_uncropped = start > -slack and overrun + slack > raw.first_time > slack
    if interval > 2 * SLOWEST_FRAME or times[-1] - start > 100 * duration:
        cause = "look like milliseconds, microseconds or samples. Convert them"
    elif covered < _LEAST_KNOWN:
        cause = "fit so badly that it covers none of the trials, or hardly any. Convert them"
    elif overrun > slack and (starts_as_late or fits_uncropped):
        cause = (
            f"seem to count from an earlier moment (raw.first_time is {raw.first_time:g}). Drop "
            "the frames past the end of raw if they are right, or else shift them"
        )
    else:
        return
    raise ValueError(
        f"The tracker's times run from {start:g} to {times[-1]:g}, and raw from 0 to {duration:g} "
        f"s. They {cause} to seconds from the first sample of raw."
    )
