"""Decode a trial while its samples arrive."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ._core.arrays import as_real_array
from ._core.estimator import Estimator, Live
from ._core.pipelines import channel_names, check_steps_agree, ends_frozen, steps_of
from ._core.signal.repair import Mending
from ._core.signal.stages import advance
from ._core.validation.eeg import Recording
from ._core.validation.handovers import read_decoded
from .imagery.adaptive import AdaptiveClassifier
from .kinematics import ResidualSACCorrector


class Stream:
    """Run a fitted estimator or pipeline on chunks of samples, one trial after another.

    The outputs are those of the offline call, however the trial is cut into chunks. Work and
    memory for each step do not grow with time. A classifier decides at its Offset or, at the
    latest, at the last window of a trial as long as those in ``fit``. With no usable signal, it
    gives no decision, and a decoder gives a velocity of 0.

    Parameters
    ----------
    fitted : estimator or Pipeline
        skbci estimators, starting with one that takes EEG, or a corrector alone. A step that
        cannot run causally is refused, as are steps that disagree about the EEG.
    adapt : bool
        At each :meth:`reset`, adapt the classifier, in place, to the trial that it has just
        decided. Samples pushed after the decision count too.

    Examples
    --------
    >>> stream = Stream(selector)  # doctest: +SKIP
    >>> while not stream.finished:  # doctest: +SKIP
    ...     stream.push(amplifier.read())
    """

    def __init__(self, fitted: Any, *, adapt: bool = False) -> None:
        steps = self._steps = list(steps_of(fitted))
        self._build()
        self._adapts = adapt
        self._trial: list[np.ndarray] = []
        if adapt:
            if not isinstance(steps[-1][1], AdaptiveClassifier):
                raise ValueError(f"{steps[-1][0]} cannot adapt on a stream. Leave adapt=False.")
            steps[-1][1]._bank("adapt")
            if ends_frozen(fitted):
                raise ValueError(
                    "A FrozenEstimator must stay as it is, so it cannot adapt. Pass a copy of its "
                    "estimator, or fit a new model with it as the prior."
                )
        name, first = steps[0]
        self._eeg_steps = [step for _, step in steps if getattr(step, "recording_", None)]
        if not self._eeg_steps and not isinstance(first, ResidualSACCorrector):
            raise ValueError(
                f"{name} takes an ERSP, but a stream starts from EEG. Pass the whole Pipeline, "
                "from its ERSPTransformer on."
            )
        check_steps_agree(fitted)
        self._n_channels = first.n_features_in_
        self._flat = getattr(steps[-1][1], "flat_targets_", False)
        self._patience = self._eeg_steps[0].recording_.n_times if self._eeg_steps else 0
        self.reset()

    @property
    def decision(self) -> Any:
        """The trial's label once it is decided; None until then, and for trajectories."""
        return getattr(self._states[-1], "decision", None)

    @property
    def finished(self) -> bool:
        """Whether a classifier's trial is over. With no usable signal, it has no decision."""
        return getattr(self._states[-1], "finished", False)

    @property
    def dropped_channels(self) -> list[Any]:
        """The channels that have been left out since the last reset, by name or else by index."""
        repairs = [state for state in self._states if isinstance(state, Mending)]
        return channel_names(self._eeg_steps, repairs[0].dropped[0]) if repairs else []

    def reset(self, label: Any = None) -> None:
        """Start the next trial, with the classifier as it is now.

        Parameters
        ----------
        label : optional
            The true class of the trial that is over, for a stream that adapts.
        """
        if label is not None and not self._adapts:
            raise ValueError("This stream does not learn. Make it with adapt=True.")
        *earlier, (_, last) = self._steps
        if self._trial and self.decision is not None:
            trial = np.concatenate(self._trial, axis=-1)
            for _, step in earlier:
                trial = step.transform(trial)
            last.adapt(trial, None if label is None else [label])
        if getattr(last, "stage_", None) is not self._first_stage:
            self._build()
        self._trial, self._n_wanted = [], self._patience * self._adapts
        self._states: list[Any] = [None] * len(self._stages)
        self._n_late = 0
        self._probe = np.empty((1, self._n_channels, 0))
        self._check_at = {n for step in self._eeg_steps for n in step.recording_.probe_lengths}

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
        if self.decision is None and self._n_late > self._patience:
            raise ValueError(
                "This trial had no usable signal, so no decision will come. Check the "
                "electrodes, and call reset(); wait for finished rather than for a decision."
            )
        data, output = self._checked(chunk), None
        if self._n_wanted and data.size:
            self._trial.append(data[..., : self._n_wanted])
            self._n_wanted -= self._trial[-1].shape[-1]
        if self.finished:
            self._n_late += data.shape[-1]
        elif data.size:
            output = advance(self._stages, data, self._states)
        output = np.empty(self._idle_shape) if output is None else output[0]
        return output[:, 0] if self._flat else output

    def _build(self) -> None:
        last = self._steps[-1][1]
        paths = [_live(name, step, step is last) for name, step in self._steps]
        self._stages = [stage for path in paths for stage in path.stages]
        self._idle_shape, self._first_stage = paths[-1].idle_shape, getattr(last, "stage_", None)

    def _checked(self, chunk: Any) -> np.ndarray:
        samples = as_real_array(chunk, "chunk")
        if samples.ndim != 2 or (not self._eeg_steps and len(samples) != self._n_channels):
            raise ValueError(
                f"A chunk must be ({self._n_channels} channels, n_samples); got shape "
                f"{samples.shape}. For a single sample, pass chunk[:, None]."
            )
        # A copy: amplifiers reuse their buffers.
        data = np.array(samples[None], dtype=float)
        if not self._eeg_steps:
            return read_decoded(data.swapaxes(1, 2)) if data.size else data.swapaxes(1, 2)
        recording: Recording = self._eeg_steps[0].recording_
        data = recording.checked_samples(data)
        if self._check_at:
            probe = np.concatenate([self._probe, data], axis=-1)[..., : max(self._check_at)]
            later = {n for n in self._check_at if n > probe.shape[-1]}
            if later != self._check_at:
                self._check_start(probe)
            self._probe, self._check_at = probe, later
        return data

    def _check_start(self, probe: np.ndarray) -> None:
        """Let each step judge the trial's first samples, as it does offline."""
        *earlier, last = self._eeg_steps
        for step in earlier:
            probe = step.transform(probe)
        last.recording_.check_start(probe)


def _live(name: str, step: Any, last: bool) -> Live:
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
