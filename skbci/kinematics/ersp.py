"""Event-related spectral perturbation: EEG as time-frequency images."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skbci._core.estimator import Estimator, Live, fitting
from skbci._core.modules import device_rule, prediction_device
from skbci._core.rules import checked, count, flag, number, one_of, optional, positive, several
from skbci._core.signal.artefacts import channel_spreads, clean_eeg, typical_spread
from skbci._core.signal.filters import some_trials
from skbci._core.signal.framer import Framer
from skbci._core.signal.guard import Guard
from skbci._core.signal.offsets import OffsetRule
from skbci._core.signal.repair import GainRule, repair
from skbci._core.signal.stages import offline
from skbci._core.validation.eeg import info_rule, read_training_eeg
from skbci._core.validation.targets import read_training_targets
from .frames.baseline import with_baseline
from .frames.clock import DEFAULT_CONTEXT, MAX_CONTEXT, steps_for_targets
from .frames.spectrogram import Spectrogram, check_ersp_size
from .frames.wavelets import filter_bank, read_rows, settling_samples

# 100 dB below the EEG's own power: above rounding noise, and below anything recorded.
_FLOOR = 1e-10
_BASELINE_TRIALS, _FILL_TRIALS = 64, 16
# Past a trial's end, or this long after time 0, the offset follows the drift as slowly.
_DRIFT_SECONDS = 8.0


@dataclass(eq=False, repr=False, kw_only=True)
class ERSPTransformer(TransformerMixin, Estimator):
    """Wavelet power in dB from a baseline, with one column for each step of a trajectory.

    The output has ``context + n_steps`` columns. Step k is at ``k * step`` seconds, from time 0
    to the epoch's end. Where a wavelet would reach outside the epoch, the row's mean over the
    training trials stands in, so that the start-up cannot serve as a clock. Offsets and drift
    are removed, and lost channels rebuilt. With no usable signal, a column is 0 throughout.

    Parameters
    ----------
    sfreq : float, optional
        Sampling rate in Hz. Required unless X is Epochs or there is an ``info``.
    tmin : float, optional
        Time of the first sample in seconds, 0 or less. Required unless X is Epochs.
    info : mne.Info, optional
        The rate and the channel names of an array, such as an earlier step hands on.
    freqs : array-like, optional
        Rising frequencies in Hz. 0 is the signed slow potential (a mean over 160 ms), in
        standard deviations. By default 0, then 2 to 40; the paper's rows are ``range(1, 41)``.
    step : float, optional
        Seconds between columns. By default taken from ``y``, or else 0.016.
    context : int
        Columns before time 0.
    baseline : {"fit", "trial"} or None
        Power is relative to its mean in the training trials before time 0 (or throughout, if
        they start at 0), to the trial's own context columns, or to one squared unit of X.
    causal : bool
        Use one-sided wavelets, so that no column reads a later sample. False gives MNE's Morlet.
    n_cycles : float or array-like, optional
        Cycles in each wavelet, as in MNE. By default half the frequency.
    device : str
        "cpu" or "cuda".

    Attributes
    ----------
    freqs_ : ndarray of shape (n_freqs,)
        Each row's frequency in Hz.
    step_ : float
        Seconds between columns.
    times_ : ndarray of shape (n_columns,)
        Each column's time in seconds, for trials as long as those in ``fit``.
    """

    sfreq: float | None = checked(None, optional(positive))
    tmin: float | None = checked(None, optional(number()))
    info: Any = checked(None, info_rule)
    freqs: Any = checked(None, optional(several(number(0))))
    step: float | None = checked(None, optional(positive))
    context: int = checked(DEFAULT_CONTEXT, count(0, MAX_CONTEXT))
    baseline: str | None = checked("fit", one_of("fit", "trial", None))
    causal: bool = checked(True, flag)
    n_cycles: Any = checked(None, optional(several(positive)))
    device: str = checked("cpu", device_rule)

    @fitting
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the step and the baseline.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), or Epochs
            EEG in any unit.
        y : array-like of shape (n_trials, n_steps, n_axes), optional
            Trajectories, used only for their number of steps. Class labels are ignored.

        Returns
        -------
        self
            The fitted transformer.
        """
        settings = self._checked()
        raw, recording = read_training_eeg(
            X, sfreq=settings.sfreq, tmin=settings.tmin, info=settings.info
        )
        sfreq, tmin = recording.rate, recording.start
        has_steps = y is not None and np.ndim(np.asarray(y[:1] if isinstance(y, list) else y)) > 1
        targets = read_training_targets(y, len(raw)) if has_steps else None
        steps = steps_for_targets(sfreq, tmin, raw.shape[2], settings.step, targets)
        self.freqs_, n_cycles = read_rows(settings.freqs, settings.n_cycles, sfreq)
        self.step_ = steps.hop / sfreq
        self.times_ = self.step_ * np.arange(-settings.context, steps.count(raw.shape[2]))
        check_ersp_size(raw, len(self.freqs_), len(self.times_))

        guard = Guard.learn(raw, sfreq, None)
        self.recording_ = recording.reading(raw, (0.0, max(8.0, self.freqs_[-1])), guard)
        sample = some_trials(raw, _FILL_TRIALS if settings.baseline is None else _BASELINE_TRIALS)
        eeg, usable, _ = offline([partial(repair, guard)], sample)
        spreads = channel_spreads(eeg)
        sample = sample[clean_eeg(spreads, usable.mean(axis=1))]
        plan = self._plain_plan(settings, steps, n_cycles, guard, sample, typical_spread(spreads))
        self.plan_ = with_baseline(plan, sample, settings.baseline, torch.device(settings.device))
        self.n_features_in_ = raw.shape[1]
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Compute the ERSP.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), or Epochs
            EEG of any length, starting at ``tmin``, in the unit used in ``fit``.

        Returns
        -------
        ndarray of shape (n_trials, n_channels, n_freqs, context + n_steps)
            In dB, single precision.
        """
        check_is_fitted(self)
        raw = self.recording_.read(X)
        if not self.plan_.steps.count(raw.shape[2]):
            raise ValueError("The trials end before time 0. Pass trials that start at tmin.")
        return self.plan_.whole_trials(raw, prediction_device(self.device))

    def _plain_plan(
        self,
        settings: Self,
        steps: Framer,
        n_cycles: np.ndarray,
        guard: Guard,
        sample: np.ndarray,
        scale: float,
    ) -> Spectrogram:
        """A plan with no baseline, whose fill is NaN."""
        sfreq, (_, n_channels, n_times) = self.recording_.rate, sample.shape
        bank, current_tap = filter_bank(sfreq, self.freqs_, n_cycles, settings.causal)
        rows, is_power = (n_channels, len(self.freqs_)), self.freqs_ > 0
        # The slow potential is 0 on average however little of it there is.
        settled = settling_samples(bank, current_tap) * is_power
        gain_rule, drift, zero = None, _DRIFT_SECONDS * sfreq, round(steps.first)
        if settings.baseline is not None:
            gain_rule = GainRule.learn(guard, sample, zero - 1)
        elif not settings.causal:
            settled *= 0
        ahead = settled * (not settings.causal)
        if gain_rule is not None and gain_rule.sample >= zero:
            settled = np.maximum(settled, gain_rule.sample * is_power)
        # MNE pads with zeros. To match it at the edges, only a real offset is removed.
        least = 0.0 if settings.causal else 5 * scale
        offset = OffsetRule(max(1, zero), least, min(n_times + 1, round(zero + drift)), drift)
        if settings.causal and steps.delay < 1:
            # A step that does not wait for its own sample must read the one before.
            steps = replace(steps, first=zero - 1, delay=1)
        return Spectrogram(
            steps=replace(steps, lead=current_tap, context=settings.context),
            bank=bank,
            has_slow_row=not is_power[0],
            scale=scale,
            floor=_FLOOR,
            baseline=np.zeros(rows),
            spread=np.ones(rows),
            own_baseline=None,
            settled=settled,
            fill=np.full(rows, np.nan),
            ahead=ahead,
            offset=offset,
            guard=guard,
            gain_rule=gain_rule,
        )

    def _live(self, last: bool) -> Live:
        if not self.plan_.causal:
            raise NotImplementedError("its wavelets read ahead. Fit it with causal=True.")
        return Live(self.plan_.stages(prediction_device(self.device)), (*self.plan_.fill.shape, 0))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
