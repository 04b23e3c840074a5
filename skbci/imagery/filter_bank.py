"""The default window classifier, as an estimator of its own."""

import math
from dataclasses import dataclass

import numpy as np

from skbci._core.progress import Progress
from skbci._core.signal.filters import MOTOR_BAND
from skbci._core.signal.framer import Framer
from skbci._core.validation.eeg import Recording
from .adaptive import AdaptiveClassifier
from .frames.training_set import TrainingSet
from .frames.windows import windows_in_seconds
from .scores.bank.references import MOTOR_BANDS
from .scores.bank.training import BankTrainer, FilterBankSettings
from .scores.outputs import Trainer

_WINDOW_SECONDS = 1.0


@dataclass(eq=False, repr=False, kw_only=True)
class FilterBankClassifier(FilterBankSettings, AdaptiveClassifier):
    """A calibrated linear classifier of each band's covariance, in the tangent space.

    Alone, it averages over windows of a second that overlap by half. As the ``estimator`` of
    :class:`SlidingWindowClassifier` or :class:`TSEWindowSelector`, it classifies their windows.
    Classes count equally. With bands and five channels or more, it ignores power that changes on
    all alike.

    Parameters
    ----------
    bands : list of (float, float), or None
        Edges in Hz. By default low and high mu and beta, as far as the rate allows. None is the
        input's whole band.
    band : "auto", (float, float) or None
        The causal band-pass before them, in Hz. "auto" is 8-32 Hz, widened for ``bands`` outside
        7-32 Hz, except for EEG that is band-passed already.
    n_stages : int
        Sets of weights, blended from early to late in the trial. There is at most one for each
        half of a window's length.
    shrinkage : float
        Share of the mean channel power added to each covariance's diagonal.
    sharpen : bool
        Push the weights towards a few sources, as far as held-out trials agree.
    prior, sfreq, info, device, random_state, verbose
        As in :class:`TSEWindowSelector`.

    Attributes
    ----------
    classes_, band_
        As in :class:`TSEWindowSelector`.
    """

    def _windows(self, recording: Recording) -> Framer:
        # An even length lets trials with and without MNE's inclusive last sample share a model.
        n_times = recording.n_times // 2 * 2
        length = min(n_times, round(_WINDOW_SECONDS * recording.rate))
        n_strides = math.ceil(2 * (n_times - length) / max(1, length))
        stride = (n_times - length) / n_strides if n_strides else length
        rate = recording.rate
        return windows_in_seconds(length / rate, stride / rate, rate, recording.n_times)

    def _trainer(self, data: TrainingSet, seed: int, progress: Progress) -> Trainer:
        return BankTrainer(data, self, self.prior, seed)

    def _automatic_band(self) -> tuple[float, float]:
        (low, high), edges = MOTOR_BAND, np.ravel(self.bands or MOTOR_BANDS).tolist()
        return min(edges) if min(edges) < MOTOR_BANDS[0][0] else low, max(high, *edges)
