"""Event-related spectral perturbation: EEG as time-frequency images."""

from types import SimpleNamespace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._base import Estimator, fitting
from .._signal.filters import some_trials
from .._signal.guard import Guard
from .._signal.offsets import OffsetRule
from .._signal.repair import GainRule, repair_trials
from .._training import device_rule, prediction_device
from .._validation.artefacts import channel_spreads, clean_eeg, typical_spread
from .._validation.eeg import info_rule, read_training_eeg
from .._validation.settings import (
    Rule,
    check_below_nyquist,
    check_size,
    count,
    flag,
    number,
    one_of,
    optional,
    positive,
    several,
)
from .._validation.targets import read_training_targets
from .baseline import with_baseline
from .clock import StepClock
from .spectrogram import ColumnScanner, Spectrogram, whole_trials
from .wavelets import filter_bank, settling_samples

# 100 dB below the EEG's own power: above rounding noise, and below anything recorded.
_FLOOR = 1e-10
_BASELINE_TRIALS, _FILL_TRIALS = 64, 16
_LONGEST_WAVELET = 60.0
# Past a trial's end, or this long after time 0, the offset follows the drift as slowly.
_DRIFT_SECONDS = 8.0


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

    _rules: ClassVar[dict[str, Rule]] = {
        "sfreq": optional(positive),
        "tmin": optional(number()),
        "info": info_rule,
        "freqs": optional(several(number(0))),
        "step": optional(positive),
        "context": count(0, 10_000),
        "baseline": one_of("fit", "trial", None),
        "causal": flag,
        "n_cycles": optional(several(positive)),
        "device": device_rule,
    }

    def __init__(
        self,
        *,
        sfreq: float | None = None,
        tmin: float | None = None,
        info: Any = None,
        freqs: Any = None,
        step: float | None = None,
        context: int = 39,
        baseline: str | None = "fit",
        causal: bool = True,
        n_cycles: Any = None,
        device: str = "cpu",
    ) -> None:
        self.sfreq = sfreq
        self.tmin = tmin
        self.info = info
        self.freqs = freqs
        self.step = step
        self.context = context
        self.baseline = baseline
        self.causal = causal
        self.n_cycles = n_cycles
        self.device = device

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
        settings = self._settings()
        raw, recording = read_training_eeg(
            X, sfreq=settings.sfreq, tmin=settings.tmin, info=settings.info, needs=("sfreq", "tmin")
        )
        sfreq, tmin = recording.sfreq or 0.0, recording.tmin or 0.0
        has_steps = y is not None and np.ndim(np.asarray(y[:1] if isinstance(y, list) else y)) > 1
        targets = read_training_targets(y, len(raw)) if has_steps else None
        clock = StepClock.for_targets(sfreq, tmin, raw.shape[2], settings.step, targets)
        self.freqs_, n_cycles = _rows(settings.freqs, settings.n_cycles, sfreq)
        self.step_ = clock.step / sfreq
        self.times_ = self.step_ * np.arange(-settings.context, clock.count(raw.shape[2]))
        self._check_output_size(raw, len(self.times_))

        self.recording_ = recording.reading(raw, (0.0, max(8.0, self.freqs_[-1])))
        guard = Guard.learn(raw, sfreq, None)
        sample = some_trials(raw, _FILL_TRIALS if settings.baseline is None else _BASELINE_TRIALS)
        eeg, usable, _ = repair_trials(guard, sample)
        spreads = channel_spreads(eeg)
        sample = sample[clean_eeg(spreads, usable.mean(axis=1))]
        plan = self._plain_plan(settings, clock, n_cycles, guard, sample, typical_spread(spreads))
        self.plan_ = with_baseline(plan, sample, settings.baseline, settings.device)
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
        n_steps = self.plan_.clock.count(raw.shape[2])
        if n_steps < 1:
            raise ValueError("The trials end before time 0. Pass trials that start at tmin.")
        self._check_output_size(raw, self.plan_.context + n_steps)
        return whole_trials(self.plan_, raw, prediction_device(self.device))

    def _plain_plan(
        self,
        settings: SimpleNamespace,
        clock: StepClock,
        n_cycles: np.ndarray,
        guard: Guard,
        sample: np.ndarray,
        scale: float,
    ) -> Spectrogram:
        """A plan with no baseline, whose fill is NaN."""
        sfreq, (_, n_channels, n_times) = self.recording_.sfreq or 0.0, sample.shape
        bank, current_tap = filter_bank(sfreq, self.freqs_, n_cycles, settings.causal)
        rows, is_power = (n_channels, len(self.freqs_)), self.freqs_ > 0
        # The slow potential is 0 on average however little of it there is.
        settled = settling_samples(bank, current_tap) * is_power
        gain_rule, drift = None, _DRIFT_SECONDS * sfreq
        if settings.baseline is not None:
            gain_rule = GainRule.learn(guard, sample, clock.zero - 1)
        elif not settings.causal:
            settled *= 0
        ahead = settled * (not settings.causal)
        if gain_rule is not None and gain_rule.sample >= clock.zero:
            settled = np.maximum(settled, gain_rule.sample * is_power)
        # MNE pads with zeros. To match it at the edges, only a real offset is removed.
        least = 0.0 if settings.causal else 5 * scale
        offset = OffsetRule(
            max(1, clock.zero), least, min(n_times + 1, round(clock.zero + drift)), drift
        )
        return Spectrogram(
            clock=clock,
            context=settings.context,
            bank=bank,
            current_tap=current_tap,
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

    def _guard(self) -> Guard | None:
        return self.plan_.guard

    def _check_output_size(self, raw: np.ndarray, n_columns: int) -> None:
        n_values = raw[..., 0].size * len(self.freqs_) * n_columns
        check_size(n_values, "The ERSP", "Use a larger step, fewer freqs or fewer trials.")

    def _live(self, last: bool) -> ColumnScanner:
        if not self.plan_.causal:
            raise NotImplementedError("its wavelets read ahead. Fit it with causal=True.")
        return ColumnScanner(self.plan_, prediction_device(self.device))


def _rows(freqs: Any, n_cycles: Any, sfreq: float) -> tuple[np.ndarray, np.ndarray]:
    freqs = np.r_[0.0, 2:41] if freqs is None else np.array(freqs)
    if (np.diff(freqs) <= 0).any():
        raise ValueError("freqs must rise, without repeats. Sort them.")
    check_below_nyquist("freqs", freqs[-1], sfreq)
    if n_cycles is not None and len(n_cycles) not in (1, len(freqs)):
        raise ValueError("n_cycles must be one number, or one for each of freqs.")
    cycles = freqs / 2 if n_cycles is None else np.broadcast_to(n_cycles, freqs.shape)
    if (cycles > _LONGEST_WAVELET * freqs)[freqs > 0].any():
        raise ValueError(
            f"A wavelet is longer than the limit of {_LONGEST_WAVELET:g} s. Lower n_cycles."
        )
    return freqs, cycles
