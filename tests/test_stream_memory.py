"""What a stream holds does not grow with the samples that it has read."""

import gc
import sys
from types import FunctionType, ModuleType

import numpy as np
import pytest
import torch

import skbci
from . import cases


def bytes_held(root):
    """Of all that ``root`` can reach. tracemalloc would miss tensors, and pickle a view's base."""
    seen, waiting, total = {}, [root], 0
    while waiting:
        item = waiting.pop()
        if id(item) in seen or isinstance(item, type | ModuleType):
            continue
        seen[id(item)] = item
        if isinstance(item, torch.Tensor):
            total += item.untyped_storage().nbytes()
        elif isinstance(item, FunctionType):
            waiting += item.__closure__ or ()
        else:
            total += sys.getsizeof(item)
            waiting += [item.base] if isinstance(item, np.ndarray) else gc.get_referents(item)
    return total


def long_trial_classifier():
    return cases.sliding("riemann", stride=0.5).fit(*cases.imagery(12, n_times=4100))


def corrector_with_no_clock():
    return cases.corrector(use_time=False, max_updates=0).fit(*cases.decoded_reaches())


@pytest.mark.parametrize(
    ("make_model", "chunks"),
    [
        (long_trial_classifier, cases.imagery(40, n_times=100, seed=1)[0]),
        (lambda: cases.fitted("trajectory"), cases.reaching(40, n_times=100, seed=1)[0]),
        (corrector_with_no_clock, cases.decoded_reaches(40, seed=1)[0].swapaxes(1, 2)),
    ],
    ids=["windows", "columns_and_steps", "corrections"],
)
def test_a_stream_holds_no_more_late_than_early(make_model, chunks):
    stream, held = skbci.Stream(make_model()), []
    for part in np.split(chunks, 2):
        assert all(len(stream.push(chunk)) for chunk in part)
        held.append(bytes_held(stream))
    # The second half brings 6,400 bytes or more.
    assert held[1] - held[0] < 1000
