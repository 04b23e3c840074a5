"""
The trajectory study on real reaches
====================================

One person's four runs from IACKD stand in for recording days. It needs ``SKBCI_DATA`` (see
:doc:`../benchmarks`). With one person there are no statistics across
subjects. The EEG was filtered offline, and movement is almost all on x.
"""

import os
from pathlib import Path

import numpy as np
from sklearn.pipeline import make_pipeline

import skbci
from skbci import evaluation, plotting

stored = np.load(Path(os.environ["SKBCI_DATA"]) / "iackd" / "s3_left.npz")
X, y, runs = stored["X"] * stored["scale"], stored["y"][:, ::4], stored["session"]

decoder = skbci.CNNLSTMVelocityRegressor()
options = {"verbose": True}
if "SKBCI_QUICK" in os.environ:
    X, y, runs = X[:120, :8], y[:120], runs[:120]
    decoder, options = decoder.set_params(max_epochs=1, cv=3), {"cv": 2}
pipeline = make_pipeline(skbci.ERSPTransformer(sfreq=100, tmin=-0.2), decoder)

results = evaluation.evaluate_trajectories(pipeline, X, y, days=runs, **options)
print(evaluation.summarize(results).round(3).to_string())
plotting.plot_scores_by_day(results[results["axis"] == "x"])
