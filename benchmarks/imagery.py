"""Accuracy and time to decision on motor imagery: ``python -m benchmarks.imagery``."""

import argparse
import copy
import functools

import joblib
import mne
import numpy as np
import pandas as pd
from mne.decoding import CSP
from moabb.evaluations import WithinSessionSplitter
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, StratifiedKFold
from sklearn.pipeline import make_pipeline

import skbci
from skbci.datasets import make_motor_imagery
from skbci.evaluation import decision_report
from skbci.imagery import PUBLISHED_RECIPE
from . import recordings
from .reporting import CACHE, spread, write_table

SEEDS = 0, 1, 2
# Defaults were chosen on PhysioNet subjects 1-8, Peterson's runs 1-2 and other simulated seeds.
UNTOUCHED = range(9, 17)
TITLES = {
    "peterson": "Peterson",
    "within": "PhysioNet, within a recording",
    "across": "PhysioNet, across subjects",
    "pooled": "PhysioNet, pooled",
    "days": "Simulated days",
    "jittered": "Simulated onsets",
    "rest": "Real, spliced into rest",
    "other imagery": "Real, spliced into other imagery",
    "pauses": "Peterson, spliced into pauses",
}
ONSET_TASKS = "jittered", "rest", "other imagery", "pauses"
ABLATED = "peterson", "pooled", "days", "jittered"
DEFAULT, PUBLISHED = "skbci default", "Published recipe, EEGNet"
CUE = "Control: tangent space on the first 0.5 s"
SAME_SEED = "skbci default, that seed alone"
ABLATIONS = {
    "Stopping rule alone (the default)": {"n_steps": 0},
    "Rule, then PPO for 10,000 steps": {},
    "Rule, then PPO for 60,000 steps": {"n_steps": 60_000},
    "PPO alone, 60,000 steps": {"init": "random", "n_steps": 60_000},
    "No mask": {"mask": False},
    "No history": {"history": 0},
    "LSTM history": {"history_encoder": "lstm"},
    "Published reward and weights": {
        "reward": "published",
        "weights": (1.5, 1, 0.8),
        "init": "random",
        "n_steps": 60_000,
    },
}


@functools.lru_cache(maxsize=1)
def task(name, seed):
    """The data, and its (train, test) splits."""
    if name in ("days", "jittered"):
        unknown = {
            "duration": 6,
            "onset": 0,
            "onset_jitter": 4,
            "imagery_duration": 2,
            "desynchronisation": 0.5,
        }
        data = make_motor_imagery(
            288,
            n_subjects=4,
            n_days=2,
            sfreq=128,
            random_state=seed,
            **(unknown if name == "jittered" else {}),
        )
        data.X = 1e6 * data.X.astype(float)
        return data, [np.split(np.flatnonzero(data.subject == s), 2) for s in range(1, 5)]
    if name in ("peterson", "pauses"):
        data = (
            recordings.spliced_peterson(seed) if name == "pauses" else recordings.peterson_trials()
        )
        people = [data.subject == subject for subject in recordings.PETERSON_SUBJECTS]
        return data, [
            (np.flatnonzero(own & ~data.later), np.flatnonzero(own & data.later)) for own in people
        ]
    if name in ONSET_TASKS:
        subjects = recordings.SUBJECTS if name == "rest" else recordings.SUBJECTS_WITH_FEET
        data = recordings.spliced_imagery(subjects, name, seed)
        data.X *= 1e6
    else:
        data = recordings.physionet()
    if name == "within":
        meta = pd.DataFrame({"subject": data.subject, "session": "0"})
        return data, list(WithinSessionSplitter(random_state=42).split(data.y, meta))
    if name == "across":
        return data, list(GroupKFold(4).split(data.X, groups=data.subject))
    return data, list(StratifiedKFold(3, shuffle=True, random_state=seed).split(data.X, data.y))


class Rewindable(skbci.TSEWindowSelector):
    """Keeps its first stage's out-of-fold outputs, so that ablations retrain only the agent."""

    def _fit_decider(self, outputs, codes, folds, settings, seed):
        self.kept_ = outputs, codes, seed
        return super()._fit_decider(outputs, codes, folds, settings, seed)

    def with_agent(self, **changes):
        other = copy.copy(self).set_params(fallback=False, **changes)
        outputs, codes, seed = self.kept_
        settings = other._checked()
        settings._settle(quick_first_stage=False)
        other._fit_decider(outputs, codes, [], settings, seed)
        return other


