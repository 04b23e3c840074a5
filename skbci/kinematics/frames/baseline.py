"""Learn from training trials what an ERSP's rows are measured against, and from when on."""

from dataclasses import replace

import numpy as np
import torch

from .spectrogram import Spectrogram

# A row this far below the strongest has been emptied by a filter, whose start then shows.
_EMPTIED_DB = 35.0
_SLOPE_DB, _RINGING_DB = 3.0, 1.0
_RINGING_KERNELS = 2


def with_baseline(
    plan: Spectrogram, sample: np.ndarray, kind: str | None, device: torch.device
) -> Spectrogram:
    """Add the baseline, the slow row's spread and the fill to a plan that has none."""
    samples, context = plan.steps.all_starts(sample.shape[2]), plan.steps.context
    # A wavelet longer than the epoch leaves its row at the fill.
    fits = np.any(plan.measured(samples[context:], sample.shape[2]), axis=0)
    if not (fits[int(plan.has_slow_row) :].any() or fits.all()):
        raise ValueError("Every wavelet is longer than the trials. Lower n_cycles.")
    settled = plan.settled[fits].max()
    first = int(np.searchsorted(samples, settled))
    has_rest = first < context
    if kind == "trial":
        if not has_rest:
            raise ValueError(
                f"baseline='trial' needs context columns at least {settled} samples into the "
                "epoch. Start the epochs earlier, or use baseline='fit'."
            )
        plan = replace(plan, own_baseline=(first, context))
    levels = plan.whole_trials(sample, device)
    has_signal = np.any(levels, axis=(1, 2))
    # Trials that count in each row and column. Those without a signal are 0, and add to no sum.
    counts = plan.measured(samples, sample.shape[2]).T * has_signal.sum(axis=0)

    def mean(totals: np.ndarray, columns: slice, otherwise: float) -> np.ndarray:
        """``(n_channels, n_freqs)``, from ``totals`` over the trials in those columns."""
        n_values = counts[:, columns].sum(axis=1)
        sums = totals.sum(axis=2, where=counts[:, columns] > 0, dtype=float)
        return np.where(n_values, sums / n_values.clip(min=1), otherwise)

    steps = slice(context, None)
    baseline, spread = plan.baseline.copy(), plan.spread.copy()
    if kind == "fit":
        rest = slice(first, context if has_rest else None)
        power = np.exp(levels[..., rest] * (np.log(10) / 10))
        power *= has_signal[:, None, None, rest]
        baseline = 10 * np.log10(mean(power.sum(axis=0), rest, 1))
    elif kind is None:
        baseline -= 20 * np.log10(plan.scale)
    totals = levels.sum(axis=0)
    if kind != "trial" and plan.settled.any():
        plan = replace(plan, settled=_past_ringing(plan, samples, totals.mean(axis=0), counts))
        counts *= samples >= plan.settled[:, None]
    fill = mean(totals[..., steps], steps, 0) - baseline
    if plan.has_slow_row:
        counted = has_signal[:, None, steps] & (counts[0, steps] > 0)
        slow = levels[:, :, 0, steps].std(axis=(0, 2), where=counted, dtype=float)
        baseline[:, 0], fill[:, 0], spread[:, 0] = 0, 0, np.maximum(slow, 1e-4)
    return replace(plan, baseline=baseline, spread=spread, fill=fill)


def _past_ringing(
    plan: Spectrogram, samples: np.ndarray, totals: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Each row's first sample after an earlier filter's ringing, which would tell the time."""
    known, is_power = counts.all(axis=0), plan.settled > 0
    if known.sum() < 4:
        return plan.settled
    course = totals[:, known] / counts[:, known]
    times, n_taps = samples[known], len(plan.bank)
    half = course.shape[1] // 2
    steady = np.median(course[:, half:], axis=1)
    emptied = is_power & (steady < steady[is_power].max() - _EMPTIED_DB)
    if not emptied.any():
        return plan.settled
    early = course[emptied].mean(axis=0)
    # Ringing fades at once, where a change in the brain's rhythms comes when it will.
    fading = abs(early[0] - early[min(half, np.searchsorted(times, times[0] + n_taps // 2))])
    # A narrow filter rings on its slopes too, which shows less.
    slopes = (steady < steady[is_power].max() - _SLOPE_DB) & (emptied.mean() > 1 / 3)
    ringing = is_power & (slopes | (fading > _RINGING_DB))
    quiet = min(_RINGING_KERNELS * n_taps, times[half])
    # Beside so little power, even a wavelet's last percent shows the start.
    return np.max([plan.settled, quiet * ringing, n_taps * emptied], axis=0)
