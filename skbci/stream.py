"""Decode a trial while its samples arrive."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ._base import Estimator
from ._validation.eeg import Recording, as_real_array
from ._validation.stages import read_decoded
from .kinematics import ResidualSACCorrector


class Stream:
    """Run a fitted estimator or pipeline on chunks of samples, one trial after another.

    The outputs are those of the offline call, however the trial is cut into chunks. Work and
    memory for each step do not grow with time. A classifier decides at its Offset or, at the
    latest, at the last window of a trial as long as those in ``fit``.

    Parameters
    ----------
    fitted : estimator or Pipeline
        skbci estimators, starting with one that takes EEG, or a corrector alone. A step that
        cannot run causally is refused.

    Examples
    --------
    >>> stream = Stream(selector)  # doctest: +SKIP
    >>> while stream.decision is None:  # doctest: +SKIP
    ...     stream.push(amplifier.read())
    """

    def __init__(self, fitted: Any) -> None:
        steps = list(_steps(fitted, type(fitted).__name__))
        self._stages = [
            _live(name, step, last=index == len(steps) - 1)
            for index, (name, step) in enumerate(steps)
        ]
        name, first = steps[0]
        self._recording: Recording | None = getattr(first, "recording_", None)
        if self._recording is None and not isinstance(first, ResidualSACCorrector):
            raise ValueError(
                f"{name} takes an ERSP, but a stream starts from EEG. Pass the whole Pipeline, "
                "from its ERSPTransformer on."
            )
        self._n_channels = first.n_features_in_
        self._flat = getattr(steps[-1][1], "flat_targets_", False)
        self.reset()

    @property
    def decision(self) -> Any:
        """The trial's label once it is decided; None until then, and for trajectories."""
        return getattr(self._stages[-1], "decision", None)

    def reset(self) -> None:
        """Start the next trial."""
        for stage in self._stages:
            stage.reset()
        self._probe: np.ndarray | None = np.empty((1, self._n_channels, 0))

    def push(self, chunk: Any) -> np.ndarray:
        """Take the next samples. A chunk that is refused leaves the stream as it was.

        Parameters
        ----------
        chunk : array-like of shape (n_channels, n_samples)
            Any number of samples, none too, in the channel order and unit used in ``fit``. A
            trial's first chunk starts at the epoch's first sample. A corrector alone takes
            ``(n_axes, n_steps)``.

        Returns
        -------
        ndarray
            What these samples complete: ``(n_new_steps, n_axes)`` velocities, or
            ``(n_new_windows, n_classes)`` running probabilities, which stop at the decision.
        """
        data = self._checked(chunk)
        for stage in self._stages:
            data = stage.push(data)
        return data[0, :, 0] if self._flat else data[0]

    def _checked(self, chunk: Any) -> np.ndarray:
        samples = as_real_array(chunk, "chunk")
        if samples.ndim != 2 or (self._recording is None and len(samples) != self._n_channels):
            raise ValueError(
                f"A chunk must be ({self._n_channels} channels, n_samples); got shape "
                f"{samples.shape}. For a single sample, pass chunk[:, None]."
            )
        # A copy: amplifiers reuse their buffers.
        data = np.array(samples[None], dtype=float)
        if self._recording is None:
            return read_decoded(data.swapaxes(1, 2)) if data.size else data.swapaxes(1, 2)
        self._recording.check_samples(data)
        if self._probe is not None:
            probe = np.concatenate([self._probe, data[..., : self._recording.n_probe]], axis=-1)
            enough = probe.shape[-1] >= self._recording.n_probe
            if enough:
                self._recording.check_unit(probe)
            self._probe = None if enough else probe
        return data


def _steps(fitted: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(fitted, FrozenEstimator):
        yield from _steps(fitted.estimator, name)
    elif isinstance(fitted, Pipeline):
        for step_name, step in fitted.steps:
            if step not in (None, "passthrough"):
                yield from _steps(step, f"Step {step_name!r} ({type(step).__name__})")
    elif hasattr(fitted, "best_estimator_"):
        yield from _steps(fitted.best_estimator_, name)
    else:
        if getattr(fitted, "ersp_", None) is not None:
            yield name, fitted.ersp_
        yield name, fitted


def _live(name: str, step: Any, last: bool) -> Any:
    if not isinstance(step, Estimator):
        raise ValueError(
            f"{name} is not an skbci estimator, so it cannot be run causally. Take it out of "
            "the pipeline; a classifier can be the estimator of SlidingWindowClassifier."
        )
    check_is_fitted(step)
    try:
        return step._live(last)
    except NotImplementedError as reason:
        raise ValueError(f"{name} cannot run causally: {reason}") from None
