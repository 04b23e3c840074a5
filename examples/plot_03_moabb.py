"""
MOABB, within and across subjects
=================================

The selector is an ordinary MOABB pipeline. Across subjects, MOABB tells it who each trial came
from, so that its internal folds hold out people too.
"""

import os
import tempfile

import mne
from moabb.evaluations import CrossSubjectEvaluation, WithinSessionEvaluation
from moabb.paradigms import LeftRightImagery
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from skbci import TSEWindowSelector
from skbci.datasets import as_moabb_dataset, make_motor_imagery

mne.set_log_level("ERROR")
n_trials, n_subjects = (20, 2) if "SKBCI_QUICK" in os.environ else (80, 3)
data = make_motor_imagery(n_trials, n_subjects=n_subjects, sfreq=128, band=None, random_state=0)
# For public data: dataset = moabb.datasets.BNCI2014_001()
dataset = as_moabb_dataset(data.X, data.y, subjects=data.subject, sfreq=data.sfreq)

paradigm = LeftRightImagery(resample=128)
pipelines = {
    "selector": TSEWindowSelector(sfreq=128, random_state=0),
    "tangent space": make_pipeline(Covariances("oas"), TangentSpace(), LogisticRegression()),
}
with tempfile.TemporaryDirectory() as folder:
    common = {"paradigm": paradigm, "datasets": [dataset], "hdf5_path": folder}
    within = WithinSessionEvaluation(**common, n_splits=2, random_state=0).process(pipelines)
    across = CrossSubjectEvaluation(**common).process(pipelines)

for name, results in ("Within", within), ("Across", across):
    print(name, results.groupby("pipeline")["score"].mean().round(2).to_dict())
