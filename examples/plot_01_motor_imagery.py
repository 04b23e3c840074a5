"""
Decide motor imagery early
==========================

Train the window selector on one simulated day and test it on the next.
"""

import os

from skbci import TSEWindowSelector, plotting
from skbci.datasets import make_motor_imagery
from skbci.evaluation import decision_report

n_trials = 40 if "SKBCI_QUICK" in os.environ else 288
data = make_motor_imagery(n_trials, n_days=2, sfreq=128, random_state=0)
train, test = data.day == 1, data.day == 2

selector = TSEWindowSelector(sfreq=data.sfreq, random_state=0).fit(data.X[train], data.y[train])
decision = selector.decide(data.X[test])
print(decision_report(decision, data.y[test]).round(3))
print("Fell back to all windows:", selector.fell_back_)

# %%
# Channel 0 is C4, where left-hand imagery lowers the rhythms.
plotting.plot_decision_process(selector, data.X[test], data.y[test], label="left_hand", channel=0)

# %%
# Clear trials are decided early, which a fixed cut-off cannot do.
plotting.plot_actions(decision)
plotting.plot_accuracy_vs_time(decision, data.y[test])
