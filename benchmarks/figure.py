"""The README's figure: ``python -m benchmarks.figure``."""

import matplotlib.pyplot as plt

from skbci import TSEWindowSelector, plotting
from . import recordings
from .reporting import ROOT

data = recordings.physionet()
train = data.subject <= 12
selector = TSEWindowSelector(sfreq=data.sfreq, random_state=0)
decision = selector.fit(data.X[train], data.y[train], data.subject[train]).decide(data.X[~train])
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.2), layout="constrained")
plotting.plot_actions(decision, ax=left)
plotting.plot_accuracy_vs_time(decision, data.y[~train], ax=right)
figure.suptitle("PhysioNet: trained on subjects 1-12, tested on 13-16")
figure.savefig(ROOT / "docs" / "_static" / "decisions.png", dpi=90)
