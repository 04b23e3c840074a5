"""Turn EEG as users bring it into a checked array, and hold later EEG to what was fitted."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import mne
import numpy as np
from scipy import sparse

MAX_CHANNELS = 512
# Units differ by 1000 or more; the margin allows for an honest threefold change in amplitude.
_UNIT_RATIO = 300.0
# Amplitude is judged on a trial's first samples, which a stream has early and padding spares.
_PROBE_SAMPLES = 32
_BLOCK_VALUES = 2**20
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

    @property
    def n_probe(self) -> int:
        """Samples that ``check_unit`` needs."""
        return min(self.n_times, _PROBE_SAMPLES)

    def read(self, X: Any, *, check_tmin: bool = False) -> np.ndarray:
        """Return new EEG as ``(n_trials, n_channels, n_times)``, in the fitted channel order."""
        data, sfreq, tmin, _ = _unpack(X, self.ch_names)
        _agree("sfreq", self.sfreq, sfreq, "the fitted model's", "Resample the Epochs.")
        if check_tmin:
            _agree("tmin", self.tmin, tmin, "the fitted model's", "Crop them alike.", self.sfreq)
        self.check_samples(data)
        self.check_unit(data)
        return data

    def check_samples(self, data: np.ndarray) -> None:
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
    X: Any, *, sfreq: float | None = None, tmin: float | None = None, needs: tuple[str, ...] = ()
) -> tuple[np.ndarray, Recording]:
    """Check EEG for ``fit``. ``needs`` names which of sfreq and tmin must be known."""
    data, own_sfreq, own_tmin, names = _unpack(X, None)
    remedy = "Leave it unset to use the Epochs' value."
    _agree("sfreq", sfreq, own_sfreq, "the given", remedy)
    _agree("tmin", tmin, own_tmin, "the given", remedy, own_sfreq)
    known = {"sfreq": own_sfreq or sfreq, "tmin": tmin if own_tmin is None else own_tmin}
    meaning = {"sfreq": "the sampling rate in Hz", "tmin": "the first sample's time in seconds"}
    for name in needs:
        if known[name] is None:
            raise ValueError(
                f"{name} is unknown: an array (also one from an earlier Pipeline step) does not "
                f"carry it. Set {name} to {meaning[name]}, or pass mne.Epochs."
            )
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
    return data, Recording(n_channels, n_times, known["sfreq"], known["tmin"], names, amplitude)


def is_epochs(X: Any) -> bool:
    """Whether X is Epochs, or the list of Epochs that scikit-learn's splitters make."""
    if isinstance(X, np.ndarray):
        return False
    first = X[0] if isinstance(X, list | tuple) and X else X
    return isinstance(first, mne.BaseEpochs)


def as_real_array(X: Any, name: str = "X") -> np.ndarray:
    """An array of real numbers, without copying or converting one that already is."""
    if sparse.issparse(X):
        raise TypeError(f"Sparse input is not supported. Pass {name} as a dense array.")
    try:
        data = np.asarray(X)
    except ValueError as error:
        raise ValueError(
            f"The trials of {name} differ in shape. Crop them to one length, or pad them "
            "(targets with NaN)."
        ) from error
    if data.dtype.kind == "c":
        raise ValueError(f"Complex data not supported. Pass real-valued {name}.")
    return data if data.dtype.kind in "fiu" else data.astype(float)


def output_type(data: np.ndarray) -> np.dtype:
    """Single precision stays single; anything else becomes double."""
    return np.dtype(np.float32 if data.dtype == np.float32 else np.float64)


def check_finite(data: np.ndarray, names: tuple[str, ...] | None = None) -> None:
    for block in trial_blocks(data):
        finite = np.isfinite(data[block])
        if not finite.all():
            trial, channel = np.argwhere(~finite)[0][:2]
            raise ValueError(
                f"X contains NaN or infinity, first in trial {block.start + trial}, channel "
                f"{names[channel] if names else channel}. Drop that trial or interpolate the gap."
            )


def trial_blocks(data: np.ndarray, growth: float = 1.0) -> Iterator[slice]:
    """Slices of trials that stay cache-sized when each grows ``growth``-fold."""
    size = max(1, int(_BLOCK_VALUES / max(1.0, growth * data[0].size)))
    return (slice(start, start + size) for start in range(0, len(data), size))


def _unpack(
    X: Any, names: tuple[str, ...] | None
) -> tuple[np.ndarray, float | None, float | None, tuple[str, ...] | None]:
    if is_epochs(X):
        return _unpack_epochs(list(X) if isinstance(X, list | tuple) else [X], names)
    if not isinstance(X, np.ndarray) and isinstance(X, mne.io.BaseRaw):
        raise TypeError("X is a continuous Raw. Cut it into trials with mne.Epochs first.")
    data = as_real_array(X)
    if data.ndim != 3 or 0 in data.shape:
        raise ValueError(
            f"X must be mne.Epochs or a non-empty array {_SHAPE}; got shape {data.shape}. "
            "Reshape your data; for a single trial, pass X[None]."
        )
    return data, None, None, None


def _unpack_epochs(
    parts: list[Any], names: tuple[str, ...] | None
) -> tuple[np.ndarray, float, float, tuple[str, ...]]:
    first = parts[0]
    if names is None:
        bad = [name for part in parts for name in part.info["bads"]]
        names = brain_channels(first.info, bad)
    arrays = []
    for part in parts:
        if (part.info["sfreq"], len(part.times)) != (first.info["sfreq"], len(first.times)) or (
            not np.isclose(part.tmin, first.tmin)
        ):
            raise ValueError("The Epochs differ in sfreq, tmin or length. Resample and crop them.")
        usable = {name: i for i, name in enumerate(part.ch_names) if name not in part.info["bads"]}
        if missing := [name for name in names if name not in usable]:
            raise ValueError(
                f"Channels {missing} are missing or marked bad, and the model needs them. "
                "Restore them with interpolate_bads(), or fit without them."
            )
        whole = part.get_data(copy=False, verbose="error")
        picks = [usable[name] for name in names]
        arrays.append(whole if picks == list(range(whole.shape[1])) else whole[:, picks])
    data = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
    if not len(data):
        raise ValueError("The Epochs hold no trial. Check their drop_log.")
    return data, float(first.info["sfreq"]), float(first.tmin), names


def brain_channels(info: Any, exclude: list[str]) -> tuple[str, ...]:
    """Names of the channels that record the brain's potential."""
    kinds = dict.fromkeys(("eeg", "csd", "ecog", "seeg", "dbs"), True)
    picks = mne.pick_types(info, exclude=exclude, **kinds)
    if not len(picks):
        raise ValueError("There is no good EEG channel. Mark them with set_channel_types().")
    return tuple(info["ch_names"][pick] for pick in picks)


def _agree(
    name: str,
    expected: float | None,
    found: float | None,
    whose: str,
    remedy: str,
    sfreq: float | None = None,
) -> None:
    if expected is None or found is None:
        return
    # MNE rounds tmin to a sample.
    if abs(expected - found) > (0.51 / sfreq if sfreq else 1e-4 * expected):
        raise ValueError(
            f"The Epochs have {name}={found:g}, which contradicts {whose} {name}={expected:g}. "
            f"{remedy}"
        )


def _median_amplitude(data: np.ndarray) -> float:
    probe = data[:: max(1, len(data) // 32), :, :_PROBE_SAMPLES].astype(float)
    spread = np.ptp(probe, axis=-1)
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
