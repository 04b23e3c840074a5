"""Turn EEG as users bring it into a checked array, and hold later EEG to what was fitted."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import mne
import numpy as np

from skbci._core.arrays import as_real_array, check_finite, ranges
from skbci._core.signal.guard import Guard
from .channels import brain_channels, find_channels
from .history import History
from .likeness import Likeness

MAX_CHANNELS = 512
#: The band of a step that reads every frequency.
WHOLE_BAND = (0.0, math.inf)
# Units differ by 1000 or more; the margin allows for an honest threefold change in amplitude.
_UNIT_RATIO = 300.0
# The unit is judged on a trial's first samples, which a stream has early and padding spares.
_UNIT_SAMPLES = 32
# Amplifiers' clocks are off by less, and no two rates in use are this close.
_RATE_TOLERANCE = 1e-3
_SHAPE = "(n_trials, n_channels, n_times)"


@dataclass(frozen=True)
class Recording:
    """What ``fit`` saw of the EEG, which later input must match."""

    n_channels: int
    n_times: int
    sfreq: float | None
    tmin: float | None
    ch_names: tuple[str, ...] | None
    amplitude: float
    history: History | None = None
    #: The frequencies that the step reads, in Hz.
    band: tuple[float, float] = WHOLE_BAND
    likeness: Likeness | None = None
    #: Which rows of an array are used, where ``info`` named others too.
    rows: np.ndarray | None = None
    #: How the step finds lost channels; None if it cannot do without one.
    guard: Guard | None = None

    @property
    def rate(self) -> float:
        """``sfreq``, for a step that cannot do without it."""
        return _known("sfreq", self.sfreq, "the sampling rate in Hz or info to the recording's")

    @property
    def start(self) -> float:
        """``tmin``, likewise."""
        return _known("tmin", self.tmin, "the first sample's time in seconds")

    def reading(self, data: np.ndarray, band: tuple[float, float], guard: Guard | None) -> Self:
        """This record for a step that reads ``band``."""
        return replace(
            self, band=band, likeness=Likeness.learn(data, self.sfreq, band), guard=guard
        )

    @property
    def probe_lengths(self) -> tuple[int, int]:
        """Samples after which ``check_start`` can judge the unit, and then the rest."""
        first = min(self.n_times, _UNIT_SAMPLES)
        return first, self.likeness.n_samples if self.likeness else first

    def read(self, X: Any) -> np.ndarray:
        """Return new EEG as ``(n_trials, n_channels, n_times)``, in the fitted channel order."""
        data = self.unpack(X, self.tmin)
        self.check_start(data)
        return data

    def unpack(self, X: Any, tmin: float | None) -> np.ndarray:
        """As ``read``, for trials that start at ``tmin``, and without judging the samples."""
        found = _unpack(X, self.ch_names, self.band, self.guard is not None)
        agree("sfreq", self.sfreq, found.sfreq, "the fitted model's", "Resample the Epochs.")
        agree("tmin", tmin, found.tmin, "the fitted model's", "Crop them alike.", self.sfreq)
        if self.history and found.history:
            self.history.check(found.history, self.band, "those in fit")
        return self.checked_samples(found.data)

    def checked_samples(self, data: np.ndarray) -> np.ndarray:
        if self.rows is not None and data.shape[1] == len(self.rows):
            data = data[:, self.rows]
        if data.shape[1] != self.n_channels:
            remedy = (
                "The channel and time axes look swapped: put time last."
                if data.shape[2] == self.n_channels
                else "Pass the same channels, in the same order."
            )
            raise ValueError(
                f"X has {data.shape[1]} channels, but fit saw {self.n_channels}. {remedy}"
            )
        check_finite(data, self.ch_names)
        return data

    def check_start(self, data: np.ndarray) -> None:
        """Refuse another unit, reference, filter or gain, judged on each trial's first samples."""
        self.check_unit(data)
        if self.likeness is not None:
            self.likeness.check(data, self.guard)

    def check_unit(self, data: np.ndarray) -> None:
        amplitude = _median_amplitude(data)
        if amplitude and self.amplitude:
            ratio = amplitude / self.amplitude
            if not 1 / _UNIT_RATIO < ratio < _UNIT_RATIO:
                raise ValueError(
                    f"The median amplitude of X is {ratio:.2g} times that seen in fit, so the "
                    "unit has probably changed (volts and microvolts?). Rescale X to the unit "
                    "used in fit; Epochs hold volts, and MOABB's arrays microvolts."
                )


