"""Event-related spectral perturbation: EEG as time-frequency images."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._base import Estimator, fitting
from .._training import device_rule, prediction_device
from .._validation.artefacts import channel_spreads, clean_trials, typical_spread
from .._validation.eeg import read_training_eeg, trial_blocks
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
from .clock import StepClock
from .spectrogram import ColumnScanner, Spectrogram
from .wavelets import filter_bank

# 100 dB below the EEG's own power: above rounding noise, and below anything recorded.
_FLOOR = 1e-10
_BASELINE_TRIALS = 64
_LONGEST_WAVELET = 60.0


class ERSPTransformer(TransformerMixin, Estimator):
    """Wavelet power in dB from a baseline, with one column for each step of a trajectory.

    The output has ``context + n_steps`` columns. Step k is at ``k * step`` seconds, from time 0
    to the epoch's end. Columns from before the epoch's start are 0. Each channel's mean before
    time 0 is removed, so an offset changes nothing.

    Parameters
    ----------
    sfreq : float, optional
        Sampling rate in Hz. Required unless X is Epochs.
    tmin : float, optional
        Time of the first sample in seconds, 0 or less. Required unless X is Epochs.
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
        raw, self.recording_ = read_training_eeg(
            X, sfreq=settings.sfreq, tmin=settings.tmin, needs=("sfreq", "tmin")
        )
        sfreq, tmin = self.recording_.sfreq or 0.0, self.recording_.tmin or 0.0
        has_steps = y is not None and np.ndim(np.asarray(y[:1] if isinstance(y, list) else y)) > 1
        n_steps = read_training_targets(y, len(raw)).shape[1] if has_steps else None
        clock = StepClock.for_epoch(sfreq, tmin, raw.shape[2], settings.step, n_steps)
        self.freqs_, n_cycles = _rows(settings.freqs, settings.n_cycles, sfreq)
        self.step_ = clock.step / sfreq
        self.times_ = self.step_ * np.arange(-settings.context, clock.count(raw.shape[2]))
        self._check_output_size(raw, len(self.times_))

        spreads = channel_spreads(raw)
        bank, current_tap = filter_bank(sfreq, self.freqs_, n_cycles, settings.causal)
        rows = (raw.shape[1], len(self.freqs_))
        plan = Spectrogram(
            clock=clock,
            context=settings.context,
            bank=bank,
            current_tap=current_tap,
            has_slow_row=bool(self.freqs_[0] == 0),
            scale=typical_spread(spreads),
            floor=_FLOOR,
            baseline=np.zeros(rows),
            spread=np.ones(rows),
            own_baseline=None,
        )
        clean = np.flatnonzero(clean_trials(spreads))
        sample = raw[clean[:: -(-len(clean) // _BASELINE_TRIALS)]]
        self.plan_ = _with_baseline(plan, sample, settings.baseline, settings.device)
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
        raw = self.recording_.read(X, check_tmin=True)
        n_steps = self.plan_.clock.count(raw.shape[2])
        if n_steps < 1:
            raise ValueError("The trials end before time 0. Pass trials that start at tmin.")
        self._check_output_size(raw, self.plan_.context + n_steps)
        return _columns(self.plan_, raw, prediction_device(self.device))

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


def _columns(plan: Spectrogram, raw: np.ndarray, device: torch.device) -> np.ndarray:
    n_columns = plan.context + plan.clock.count(raw.shape[2])
    # Frequencies vary fastest in memory, as they are computed; the result is a view.
    columns = np.empty((*raw.shape[:2], n_columns, plan.bank.shape[2]), np.float32).swapaxes(2, 3)
    scanner = ColumnScanner(plan, device)
    for block in trial_blocks(columns, growth=1 / 64 if device.type == "cuda" else 1):
        scanner.reset()
        columns[block] = scanner.push(raw[block])
    return columns


def _with_baseline(
    plan: Spectrogram, sample: np.ndarray, kind: str | None, device: torch.device
) -> Spectrogram:
    """Add the baseline, and the slow row's spread, to a plan that has neither."""
    n_columns = plan.context + plan.clock.count(sample.shape[2])
    samples = plan.samples(0, n_columns)
    # A wavelet that hangs over the epoch's start sees too little power.
    settled = int(np.searchsorted(samples, plan.current_tap // 2))
    has_rest = settled < plan.context
    if kind == "trial" and not has_rest:
        raise ValueError(
            "baseline='trial' needs context columns at least "
            f"{plan.current_tap // 2} samples into the epoch. Start the epochs earlier, or use "
            "baseline='fit'."
        )
    baseline, spread = plan.baseline - 20 * np.log10(plan.scale), plan.spread.copy()
    if kind == "fit":
        stop = plan.context if has_rest else n_columns
        resting = sample[..., : max(plan.clock.zero, samples[stop - 1]) + 2]
        levels = _columns(plan, resting, device)[..., min(settled, stop - 1) : stop]
        baseline = 10 * np.log10(np.exp(levels * (np.log(10) / 10)).mean(axis=(0, 3), dtype=float))
    if plan.has_slow_row:
        first_row = replace(
            plan, bank=plan.bank[..., :1], baseline=plan.baseline[:, :1], spread=spread[:, :1]
        )
        slow = _columns(first_row, sample, device)[:, :, 0, plan.context :]
        baseline[:, 0], spread[:, 0] = 0, np.maximum(slow.std(axis=(0, 2), dtype=float), 1e-4)
    own = (settled, plan.context) if kind == "trial" else None
    return replace(plan, baseline=baseline, spread=spread, own_baseline=own)
