"""Simulated reaches."""

from typing import Any

import numpy as np

from skbci._core.modules import draw_seed
from skbci._core.rules import check_size, one_of
from ._signals import Head, join_days, rhythm

_ELECTRODES = {
    "F3": (-0.4, 0.55), "Fz": (0.0, 0.5), "F4": (0.4, 0.55),
    "FC5": (-0.7, 0.28), "FC1": (-0.22, 0.25), "FC2": (0.22, 0.25), "FC6": (0.7, 0.28),
    "C3": (-0.48, 0.0), "Cz": (0.0, 0.0), "C4": (0.48, 0.0),
    "CP5": (-0.7, -0.28), "CP1": (-0.22, -0.25), "CP2": (0.22, -0.25), "CP6": (0.7, -0.28),
    "P3": (-0.4, -0.55), "Pz": (0.0, -0.5), "P4": (0.4, -0.55),
}  # fmt: skip
_SOURCES = np.array([[-0.5, 0], [0.5, 0], [-0.1, 0.35], [0, -0.1], [-0.35, -0.5], [0.35, -0.5]])
_PREFERRED = np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1]])
# Metres from the resting hand: all ahead, to the left or right, above or below.
_TARGETS = np.array([[x, 0.3, z] for x in (-0.2, 0.2) for z in (-0.15, 0.15)])
_REACH = float(np.linalg.norm(_TARGETS[0]))
_CORTEX_LEAD = 0.15
# Set once, so that the published plain decoder scores its r of about 0.5 across days.
_NOISE = 0.4


def make_reaching(
    n_trials: int = 128,
    *,
    n_subjects: int = 1,
    n_days: int = 5,
    sfreq: float = 250.0,
    tmin: float = -1.5,
    duration: float = 2.0,
    tracker_rate: float = 60.0,
    directions: str = "four",
    return_X_y: bool = False,
    random_state: Any = None,
) -> Any:
    """Simulate 17 channels of EEG during minimum-jerk reaches.

    Six sources, each tuned to a direction, lose mu and beta power and shift their slow
    potential 150 ms ahead of the hand. Sources differ between people; the cap shifts between
    days.

    Parameters
    ----------
    n_trials : int
        Trials for each subject and day.
    n_subjects, n_days : int
        Number of people, and of recording days for each.
    sfreq : float
        Sampling rate of the EEG in Hz.
    tmin : float
        Time of the first EEG sample in seconds; the cue is at 0.
    duration : float
        Seconds after the cue. The timing of a reach scales with it.
    tracker_rate : float
        Sampling rate of the trajectories in Hz.
    directions : {"four", "all"}
        Four targets ahead, which share their y direction, or any direction in space.
    return_X_y : bool
        Return only ``(X, y)``.
    random_state : int, optional
        Seed.

    Returns
    -------
    Bunch
        ``X`` (n, 17, n_times) in volts; ``y`` (n, n_steps, 3) in m/s; ``target`` (n, 3) in
        metres; ``subject`` and ``day`` (n,), both from 1; ``sfreq``, ``tmin``, ``step`` and
        ``ch_names``.
    """
    one_of("four", "all")("directions", directions)
    times = np.arange(round(tmin * sfreq), round(duration * sfreq)) / sfreq
    check_size(n_trials * n_subjects * n_days * 17 * len(times), "The data", "Ask for less.")
    steps = np.arange(int(times[-1] * tracker_rate + 1e-9) + 1) / tracker_rate
    rng = np.random.default_rng(draw_seed(random_state))
    days = {}
    for subject in range(1, n_subjects + 1):
        person = Head.of_person(rng, np.array(list(_ELECTRODES.values())), _SOURCES)
        for day in range(1, n_days + 1):
            targets = _draw_targets(rng, n_trials, directions)
            start = duration * rng.uniform(0.08, 0.18, (n_trials, 1))
            length = duration * rng.uniform(0.6, 0.8, (n_trials, 1))
            intended = _velocity(targets, start, length, times + _CORTEX_LEAD)
            X = _record(rng, person.on_new_day(rng), intended * duration, sfreq)
            y = _velocity(targets, start, length, steps)
            days[subject, day] = {"X": X, "y": y, "target": targets}
    facts = {"sfreq": float(sfreq), "tmin": float(times[0]), "step": 1 / tracker_rate}
    data = join_days(days, ch_names=list(_ELECTRODES), **facts)
    return (data.X, data.y) if return_X_y else data


def _draw_targets(rng: np.random.Generator, n_trials: int, directions: str) -> np.ndarray:
    if directions == "four":
        aims = _TARGETS[rng.permutation(np.arange(n_trials) % len(_TARGETS))]
    else:
        aims = rng.standard_normal((n_trials, 3))
        aims *= _REACH / np.linalg.norm(aims, axis=1, keepdims=True)
    return aims + rng.normal(0, 0.015, aims.shape)


def _velocity(
    targets: np.ndarray, start: np.ndarray, length: np.ndarray, times: np.ndarray
) -> np.ndarray:
    phase = np.clip((times - start) / length, 0, 1)
    return (30 * phase**2 * (1 - phase) ** 2 / length)[..., None] * targets[:, None]


def _record(rng: np.random.Generator, head: Head, velocity: np.ndarray, sfreq: float) -> np.ndarray:
    """EEG for a velocity in metres per trial."""
    velocity = velocity / (2.7 * _REACH)  # peak speed of about 1
    speed = np.linalg.norm(velocity, axis=-1)[:, None]
    tuned = (velocity @ _PREFERRED.T).transpose(0, 2, 1)
    envelope = np.exp(-0.5 * speed - tuned)
    mu = rhythm(rng, tuned.shape, sfreq, head.mu, 1.2)
    beta = rhythm(rng, tuned.shape, sfreq, 2 * head.mu, 3.0)
    # Tied to the noise, so that the slow potential stays as faint as in real recordings.
    slow = -0.4 * _NOISE * tuned
    return head.record(rng, envelope * (mu + 0.6 * beta) + slow, sfreq, _NOISE)
