"""The real recordings, read in place from the folder that SKBCI_DATA names."""

import functools
import itertools
import os
from pathlib import Path

import mne
import numpy as np
from scipy import signal
from sklearn.utils import Bunch

from skbci.datasets import make_reaching

LEFT_RIGHT_RUNS, HANDS_FEET_RUNS = (4, 8, 12), (6, 10, 14)
SUBJECTS = tuple(range(1, 17))
SUBJECTS_WITH_FEET = (1, 4, 15)
PETERSON_SUBJECTS = (2, 3, 4, 5, 6)
PETERSON_CUES = {"OVTK_GDF_Tongue": 1, "OVTK_GDF_Right": 2}
SENSORIMOTOR = ("FC3", "FCz", "FC4", "C3", "Cz", "C4", "CP3", "CPz", "CP4")


def data_folder():
    return Path(os.environ["SKBCI_DATA"])


def physionet_dataset(subjects=SUBJECTS):
    """MOABB's PhysionetMI, pointed at the local files so that it downloads nothing."""
    from moabb.datasets import PhysionetMI

    for subject in subjects:
        if not edf_path(subject, LEFT_RIGHT_RUNS[0]).exists():
            raise FileNotFoundError(edf_path(subject, LEFT_RIGHT_RUNS[0]))
    os.environ["MNE_DATASETS_EEGBCI_PATH"] = str(data_folder() / "mne_data")
    os.environ["MOABB_DOWNLOAD_PROVIDER"] = "upstream"
    dataset = PhysionetMI()
    dataset.subject_list, dataset.feet_runs = list(subjects), []
    return dataset


@functools.cache
def physionet(subjects=SUBJECTS):
    """Left and right imagery as MOABB gives it: 8-32 Hz, at 160 Hz.

    The cue shows on one side of the screen, and can be decoded. So ``X`` is 0.5-3 s on the 21 FC,
    C and CP channels, and ``cue`` the first 0.5 s on all 64.
    """
    from moabb.paradigms import LeftRightImagery

    X, y, meta = LeftRightImagery().get_data(physionet_dataset(subjects))
    motor = [name.startswith(("FC", "C")) for name in read_run(1, LEFT_RIGHT_RUNS[0]).ch_names]
    subject = meta.subject.to_numpy()
    return Bunch(X=X[:, motor, 80:], cue=X[..., :80], y=y, subject=subject, sfreq=160.0)


def edf_path(subject, run):
    folder = data_folder() / "mne_data/MNE-eegbci-data/files/eegmmidb/1.0.0" / f"S{subject:03d}"
    return folder / f"S{subject:03d}R{run:02d}.edf"


def read_run(subject, run):
    raw = mne.io.read_raw_edf(edf_path(subject, run), preload=True, verbose="error")
    mne.datasets.eegbci.standardize(raw)
    return raw


def peterson_run(subject, run):
    """A continuous run as recorded, in volts."""
    path = data_folder() / f"peterson/sub-{subject:02d}_task-MIvsRest_run-{run}_eeg.edf"
    # The files name no unit, so MNE takes their microvolts for volts.
    return mne.io.read_raw_edf(path, preload=True, units="uV", verbose="error")


def peterson(subject, runs, band=(8, 32)):
    """Epochs of 4 s of imagined grasping or rest, and their labels. Runs are filtered forwards."""
    parts = []
    for run in runs:
        raw = peterson_run(subject, run)
        if band:
            butterworth = {"order": 4, "ftype": "butter", "output": "sos"}
            raw.filter(
                *band, method="iir", iir_params=butterworth, phase="forward", verbose="error"
            )
        events, _ = mne.events_from_annotations(raw, PETERSON_CUES, verbose="error")
        tmax = 4 - 1 / raw.info["sfreq"]
        parts.append(mne.Epochs(raw, events, None, 0, tmax, None, preload=True, verbose="error"))
    epochs = mne.concatenate_epochs([part.set_annotations(None) for part in parts], verbose="error")
    return epochs, np.array(["rest", "grasp"])[epochs.events[:, 2] - 1]


@functools.cache
def peterson_trials():
    """Every person's trials in microvolts; ``later`` marks runs 3 and 4."""
    parts = [
        (1e6 * epochs.get_data(), y, np.full(len(y), subject), np.full(len(y), runs == (3, 4)))
        for subject in PETERSON_SUBJECTS
        for runs in ((1, 2), (3, 4))
        for epochs, y in [peterson(subject, runs)]
    ]
    X, y, subject, later = map(np.concatenate, zip(*parts, strict=True))
    names = peterson_run(PETERSON_SUBJECTS[0], 1).ch_names
    return Bunch(
        X=X, cue=X[..., :62], y=y, subject=subject, later=later, ch_names=names, sfreq=125.0
    )


def iackd(name="s3_left"):
    """Executed reaches, with targets at 25 Hz."""
    stored = np.load(data_folder() / "iackd" / f"{name}.npz")
    return Bunch(
        X=stored["X"] * stored["scale"],
        y=stored["y"][:, ::4],
        run=stored["session"],
        ch_names=list(stored["ch_names"]),
        sfreq=100.0,
        tmin=-0.2,
    )


