"""Wavelet power at each step, from whole trials or from a stream, by one route."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from skbci._core.arrays import trial_blocks
from skbci._core.modules import to_array, to_tensor
from skbci._core.rules import check_size
from skbci._core.signal.framer import Framer, Frames, holding_back, throughout
from skbci._core.signal.guard import Guard
from skbci._core.signal.offsets import OffsetRule
from skbci._core.signal.repair import GainRule, Repaired, repair
from skbci._core.signal.stages import Stage, offline


@dataclass(frozen=True)
class Spectrogram:
    """How EEG becomes ERSP columns."""

    #: Each column's own sample. Its lead is the bank's tap on that sample.
    steps: Framer
    bank: np.ndarray  # (n_taps, 2, n_freqs)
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
        return self.steps.lead == len(self.bank) - 1

    def measured(self, samples: np.ndarray, n_times: int) -> np.ndarray:
        """``(n_columns, n_freqs)``: where a kernel lies within an epoch of ``n_times`` samples."""
        return (samples[:, None] >= self.settled) & (samples[:, None] + self.ahead < n_times)

    def stages(self, device: torch.device) -> list[Stage]:
        """From EEG to ``(n_trials, n_channels, n_freqs, n_new_columns)``."""
        mend, wait = partial(repair, self.guard), holding_back(self.offset.n_samples)
        return [mend, wait, self._condition, self.steps.frame, _Columns(self, device)]

    def whole_trials(self, raw: np.ndarray, device: torch.device) -> np.ndarray:
        n_freqs, n_columns = self.bank.shape[2], self.steps.context + self.steps.count(raw.shape[2])
        check_ersp_size(raw, n_freqs, n_columns)
        growth = n_freqs * n_columns / raw.shape[2]
        return offline(self.stages(device), raw, growth / (64 if device.type == "cuda" else 1))

    def _condition(self, chunk: Repaired, state: Any) -> tuple[Repaired, Any]:
        """Centre and scale. The gain becomes the trial's, from the sample at which it is read."""
        (centring, trial_gain, n_seen), rule = state or (None, None, 0), self.gain_rule
        signal, centring = self.offset.centre(chunk.samples, centring)
        signal /= self.scale
        gain: np.ndarray = np.ones(chunk.gain.shape)
        if rule and (at := max(0, rule.sample - n_seen)) < gain.shape[1]:
            trial_gain = rule.gain(chunk.gain[:, at, None]) if trial_gain is None else trial_gain
            gain[:, at:] = trial_gain
        return Repaired(signal, chunk.usable, gain), (centring, trial_gain, n_seen + gain.shape[1])


class _Columns:
    """The stage from frames to columns. Its state is the trial's baseline."""

    def __init__(self, plan: Spectrogram, device: torch.device) -> None:
        self._plan, self._device = plan, device
        self._bank = to_tensor(plan.bank.reshape(len(plan.bank), -1), device)
        self._baseline = to_tensor(plan.baseline[:, None], device)
        self._gain = to_tensor(1 / plan.spread[:, None], device)
        self._fill = to_tensor(plan.fill[:, None], device)

    def __call__(self, frames: Frames, baseline: Tensor | None) -> tuple[np.ndarray, Tensor]:
        plan, (signal, usable, gain) = self._plan, frames.buffer
        firsts = frames.starts - plan.steps.lead
        levels = self._levels(signal, firsts)
        # The context columns come with step 0, and share what it knows.
        known = np.maximum(frames.starts, frames.starts[max(0, -frames.number)])
        if ((gain := gain.take(known, axis=1, mode="clip")) != 1).any():
            factor, n_slow = to_tensor(gain, self._device)[:, None, :, None], int(plan.has_slow_row)
            levels[..., n_slow:] -= 20 * factor.log10()
            levels[..., :n_slow] /= factor
        if baseline is None:
            baseline = _own_baseline(levels, plan) if plan.own_baseline else self._baseline
        levels = levels.sub_(baseline).mul_(self._gain)
        measured = plan.measured(frames.origin + frames.starts, frames.origin + signal.shape[-1])
        if len(edges := np.flatnonzero(~measured.all(axis=1))):
            inside = torch.from_numpy(measured[edges]).to(self._device)
            levels[:, :, edges] = torch.where(inside, levels[:, :, edges], self._fill)
        if not usable.all():
            blank = ~throughout(usable, firsts, len(plan.bank))
            levels.transpose(1, 2)[torch.from_numpy(blank)] = 0
        # Frequencies vary fastest in memory, as they are computed.
        return to_array(levels.mT), baseline

    def _levels(self, signal: np.ndarray, firsts: np.ndarray) -> Tensor:
        """Power in dB, or the slow potential; ``(n_trials, n_channels, n_columns, n_freqs)``."""
        plan = self._plan
        n_taps, _, n_freqs = plan.bank.shape
        after = int(firsts[-1]) + n_taps - signal.shape[-1]
        signals = functional.pad(to_tensor(signal, self._device), (-int(firsts[0]), after))
        signals = signals.flatten(0, 1)
        levels = signals.new_empty(len(signals), len(firsts), n_freqs)
        for block in [slice(None)] if signals.is_cuda else trial_blocks(levels, growth=8):
            real, imaginary = self._filter(signals[block], firsts - firsts[0]).split(n_freqs, -1)
            out = torch.mul(real, real, out=levels[block]).addcmul_(imaginary, imaginary)
            out.clamp_(min=plan.floor).log_().mul_(10 / np.log(10))
            if plan.has_slow_row:
                out[..., 0] = real[..., 0]
        return levels.unflatten(0, signal.shape[:2])

    def _filter(self, signals: Tensor, firsts: np.ndarray) -> Tensor:
        """The bank on the frames that begin at ``firsts``; ``(n_signals, n_frames, 2 n_freqs)``."""
        n_taps, step = len(self._bank), self._plan.steps.hop
        # cuDNN may convolve by FFT, or in reduced precision.
        if signals.is_cuda or step != round(step) or step > n_taps or len(firsts) < 8:
            return signals.unfold(1, n_taps, 1)[:, torch.from_numpy(firsts)] @ self._bank
        # With the samples between steps as channels, no frame is copied: twice as fast.
        step, extra = round(step), -n_taps % round(step)
        phases = functional.pad(signals, (extra, 0)).view(len(signals), 1, -1, step)
        kernels = functional.pad(self._bank.T, (extra, 0)).reshape(len(self._bank.T), 1, -1, step)
        filtered = functional.conv2d(phases.permute(0, 3, 1, 2), kernels.permute(0, 3, 1, 2))
        return filtered[:, :, 0].mT


def check_ersp_size(raw: np.ndarray, n_freqs: int, n_columns: int) -> None:
    remedy = "Use a larger step, fewer freqs or fewer trials."
    check_size(raw[..., 0].size * n_freqs * n_columns, "The ERSP", remedy)


def _own_baseline(levels: Tensor, plan: Spectrogram) -> Tensor:
    rest = levels[:, :, slice(*plan.own_baseline or ())]
    baseline = 10 * (10 ** (rest.double() / 10)).mean(dim=2, keepdim=True).log10().float()
    if plan.has_slow_row:
        baseline[..., 0] = rest[..., 0].mean(dim=2, keepdim=True)
    return baseline
