"""What the races share."""

import time
from typing import NamedTuple


class Race(NamedTuple):
    job: str
    peer: str
    shape: str
    ours: float
    theirs: float
    target: float
    #: How the outputs or the quality compare, ours first, and whether that is agreement.
    check: str
    agrees: bool
    #: The peer was stopped before it got there, so the ratio is a lower bound.
    capped: bool = False


def timed(function, repeats=1):
    """The shortest of several runs in seconds, and the result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result
