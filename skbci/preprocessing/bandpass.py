"""A band-pass that filters training trials and live data alike."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from skbci._core.estimator import Estimator, Live, fitting
from skbci._core.rules import checked, count, optional, positive
from skbci._core.signal.filters import butterworth, filter_causally
from skbci._core.signal.stages import keeping_precision, offline
from skbci._core.validation.eeg import info_rule, read_training_eeg


@dataclass(eq=False, repr=False)
class CausalBandpass(TransformerMixin, Estimator):
    """Butterworth filter, run forwards only, whose state :class:`Stream` carries across chunks.

    Each trial starts as if its first sample had always been there, so an offset causes no
    transient.

    Parameters
    ----------
    l_freq, h_freq : float or None
        Edges of the band in Hz. None leaves that side open.
    sfreq : float, optional
        Sampling rate in Hz. Required unless X is Epochs or there is an ``info``.
    info : mne.Info, optional
        The rate and the channel names of an array, such as an earlier step hands on.
    order : int
        Order of the filter at each edge.

    Attributes
    ----------
    sos_ : ndarray of shape (n_sections, 6)
        The filter, as SciPy's second-order sections.
    """

    l_freq: float | None = checked(8.0, optional(positive))
    h_freq: float | None = checked(32.0, optional(positive))
    _: KW_ONLY
    sfreq: float | None = checked(None, optional(positive))
    info: Any = checked(None, info_rule)
    order: int = checked(4, count(1, 16))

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
        settings = self._checked()
        raw, recording = read_training_eeg(X, sfreq=settings.sfreq, info=settings.info)
        low, high = settings.l_freq, settings.h_freq
        self.sos_ = butterworth(low, high, recording.rate, settings.order)
        self.recording_ = recording.reading(raw, (low or 0.0, high or np.inf), None)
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
        return offline([*self._live(True).stages, keeping_precision(raw)], raw, growth=1)

    def _live(self, last: bool) -> Live:
        stage = partial(filter_causally, self.sos_, passes_offset=self.passes_offset_)
        return Live([stage], (self.n_features_in_, 0))
