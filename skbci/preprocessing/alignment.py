"""Whiten each person's or day's EEG by its own mean covariance."""

import warnings
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from skbci._core.estimator import Estimator, Live, fitting
from skbci._core.rules import checked, number, one_of
from skbci._core.signal.artefacts import channel_spreads, clean_eeg
from skbci._core.signal.filters import filtered_like, some_trials, usual_spectrum
from skbci._core.signal.guard import Guard
from skbci._core.signal.offsets import plain_offset
from skbci._core.signal.repair import Repaired, repair
from skbci._core.signal.stages import assemble, keeping_precision, offline, stateless
from skbci._core.validation.eeg import WHOLE_BAND, Recording, info_rule, read_training_eeg
from skbci._core.validation.targets import read_groups
from ._calibration import ENOUGH_TRIALS, Calibration
from ._class_mix import ClassPatterns
from ._levels import following, lenient
from ._tangent import to_vectors

_SPECTRUM_SAMPLES = 256
_PATTERN_TRIALS = 512
# A domain has a usable signal for this share of the time, or more.
_USABLE = 0.25


class _Domain(NamedTuple):
    reference: np.ndarray
    offset: np.ndarray
    #: The trials that are no artefacts, and the covariances whose mean is ``reference``.
    clean: np.ndarray
    matrices: np.ndarray


