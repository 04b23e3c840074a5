"""Simulated motor imagery."""

from typing import Any

import numpy as np
from scipy import signal, special

from skbci._core.modules import draw_seed
from skbci._core.rules import check_below_nyquist, check_size, count
from ._signals import Head, join_days, rhythm

_CLASSES = ("left_hand", "right_hand", "feet", "tongue")
# Each class's source: hands are represented on the opposite side.
_SOURCES = np.array([[0.45, 0.0], [-0.45, 0.0], [0.0, 0.05], [0.0, -0.45]])
_NOISE = 1.0
_SETTLING = 1.0


def make_motor_imagery(
    n_trials: int = 120,
    *,
    n_channels: int = 22,
    n_classes: int = 2,
    n_subjects: int = 1,
    n_days: int = 1,
    sfreq: float = 250.0,
    duration: float = 4.0,
    onset: float = 0.5,
    onset_jitter: float = 0.0,
    imagery_duration: float | None = None,
    desynchronisation: float = 0.3,
    band: tuple[float, float] | None = (8.0, 32.0),
    return_X_y: bool = False,
    random_state: Any = None,
) -> Any:
    """Simulate mu and beta desynchronisation in mixed 1/f noise.

    Imagery lowers the rhythms of its class's source, and those of the other sources a third as
    much. Sources and peak frequencies differ between people; the cap shifts between days.

    Parameters
    ----------
    n_trials : int
        Trials for each subject and day.
    n_channels : int
        Number of electrodes.
    n_classes : int
        From 2 to 4: left hand, right hand, feet, tongue.
    n_subjects, n_days : int
        Number of people, and of recording days for each.
    sfreq : float
        Sampling rate in Hz.
    duration : float
        Length of a trial in seconds.
    onset, onset_jitter : float
        Imagery starts uniformly between ``onset`` and ``onset + onset_jitter`` seconds.
    imagery_duration : float, optional
        Seconds that imagery lasts; by default to the end of the trial.
    desynchronisation : float
        Share of its amplitude that the class's source loses. 0 leaves nothing to decode.
    band : (float, float) or None
        Causal band-pass in Hz.
    return_X_y : bool
        Return only ``(X, y)``.
    random_state : int, optional
        Seed.

    Returns
    -------
    Bunch
        ``X`` (n, n_channels, n_times) in volts; ``y``, ``onset`` (seconds), ``subject`` and
        ``day`` (both from 1), each (n,); ``sfreq`` and ``tmin``.
    """
    n_classes = count(2, len(_CLASSES))("n_classes", n_classes)
    n_times, settling = round(duration * sfreq), round(_SETTLING * sfreq)
    check_size(n_trials * n_subjects * n_days * n_channels * n_times, "The data", "Ask for less.")
    if band is not None:
        check_below_nyquist("band", band[1], sfreq)
    rng = np.random.default_rng(draw_seed(random_state))
    times = np.arange(-settling, n_times) / sfreq
    days = {}
    for subject in range(1, n_subjects + 1):
        person = Head.of_person(rng, _electrodes(n_channels), _SOURCES)
        for day in range(1, n_days + 1):
            head = person.on_new_day(rng)
            codes = rng.permutation(np.arange(n_trials) % n_classes)
            onsets = onset + onset_jitter * rng.random(n_trials)
            since = times - onsets[:, None]
            active = special.expit(since / 0.05)
            if imagery_duration is not None:
                active *= special.expit((imagery_duration - since) / 0.05)
            depth = np.where(codes[:, None] == np.arange(len(_SOURCES)), 1, 1 / 3)
            envelope = 1 - desynchronisation * depth[..., None] * active[:, None]
            mu = rhythm(rng, envelope.shape, sfreq, head.mu, 1.2)
            beta = rhythm(rng, envelope.shape, sfreq, 2 * head.mu, 3.0)
            eeg = head.record(rng, envelope * (mu + 0.6 * beta), sfreq, _NOISE)
            if band is not None:
                eeg = signal.sosfilt(signal.butter(4, band, "band", fs=sfreq, output="sos"), eeg)
            X = eeg[..., settling:].astype(np.float32)
            days[subject, day] = {"X": X, "y": np.array(_CLASSES)[codes], "onset": onsets}
    data = join_days(days, sfreq=float(sfreq), tmin=0.0)
    return (data.X, data.y) if return_X_y else data


def _electrodes(n_channels: int) -> np.ndarray:
    """C4, C3 and Cz first, then a sunflower spiral over the rest of the head."""
    rank = np.arange(max(0, n_channels - 3)) + 1
    angle = rank * np.pi * (3 - np.sqrt(5))
    radius = 0.9 * np.sqrt(rank / max(1, len(rank)))
    spiral = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return np.concatenate([_SOURCES[:3], spiral])[:n_channels]
