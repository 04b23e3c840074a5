"""
Save, load and decode live
==========================

Calibrate, store the model, and replay new trials in chunks as an amplifier would send them. The
selector has its own band-pass, so training and live data are filtered alike.

With ``SKBCI_DATA`` set (see :doc:`../benchmarks`), this replays a PhysioNet EDF file.
"""

import os
import tempfile
from pathlib import Path

import mne
import numpy as np

import skbci
from skbci.datasets import make_motor_imagery

mne.set_log_level("ERROR")
SFREQ, N_TIMES, CHUNK = 160, 480, 16


def read_run(run):
    """Unfiltered EEG, with the first sample and the label of each trial."""
    if "SKBCI_DATA" not in os.environ:
        data = make_motor_imagery(
            45, sfreq=SFREQ, duration=3, desynchronisation=0.7, band=None, random_state=0
        )
        own = slice(run // 4 - 1, None, 3)
        return np.hstack(data.X[own]), N_TIMES * np.arange(15), data.y[own]
    raw = mne.io.read_raw_edf(next(Path(os.environ["SKBCI_DATA"]).rglob(f"S007R{run:02d}.edf")))
    events, _ = mne.events_from_annotations(raw, {"T1": 0, "T2": 1})
    return raw.get_data(), events[:, 0], np.array(["left_hand", "right_hand"])[events[:, 2]]


runs = [read_run(4), read_run(8)]
X = np.array([eeg[:, start : start + N_TIMES] for eeg, starts, _ in runs for start in starts])
y = np.concatenate([labels for _, _, labels in runs])
selector = skbci.TSEWindowSelector(sfreq=SFREQ, time_cost=0.1, random_state=0).fit(X, y)

with tempfile.TemporaryDirectory() as folder:
    skbci.save(selector, Path(folder) / "calibration.skbci")
    stream = skbci.Stream(skbci.load(Path(folder) / "calibration.skbci"))

# %%
eeg, starts, labels = read_run(12)
for start, label in zip(starts, labels, strict=True):
    stream.reset()
    now = start
    while not stream.finished:
        stream.push(eeg[:, now : now + CHUNK])
        now += CHUNK
    print(f"{label:>10}: decided {stream.decision!s:>10} after {(now - start) / SFREQ:.1f} s")
