import os

import matplotlib
import mne
import pytest
import torch
from hypothesis import settings
from threadpoolctl import threadpool_limits

matplotlib.use("agg")
mne.set_log_level("ERROR")
settings.register_profile("quick", max_examples=8, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

if "PYTEST_XDIST_WORKER" in os.environ:
    # Each worker has one core; so do the processes that it starts.
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    threadpool_limits(1)


def pytest_collection_modifyitems(items):
    """Long tests first, so that none leaves a core idle at the end."""
    items.sort(key=lambda item: item.path.name != "test_user_paths.py")


@pytest.fixture(scope="session")
def recordings():
    if "SKBCI_DATA" not in os.environ:
        pytest.skip("SKBCI_DATA does not name the folder of real recordings")
    from benchmarks import recordings

    return recordings
