"""Find the joins in a recording, and bring several recordings to one layout."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import mne
import numpy as np
from scipy.signal import welch

from .._signal.filters import MOTOR_BAND
from .._validation.channels import brain_channels, channel_key
from .._validation.likeness import is_averaged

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
    references, bands, amplitudes = zip(*map(_describe, recordings), strict=True)
    for what, values, remedy in (
        ("reference", references, "Give them all one with set_eeg_reference()."),
        ("pass band", bands, "Pass them unfiltered, or filter them alike."),
    ):
        for name, value in zip(names, values, strict=True):
            if value != values[0]:
                raise ValueError(
                    f"The recordings differ in their {what}: {names[0]} has {values[0]}, but "
                    f"{name} has {value}. {remedy}"
                )
    low, high = int(np.argmin(amplitudes)), int(np.argmax(amplitudes))
    if amplitudes[high] > _AMPLITUDE_RATIO * amplitudes[low]:
        raise ValueError(
            f"The EEG has an amplitude of {amplitudes[high]:.2g} in {names[high]}, but of "
            f"{amplitudes[low]:.2g} in {names[low]}, so their unit or gain differs. Rescale them "
            "to one unit, and leave out any that is flat."
        )
    return references[0]


def _describe(recording: Any) -> tuple[str, str, float]:
    """The reference, the part of the sensorimotor band that was kept, and the amplitude there."""
    info = recording.info
    names = list(brain_channels(info, info["bads"]))
    projected = recording.copy().load_data().apply_proj(verbose="error")
    data = projected.get_data(names)
    if is_averaged(data):
        reference = _AVERAGE
    elif info["custom_ref_applied"]:
        flat = ~np.ptp(data, axis=-1).reshape(-1, len(names)).any(axis=0)
        # A channel that was taken as the reference is left flat.
        chosen = sorted(map(channel_key, np.array(names)[flat]))
        reference = ", ".join(chosen) or "one that was set later"
    else:
        reference = "the one it was recorded with"
    sfreq = info["sfreq"]
    freqs, power = welch(data, sfreq, nperseg=min(data.shape[-1], round(sfreq)), average="median")
    inside = (freqs >= min(MOTOR_BAND[0], sfreq / 4)) & (freqs <= MOTOR_BAND[1])
    amplitude = np.sqrt(np.median(power[..., inside].sum(axis=-1)) * freqs[1])
    band = f"{max(info['highpass'], MOTOR_BAND[0]):g}-{min(info['lowpass'], MOTOR_BAND[1]):g} Hz"
    return reference, band, float(amplitude)


def _good_channels(info: mne.Info) -> dict[tuple[str, str], str]:
    """The name of each channel that is neither bad nor a trigger, by its key and type."""
    return {
        (channel_key(name), kind): name
        for name, kind in zip(info["ch_names"], info.get_channel_types(), strict=True)
        if name not in info["bads"] and kind != "stim"
    }
