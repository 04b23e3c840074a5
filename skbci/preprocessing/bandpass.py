"""A band-pass that filters training trials and live data alike."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import signal
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._base import Estimator, fitting
from .._validation.eeg import output_type, read_training_eeg, trial_blocks
from .._validation.settings import Rule, check_below_nyquist, count, optional, positive


class CausalBandpass(TransformerMixin, Estimator):
    """Butterworth filter, run forwards only, whose state :class:`Stream` carries across chunks.

    Each trial starts as if its first sample had always been there, so an offset causes no
    transient.

    Parameters
    ----------
    l_freq, h_freq : float or None
        Edges of the band in Hz. None leaves that side open.
    sfreq : float, optional
        Sampling rate in Hz. Required unless X is Epochs.
    order : int
        Order of the filter at each edge.

    Attributes
    ----------
    sos_ : ndarray of shape (n_sections, 6)
        The filter, as SciPy's second-order sections.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "l_freq": optional(positive),
        "h_freq": optional(positive),
        "sfreq": optional(positive),
        "order": count(1, 16),
    }

    def __init__(
        self,
        l_freq: float | None = 8.0,
        h_freq: float | None = 32.0,
        *,
        sfreq: float | None = None,
        order: int = 4,
    ) -> None:
        self.l_freq = l_freq
        self.h_freq = h_freq
        self.sfreq = sfreq
        self.order = order

    @fitting
    def fit(self, X: Any, y: Any = None) -> Self:
        """Design the filter.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), or Epochs
            EEG in any unit.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted filter.
        """
        settings = self._settings()
        raw, self.recording_ = read_training_eeg(X, sfreq=settings.sfreq, needs=("sfreq",))
        sfreq = self.recording_.sfreq or 0.0
        low, high = settings.l_freq, settings.h_freq
        if not (low or high) or (low and high and low >= high):
            raise ValueError(f"Give l_freq below h_freq, or one of them; got {low} and {high}.")
        check_below_nyquist("h_freq" if high else "l_freq", high or low, sfreq)
        kind = "bandpass" if low and high else "highpass" if low else "lowpass"
        edges = [low, high] if kind == "bandpass" else low or high
        self.sos_ = signal.butter(settings.order, edges, kind, fs=sfreq, output="sos")
        self.passes_offset_ = low is None
        self.n_features_in_ = raw.shape[1]
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Filter each trial.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), or Epochs
            EEG, in the unit used in ``fit``.

        Returns
        -------
        ndarray of shape (n_trials, n_channels, n_times)
            In X's unit.
        """
        check_is_fitted(self)
        raw = self.recording_.read(X)
        live, filtered = self._live(last=True), np.empty(raw.shape, output_type(raw))
        for block in trial_blocks(raw):
            live.reset()
            filtered[block] = live.push(raw[block])
        return filtered

    def _live(self, last: bool) -> "_LiveFilter":
        return _LiveFilter(self.sos_, self.passes_offset_)


class _LiveFilter:
    def __init__(self, sos: np.ndarray, passes_offset: bool) -> None:
        self._sos, self._passes_offset = np.array(sos), passes_offset
        self.reset()

    def reset(self) -> None:
        self._first: np.ndarray | None = None

    def push(self, chunk: np.ndarray) -> np.ndarray:
        if not chunk.shape[-1]:
            return chunk
        if self._first is None:
            self._first = chunk[..., :1].astype(float)
            self._state = np.zeros((len(self._sos), *chunk.shape[:2], 2))
        filtered, self._state = signal.sosfilt(self._sos, chunk - self._first, zi=self._state)
        return filtered + self._first if self._passes_offset else filtered
