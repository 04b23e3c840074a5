"""Where the windows of a trial lie."""

from skbci._core.signal.framer import Framer

MAX_WINDOWS = 5000


def window_framer(length: int, stride: float) -> Framer:
    """Windows that start on the sample nearest to each multiple of ``stride``."""
    return Framer(stride, length, first=0.5)


def windows_in_seconds(window: float, stride: float, sfreq: float, n_times: int) -> Framer:
    windows = window_framer(round(window * sfreq), stride * sfreq)
    for name, seconds, size in ("window", window, windows.length), ("stride", stride, windows.hop):
        if size > n_times:
            raise ValueError(
                f"{name}={seconds:g} s is longer than the trial ({n_times} samples, "
                f"{n_times / sfreq:g} s). Give a shorter {name}, in seconds rather than "
                "milliseconds or samples, and check sfreq and that time is X's last axis."
            )
    if windows.length < 4:
        raise ValueError(f"window={window:g} s is under 4 samples. Use a longer window.")
    if windows.hop < 1 - 1e-9:
        raise ValueError(
            f"stride={stride:g} s is below the limit of one sample ({1 / sfreq:g} s). "
            "Use a larger stride."
        )
    check_window_count(windows, n_times)
    return windows


def check_window_count(windows: Framer, n_times: int) -> None:
    if not (n_windows := windows.count(n_times)):
        raise ValueError(
            f"The trials have {n_times} samples, but one window needs {windows.length}. "
            "Pass trials as long as those given to fit."
        )
    if n_windows > MAX_WINDOWS:
        raise ValueError(
            f"{n_windows} windows a trial is past the limit of {MAX_WINDOWS}. "
            "Use a larger stride or shorter trials."
        )
