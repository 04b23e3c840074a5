"""What good and poor calibrations do to ``DomainAligner``: ``python -m benchmarks.alignment``."""

import copy
import warnings

import numpy as np
import pandas as pd
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from skbci import DomainAligner
from . import recordings
from .reporting import write_table


def calibrations(epochs, y):
    X = epochs.get_data()
    rest, grasp = np.flatnonzero(y == "rest"), np.flatnonzero(y == "grasp")
    balanced = X[np.sort(np.r_[rest[:10], grasp[:10]])]
    spoilt = balanced.copy()
    spoilt[0] *= 20
    return {
        "None": None,
        "Balanced 20": balanced,
        "20 of rest": X[rest[:20]],
        "20 of grasping": X[grasp[:20]],
        "Balanced 20, one an artefact": spoilt,
        "One artefact trial alone": spoilt[:1],
        "Balanced 20, C3 dead": balanced * np.not_equal(epochs.ch_names, "C3")[:, None],
    }


def accuracies(training, later):
    """Each calibration's mean over both orders of the two later runs."""
    X = np.concatenate([epochs.get_data() for epochs, _ in training])
    y = np.concatenate([labels for _, labels in training])
    subjects = np.repeat(np.arange(len(training)), [len(labels) for _, labels in training])
    fitted = DomainAligner()
    model = make_pipeline(Covariances("oas"), TangentSpace(), LogisticRegression(max_iter=500))
    model.fit(fitted.fit_transform(X, y, subjects), y)
    scores = []
    for calibration, (test, labels) in later, later[::-1]:
        scores.append({})
        for name, trials in calibrations(*calibration).items():
            aligner = fitted if trials is None else copy.copy(fitted).adapt(trials)
            scores[-1][name] = 100 * model.score(aligner.transform(test.get_data()), labels)
    return pd.DataFrame(scores).mean()


def cells(people):
    gains = people.sub(people["None"], axis=0)
    return [
        f"{people[name].mean():.1f}"
        + ("" if name == "None" else f" ({gains[name].mean():+.1f} ± {gains[name].sem():.1f})")
        for name in people
    ]


def main():
    warnings.filterwarnings("ignore", "adapt left the aligner")
    earlier = {s: recordings.peterson(s, (1, 2)) for s in recordings.PETERSON_SUBJECTS}
    own, others = [], []
    for subject, runs in earlier.items():
        later = [recordings.peterson(subject, (run,)) for run in (3, 4)]
        own.append(accuracies([runs], later))
        others.append(accuracies([earlier[s] for s in earlier if s != subject], later))
    table = {
        "Calibration": own[0].index,
        "Own earlier runs": cells(pd.DataFrame(own)),
        "Other people": cells(pd.DataFrame(others)),
    }
    note = (
        "Accuracy in % of tangent space + logistic regression on Peterson's five people, with the "
        "change from no calibration ± its standard error over people. Fitted on runs 1-2; "
        "calibrated without labels on run 3 and tested on run 4, and the reverse. The artefact is "
        "a trial 20 times as loud. Faults are in the calibration only."
    )
    write_table("alignment", table, note)


if __name__ == "__main__":
    main()
