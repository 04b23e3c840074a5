"""
Search the window and the stride
================================

Windows are cut inside the estimator, so ``GridSearchCV`` splits whole trials and overlapping
windows cannot leak.
"""

import os

import pandas as pd
from sklearn.model_selection import GridSearchCV

from skbci import TSEWindowSelector, plotting
from skbci.datasets import make_motor_imagery
from skbci.evaluation import decision_report

quick = "SKBCI_QUICK" in os.environ
# For public data: X, y, _ = LeftRightImagery(resample=128).get_data(BNCI2014_001(), [1])
X, y = make_motor_imagery(24 if quick else 200, sfreq=128, return_X_y=True, random_state=0)


def report(selector, X, y):
    return decision_report(selector.decide(X), y).to_dict()


grid = [{"window": [0.5, 1.0, 2.0]}, {"stride": [0.1, 0.25, 0.5]}, {"history": [1, 5]}]
selector = TSEWindowSelector("riemann", sfreq=128, fallback=False, random_state=0)
search = GridSearchCV(selector, grid, scoring=report, refit="bits_per_minute", cv=2).fit(X, y)
print("Most bits per minute:", search.best_params_)

# %%
# These scores chose the winner. To report its accuracy, test it on other trials.
found = search.cv_results_
sweep = pd.DataFrame(
    [next(iter(p.items())) for p in found["params"]], columns=["parameter", "value"]
)
plotting.plot_sweep(
    sweep.assign(accuracy=found["mean_test_accuracy"], kept_share=found["mean_test_kept_share"])
)
