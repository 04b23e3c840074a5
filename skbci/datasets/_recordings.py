"""Find the joins in a recording, and bring several recordings to one layout."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import mne
import numpy as np

from skbci._core.signal.filters import MOTOR_BAND, spectrum_by_hertz
from skbci._core.validation.channels import brain_channels, channel_key
from skbci._core.validation.history import History
from skbci._core.validation.likeness import is_averaged

# What MNE, EEGLAB and BrainVision write where the signal does not carry on.
_JOIN_MARKS = ("edge", "bad boundary", "bad_acq_skip", "boundary", "new segment")
# People and days differ by a factor of a few; gains and units by more.
_AMPLITUDE_RATIO = 15.0
# Rates this close are one rate, as measured by two clocks.
_SAME_RATE = 1e-4
_AVERAGE = "the average"


def joins(raw: mne.io.BaseRaw) -> np.ndarray:
    """The sorted indices of the samples at which a new run starts within ``raw``."""
    marks = raw.annotations
    chosen = np.array([name.lower().startswith(_JOIN_MARKS) for name in marks.description], bool)
    starts = marks.onset[chosen] - raw.first_time
    samples = raw.time_as_index(np.r_[starts, starts + marks.duration[chosen]], use_rounding=True)
    return np.unique(samples[(samples > 0) & (samples < raw.n_times)])


@dataclass(frozen=True)
class Layout:
    """The channels that are good in all of some recordings, and the lowest of their rates."""

    names: tuple[str, ...]
    types: tuple[str, ...]
    sfreq: float
    #: Whether to take the average reference again, since each had it over other channels.
    average: bool

    @classmethod
    def shared_by(cls, raws: Sequence[mne.io.BaseRaw], reference: str | None) -> "Layout":
        good = [_good_channels(raw.info) for raw in raws]
        shared = {key: name for key, name in good[0].items() if all(key in own for own in good)}
        sizes = [len(brain_channels(raw.info, raw.info["bads"])) for raw in raws]
        n_shared = len(set(shared.values()) & set(brain_channels(raws[0].info, [])))
        if 2 * n_shared < min(sizes):
            raise ValueError(
                f"Only {n_shared} EEG channels are good in every recording, though each has "
                f"{min(sizes)} or more. Name them alike with rename_channels(), restore bad ones "
                "with interpolate_bads(), or make a dataset for each cap."
            )
        rates = np.array([raw.info["sfreq"] for raw in raws])
        sfreq = rates[np.isclose(rates, rates.min(), rtol=_SAME_RATE)][0]
        types = tuple(kind for _, kind in shared)
        return cls(tuple(shared.values()), types, float(sfreq), reference == _AVERAGE)

    def applied_to(self, raw: mne.io.BaseRaw) -> mne.io.BaseRaw:
        """A loaded copy in this layout, with its projectors applied, that starts at sample 0."""
        raw = raw.copy().load_data(verbose="error").apply_proj(verbose="error")
        marks = raw.annotations
        onsets = marks.onset - raw.first_time
        if not np.isclose(raw.info["sfreq"], self.sfreq, rtol=_SAME_RATE):
            # A second of padding is whole samples at both rates, so the signal does not shift.
            raw.resample(self.sfreq, npad=round(raw.info["sfreq"]), verbose="error")
        own = _good_channels(raw.info)
        keys = zip(map(channel_key, self.names), self.types, strict=True)
        raw.pick([own[key] for key in keys], verbose="error")
        raw.rename_channels(dict(zip(raw.ch_names, self.names, strict=True)), verbose="error")
        info = mne.create_info(list(self.names), self.sfreq, list(self.types))
        result = mne.io.RawArray(raw.get_data(), info, verbose="error")
        result.set_montage(raw.get_montage(), on_missing="ignore", verbose="error")
        if self.average:
            result.set_eeg_reference("average", verbose="error")
        stretch = raw.info["sfreq"] / self.sfreq
        moved = mne.Annotations(
            stretch * onsets, stretch * marks.duration, marks.description, extras=marks.extras
        )
        return result.set_annotations(moved, verbose="error")


def common_reference(recordings: Sequence[Any], names: Sequence[str]) -> str | None:
    """The reference of several Raw or Epochs objects, which must share pass band and unit too."""
    if len(recordings) < 2:
        return None
    histories, amplitudes = zip(*map(_describe, recordings), strict=True)
    for name, history in zip(names, histories, strict=True):
        histories[0].check(history, MOTOR_BAND, names[0], name)
    low, high = int(np.argmin(amplitudes)), int(np.argmax(amplitudes))
    if amplitudes[high] > _AMPLITUDE_RATIO * amplitudes[low]:
        raise ValueError(
            f"The EEG has an amplitude of {amplitudes[high]:.2g} in {names[high]}, but of "
            f"{amplitudes[low]:.2g} in {names[low]}, so their unit or gain differs. Rescale them "
            "to one unit, and leave out any that is flat."
        )
    return histories[0].reference


def _describe(recording: Any) -> tuple[History, float]:
    """Its history, with the reference as far as the samples show it, and its usual amplitude."""
    info, history = recording.info, History.of(recording.info)
    names = np.array(brain_channels(info, info["bads"]))
    data = recording.copy().load_data().apply_proj(verbose="error").get_data(names.tolist())
    trials = data.reshape(-1, *data.shape[-2:])
    # A channel that was taken as the reference is left flat.
    flat = sorted(map(channel_key, names[~np.ptp(trials, axis=-1).any(axis=0)]))
    if is_averaged(trials):
        history = replace(history, reference=_AVERAGE)
    elif info["custom_ref_applied"] and flat:
        history = replace(history, reference=", ".join(flat))
    freqs, power = spectrum_by_hertz(trials, info["sfreq"])
    inside = (freqs >= min(MOTOR_BAND[0], info["sfreq"] / 4)) & (freqs <= MOTOR_BAND[1])
    return history, float(np.sqrt(power[inside].sum()) / len(freqs))


def _good_channels(info: mne.Info) -> dict[tuple[str, str], str]:
    """The name of each channel that is neither bad nor a trigger, by its key and type."""
    return {
        (channel_key(name), kind): name
        for name, kind in zip(info["ch_names"], info.get_channel_types(), strict=True)
        if name not in info["bads"] and kind != "stim"
    }
