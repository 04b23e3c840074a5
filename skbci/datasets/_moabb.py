"""Present a user's own recordings to MOABB."""

from collections.abc import Sequence
from typing import Any

import joblib
import mne
import numpy as np
from moabb.datasets.base import BaseDataset

from .._validation.eeg import is_epochs, read_training_eeg
from .._validation.settings import one_of, positive
from .._validation.targets import read_labels

_VOLTS_PER = {"V": 1.0, "mV": 1e-3, "uV": 1e-6}
# Seconds of mirrored signal around each trial, in which MOABB's band-pass settles.
_MARGIN = 1.0

Runs = dict[int, dict[str, dict[str, mne.io.BaseRaw]]]


class Own(BaseDataset):
    """Recordings in memory. The code holds their digest, so MOABB's cache tells them apart."""

    def __init__(self, runs: Runs, labels: list[str], interval: list[float], digest: str) -> None:
        self._runs = runs
        super().__init__(
            subjects=list(runs),
            sessions_per_subject=min(map(len, runs.values())),
            events={label: code for code, label in enumerate(labels, start=1)},
            code=f"Own-{digest[:12]}",
            interval=interval,
            paradigm="imagery",
        )

    def _get_single_subject_data(self, subject: int) -> dict[str, dict[str, mne.io.BaseRaw]]:
        # Copies, because MOABB filters in place.
        return {
            day: {name: raw.copy().load_data(verbose="error") for name, raw in runs.items()}
            for day, runs in self._runs[subject].items()
        }

    def data_path(self, subject: int, *args: Any, **kwargs: Any) -> list[str]:
        return []


def as_moabb_dataset(
    X: Any,
    y: Any = None,
    *,
    subjects: Any = None,
    days: Any = None,
    sfreq: float | None = None,
    ch_names: Sequence[str] | None = None,
    unit: str = "V",
    events: Sequence[str] | dict[str, int] | None = None,
    interval: tuple[float, float] | None = None,
) -> BaseDataset:
    """Wrap your recordings as a dataset for MOABB's three evaluations.

    Parameters
    ----------
    X : array of shape (n_trials, n_channels, n_times), Epochs, Raw, or a list of either
        MOABB's time 0 is a cut trial's first sample. Each trial is filtered apart from the rest.
    y : array-like of shape (n_trials,), optional
        Labels, by default the Epochs' event names. ``LeftRightImagery`` needs "left_hand" and
        "right_hand"; ``MotorImagery`` takes any.
    subjects, days : array-like, optional
        One value for each trial, or for each item of a list. Subjects that are not whole numbers
        are numbered from 1 in sorted order. Days become MOABB's sessions, in sorted order.
    sfreq : float, optional
        Sampling rate in Hz, for arrays.
    ch_names : list of str, optional
        Channel names, for arrays.
    unit : {"V", "mV", "uV"}
        The unit of an array.
    events : list of str, or dict
        For Raw: the annotations that mark trials, or ``{label: code}`` for a stim channel.
    interval : (float, float)
        For Raw: each trial's start and end, in seconds from its event.

    Returns
    -------
    moabb.datasets.base.BaseDataset
        For motor-imagery paradigms.
    """
    items = list(X) if isinstance(X, list | tuple) else [X]
    if items and isinstance(items[0], mne.io.BaseRaw):
        if events is None or interval is None:
            raise ValueError("Raw recordings need events and interval, to say where trials are.")
        labels, span = list(events), list(interval)
        raws = [_annotated(raw, events) for raw in items]
        owners = list(zip(*_owners(subjects, days, [1] * len(items)), strict=True))
    else:
        data, recording = read_training_eeg(X, sfreq=sfreq, needs=("sfreq",))
        rate = positive("sfreq", recording.sfreq)
        if y is None and is_epochs(X):
            y = np.concatenate([_event_names(epochs) for epochs in items])
        classes, codes = read_labels(y, len(data))
        labels, span = [str(label) for label in classes], [0.0, (data.shape[2] - 1) / rate]
        names = recording.ch_names or ch_names
        info = mne.create_info(data.shape[1] if names is None else list(names), rate, "eeg")
        volts = 1.0 if is_epochs(X) else _VOLTS_PER[one_of(*_VOLTS_PER)("unit", unit)]
        people, dates = _owners(
            subjects, days, [len(x) for x in items] if is_epochs(X) else [1] * len(data)
        )
        owners = sorted(set(zip(people, dates, strict=True)))
        masks = [(people == person) & (dates == day) for person, day in owners]
        raws = [_joined(volts * data[mask], np.array(labels)[codes[mask]], info) for mask in masks]

    runs: Runs = {}
    for (person, day), raw in zip(owners, raws, strict=True):
        of_day = runs.setdefault(int(person), {}).setdefault(str(day), {})
        of_day[str(len(of_day))] = raw
    contents = [
        joblib.hash((r.get_data(), r.ch_names, r.info["bads"], r.info["sfreq"], _marks(r)))
        for r in raws
    ]
    return Own(runs, labels, span, joblib.hash((contents, owners, labels, span)))


