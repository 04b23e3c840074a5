"""
Decode and correct reaches
==========================

Train the trajectory pipeline on one simulated day, and test it on the next beside the mean
trajectory, which uses no EEG.
"""

import os

from sklearn.pipeline import make_pipeline

import skbci
from skbci import metrics, plotting
from skbci.datasets import make_reaching

size = {"n_trials": 16, "tracker_rate": 10} if "SKBCI_QUICK" in os.environ else {}
data = make_reaching(n_days=2, random_state=0, **size)
train, test = data.day == 1, data.day == 2

pipeline = make_pipeline(
    skbci.ERSPTransformer(sfreq=data.sfreq, tmin=data.tmin),
    skbci.CNNLSTMVelocityRegressor(random_state=0),
    skbci.ResidualSACCorrector(random_state=0),
).fit(data.X[train], data.y[train])
control = skbci.MeanTrajectoryRegressor().fit(data.X[train], data.y[train])

outputs = {
    "decoded": pipeline[:-1].predict(data.X[test]),
    "corrected": pipeline.predict(data.X[test]),
    "mean": control.predict(data.X[test]),
}
for name, output in outputs.items():
    r = metrics.trajectory_correlation(data.y[test], output, per_axis=True)
    print(f"{name:>9}: r on x, y, z = {r.round(2)}")

# %%
# All four targets lie ahead, so on y the control does as well as the decoder.
plotting.plot_trajectories(data.y[test], **outputs, step=data.step)
plotting.plot_paths(data.y[test], **outputs, step=data.step)

# %%
plotting.plot_ersp(pipeline[0], data.X[test], channel=data.ch_names.index("C3"))
plotting.plot_training_curves(pipeline)
