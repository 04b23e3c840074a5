"""
Tune the corrector with Optuna
==============================

The decoder is fitted once. Every candidate learns from its out-of-fold outputs.
"""

import os
import tempfile

from skbci import ResidualSACCorrector, RidgeVelocityRegressor
from skbci.datasets import make_reaching
from skbci.evaluation import search_corrector

n_candidates, cv = (2, 2) if "SKBCI_QUICK" in os.environ else (8, 3)
data = make_reaching(64, n_days=2, sfreq=100, tracker_rate=20, random_state=0)
train, test = data.day == 1, data.day == 2
decoder = RidgeVelocityRegressor(sfreq=data.sfreq, tmin=data.tmin, context=13, random_state=0)
decoded = decoder.fit_transform(data.X[train], data.y[train])

with tempfile.TemporaryDirectory() as folder:
    # Run it again, or from several processes, with the same storage to resume or share it.
    storage = f"sqlite:///{folder}/search.db"
    best, study = search_corrector(
        decoded, data.y[train], n_candidates=n_candidates, cv=cv, storage=storage
    )
    print(study.trials_dataframe()[["value", "state"]])

default = ResidualSACCorrector(random_state=0).fit(decoded, data.y[train])
new = decoder.predict(data.X[test])
for name, corrector in ("default", default), ("best", best):
    print(f"r on day 2, {name}: {corrector.score(new, data.y[test]):.3f}")
