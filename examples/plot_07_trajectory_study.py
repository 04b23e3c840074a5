"""
The whole trajectory study
==========================

The four protocols, both controls and the statistics, on simulated people. The linear decoder
keeps this to a few minutes; ``CNNLSTMVelocityRegressor()`` can take its place.
"""

import os

from sklearn.pipeline import make_pipeline

import skbci
from skbci import evaluation, plotting
from skbci.datasets import make_reaching

size = {"n_trials": 64, "n_subjects": 6, "n_days": 3}
if "SKBCI_QUICK" in os.environ:
    size = {"n_trials": 12, "n_subjects": 3, "n_days": 2}
data = make_reaching(**size, sfreq=100, tracker_rate=20, random_state=0)

decoder = make_pipeline(
    skbci.ERSPTransformer(sfreq=data.sfreq, tmin=data.tmin, context=13),
    skbci.RidgeVelocityRegressor(context=13, cv=3),
)
# Add cache="study" to resume after an interruption, and n_jobs=-1 to use every core.
results = evaluation.evaluate_trajectories(
    decoder, data.X, data.y, days=data.day, subjects=data.subject, cv=3
)
print(evaluation.summarize(results).round(3).to_string())
plotting.plot_scores_by_day(results)

# %%
comparison = evaluation.compare(results, "r")
print(comparison)
print(evaluation.compare(results, "rmse"))
plotting.plot_paired_differences(comparison)

# %%
# How much of the score comes from the EEG?
print(evaluation.compare(results, "r", protocols=["mean trajectory", "shuffled EEG"]))