def read_training_eeg(
    X: Any, *, sfreq: float | None = None, tmin: float | None = None, info: Any = None
) -> tuple[np.ndarray, Recording]:
    """Check EEG for ``fit``."""
    data, own_sfreq, own_tmin, names, history = _unpack(X, None)
    remedy, rows = "Leave it unset to use the Epochs' value.", None
    if info is not None:
        agree("sfreq", sfreq, info["sfreq"], "the given", "Give one of them.", source="info has")
        sfreq = float(info["sfreq"])
        if names is None:
            data, names, rows = _named_by(info, data)
    agree("sfreq", sfreq, own_sfreq, "the given", remedy)
    agree("tmin", tmin, own_tmin, "the given", remedy, own_sfreq)
    sfreq, tmin = own_sfreq or sfreq, tmin if own_tmin is None else own_tmin
    check_finite(data, names)
    if names is None and _looks_swapped(data):
        raise ValueError(
            f"X has {data.shape[1]} channels of {data.shape[2]} samples, so the axes look "
            f"swapped. Pass {_SHAPE}, for example X.transpose(0, 2, 1)."
        )
    if data.shape[1] > MAX_CHANNELS:
        raise ValueError(
            f"X has {data.shape[1]} channels, past the limit of {MAX_CHANNELS}. Pick fewer, and "
            f"check that X is {_SHAPE}."
        )
    _, n_channels, n_times = data.shape
    amplitude = _median_amplitude(data)
    return data, Recording(n_channels, n_times, sfreq, tmin, names, amplitude, history, rows=rows)


def is_epochs(X: Any) -> bool:
    """Whether X is Epochs, or the list of Epochs that scikit-learn's splitters make."""
    if isinstance(X, np.ndarray):
        return False
    first = X[0] if isinstance(X, list | tuple) and X else X
    return isinstance(first, mne.BaseEpochs)


def info_rule(name: str, value: Any) -> Any:
    if value is not None and not isinstance(value, mne.Info):
        raise ValueError(f"{name} must be an mne.Info, such as epochs.info; got {value!r}.")
    return value


def agree(
    name: str,
    expected: float | None,
    found: float | None,
    whose: str,
    remedy: str,
    sfreq: float | None = None,
    source: str = "The Epochs have",
) -> None:
    """Refuse two rates that differ or, given ``sfreq``, two times."""
    if expected is None or found is None:
        return
    # MNE rounds tmin to a sample.
    if abs(expected - found) > (0.51 / sfreq if sfreq else _RATE_TOLERANCE * abs(expected)):
        raise ValueError(
            f"{source} {name}={found:g}, which contradicts {whose} {name}={expected:g}. {remedy}"
        )


def _known(name: str, value: float | None, meaning: str) -> float:
    if value is None:
        raise ValueError(
            f"{name} is unknown: an array (also one from an earlier Pipeline step) does not "
            f"carry it. Set {name} to {meaning}, or pass mne.Epochs."
        )
    return value


class _Unpacked(NamedTuple):
    data: np.ndarray
    sfreq: float | None = None
    tmin: float | None = None
    names: tuple[str, ...] | None = None
    history: History | None = None


