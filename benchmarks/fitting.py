"""The default selector's fit and adapt beside tangent space: ``python -m benchmarks.fitting``."""

import timeit

import numpy as np
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import skbci
from skbci.datasets import make_motor_imagery
from .reporting import write_table

#: Trials, channels and the rate, for trials of 4 s.
SIZES = (
    (10, 3, 250),
    (40, 3, 250),
    (360, 3, 250),
    (3000, 3, 250),
    (80, 15, 125),
    (288, 22, 250),
    (10, 64, 160),
    (200, 64, 160),
)


def row(n_trials, n_channels, sfreq):
    X, y = make_motor_imagery(
        n_trials + 20, n_channels=n_channels, sfreq=sfreq, return_X_y=True, random_state=1
    )
    X = 1e6 * X.astype(float)
    peer = make_pipeline(Covariances("oas"), TangentSpace(), LogisticRegression())
    ours = skbci.TSEWindowSelector(sfreq=sfreq, random_state=0)
    # In turns, so that both meet the same load on the machine.
    fits = [
        [timeit.timeit(lambda m=m: m.fit(X[20:], y[20:]), number=1) for m in (peer, ours)]
        for _ in range(4)
    ]
    theirs, own = np.min(fits, axis=0)
    adapts = [
        timeit.timeit(lambda k=k: ours.adapt(X[k : k + 1], y[k]), number=1) for k in range(20)
    ]
    return {
        "Trials x channels x samples": " x ".join(map(str, X[20:].shape)),
        "Tangent space (s)": f"{theirs:.3f}",
        "Selector (s)": f"{own:.3f}",
        "Ratio": f"{own / theirs:.1f}",
        "adapt with a label (ms)": f"{1e3 * np.mean(adapts):.0f}",
    }


if __name__ == "__main__":
    write_table("fitting", [row(*size) for size in SIZES])
