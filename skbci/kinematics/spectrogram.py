"""Wavelet power at each step, from whole trials or from a stream, by one route."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .._training import to_array, to_tensor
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

    @property
    def causal(self) -> bool:
        return self.current_tap == len(self.bank) - 1

    def samples(self, first: int, stop: int) -> np.ndarray:
        """The last sample that each of the columns ``first`` to ``stop`` is timed by."""
        early = min(self.clock.slack, 0) if self.causal else 0
        return self.clock.samples(first - self.context, stop - self.context) + early


class ColumnScanner:
    """Takes samples as they come and returns each column once its step has arrived."""

    def __init__(self, plan: Spectrogram, device: torch.device) -> None:
        self._plan, self._device = plan, device
        self._bank = to_tensor(plan.bank.reshape(len(plan.bank), -1), device)
        self._baseline = to_tensor(plan.baseline[:, None], device)
        self._gain = to_tensor(1 / plan.spread[:, None], device)
        self.reset()

    def reset(self) -> None:
        self._buffer: np.ndarray | None = None
        self._offset = np.empty(0)
        self._trial_baseline = self._baseline
        self._n_dropped = self._n_columns = 0

    def push(self, chunk: np.ndarray) -> np.ndarray:
        """``(n_trials, n_channels, n_samples)`` to ``(n_trials, n_channels, n_freqs, n_new)``.

        The context columns come with step 0, because the offset is known only then.
        """
        plan = self._plan
        buffer = chunk if self._buffer is None else np.concatenate([self._buffer, chunk], axis=-1)
        n_steps = plan.clock.count(self._n_dropped + buffer.shape[-1])
        stop = plan.context + n_steps if n_steps > 0 and buffer.shape[-1] else 0
        if stop <= self._n_columns:
            self._buffer = buffer
            return np.empty((*chunk.shape[:2], plan.bank.shape[2], 0), np.float32)
        samples = plan.samples(self._n_columns, stop + 1)
        starting = not self._n_columns
        if starting:
            before_zero = buffer[..., : max(1, plan.clock.zero)]
            self._offset = before_zero.mean(axis=-1, keepdims=True, dtype=float)
            if not plan.causal:
                # MNE pads with zeros. To match it at the edges, only a real offset is removed.
                self._offset *= np.abs(self._offset) > 5 * plan.scale
        levels = self._levels((buffer - self._offset) / plan.scale, samples[:-1] - self._n_dropped)
        if starting and plan.own_baseline:
            self._trial_baseline = _own_baseline(levels, plan)
        levels = levels.sub_(self._trial_baseline).mul_(self._gain)
        if starting:
            # A one-sided wavelet has seen nothing yet at the first sample.
            levels[:, :, : np.count_nonzero(samples[:-1] < plan.causal)] = 0
        n_spent = np.clip(samples[-1] - plan.current_tap - self._n_dropped, 0, buffer.shape[-1] - 1)
        self._buffer = buffer[..., n_spent:]
        self._n_dropped += int(n_spent)
        self._n_columns = stop
        return to_array(levels.mT)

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


def _own_baseline(levels: Tensor, plan: Spectrogram) -> Tensor:
    rest = levels[:, :, slice(*plan.own_baseline or ())]
    baseline = 10 * (10 ** (rest.double() / 10)).mean(dim=2, keepdim=True).log10().float()
    if plan.has_slow_row:
        baseline[..., 0] = rest[..., 0].mean(dim=2, keepdim=True)
    return baseline