def _marks(raw: mne.io.BaseRaw) -> tuple[list[float], list[str]]:
    return raw.annotations.onset.tolist(), list(raw.annotations.description)


def _event_names(epochs: mne.BaseEpochs) -> list[str]:
    names = {code: name for name, code in epochs.event_id.items()}
    return [names[code] for code in epochs.events[:, 2]]


def _owners(subjects: Any, days: Any, sizes: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Each trial's (or Raw's) subject number and day index."""
    columns = []
    for name, given in ("subjects", subjects), ("days", days):
        values = np.atleast_1d(np.asarray(1 if given is None else given))
        if len(values) not in (1, len(sizes), sum(sizes)):
            raise ValueError(
                f"{name} has {len(values)} values. Give one for each trial, or each item of X."
            )
        if len(values) != sum(sizes):
            values = np.repeat(np.broadcast_to(values, len(sizes)), sizes)
        columns.append(values)
    people, dates = columns
    if people.dtype.kind not in "iu":
        people = np.unique(people, return_inverse=True)[1] + 1
    return people, np.unique(dates, return_inverse=True)[1]


def _annotated(raw: mne.io.BaseRaw, events: Sequence[str] | dict[str, int]) -> mne.io.BaseRaw:
    """A copy whose trials are marked by annotations alone, which MOABB then reads."""
    raw = raw.copy()
    stim = [raw.ch_names[pick] for pick in mne.pick_types(raw.info, stim=True)]
    if stim and isinstance(events, dict):
        marks = mne.annotations_from_events(
            mne.find_events(raw, shortest_event=1, verbose="error"),
            raw.info["sfreq"],
            {code: label for label, code in events.items()},
            first_samp=raw.first_samp,
        )
        raw.annotations.append(marks.onset + raw.first_time, 0, marks.description)
    if not set(events) & set(raw.annotations.description):
        raise ValueError(
            f"A recording has none of the events {list(events)}. Give the names of its "
            "annotations, or {label: code} for its stim channel."
        )
    return raw.drop_channels(stim) if stim else raw


def _joined(trials: np.ndarray, labels: np.ndarray, info: mne.Info) -> mne.io.BaseRaw:
    """Trials end to end, with the edge marks at which MNE's filters start afresh."""
    sfreq = info["sfreq"]
    margin = round(_MARGIN * sfreq)
    padded = np.pad(trials, ((0, 0), (0, 0), (margin, margin)), mode="reflect")
    raw = mne.io.RawArray(np.hstack(list(padded)), info, verbose="error")
    edges = padded.shape[2] * np.arange(len(trials))
    onsets = np.concatenate([edges + margin, edges[1:]]) / sfreq
    names = [*labels, *["BAD_ACQ_SKIP"] * (len(trials) - 1)]
    return raw.set_annotations(mne.Annotations(onsets, 0, names), verbose="error")