def run_split(name, seed, index, published):
    mne.set_log_level("ERROR")
    data, splits = task(name, seed)
    train, test = splits[index]
    X, y, X_test, y_test = data.X[train], data.y[train], data.X[test], data.y[test]
    subjects, rows = data.subject[test], []

    def record(method, proba, **more):
        classes = np.unique(y)
        accuracy = np.mean(classes[proba.argmax(axis=1)] == y_test)
        common = {"task": name, "seed": seed, "method": method, "accuracy": accuracy, **more}
        for subject in np.unique(subjects):
            own = subjects == subject
            rows.append(
                {**common, "subject": subject, "auc": roc_auc_score(y_test[own], proba[own, 1])}
            )

    def record_selector(method, selector, plain=None):
        decision = selector.decide(X_test)
        more = {**decision_report(decision, y_test), "fell_back": selector.fell_back_}
        kept = decision.actions > 0
        if name in ONSET_TASKS and not selector.fell_back_:
            chosen = decision.window_time[kept.argmax(axis=1)][kept.any(axis=1)]
            more["onset_r"] = np.corrcoef(chosen, data.onset[test][kept.any(axis=1)])[0, 1]
        record(method, decision.proba, **more)
        if plain:
            record(plain, decision.window_proba.mean(axis=1), seconds=decision.window_time[-1])

    options = {"sfreq": data.sfreq, "random_state": seed}
    people = data.subject[train] if name == "across" else None
    if published:
        selector = skbci.TSEWindowSelector("eegnet", **options, **PUBLISHED_RECIPE).fit(
            X, y, people
        )
        record_selector(PUBLISHED, selector, "All windows, EEGNet")
        return rows
    peers = {
        "Tangent space": make_pipeline(Covariances("oas"), TangentSpace(), LogisticRegression()),
        "CSP + LDA": make_pipeline(CSP(6), LinearDiscriminantAnalysis()),
    }
    for method, peer in peers.items():
        record(method, peer.fit(X, y).predict_proba(X_test), seconds=X.shape[2] / data.sfreq)
    if "cue" in data:
        control = peers["Tangent space"].fit(data.cue[train], y)
        record(CUE, control.predict_proba(data.cue[test]), seconds=0.5)
    selector = Rewindable(**options, **({"time_cost": 0} if name in ONSET_TASKS else {}))
    record_selector(DEFAULT, selector.fit(X, y, people), "All windows")
    if name in ABLATED:
        for method, changes in ABLATIONS.items():
            record_selector(method, selector.with_agent(**changes))
    return rows


def cell(rows, column, digits=3, scale=1):
    return spread(rows.groupby("seed")[column].mean(), digits, scale) if column in rows else ""


def write_tables(results):
    results["fell_back"] = results["fell_back"].astype(float)
    results["gain"] = results["accuracy"] - results["all_windows_accuracy"]
    # Seeds change the folds and the simulated people, so a one-seed row needs its own match.
    matched = results.query(
        "method == @DEFAULT and seed == @SEEDS[0] and task in ['pooled', 'days']"
    )
    results = pd.concat([results, matched.assign(method=SAME_SEED)])
    rows_of = dict(list(results.groupby(["task", "method"])))
    methods = ["Tangent space", "CSP + LDA", "All windows", DEFAULT]
    methods += ["All windows, EEGNet", PUBLISHED, SAME_SEED, CUE]

    def listed(tasks, names):
        return [(t, m, rows_of[t, m]) for t in tasks for m in names if (t, m) in rows_of]

    auc = [
        {
            "Task": TITLES[name],
            "Method": method,
            "ROC-AUC": cell(rows, "auc"),
            "Subjects 9-16": cell(rows[rows["subject"].isin(UNTOUCHED)], "auc"),
            "Fell back (%)": cell(rows, "fell_back", 0, 100),
        }
        for name, method, rows in listed(["within", "across"], methods)
    ]
    early = [
        {
            "Task": TITLES[name],
            "Method": method,
            "Accuracy (%)": cell(rows, "accuracy", 1, 100),
            "ROC-AUC": cell(rows, "auc"),
            "Seconds": cell(rows, "seconds", 2),
            "Bits/min": cell(
                rows.assign(
                    rate=skbci.evaluation.bits_per_minute(rows["accuracy"], 2, rows["seconds"])
                ),
                "rate",
                1,
            ),
            "Cut-off at that time (%)": cell(rows, "cutoff_accuracy", 1, 100),
            "Fell back (%)": cell(rows, "fell_back", 0, 100),
        }
        for name, method, rows in listed(["peterson", "pooled", "days"], methods)
    ]
    onsets = [
        {
            "Task": TITLES[name],
            "Tangent space (%)": cell(rows_of[name, "Tangent space"], "accuracy", 1, 100),
            "All windows (%)": cell(rows, "all_windows_accuracy", 1, 100),
            "Selector (%)": cell(rows, "accuracy", 1, 100),
            "Gain (points)": cell(rows, "gain", 1, 100),
            "r, chosen and true onset": cell(rows, "onset_r", 2),
            "Fell back (%)": cell(rows, "fell_back", 0, 100),
        }
        for name, _, rows in listed(ONSET_TASKS, [DEFAULT])
    ]
    ablation = [
        {"Agent": method}
        | {
            TITLES[name]: f"{cell(rows, 'gain', 1, 100)} at {rows['seconds'].mean():.1f} s"
            for name, _, rows in listed(ABLATED, [method])
        }
        for method in ABLATIONS
    ]
    for name, table in {"auc": auc, "early": early, "onsets": onsets, "ablation": ablation}.items():
        write_table(f"imagery-{name}", table)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n-jobs", type=int, default=2)
    n_splits = {"peterson": 5, "pauses": 5, "within": 80, "across": 4, "days": 4, "jittered": 4}
    jobs = [(name, seed, False) for name in TITLES for seed in SEEDS]
    # The published recipe takes ten times as long, so it gets one seed and two tasks.
    jobs += [(name, SEEDS[0], True) for name in ("pooled", "days")]
    run = joblib.Memory(CACHE, verbose=0).cache(run_split)
    parts = joblib.Parallel(parser.parse_args().n_jobs, verbose=5)(
        joblib.delayed(run)(name, seed, index, published)
        for name, seed, published in jobs
        for index in range(n_splits.get(name, 3))
    )
    write_tables(pd.DataFrame([row for rows in parts for row in rows]))


if __name__ == "__main__":
    from benchmarks import imagery  # so that worker processes can find its functions

    imagery.main()
