"""A band-pass that filters training trials and live data alike."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._base import Estimator, fitting
from .._signal.filters import LiveFilter, butterworth
from .._validation.arrays import output_type, trial_blocks
from .._validation.eeg import info_rule, read_training_eeg
from .._validation.settings import Rule, count, optional, positive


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

    _rules: ClassVar[dict[str, Rule]] = {
        "l_freq": optional(positive),
        "h_freq": optional(positive),
        "sfreq": optional(positive),
        "info": info_rule,
        "order": count(1, 16),
    }

    def __init__(
        self,
        l_freq: float | None = 8.0,
        h_freq: float | None = 32.0,
        *,
        sfreq: float | None = None,
        info: Any = None,
        order: int = 4,
    ) -> None:
        self.l_freq = l_freq
        self.h_freq = h_freq
        self.sfreq = sfreq
        self.info = info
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
        raw, recording = read_training_eeg(
            X, sfreq=settings.sfreq, info=settings.info, needs=("sfreq",)
        )
        low, high = settings.l_freq, settings.h_freq
        self.sos_ = butterworth(low, high, recording.sfreq or 0.0, settings.order)
        self.recording_ = recording.reading(raw, (low or 0.0, high or np.inf), repairs=False)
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

    def _live(self, last: bool) -> LiveFilter:
        return LiveFilter(self.sos_, self.passes_offset_)
