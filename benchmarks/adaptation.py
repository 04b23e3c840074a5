"""What good and poor trials do through ``adapt``: ``python -m benchmarks.adaptation``."""

import copy
import warnings
from collections import defaultdict

import numpy as np
import pandas as pd
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline

from skbci import DomainAligner, FilterBankClassifier
from . import recordings
from .reporting import write_table


def calibrations(X, y, names):
    rest, grasp = np.flatnonzero(y == "rest"), np.flatnonzero(y == "grasp")
    balanced = X[np.sort(np.r_[rest[:10], grasp[:10]])]
    spoilt = balanced.copy()
    spoilt[0] *= 20
    return {
        "Nothing": None,
        "Balanced 20": balanced,
        "20 of rest": X[rest[:20]],
        "20 of grasping": X[grasp[:20]],
        "Balanced 20, one an artefact": spoilt,
        "One artefact trial alone": spoilt[:1],
        "Balanced 20, C3 dead": balanced * np.not_equal(names, "C3")[:, None],
    }


def joined(people):
    X = np.concatenate([epochs.get_data() for epochs, _ in people])
    y = np.concatenate([labels for _, labels in people])
    return X, y, np.repeat(np.arange(len(people)), [len(labels) for _, labels in people])


def filter_bank(X, y, subjects=None, prior=None):
    return FilterBankClassifier(sfreq=125, prior=prior, random_state=0).fit(X, y, subjects)


def aligned(X, y, subjects):
    model = make_pipeline(
        DomainAligner(), Covariances("oas"), TangentSpace(), LogisticRegression(max_iter=500)
    )
    return model.fit(X, y, domainaligner__subjects=subjects)


def halves(later):
    """Two ways to halve the later trials: by run, and by turns within each class."""
    X, y, run = joined(later)
    turn = pd.Series(y).groupby(y).cumcount().to_numpy() % 2
    ways = {"The other run": run, "The same runs": turn}
    return {name: [(X[half == k], y[half == k]) for k in (0, 1)] for name, half in ways.items()}


def accuracies(fitted, later):
    """The mean over adapting on one half and testing on the other, and the reverse."""
    scores = defaultdict(float)
    for way, pair in halves(later).items():
        for calibration, test in pair, pair[::-1]:
            for name, trials in calibrations(*calibration, later[0][0].ch_names).items():
                model = copy.deepcopy(fitted)
                if trials is not None:
                    (model[0] if isinstance(model, Pipeline) else model).adapt(trials)
                scores[way, name] += 50 * model.score(*test)
    return pd.Series(scores)


def cells(people):
    for way, name in people:
        gains = people[way, name] - people[way, "Nothing"]
        change = f"{gains.mean():+.1f} ± {gains.sem():.1f}"
        yield f"{people[way, name].mean():.1f}" if name == "Nothing" else change


def main():
    warnings.filterwarnings("ignore", "adapt left the")
    earlier = {s: recordings.peterson(s, (1, 2)) for s in recordings.PETERSON_SUBJECTS}
    columns = defaultdict(list)
    for subject, runs in earlier.items():
        later = [recordings.peterson(subject, (run,)) for run in (3, 4)]
        own, others = joined([runs]), joined([earlier[s] for s in earlier if s != subject])
        ten = np.sort(np.ravel([np.flatnonzero(own[1] == name)[:5] for name in ("rest", "grasp")]))
        models = {
            "Filter bank, own runs": filter_bank(*own),
            "Filter bank, prior and 10 labels": filter_bank(
                own[0][ten], own[1][ten], prior=filter_bank(*others)
            ),
            "Aligner, own runs": aligned(*own),
            "Aligner, other people": aligned(*others),
        }
        for name, model in models.items():
            columns[name].append(accuracies(model, later))
    results = {name: pd.DataFrame(people) for name, people in columns.items()}
    rows = next(iter(results.values())).columns
    table = pd.DataFrame(list(rows), columns=["Tested on", "Adapted to"])
    table = table.assign(**{name: list(cells(people)) for name, people in results.items()})
    note = (
        "Accuracy in % on Peterson's five people, then the change in points ± its standard error "
        "over people. Fitted on runs 1-2. Half of runs 3-4 is adapted to without labels, and the "
        "other half tests: one run each, or every other trial. Tangent space and logistic "
        "regression follow the aligner. The artefact is a trial 20 times as loud. The test trials "
        "have no faults."
    )
    write_table("adaptation", table, note)


if __name__ == "__main__":
    main()
