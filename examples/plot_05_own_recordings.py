"""
Your own recordings
===================

Read your files with MNE. Epochs go straight into any estimator, and ``cut_reaches`` pairs a
continuous recording with a tracker.
"""

import mne
import numpy as np
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import skbci
from skbci import datasets

mne.set_log_level("ERROR")

# %%
# Motor imagery: calibrate on one day, then adapt to the next from ten unlabelled trials. With
# your data, ``epochs = mne.Epochs(mne.io.read_raw(path), ...)``.
data = datasets.make_motor_imagery(
    80, n_days=2, sfreq=128, desynchronisation=0.5, band=None, random_state=0
)
epochs = mne.EpochsArray(data.X, mne.create_info(22, data.sfreq, "eeg"))
pipeline = make_pipeline(
    skbci.CausalBandpass(8, 32),
    skbci.DomainAligner(info=epochs.info),
    skbci.SlidingWindowClassifier(info=epochs.info, random_state=0),
).fit(epochs[:80], data.y[:80])
print(f"Day 2: {pipeline.score(epochs[90:], data.y[90:]):.2f}")
pipeline[1].adapt(pipeline[0].transform(epochs[80:90]))
print(f"Day 2, adapted: {pipeline.score(epochs[90:], data.y[90:]):.2f}")

# %%
# Reaching: a continuous recording, its events, and a tracker with its own clock.
data = datasets.make_reaching(48, n_days=1, sfreq=100, tracker_rate=20, random_state=0)
raw = mne.io.RawArray(np.hstack(data.X), mne.create_info(data.ch_names, data.sfreq, "eeg"))
events = mne.make_fixed_length_events(raw, start=1.5, duration=3.5)
position = np.vstack(np.pad(data.y, ((0, 0), (30, 0), (0, 0)))).cumsum(axis=0) * data.step
tracker = data.step * np.arange(len(position)), position

reaches = datasets.cut_reaches(raw, events, tmin=-1.5, tmax=2.0, tracker=tracker, step=0.04)
decoder = skbci.RidgeVelocityRegressor(sfreq=reaches.sfreq, tmin=reaches.tmin, random_state=0)
print("r in each fold:", cross_val_score(decoder, reaches.X, reaches.y, cv=2).round(2))
