"""
Ten trials from a new person
============================

Fit one model on everyone whom the lab has recorded, and store it. A new person then starts from
that model, with ten labelled trials or with none. The EEG here is simulated.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
from sklearn import clone

import skbci
from skbci.datasets import make_motor_imagery

QUICK = "SKBCI_QUICK" in os.environ
data = make_motor_imagery(
    20 if QUICK else 60,
    n_subjects=3 if QUICK else 6,
    n_days=2,
    n_channels=4 if QUICK else 8,
    sfreq=128,
    duration=2 if QUICK else 3,
    desynchronisation=0.6 if QUICK else 0.3,
    random_state=0,
)
old, new = data.subject > 1, data.subject == 1
model = skbci.FilterBankClassifier(sfreq=data.sfreq, random_state=0)

# %%
# The lab's old recordings become one file, which holds none of their EEG. A
# :class:`~skbci.TSEWindowSelector` takes a prior in the same way.
folder = tempfile.TemporaryDirectory()
path = Path(folder.name) / "lab.skbci"
lab = clone(model).fit(data.X[old], data.y[old], subjects=data.subject[old], days=data.day[old])
skbci.save(lab, path)

# %%
# The new person gives ten trials on one day, and comes back on the next.
X_ten, y_ten = data.X[new][:10], data.y[new][:10]
X_next, y_next = data.X[new & (data.day == 2)], data.y[new & (data.day == 2)]

alone = clone(model).fit(X_ten, y_ten)
unlabelled = clone(model).set_params(prior=path).fit(X_ten)
mine = clone(model).set_params(prior=path).fit(X_ten, y_ten)
folder.cleanup()

print("Accuracy on a SIMULATED person's second day")
print(f"Ten trials alone: {alone.score(X_next, y_next):.2f}")
print(f"The lab's model, no labels: {unlabelled.score(X_next, y_next):.2f}")
print(f"Both: {mine.score(X_next, y_next):.2f}")

# %%
# The cap sits differently each day. Answer each trial, then let the model follow it. Where the
# true label becomes known, pass it too: ``adapt(trial, label)``.
answers = []
for trial in X_next[:, None]:
    answers.extend(mine.predict(trial))
    mine.adapt(trial)
print(f"Both, adapting: {np.mean(y_next == answers):.2f}")

# %%
# How many trials should the lab ask for? Let each person be the new one in turn, tested on their
# last day, beside the lab's present method.
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from skbci.evaluation import evaluate_calibration

tangent_space = make_pipeline(Covariances("oas"), TangentSpace(), LogisticRegression())
results = evaluate_calibration(
    {"Filter bank": model, "Tangent space": tangent_space},
    data.X,
    data.y,
    subjects=data.subject,
    days=data.day,
    sizes=[0, 5] if QUICK else None,
    adaptation=["none", "unlabelled"],
)
skbci.plotting.plot_calibration_curves(results).suptitle("Simulated people")
