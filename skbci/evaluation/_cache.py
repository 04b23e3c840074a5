"""Keep each job's result on disk, under a digest of its data and of the code that made it."""

import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import joblib
from sklearn.utils.parallel import Parallel, delayed

from ._fingerprint import Fingerprinter

Call = tuple[Callable[..., Any], tuple[Any, ...]]

_THIS_PROCESS = uuid.uuid4().hex


class _OtherCodeError(Exception):
    """A worker's copy of a job is not the job that was sent."""


def cached_results(jobs: Iterable[Call], parallel: Parallel, folder: str) -> Iterator[Any]:
    """Each job's result in order, from ``folder`` where it is there already."""
    run = joblib.Memory(folder, verbose=0).cache(_run, ignore=["job", "sender"])
    fingerprint = Fingerprinter()
    sent: deque[tuple[str, Call, str]] = deque()

    def calls() -> Iterator[Any]:
        for job in jobs:
            try:
                order = fingerprint(job), job, _THIS_PROCESS
            except TypeError as error:
                raise TypeError(
                    f"The cache could not tell when the estimator changes: {error}. Pass plain "
                    "values and functions, or cache=None."
                ) from error
            sent.append(order)
            yield delayed(_unless_other_code)(run, *order)

    warned = False
    for result in parallel(calls()):
        order = sent.popleft()
        if result is None and not warned:
            warned = True
            warnings.warn(
                "The workers see other code or globals than this process, as after editing or "
                "reloading a module, so those fits run here, one at a time. Restart Python to "
                "run them in parallel.",
                stacklevel=2,
            )
        yield run(*order) if result is None else result


def _unless_other_code(run: Callable[..., Any], *order: Any) -> Any:
    try:
        return run(*order)
    except _OtherCodeError:
        return None


def _run(key: str, job: Call, sender: str) -> Any:
    # Workers import modules for themselves, and outlive a reload in the sender.
    if sender != _THIS_PROCESS and Fingerprinter()(job) != key:
        raise _OtherCodeError
    function, arguments = job
    return function(*arguments)
