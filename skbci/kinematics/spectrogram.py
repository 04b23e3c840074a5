"""Wavelet power at each step, from whole trials or from a stream, by one route."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .._signal.guard import Guard
from .._signal.offsets import Centring, OffsetRule
from .._signal.repair import GainRule, Repair
from .._training import to_array, to_tensor
from .._validation.arrays import trial_blocks
from .clock import StepClock

# Columns are computed in blocks of about this many values, which stay in cache.
_BLOCK_VALUES = 2**17


@dataclass(frozen=True)
class Spectrogram:
    """How EEG becomes ERSP columns."""

    clock: StepClock
    context: int
    bank: np.ndarray  # (n_taps, 2, n_freqs)
    current_tap: int
    has_slow_row: bool
    #: EEG is divided by this, so that single precision serves any unit.
    scale: float
    #: Power is floored here, in each row's own terms, so that an empty band stays finite.
    floor: float
    #: What is subtracted from each row, and what it is then divided by; (n_channels, n_freqs).
    baseline: np.ndarray
    spread: np.ndarray
    #: Columns, counted from the first, whose mean replaces ``baseline`` in each trial.
    own_baseline: tuple[int, int] | None
    #: Each row's first sample that can be measured, (n_freqs,), and what stands in before it.
    settled: np.ndarray
    fill: np.ndarray
    #: Samples that a row needs after its own, where wavelets read ahead.
    ahead: np.ndarray
    offset: OffsetRule
    guard: Guard | None
    gain_rule: GainRule | None

    @property
    def causal(self) -> bool:
        return self.current_tap == len(self.bank) - 1

    def samples(self, first: int, stop: int) -> np.ndarray:
        """The last sample that each of the columns ``first`` to ``stop`` is timed by."""
        early = min(self.clock.slack, 0) if self.causal else 0
        return self.clock.samples(first - self.context, stop - self.context) + early

    def measured(self, samples: np.ndarray, n_times: int) -> np.ndarray:
        """``(n_columns, n_freqs)``: where a kernel lies within an epoch of ``n_times`` samples."""
        return (samples[:, None] >= self.settled) & (samples[:, None] + self.ahead < n_times)


class ColumnScanner:
    """Takes samples as they come and returns each column once its step has arrived."""

    _usable: np.ndarray

    def __init__(self, plan: Spectrogram, device: torch.device) -> None:
        self._plan, self._device = plan, device
        self._bank = to_tensor(plan.bank.reshape(len(plan.bank), -1), device)
        self._baseline = to_tensor(plan.baseline[:, None], device)
        self._gain = to_tensor(1 / plan.spread[:, None], device)
        self._fill = to_tensor(plan.fill[:, None], device)
        self.repair, self._centring = Repair(plan.guard), Centring(plan.offset)
        self.reset()

    def reset(self) -> None:
        self.repair.reset()
        self._centring.reset()
        self._signal: np.ndarray | None = None
        self._trial_baseline = self._baseline
        self._trial_gain: np.ndarray | None = None
        self._n_dropped = self._n_columns = 0

    def push(self, chunk: np.ndarray) -> np.ndarray:
        """``(n_trials, n_channels, n_samples)`` to ``(n_trials, n_channels, n_freqs, n_new)``.

        The context columns come with step 0, because the offset is known only then.
        """
        plan = self._plan
        signal = self._take(chunk)
        n_times = self._n_dropped + signal.shape[-1]
        n_steps = plan.clock.count(n_times)
        stop = plan.context + n_steps if n_steps > 0 and signal.shape[-1] else 0
        if stop <= self._n_columns:
            return np.empty((*chunk.shape[:2], plan.bank.shape[2], 0), np.float32)
        samples, (following,) = np.split(plan.samples(self._n_columns, stop + 1), [-1])
        levels = self._levels(signal, samples - self._n_dropped)
        self._undo_gain(levels, samples)
        if not self._n_columns and plan.own_baseline:
            self._trial_baseline = _own_baseline(levels, plan)
        levels = levels.sub_(self._trial_baseline).mul_(self._gain)
        measured = plan.measured(samples, n_times)
        if len(edges := np.flatnonzero(~measured.all(axis=1))):
            known = torch.from_numpy(measured[edges]).to(self._device)
            levels[:, :, edges] = torch.where(known, levels[:, :, edges], self._fill)
        if not self._usable.all():
            levels.transpose(1, 2)[torch.from_numpy(self._blank(samples))] = 0
        n_spent = int(
            np.clip(following - plan.current_tap - self._n_dropped, 0, signal.shape[-1] - 1)
        )
        self._signal, self._usable = signal[..., n_spent:], self._usable[:, n_spent:]
        self._n_dropped += n_spent
        self._n_columns = stop
        return to_array(levels.mT)

    def _take(self, chunk: np.ndarray) -> np.ndarray:
        """Add repaired and centred samples to those that later columns still need."""
        samples, usable, gain = self.repair.push(chunk)
        signal = self._centring.push(samples)
        signal /= self._plan.scale
        if self._signal is not None:
            signal = np.concatenate([self._signal, signal], axis=-1)
            usable = np.concatenate([self._usable, usable], axis=-1)
        self._signal, self._usable = signal, usable
        rule, n_seen = self._plan.gain_rule, self._n_dropped + usable.shape[-1]
        if rule and self._trial_gain is None and rule.sample < n_seen:
            self._trial_gain = rule.gain(gain[:, rule.sample - n_seen])
        return signal

    def _undo_gain(self, levels: Tensor, samples: np.ndarray) -> None:
        plan, gain = self._plan, self._trial_gain
        if plan.gain_rule is None or gain is None or (gain == 1).all():
            return
        known = np.maximum(samples, plan.samples(plan.context, plan.context + 1))
        factor = to_tensor(gain[:, None] ** (known >= plan.gain_rule.sample), self._device)
        factor = factor[:, None, :, None]
        levels[..., int(plan.has_slow_row) :] -= 20 * factor.log10()
        levels[..., : int(plan.has_slow_row)] /= factor

    def _blank(self, samples: np.ndarray) -> np.ndarray:
        """``(n_trials, n_columns)``: where a column's kernels reach a sample that is not usable."""
        counts = np.pad((~self._usable).cumsum(axis=1), ((0, 0), (1, 0)))
        firsts = samples - self._plan.current_tap - self._n_dropped
        before, after = (
            counts.take(ends, axis=1, mode="clip")
            for ends in (firsts, firsts + len(self._plan.bank))
        )
        return after > before

    def _levels(self, signal: np.ndarray, samples: np.ndarray) -> Tensor:
        """Power in dB, or the slow potential; ``(n_trials, n_channels, n_columns, n_freqs)``."""
        plan = self._plan
        n_taps, _, n_freqs = plan.bank.shape
        firsts = samples - plan.current_tap
        after = int(firsts[-1]) + n_taps - signal.shape[-1]
        signals = functional.pad(to_tensor(signal, self._device), (-int(firsts[0]), after))
        signals = signals.flatten(0, 1)
        levels = signals.new_empty(len(signals), len(samples), n_freqs)
        size = len(signals) if signals.is_cuda else 1 + _BLOCK_VALUES // levels[0].numel()
        for block, out in zip(signals.split(size), levels.split(size), strict=True):
            real, imaginary = self._filter(block, firsts - firsts[0]).split(n_freqs, dim=-1)
            torch.mul(real, real, out=out).addcmul_(imaginary, imaginary)
            out.clamp_(min=plan.floor).log_().mul_(10 / np.log(10))
            if plan.has_slow_row:
                out[..., 0] = real[..., 0]
        return levels.unflatten(0, signal.shape[:2])

    def _filter(self, signals: Tensor, firsts: np.ndarray) -> Tensor:
        """The bank on the frames that begin at ``firsts``; ``(n_signals, n_frames, 2 n_freqs)``."""
        n_taps, step = len(self._bank), self._plan.clock.step
        # cuDNN may convolve by FFT, or in reduced precision.
        if signals.is_cuda or step != round(step) or step > n_taps or len(firsts) < 8:
            return signals.unfold(1, n_taps, 1)[:, torch.from_numpy(firsts)] @ self._bank
        # With the samples between steps as channels, no frame is copied: twice as fast.
        step, extra = round(step), -n_taps % round(step)
        phases = functional.pad(signals, (extra, 0)).view(len(signals), 1, -1, step)
        kernels = functional.pad(self._bank.T, (extra, 0)).reshape(len(self._bank.T), 1, -1, step)
        filtered = functional.conv2d(phases.permute(0, 3, 1, 2), kernels.permute(0, 3, 1, 2))
        return filtered[:, :, 0].mT


def whole_trials(plan: Spectrogram, raw: np.ndarray, device: torch.device) -> np.ndarray:
    """``(n_trials, n_channels, n_freqs, n_columns)``."""
    n_columns = plan.context + plan.clock.count(raw.shape[2])
    # Frequencies vary fastest in memory, as they are computed; the result is a view.
    columns = np.empty((*raw.shape[:2], n_columns, plan.bank.shape[2]), np.float32).swapaxes(2, 3)
    scanner = ColumnScanner(plan, device)
    for block in trial_blocks(columns, growth=1 / 64 if device.type == "cuda" else 1):
        scanner.reset()
        columns[block] = scanner.push(raw[block])
    return columns


def _own_baseline(levels: Tensor, plan: Spectrogram) -> Tensor:
    rest = levels[:, :, slice(*plan.own_baseline or ())]
    baseline = 10 * (10 ** (rest.double() / 10)).mean(dim=2, keepdim=True).log10().float()
    if plan.has_slow_row:
        baseline[..., 0] = rest[..., 0].mean(dim=2, keepdim=True)
    return baseline