def _unpack(
    X: Any,
    names: tuple[str, ...] | None,
    band: tuple[float, float] = WHOLE_BAND,
    repairs: bool = False,
) -> _Unpacked:
    if is_epochs(X):
        return _unpack_epochs(list(X) if isinstance(X, list | tuple) else [X], names, band, repairs)
    if not isinstance(X, np.ndarray) and isinstance(X, mne.io.BaseRaw):
        raise TypeError("X is a continuous Raw. Cut it into trials with mne.Epochs first.")
    data = as_real_array(X)
    if data.ndim != 3 or 0 in data.shape:
        raise ValueError(
            f"X must be mne.Epochs or a non-empty array {_SHAPE}; got shape {data.shape}. "
            "Reshape your data; for a single trial, pass X[None]."
        )
    return _Unpacked(data)


def _unpack_epochs(
    parts: list[Any], names: tuple[str, ...] | None, band: tuple[float, float], repairs: bool
) -> _Unpacked:
    first = parts[0]
    sfreq, tmin, history = float(first.info["sfreq"]), float(first.tmin), History.of(first.info)
    if names is None:
        names = brain_channels(first.info, [name for part in parts for name in part.info["bads"]])
    # Rates a hair apart can round the same seconds to one sample more or less.
    n_times = min(len(part.times) for part in parts)
    arrays = []
    for part in parts:
        remedy = "Resample and crop them alike."
        agree("sfreq", sfreq, part.info["sfreq"], "the first Epochs'", remedy)
        agree("tmin", tmin, part.tmin, "the first Epochs'", remedy, sfreq)
        if len(part.times) > n_times + 1:
            raise ValueError(f"The Epochs differ in length. {remedy}")
        history.check(History.of(part.info), band, "the first")
        arrays.append(_channels_of(part, names, repairs)[..., :n_times])
    data = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
    if not len(data):
        raise ValueError("The Epochs hold no trial. Check their drop_log.")
    return _Unpacked(data, sfreq, tmin, names, history)


def _channels_of(epochs: Any, names: tuple[str, ...], repairs: bool) -> np.ndarray:
    """The named channels. For a step that repairs, those marked bad are flat."""
    picks = find_channels(names, epochs.ch_names)
    bad = [pick is not None and epochs.ch_names[pick] in epochs.info["bads"] for pick in picks]
    lacking = [pick is None or (own and not repairs) for pick, own in zip(picks, bad, strict=True)]
    if unusable := list(itertools.compress(names, lacking)):
        raise ValueError(
            f"Channels {unusable} are missing or marked bad, and the model needs them. "
            "Restore them with interpolate_bads(), or fit without them."
        )
    data = epochs.get_data(copy=False, verbose="error")
    data = data if picks == list(range(data.shape[1])) else data[:, picks]
    return np.where(np.array(bad)[:, None], 0, data) if any(bad) else data


def _named_by(info: Any, data: np.ndarray) -> tuple[np.ndarray, tuple[str, ...], np.ndarray | None]:
    """An array holds all of ``info``'s channels or, after an earlier step, its good EEG ones."""
    names = brain_channels(info, info["bads"])
    if data.shape[1] == len(names):
        return data, names, None
    if data.shape[1] != info["nchan"]:
        raise ValueError(
            f"X has {data.shape[1]} channels, but info has {info['nchan']}, of which {len(names)} "
            "are good EEG. Pass the info of these channels."
        )
    rows = np.isin(info["ch_names"], names)
    return data[:, rows], names, rows


def _median_amplitude(data: np.ndarray) -> float:
    spread = ranges(data[:: max(1, len(data) // 32), :, :_UNIT_SAMPLES])
    return float(np.median(spread[spread > 0])) if spread.any() else 0.0


def _looks_swapped(data: np.ndarray) -> bool:
    _, n_channels, n_times = data.shape
    if n_channels > max(64, 4 * n_times) or n_channels > max(256, 2 * n_times):
        return True
    if n_channels <= max(n_times, 128):
        return False
    # A dense cap with short trials is possible, but then time is the smoother axis.
    sample = data[:8].astype(float)
    across, along = (np.median(np.abs(np.diff(sample, axis=axis))) for axis in (1, 2))
    return bool(across < 0.8 * along)