@dataclass(eq=False, repr=False)
class DomainAligner(TransformerMixin, Estimator):
    """Euclidean or Riemannian alignment (He and Wu 2020; Zanini et al. 2018).

    ``fit_transform`` whitens each domain, a person or a day, by its own mean covariance.
    ``transform`` never adapts to its input. It uses the calibration trials given to ``fit`` or
    :meth:`adapt`, or without any, the mean over the training domains.

    Parameters
    ----------
    metric : {"euclid", "riemann"}
        How covariances are averaged.
    shrinkage : float
        Share of the mean channel power added to each covariance's diagonal, which allows flat,
        duplicated and average-referenced channels.
    info : mne.Info, optional
        The rate and the channel names of an array, such as an earlier step hands on.

    Attributes
    ----------
    whitener_ : ndarray of shape (n_channels, n_channels)
        What ``transform`` multiplies each trial by.
    offset_ : ndarray of shape (n_channels, 1)
        What it subtracts first; 0 for band-passed data.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {
        "subjects": True,
        "days": True,
        "X_target_unlabeled": True,
    }
    metric: str = checked("euclid", one_of("euclid", "riemann"))
    _: KW_ONLY
    shrinkage: float = checked(1e-3, number(0, 1, above=True))
    info: Any = checked(None, info_rule)

    def fit(
        self,
        X: Any,
        y: Any = None,
        subjects: Any = None,
        X_target_unlabeled: Any = None,
        days: Any = None,
    ) -> Self:
        """Learn the reference for new trials.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), or Epochs
            Band-passed EEG in any unit, best in the order recorded.
        y : array-like of shape (n_trials,), optional
            Labels. They show :meth:`adapt` how classes, single trials and stretches of a recording
            differ, and keep a channel that is loud in one class from counting as bad.
        subjects : array-like of shape (n_trials,), optional
            Each trial's person. Each is a domain.
        X_target_unlabeled : array or Epochs, optional
            Calibration trials from the domain that ``transform`` will see, as for :meth:`adapt`.
        days : array-like of shape (n_trials,), optional
            Each trial's day. Each person's day is then a domain.

        Returns
        -------
        self
            The fitted aligner.
        """
        self._fit(X, y, subjects, X_target_unlabeled, days, False)
        return self

    def fit_transform(
        self,
        X: Any,
        y: Any = None,
        subjects: Any = None,
        X_target_unlabeled: Any = None,
        days: Any = None,
    ) -> np.ndarray:
        """Fit, and whiten each training domain by its own reference.

        Parameters
        ----------
        X, y, subjects, X_target_unlabeled, days
            As in :meth:`fit`.

        Returns
        -------
        ndarray of shape (n_trials, n_channels, n_times)
            Of about unit variance.
        """
        return self._fit(X, y, subjects, X_target_unlabeled, days, True)

    def adapt(self, X: Any, y: Any = None) -> Self:
        """Take the reference from a new day's or person's calibration; no labels are needed.

        If ``fit`` had labels, the reference does not follow what artefacts, the calibration's mix
        of classes or the usual wander within a recording explain. Short calls add up to
        calibrations of twenty trials, unless the recording has changed between them. A new gain
        takes three trials in one call; fewer that are unusable are left out, with a warning.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), or Epochs
            A few trials, in the unit used in ``fit``. If they have missed an earlier step's
            band-pass, they are given the spectrum of the trials in ``fit``.
        y : array-like of shape (n_trials,), optional
            Their labels. Without them, the mix of classes is estimated.

        Returns
        -------
        self
            The adapted aligner. Later steps of its pipeline need no refit.
        """
        check_is_fitted(self)
        raw, fitted = self._read_calibration(X), self.recording_.guard
        if self.patterns_ is None or fitted is None:
            # Nothing tells drift from classes or chance, so the trials are whitened as they are.
            guard = fitted and fitted.recalibrated(raw)
            domain = self._domain(_repaired(raw, guard), guard)
            return self._settle(domain.reference, domain.offset, guard)

        members = _members(y, self.patterns_.classes, len(raw))
        if len(raw) >= ENOUGH_TRIALS:
            guard = lenient(fitted.recalibrated(raw))
            domain = self._domain(_repaired(raw, guard), guard)
            reference, recent = self._warranted(self.patterns_, domain, members, guard)
            # The guard's levels go only as far as the reference did.
            gains = np.sqrt(reference.diagonal() / self._reference(guard).diagonal())
            followed = following(fitted, raw, gains)
            trim = followed.trim / guard.trim
            return self._settle(trim * reference * trim.T, domain.offset, followed, recent)

        # So few could be artefacts, so they leave the guard and the offset as they are.
        repaired = _repaired(raw, fitted)
        if repaired.usable.mean() < _USABLE:
            warnings.warn(
                "adapt left the aligner as it was, because most channels are flat or far too loud "
                f"in these trials. If the gain has changed, pass {ENOUGH_TRIALS} or more at once.",
                stacklevel=2,
            )
            return self
        domain = self._domain(repaired, fitted)
        reference, recent = self._warranted(self.patterns_, domain, members, fitted)
        return self._settle(reference, self.offset_, fitted, recent)

    def transform(self, X: Any) -> np.ndarray:
        """Whiten trials by the stored reference.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), or Epochs
            EEG, in the unit used in ``fit``.

        Returns
        -------
        ndarray of shape (n_trials, n_channels, n_times)
            Of about unit variance.
        """
        check_is_fitted(self)
        raw = self.recording_.read(X)
        return offline([*self._live(True).stages, keeping_precision(raw)], raw)

    @fitting
    def _fit(
        self, X: Any, y: Any, subjects: Any, calibration: Any, days: Any, aligning: bool
    ) -> Any:
        """Fit and, if ``aligning``, return each domain's trials at its own reference."""
        raw, recording = read_training_eeg(X, info=self._checked().info)
        codes, groups = _class_codes(y, len(raw)), _domain_codes(subjects, days, len(raw))
        shared = Guard.learn(raw, recording.sfreq, codes)
        self.recording_: Recording = recording.reading(raw, WHOLE_BAND, shared)
        sampled = _some_of_each_class(codes)
        references, offsets, aligned, vectors, taught = [], [], [], [], []
        for group in np.unique(groups):
            trials = np.flatnonzero(groups == group)
            own = raw[trials]
            guard = Guard.learn(own, recording.sfreq, codes[trials]) if groups.any() else shared
            repaired = _repaired(own, guard)
            reference, offset, clean, matrices = self._domain(repaired, guard, codes[trials])
            references.append(reference)
            offsets.append(offset)
            if (kept := sampled[trials[clean]]).any():
                vectors.append(to_vectors(matrices[kept], reference))
                taught.extend(trials[clean][kept])
            if aligning:
                whiten = stateless(partial(_whitened, _whitener(reference, guard), offset))
                aligned.append((trials, offline([whiten, keeping_precision(raw)], repaired)))
        self._settle(self._mean(np.stack(references)), np.median(offsets, axis=0), shared)
        self.patterns_: ClassPatterns | None = None
        if len(np.unique(codes[taught])) > 1:
            labels = np.array(np.asarray(y)[taught].tolist())
            self.patterns_ = ClassPatterns.learn(np.concatenate(vectors), labels, groups[taught])
        self.spectrum_: np.ndarray = usual_spectrum(raw, min(raw.shape[2], _SPECTRUM_SAMPLES))
        self.n_features_in_ = raw.shape[1]
        if calibration is not None:
            self.adapt(calibration)
        return assemble(aligned, len(raw))

    def _read_calibration(self, X: Any) -> np.ndarray:
        """As ``transform`` reads trials, but at any gain, and band-passed if they are not."""
        raw, likeness = self.recording_.unpack(X, None), self.recording_.likeness
        self.recording_.check_unit(raw)
        if likeness is None:
            return raw
        likeness.check_reference(raw)
        unfiltered = likeness.other_filter(raw, slight=True)
        return filtered_like(raw, self.spectrum_) if unfiltered else raw

    def _warranted(
        self, patterns: ClassPatterns, domain: _Domain, members: np.ndarray, guard: Guard
    ) -> tuple[np.ndarray, Calibration | None]:
        """The reference that these and the recent trials warrant, and what to keep of them."""
        calibration = Calibration(self._reference(guard), domain.matrices, members[domain.clean])
        calibration = calibration.after(self.recent_, patterns)
        recent = None if calibration.is_complete else calibration
        return calibration.reference(patterns, self.metric), recent

    def _reference(self, guard: Guard) -> np.ndarray:
        """The reference in use, with loud channels trimmed as by ``guard``."""
        colouring = guard.trim * np.linalg.inv(self.whitener_)
        return colouring @ colouring.T

    def _settle(
        self,
        reference: np.ndarray,
        offset: np.ndarray,
        guard: Guard | None,
        recent: Calibration | None = None,
    ) -> Self:
        self.whitener_ = _whitener(reference, guard)
        self.offset_ = offset
        self.recording_ = replace(self.recording_, guard=guard)
        self.recent_ = recent
        return self

    def _domain(
        self, repaired: Repaired, guard: Guard | None, codes: np.ndarray | None = None
    ) -> _Domain:
        """A domain's mean covariance, with loud channels trimmed, and its usual offset."""
        from pyriemann.geometry.covariance import covariances  # pyRiemann loads matplotlib

        eeg, usable, _ = repaired
        trim = 1.0 if guard is None else guard.trim
        scatter = stateless(lambda trials: covariances(trim * trials.astype(float), "scm"))
        clean = clean_eeg(channel_spreads(eeg), usable.mean(axis=1), codes)
        matrices = offline([scatter], eeg, growth=1)[clean]
        power = np.einsum("ncc->", matrices) / matrices[:, 0].size
        if not power or usable[clean].mean() < _USABLE:
            raise ValueError(
                "A domain's trials have no usable signal: most channels are flat or far too loud. "
                "Check the recording, and leave those trials out."
            )
        matrices += self._checked().shrinkage * power * np.eye(eeg.shape[1])
        return _Domain(self._mean(matrices), np.median(plain_offset(eeg), axis=0), clean, matrices)

    def _mean(self, matrices: np.ndarray) -> np.ndarray:
        from pyriemann.geometry.mean import gmean

        return gmean(matrices, metric=self.metric)

    def _live(self, last: bool) -> Live:
        # Both read the fitted state as a trial starts, so that adapt() reaches a running stream.
        def mend(chunk: np.ndarray, state: Any) -> tuple[Repaired, Any]:
            return repair(self.recording_.guard, chunk, state)

        def whiten(chunk: Repaired, state: Any) -> tuple[np.ndarray, Any]:
            whitener, offset = state = state or (self.whitener_, self.offset_)
            return _whitened(whitener, offset, chunk), state

        return Live([mend, whiten], (self.n_features_in_, 0))


