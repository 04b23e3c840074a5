"""Time and memory as the data grows, on one thread: ``python -m benchmarks.scale``.

Each fit runs in a new process, under a cap on its memory, and reads its EEG from a memory map.
"""

import multiprocessing
import os
import resource
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil

import skbci
from skbci.datasets import make_motor_imagery, make_reaching
from .interfaces import trajectory_pipeline
from .reporting import write_table

MEMORY_CAP = 8 * 2**30
# (pipeline, what is changed, simulator options)
SIZES = [
    ("Selector", "usual", {"n_trials": 288}),
    ("Selector", "10 x trials", {"n_trials": 288, "n_days": 10}),
    ("Selector", "10 x length", {"n_trials": 288, "duration": 40}),
    ("Trajectory", "usual", {"n_days": 1}),
    ("Trajectory", "10 x trials", {"n_days": 10}),
    ("Trajectory", "10 x length", {"n_days": 1, "duration": 20}),
    ("Selector", "OpenBMI's size", {"n_trials": 200, "n_subjects": 54, "n_channels": 62}),
]


def fit(pipeline, path, data):
    """Seconds, peak memory less the mapped input, and how much of that the fit added."""
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    X = np.load(path, mmap_mode="r")
    if pipeline == "Selector":
        model, options = (
            skbci.TSEWindowSelector(sfreq=250, random_state=0),
            {"subjects": data.subject},
        )
    else:
        model, options = trajectory_pipeline(data), {}
    process, sizes, done = psutil.Process(), [], threading.Event()

    def watch():
        while not done.wait(0.02):
            memory = process.memory_info()
            sizes.append(memory.rss - memory.shared)

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    model.fit(X, data.y, **options)
    done.set()
    return time.perf_counter() - start, max(sizes), max(sizes) - sizes[0]


def main():
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    rows = []
    for pipeline, size, options in SIZES:
        data = (make_motor_imagery if pipeline == "Selector" else make_reaching)(
            **options, random_state=0
        )
        shape, n_bytes = data.X.shape, data.X.nbytes
        with tempfile.TemporaryDirectory() as folder:
            np.save(path := Path(folder) / "X.npy", data.pop("X"))
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                seconds, peak, added = pool.submit(fit, pipeline, path, data).result()
        rows.append(
            {
                "Default fit": f"{pipeline}, {size}",
                "Shape": " x ".join(map(str, shape)),
                "Input (GB)": f"{n_bytes / 1e9:.2f}",
                "Seconds": f"{seconds:.0f}",
                "Added by the fit (GB)": f"{added / 1e9:.2f}",
                "Process peak (GB)": f"{peak / 1e9:.2f}",
            }
        )
        write_table("scale", rows)


if __name__ == "__main__":
    main()
