"""
Run on a Dask cluster
=====================

Grid searches, MOABB's evaluations and skbci's protocols all run their fits through joblib, so
one ``with`` block moves them to a cluster. It needs ``pip install "dask[distributed]"``.
"""

import joblib
from distributed import Client, LocalCluster
from sklearn.model_selection import GridSearchCV

from skbci import SlidingWindowClassifier
from skbci.datasets import make_motor_imagery

# For public data: X, y, _ = LeftRightImagery(resample=128).get_data(BNCI2014_001(), [1])
X, y = make_motor_imagery(80, sfreq=128, return_X_y=True, random_state=0)
search = GridSearchCV(
    SlidingWindowClassifier(sfreq=128, random_state=0), {"window": [0.5, 1.0]}, cv=2, n_jobs=-1
)

# For a real cluster, pass its scheduler's address to Client, and install skbci on its workers.
cluster = LocalCluster(
    n_workers=2,
    threads_per_worker=1,
    processes=False,
    dashboard_address=None,
    protocol="tcp",
    host="127.0.0.1",
)
with cluster, Client(cluster), joblib.parallel_config(backend="dask"):
    search.fit(X, y)
print(search.best_params_, round(search.best_score_, 2))