def _repaired(raw: np.ndarray, guard: Guard | None) -> Repaired:
    return offline([partial(repair, guard)], raw)


def _whitener(reference: np.ndarray, guard: Guard | None) -> np.ndarray:
    from pyriemann.geometry.base import invsqrtm

    return invsqrtm(reference) * (1.0 if guard is None else guard.trim.T)


def _whitened(whitener: np.ndarray, offset: np.ndarray, chunk: Repaired) -> np.ndarray:
    return whitener @ (chunk.samples - offset)


def _class_codes(y: Any, n_trials: int) -> np.ndarray:
    """Each trial's class; one for all, unless y holds labels that come several times each."""
    labels = np.asarray(y)
    if labels.shape == (n_trials,):
        _, codes, counts = np.unique(labels.astype(str), return_inverse=True, return_counts=True)
        if counts.min() > 2:
            return codes
    return np.zeros(n_trials, int)


def _some_of_each_class(codes: np.ndarray) -> np.ndarray:
    """Mask of the trials that patterns are learnt from: a bounded number, none without classes."""
    chosen, n_classes = np.zeros(len(codes), bool), codes.max() + 1
    for code in range(n_classes if n_classes > 1 else 0):
        most = max(ENOUGH_TRIALS, _PATTERN_TRIALS // n_classes)
        chosen[some_trials(np.flatnonzero(codes == code), most)] = True
    return chosen


def _domain_codes(subjects: Any, days: Any, n_trials: int) -> np.ndarray:
    codes = np.zeros(n_trials, int)
    for name, given in ("subjects", subjects), ("days", days):
        if (own := read_groups(given, n_trials, name)) is not None:
            codes = n_trials * codes + own
    return codes


def _members(y: Any, classes: np.ndarray, n_trials: int) -> np.ndarray:
    """``(n_trials, n_classes)``: which of the fitted classes each label is."""
    if read_groups(y, n_trials, "y") is None:
        return np.zeros((n_trials, len(classes)), bool)
    labels = column_or_1d(y)
    members = labels[:, None] == classes
    if len(unknown := labels[~members.any(axis=1)]):
        raise ValueError(
            f"y holds {unknown.tolist()[0]!r}, but fit saw the classes {classes.tolist()}. "
            "Use those labels, or leave y out."
        )
    return members
