"""Present a user's own recordings to MOABB."""

from collections.abc import Sequence
from typing import Any

import joblib
import mne
import numpy as np
import pandas as pd
from moabb.datasets.base import BaseDataset

from skbci._core.rules import number, one_of, positive, several
from skbci._core.validation.eeg import is_epochs, read_training_eeg
from skbci._core.validation.order import in_order, natural_key
from skbci._core.validation.targets import read_labels
from ._recordings import Layout, common_reference, joins

_VOLTS_PER = {"V": 1.0, "mV": 1e-3, "uV": 1e-6}
# Seconds of mirrored signal around each trial, in which MOABB's band-pass settles.
_MARGIN = 1.0
# The one mark that MOABB keeps and at which MNE's filters start afresh.
_EDGE = "BAD_ACQ_SKIP"

Runs = dict[int, dict[str, dict[str, mne.io.BaseRaw]]]


class Own(BaseDataset):
    """Recordings in memory. The code holds their digest, so MOABB's cache tells them apart."""

    def __init__(
        self, runs: Runs, layout: Layout, labels: list[str], interval: list[float], digest: str
    ) -> None:
        self._runs, self._layout = runs, layout
        self.ch_names = list(layout.names)
        super().__init__(
            subjects=list(runs),
            sessions_per_subject=min(map(len, runs.values())),
            events={label: code for code, label in enumerate(labels, start=1)},
            code=f"Own-{digest[:12]}",
            interval=interval,
            paradigm="imagery",
        )

    def _get_single_subject_data(self, subject: int) -> dict[str, dict[str, mne.io.BaseRaw]]:
        # Copies, because MOABB filters in place. They start at sample 0, because MOABB would
        # shift the annotations of a cropped Raw without a date twice.
        return {
            day: {name: self._layout.applied_to(raw) for name, raw in runs.items()}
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

    Channels are matched by name, and one that is bad in any recording is left out of all. Raw
    recordings get their projectors applied, and the lowest of their rates. Recordings that differ
    in reference, pass band or unit are refused.

    Parameters
    ----------
    X : array of shape (n_trials, n_channels, n_times), Epochs, Raw, or a list of either
        MOABB's time 0 is a cut trial's first sample. Each trial is filtered apart from the rest.
    y : array-like of shape (n_trials,), optional
        Labels, by default the Epochs' event names. ``LeftRightImagery`` needs "left_hand" and
        "right_hand"; ``MotorImagery`` takes any.
    subjects, days : array-like, optional
        One value for each trial, or for each item of a list. Subjects that are not whole numbers
        are numbered from 1 in sorted order, with "s2" before "s10". Days become MOABB's sessions:
        numbers, dates and names such as "day2" sorted, and other names as they first appear.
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
        For motor-imagery paradigms. Its ``ch_names`` lists the channels that were kept.
    """
    items = list(X) if isinstance(X, list | tuple) else [X]
    continuous = [isinstance(item, mne.io.BaseRaw) for item in items]
    item_names = [f"X[{index}]" for index in range(len(items))]
    if unit != "V" and (any(continuous) or is_epochs(X)):
        raise ValueError("unit is for arrays; MNE holds volts. Rescale with apply_function().")
    if any(continuous):
        if not all(continuous):
            raise ValueError("X mixes Raw recordings with cut trials. Pass one kind.")
        if events is None or interval is None or y is not None:
            raise ValueError(
                "Raw recordings need events and interval, to say where trials are, and take no y."
            )
        events = [events] if isinstance(events, str) else events
        labels, span = list(events), list(several(number(), 2)("interval", interval))
        raws = [_annotated(raw, events, span) for raw in items]
        _check_marked(raws, labels)
        owners = list(zip(*_owners(subjects, days, [1] * len(items)), strict=True))
        reference = common_reference(raws, item_names)
    else:
        if events is not None or interval is not None:
            raise ValueError(
                "events and interval are for Raw recordings. Select and crop cut trials first."
            )
        data, recording = read_training_eeg(X, sfreq=sfreq)
        rate = positive("sfreq", recording.rate)
        if y is None and is_epochs(X):
            y = np.concatenate([_event_names(epochs) for epochs in items])
        classes, codes = read_labels(y, len(data))
        labels, span = [str(label) for label in classes], [0.0, (data.shape[2] - 1) / rate]
        names = recording.ch_names or ch_names
        info = mne.create_info(data.shape[1] if names is None else list(names), rate, "eeg")
        volts = _VOLTS_PER[one_of(*_VOLTS_PER)("unit", unit)]
        people, dates = _owners(
            subjects, days, [len(x) for x in items] if is_epochs(X) else [1] * len(data)
        )
        owners = sorted(set(zip(people, dates, strict=True)))
        masks = [(people == person) & (dates == day) for person, day in owners]
        raws = [_joined(volts * data[mask], np.array(labels)[codes[mask]], info) for mask in masks]
        _check_marked(raws, labels)
        if is_epochs(X) and len(items) > 1:
            reference = common_reference(items, item_names)
        else:
            sessions = [f"subject {person}'s session {day}" for person, day in owners]
            reference = common_reference(raws, sessions)

    layout = Layout.shared_by(raws, reference)
    contents = [_digest(layout.applied_to(raw)) for raw in raws]
    return Own(
        _nested(raws, owners), layout, labels, span, joblib.hash((contents, owners, labels, span))
    )


def _digest(raw: mne.io.BaseRaw) -> str:
    marks = raw.annotations
    spans = marks.onset.tolist(), marks.duration.tolist(), list(marks.description)
    channels = raw.ch_names, raw.get_channel_types()
    return joblib.hash((raw.get_data(), channels, raw.info["sfreq"], spans))


def _nested(raws: list[mne.io.BaseRaw], owners: list[tuple[int, int]]) -> Runs:
    """Runs by subject and day, under keys padded so that they keep their order when sorted."""
    groups: dict[tuple[int, int], list[mne.io.BaseRaw]] = {}
    for owner, raw in zip(owners, raws, strict=True):
        groups.setdefault(owner, []).append(raw)
    day_digits = len(str(max(day for _, day in groups)))
    run_digits = len(str(max(map(len, groups.values())) - 1))
    runs: Runs = {}
    for person, day in sorted(groups):
        runs.setdefault(int(person), {})[f"{day:0{day_digits}}"] = {
            f"{index:0{run_digits}}": raw for index, raw in enumerate(groups[person, day])
        }
    return runs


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
        if pd.isna(values).any():
            raise ValueError(f"{name} has missing values. Fill them in, or drop those trials.")
        if len(values) != sum(sizes):
            values = np.repeat(np.broadcast_to(values, len(sizes)), sizes)
        columns.append(values)
    people, dates = columns
    distinct = sorted(set(people.tolist()), key=natural_key)
    if all(type(person) in (int, float) and person % 1 == 0 for person in distinct):
        people = people.astype(int)
    else:
        people = pd.Index(distinct).get_indexer(people.tolist()) + 1
    return people, pd.Index(in_order(dates)).get_indexer(dates)


def _annotated(
    raw: mne.io.BaseRaw, events: Sequence[str] | dict[str, int], interval: list[float]
) -> mne.io.BaseRaw:
    """A copy whose trials and joins are marked by annotations alone, which MOABB then reads."""
    raw = raw.copy()
    marks, sfreq = raw.annotations, raw.info["sfreq"]
    if isinstance(events, dict) and "stim" in raw:
        found = mne.find_events(raw, shortest_event=1, verbose="error")
        labels = {code: label for label, code in events.items()}
        if len(found := found[np.isin(found[:, 2], list(labels))]):
            # Annotations of the same name would count each trial twice.
            marks.delete(np.flatnonzero([name in events for name in marks.description]))
            marks.append(found[:, 0] / sfreq, 0, [labels[code] for code in found[:, 2]])
    is_trial = np.array([name in events for name in marks.description], bool)
    if not is_trial.any():
        raise ValueError(
            f"A recording has none of the events {list(events)}. Give the names of its "
            "annotations, or {label: code} for its stim channel."
        )
    start, end = (np.round((marks.onset - raw.first_time + edge) * sfreq) for edge in interval)
    fits = (start >= 0) & (start < end) & (end < raw.n_times)
    if not (is_trial & fits).any():
        raise ValueError(
            f"With interval={interval}, no trial lies within a recording. Give its start and "
            "then its end, in seconds."
        )
    # MOABB would move a trial that starts before the recording, rather than drop it.
    marks.delete(np.flatnonzero(is_trial & ~fits))
    edges = raw.first_time + joins(raw) / sfreq
    marks.append(edges, 0, [_EDGE] * len(edges))
    return raw


def _check_marked(raws: list[mne.io.BaseRaw], labels: list[str]) -> None:
    """Refuse a class that MOABB would leave out without a word."""
    if reserved := [name for name in labels if name.lower().startswith(("bad", "edge"))]:
        raise ValueError(f"MNE takes the labels {reserved} for spans to skip. Rename them.")
    present = {name for raw in raws for name in raw.annotations.description}
    if absent := [name for name in labels if name not in present]:
        raise ValueError(
            f"No recording has a whole trial of the events {absent}. Check their names or codes, "
            "or leave them out."
        )


def _joined(trials: np.ndarray, labels: np.ndarray, info: mne.Info) -> mne.io.BaseRaw:
    """Trials end to end, with the edge marks at which MNE's filters start afresh."""
    sfreq = info["sfreq"]
    margin = round(_MARGIN * sfreq)
    padded = np.pad(trials, ((0, 0), (0, 0), (margin, margin)), mode="reflect")
    raw = mne.io.RawArray(np.hstack(list(padded)), info, verbose="error")
    edges = padded.shape[2] * np.arange(len(trials))
    onsets = np.concatenate([edges + margin, edges[1:]]) / sfreq
    names = [*labels, *[_EDGE] * (len(trials) - 1)]
    return raw.set_annotations(mne.Annotations(onsets, 0, names), verbose="error")
