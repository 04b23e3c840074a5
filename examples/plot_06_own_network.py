"""
Your own network
================

Any module that maps ``(n, channels, times)`` to ``(n, classes)`` can classify the windows,
braindecode's too. A copy is trained, so yours stays as it was.
"""

import os

from torch import nn

from skbci import NeuralClassifier, TSEWindowSelector, plotting
from skbci.datasets import make_motor_imagery


class BandPower(nn.Module):
    def __init__(self, n_channels, n_classes):
        super().__init__()
        self.spatial = nn.Conv1d(n_channels, 8, kernel_size=1, bias=False)
        self.head = nn.Sequential(nn.BatchNorm1d(8), nn.Linear(8, n_classes))

    def forward(self, windows):
        return self.head(self.spatial(windows).var(dim=-1).log())


n_trials = 32 if "SKBCI_QUICK" in os.environ else 400
# For public data: X, y, _ = LeftRightImagery(resample=128).get_data(BNCI2014_001(), [1])
X, y = make_motor_imagery(n_trials, sfreq=128, return_X_y=True, random_state=0)
half = len(X) // 2

network = NeuralClassifier(BandPower(X.shape[1], 2), max_epochs=30, learning_rate=0.02)
selector = TSEWindowSelector(network, sfreq=128, random_state=0).fit(X[:half], y[:half])
print(f"Accuracy: {selector.score(X[half:], y[half:]):.2f}")
plotting.plot_training_curves(selector)
