"""Accuracy after few calibration trials, beside pyRiemann: ``python -m benchmarks.calibration``."""

import argparse

import mne
import numpy as np
import pandas as pd
from pyriemann.classification import MDM
from pyriemann.estimation import Covariances
from pyriemann.geometry.base import invsqrtm
from pyriemann.geometry.geodesic import geodesic_riemann
from pyriemann.tangentspace import TangentSpace
from pyriemann.transfer import MDWM, TLCenter, encode_domains
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils import Bunch

import skbci
from skbci.datasets import make_motor_imagery
from skbci.evaluation import evaluate_calibration
from . import recordings
from .reporting import CACHE, spread, write_table

SEEDS = 0, 1, 2
SIZES = {0: "No labels", 5: "10 labels", "all": "All labels"}
N_UNLABELLED = 10
NOTES = {
    "peterson": "Peterson, 5 people, 0-4 s. Runs 1-2 calibrate (up to 80 labels) and 3-4 test.",
    "physionet": "PhysioNet, 16 people, 0.5-3 s on 21 sensorimotor channels. Two runs calibrate "
    "(30 labels) and the third tests. The cue's rows have all 64 channels.",
    "simulated": "5 simulated people, 3 channels. Two days calibrate (120 labels) and the third "
    "tests.",
}
LEGEND = (
    "Accuracy in %, as the mean over people, ± its SD over three seeds; controls have one seed. "
    "Rows with no time read the whole trial. "
    f"The prior is all the other people's trials. With no labels, `fit` gets {N_UNLABELLED} "
    "unlabelled trials. MDWM follows recentring, and weighs the person and the others equally."
)


class Recentred(ClassifierMixin, BaseEstimator):
    """pyRiemann's recentring of each person's day, then the tangent space and logistic regression.

    It takes covariances. With a prior, it learns from that one's trials and its own together.
    """

    def __init__(self, prior=None):
        self.prior = prior

    def fit(self, X, y=None, subjects=None, days=None):
        domains = np.array([f"{who} on {day}" for who, day in zip(subjects, days, strict=True)])
        centring = TLCenter(domains[-1])
        centred = centring.fit_transform(*encode_domains(X, np.zeros(len(X)), domains))
        root = centring.centers_[domains[-1]].inv_filters_
        # The last day's mean counts as few trials, so that it gives way on a new day.
        self.reference_, self.n_averaged_ = root @ root, min(len(X), N_UNLABELLED)
        self.trials_ = None if y is None else (centred, y)
        others = None if self.prior is None else self.prior.trials_
        self.model_ = self._learn(self.trials_, others)
        self.classes_ = self.model_.classes_
        return self

    def _learn(self, own, others):
        X, y = map(np.concatenate, zip(*filter(None, (others, own)), strict=True))
        return make_pipeline(TangentSpace(), LogisticRegression(max_iter=1000)).fit(X, y)

    def adapt(self, X):
        """Move the reference along the geodesic, so that it stays the trials' running mean."""
        # Not Whitening.partial_fit, which also rotates the axes that the classifier has learnt.
        for trial in X:
            self.n_averaged_ += 1
            self.reference_ = geodesic_riemann(self.reference_, trial, 1 / self.n_averaged_)
        return self

    def predict(self, X):
        whitener = invsqrtm(self.reference_)
        return self.model_.predict(whitener @ X @ whitener)


class RecentredMDWM(Recentred):
    """MDWM on recentred covariances. It needs both sources' labels; with one source it is MDM."""

    def _learn(self, own, others):
        if own is None or others is None:
            return MDM().fit(*(own or others))
        domains = np.repeat(["others", "own"], [len(others[1]), len(own[1])])
        X, y = map(np.concatenate, zip(others, own, strict=True))
        return MDWM(0.5, "own").fit(*encode_domains(X, y, domains))


class ShuffledPrior(skbci.TSEWindowSelector):
    """Shuffles each person's labels when it is fitted on several people, as the prior is."""

    def fit(self, X, y=None, subjects=None, days=None):
        if len(people := np.unique(subjects)) > 1:
            y, rng = y.copy(), np.random.default_rng(self.random_state)
            for person in people:
                y[subjects == person] = rng.permutation(y[subjects == person])
        return super().fit(X, y, subjects=subjects, days=days)


def load(name):
    """The trials, with each one's ``day`` and whether it is a ``later`` one, to test on."""
    if name == "peterson":
        return Bunch(**recordings.peterson_trials(), day=None)
    if name == "physionet":
        data = recordings.physionet()
        from_end = pd.Series(data.subject).groupby(data.subject).cumcount(ascending=False)
        return Bunch(**data, day=None, later=from_end.to_numpy() < 15)
    data = make_motor_imagery(60, n_channels=3, n_subjects=5, n_days=3, sfreq=128, random_state=0)
    data.X = 1e6 * data.X.astype(float)
    return Bunch(**data, later=data.day == 3)


def run(data, n_jobs):
    def curves(estimators, X=data.X, **options):
        return evaluate_calibration(
            estimators,
            X,
            data.y,
            subjects=data.subject,
            days=data.day,
            test=data.later,
            sizes=list(SIZES),
            n_unlabelled=N_UNLABELLED,
            n_jobs=n_jobs,
            cache=CACHE / "calibration",
            verbose=True,
            **options,
        )

    def on_covariances(*steps):
        return make_pipeline(Covariances("oas"), *steps)

    # The peers draw nothing at random, so one seed is all of theirs.
    peers = {
        "Tangent space": on_covariances(TangentSpace(), LogisticRegression()),
        "Recentring + tangent space": on_covariances(Recentred()),
        "Recentring + MDWM": on_covariances(RecentredMDWM()),
    }
    control = {"Control: the prior's labels shuffled": ShuffledPrior(sfreq=data.sfreq)}
    ours = curves({"skbci default": skbci.TSEWindowSelector(sfreq=data.sfreq)}, seeds=SEEDS)
    whole = {"accuracy": ours["all_windows_accuracy"], "seconds": np.nan}
    parts = [
        ours,
        ours.assign(estimator="skbci, all windows", **whole).query("adaptation == 'unlabelled'"),
        curves(peers),
        curves(control, adaptation="unlabelled").query("prior"),
    ]
    if "cue" in data:
        # The selector's window is longer than this, so its first stage stands in.
        first_stage = skbci.FilterBankClassifier(sfreq=data.sfreq)
        parts.append(curves({"Control: first 0.5 s": first_stage}, data.cue, adaptation="none"))
    return pd.concat(parts)


def cell(rows):
    by_seed = rows.groupby("seed")[["accuracy", "seconds"]].mean()
    seconds = by_seed["seconds"].mean()
    return spread(by_seed["accuracy"], 1, 100) + (
        "" if pd.isna(seconds) else f" at {seconds:.1f} s"
    )


def table(results):
    return [
        {"Method": name, "Prior": "yes" if prior else "no", "Adaptation": adaptation}
        | {title: cell(rows[rows["trials_per_class"] == size]) for size, title in SIZES.items()}
        for (name, prior, adaptation), rows in results.groupby(
            ["estimator", "prior", "adaptation"], sort=False
        )
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=list(NOTES), default=list(NOTES))
    parser.add_argument("--n-jobs", type=int, default=2)
    arguments = parser.parse_args()
    mne.set_log_level("ERROR")
    for name in arguments.sets:
        results = run(load(name), arguments.n_jobs)
        write_table(f"calibration-{name}", table(results), f"{NOTES[name]} {LEGEND}")


if __name__ == "__main__":
    from benchmarks import calibration  # so that worker processes can find its classes

    calibration.main()