def spliced_imagery(subjects, filler, seed):
    """2 s of real imagery at a random place in 6 s of the same person's other EEG.

    ``filler`` is "rest" or "other imagery" (both fists or both feet). No stretch of EEG is used
    twice.
    The band-pass comes after the splice, and runs forwards.
    """
    rng, sfreq, length = np.random.default_rng(seed), 160, 320
    rows = []
    for subject in subjects:
        trials, labels = _stretches(subject, LEFT_RIGHT_RUNS, ("T1", "T2"), 0.5, length)
        if filler == "rest":
            others, _ = _stretches(subject, LEFT_RIGHT_RUNS, ("T0",), 0.0, 2 * length)
        else:
            others, _ = _stretches(subject, HANDS_FEET_RUNS, ("T1", "T2"), 0.0, 2 * length)
        for trial, label, other in zip(trials, labels, rng.permutation(others), strict=False):
            spliced, start = _spliced(trial, other, rng)
            rows.append((spliced, label, start / sfreq, subject))
    X, y, onset, subject = map(np.array, zip(*rows, strict=True))
    return Bunch(X=_band_passed(X, sfreq), y=y, onset=onset, subject=subject, sfreq=float(sfreq))


def spliced_peterson(seed):
    """Seconds 0.5-2.5 of each trial at a random place in seconds 5-8, in microvolts."""
    rng, rows = np.random.default_rng(seed), []
    for subject, run in itertools.product(PETERSON_SUBJECTS, (1, 2, 3, 4)):
        raw = peterson_run(subject, run)
        data = 1e6 * raw.get_data()
        for cue, _, label in mne.events_from_annotations(raw, PETERSON_CUES, verbose="error")[0]:
            if cue + 1000 <= data.shape[1]:
                spliced, start = _spliced(
                    data[:, cue + 62 : cue + 312], data[:, cue + 625 : cue + 1000], rng
                )
                rows.append((spliced, label, start / 125, subject, run > 2))
    X, y, onset, subject, later = map(np.array, zip(*rows, strict=True))
    return Bunch(
        X=_band_passed(X, 125), y=y, onset=onset, subject=subject, later=later, sfreq=125.0
    )


def _spliced(trial, other, rng):
    start = rng.integers(other.shape[1] + 1)
    # Levels are matched at the joins, whose steps would otherwise mark the onset.
    before, after = other[:, :start], other[:, start:]
    middle = trial - trial[:, :1] + other[:, max(0, start - 1), None]
    after = after - after[:, :1] + middle[:, -1:] if after.size else after
    return np.hstack([before, middle, after]), start


def _band_passed(X, sfreq):
    return signal.sosfilt(signal.butter(4, (8, 32), "band", fs=sfreq, output="sos"), X - X[..., :1])


def _stretches(subject, runs, marks, delay, length):
    stretches, labels = [], []
    for run in runs:
        raw = read_run(subject, run)
        data = raw.get_data()
        for mark in raw.annotations:
            start = round((mark["onset"] + delay) * raw.info["sfreq"])
            if mark["description"] in marks and start + length <= data.shape[1]:
                stretches.append(data[:, start : start + length])
                labels.append(mark["description"])
    return np.array(stretches), labels


def planted_reaching(subject, seed):
    """Simulated reaches whose x velocity modulates two rhythms added to real EEG.

    The rhythms, under C3 and C4, are as strong at rest as the EEG's own 8-30 Hz band there.
    """
    rng, sfreq, tmin, n_times = np.random.default_rng(seed), 160, -1.5, 560
    reaches = make_reaching(216, n_days=1, sfreq=sfreq, random_state=seed)
    runs = [read_run(subject, run) for run in sorted(LEFT_RIGHT_RUNS + HANDS_FEET_RUNS)]
    cuts = [raw.get_data(reaches.ch_names)[:, : 35 * n_times] for raw in runs]
    X = np.hstack(cuts).reshape(17, -1, n_times).transpose(1, 0, 2)
    y = reaches.y[: len(X)]

    def band(low, high, values):
        return signal.sosfilt(signal.butter(2, (low, high), "band", fs=sfreq, output="sos"), values)

    ahead = tmin + np.arange(n_times) / sfreq + 0.15
    steps = reaches.step * np.arange(y.shape[1])
    across = (
        np.array([np.interp(ahead, steps, trial[:, 0]) for trial in y]) / np.abs(y[..., 0]).max()
    )
    places = mne.channels.make_standard_montage("colin27_1005").get_positions()["ch_pos"]
    rhythms = np.zeros_like(X)
    for name, sign in ("C3", 1), ("C4", -1):
        wave = band(9, 13, rng.standard_normal(across.shape))
        wave += 0.4 * band(18, 25, rng.standard_normal(across.shape))
        own = X[:, reaches.ch_names.index(name)]
        wave *= np.median(band(8, 30, own - own[:, :1]).std(axis=1)) / wave.std()
        distance = np.array([np.linalg.norm(places[ch] - places[name]) for ch in reaches.ch_names])
        source = wave * np.exp(-0.5 * np.abs(across) - sign * across)
        rhythms += np.exp(-0.5 * (distance / 0.04) ** 2)[:, None] * source[:, None]
    return Bunch(X=X + rhythms, y=y, sfreq=float(sfreq), tmin=tmin)
