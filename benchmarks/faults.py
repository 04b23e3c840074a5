"""Real recordings with simulated faults: ``python -m benchmarks.faults``."""

import mne
import numpy as np
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import skbci
from skbci.metrics import trajectory_correlation
from . import recordings
from .reporting import write_table

# The full scale of an OpenBCI amplifier, in microvolts.
RAIL = 187_500.0


def clean(X, names):
    return X


def channel(name, change):
    return lambda X, names: np.where(np.equal(names, name)[:, None], change(X), X)


def loud_trials(X, names):
    noise = 10 * X.std() * np.random.default_rng(0).standard_normal(X.shape)
    return X + noise * (np.random.default_rng(1).permutation(len(X)) < len(X) / 4)[:, None, None]


loud_f8 = channel("F8", lambda X: 100 * X)
# What is done to the training trials, and to the test trials.
FAULTS = {
    "None": (clean, clean),
    "C3 goes flat": (clean, channel("C3", lambda X: 0)),
    "F8 goes flat": (clean, channel("F8", lambda X: 0)),
    "C3 hits the rail after 1 s": (
        clean,
        channel("C3", lambda X: np.where(np.arange(X.shape[2]) < 120, X, RAIL)),
    ),
    "F8 gets 100 times as loud": (clean, loud_f8),
    "F8 was 100 times as loud in training": (loud_f8, clean),
    "A quarter of the training trials are loud noise": (loud_trials, clean),
    "The gain doubles": (clean, lambda X, names: 2 * X),
    "C3's gain halves": (clean, channel("C3", lambda X: X / 2)),
}


def mean_scores(model, data, splits, score):
    scores = np.empty((len(splits), len(FAULTS)))
    for row, (train, test) in zip(scores, splits, strict=True):
        fitted_with = None
        for index, (before, after) in enumerate(FAULTS.values()):
            if before is not fitted_with:
                model.fit(before(data.X[train], data.ch_names), data.y[train])
                fitted_with = before
            row[index] = score(data.y[test], model.predict(after(data.X[test], data.ch_names)))
    return scores.mean(axis=0)


def main():
    mne.set_log_level("ERROR")
    imagery, reaches = recordings.peterson_trials(), recordings.iackd()
    reaches.X *= 1e6
    people = [imagery.subject == subject for subject in recordings.PETERSON_SUBJECTS]
    by_runs = [(own & ~imagery.later, own & imagery.later) for own in people]
    classifiers = {
        "Peterson, all windows (%)": skbci.SlidingWindowClassifier(sfreq=125, random_state=0),
        "Peterson, tangent space (%)": make_pipeline(
            Covariances("oas"), TangentSpace(), LogisticRegression()
        ),
    }
    table = {"Fault": list(FAULTS)}
    for title, model in classifiers.items():
        scores = mean_scores(model, imagery, by_runs, lambda y, found: np.mean(y == found))
        table[title] = [f"{100 * score:.1f}" for score in scores]
    scores = mean_scores(
        skbci.RidgeVelocityRegressor(sfreq=reaches.sfreq, tmin=reaches.tmin, random_state=0),
        reaches,
        [(reaches.run != run, reaches.run == run) for run in range(1, 5)],
        lambda y, found: trajectory_correlation(y, found, per_axis=True)[0],
    )
    table["IACKD, linear path (r on x)"] = [f"{score:.2f}" for score in scores]
    write_table("faults", table)


if __name__ == "__main__":
    main()
