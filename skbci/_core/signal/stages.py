"""What a stage is, and the two ways to run some: chunk after chunk, or on whole trials."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from skbci._core.arrays import trial_blocks

#: A causal step from a chunk and a state, at first None, to an output and the next state. An
#: output of None means that nothing is complete yet. A chunk is never empty. It is an array or a
#: named tuple of arrays, with trials first.
Stage = Callable[[Any, Any], tuple[Any, Any]]


def stateless(function: Callable[[Any], Any]) -> Stage:
    return lambda chunk, state: (function(chunk), None)


def keeping_precision(given: np.ndarray) -> Stage:
    """A last stage, by which single precision stays single and anything else becomes double."""
    precision = np.float32 if given.dtype == np.float32 else np.float64
    return stateless(lambda chunk: chunk.astype(precision, copy=False))


def advance(stages: Sequence[Stage], chunk: Any, states: list[Any]) -> Any:
    """Pass a chunk through the stages as far as it gets, and update ``states`` in place."""
    for index, stage in enumerate(stages):
        chunk, states[index] = stage(chunk, states[index])
        if chunk is None:
            break
    return chunk


def offline(
    stages: Sequence[Stage], trials: Any, growth: float = 8.0, chosen: np.ndarray | None = None
) -> Any:
    """The output for all trials or the ``chosen``, each as one chunk from a fresh state.

    ``growth`` is how many times its size a trial takes on the way, which sets the size of a block.
    """
    first = _fields(trials)[0]
    sized = first if chosen is None else first[: len(chosen)]

    def output(block: slice) -> Any:
        chunk = take(trials, block if chosen is None else chosen[block])
        return advance(stages, chunk, [None] * len(stages))

    return assemble(((block, output(block)) for block in trial_blocks(sized, growth)), len(sized))


def assemble(parts: Iterable[tuple[Any, Any]], n_trials: int) -> Any:
    """One chunk from (indices of trials, their chunk) pairs."""

    def empty(like: Any) -> Any:
        shape = n_trials, *like.shape[1:]
        is_array = isinstance(like, np.ndarray)
        return np.empty_like(like, shape=shape) if is_array else like.new_empty(shape)

    whole = None
    for trials, part in parts:
        # Filled in place: small results kept between large temporaries fragment the heap.
        whole = each(empty, part) if whole is None else whole
        for target, values in zip(_fields(whole), _fields(part), strict=True):
            target[trials] = values
    return whole


def each(function: Callable[..., Any], *chunks: Any) -> Any:
    """Apply a function to arrays, or field by field to named tuples of them."""
    if isinstance(chunks[0], tuple):
        return type(chunks[0])(*map(function, *chunks))
    return function(*chunks)


def take(chunk: Any, index: Any) -> Any:
    return each(lambda values: values[index], chunk)


def n_samples_in(chunk: Any) -> int:
    return _fields(chunk)[0].shape[-1]


def _fields(chunk: Any) -> tuple[Any, ...]:
    return chunk if isinstance(chunk, tuple) else (chunk,)
