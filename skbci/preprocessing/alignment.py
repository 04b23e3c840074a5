"""Whiten each person's or day's EEG by its own mean covariance."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._base import Estimator, fitting
from .._signal.filters import filtered_like, usual_spectrum
from .._signal.guard import Guard
from .._signal.repair import Repair, repair_trials
from .._validation.arrays import output_type, trial_blocks
from .._validation.artefacts import channel_spreads, clean_eeg, real_offset
from .._validation.eeg import Recording, info_rule, read_training_eeg
from .._validation.settings import Rule, number, one_of
from .._validation.targets import read_groups

_SPECTRUM_SAMPLES = 256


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

    recording_: Recording
    guard_: Guard | None
    spectrum_: np.ndarray
    __metadata_request__fit: ClassVar[dict[str, bool]] = {
        "subjects": True,
        "X_target_unlabeled": True,
    }
    _rules: ClassVar[dict[str, Rule]] = {
        "metric": one_of("euclid", "riemann"),
        "shrinkage": number(0, 1, above=True),
        "info": info_rule,
    }

    def __init__(
        self, metric: str = "euclid", *, shrinkage: float = 1e-3, info: Any = None
    ) -> None:
        self.metric = metric
        self.shrinkage = shrinkage
        self.info = info

    def fit(
        self, X: Any, y: Any = None, subjects: Any = None, X_target_unlabeled: Any = None
    ) -> Self:
        """Learn the reference for new trials.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), or Epochs
            Band-passed EEG in any unit.
        y : array-like of shape (n_trials,), optional
            Labels. They only keep a channel that is loud in one class from counting as bad.
        subjects : array-like of shape (n_trials,), optional
            Each trial's domain: a person, a day, or a name that joins both.
        X_target_unlabeled : array or Epochs, optional
            Calibration trials from the domain that ``transform`` will see, as for :meth:`adapt`.

        Returns
        -------
        self
            The fitted aligner.
        """
        self._fit(X, y, subjects, X_target_unlabeled)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, subjects: Any = None, X_target_unlabeled: Any = None
    ) -> np.ndarray:
        """Fit, and whiten each training domain by its own reference.

        Parameters
        ----------
        X, y, subjects, X_target_unlabeled
            As in :meth:`fit`.

        Returns
        -------
        ndarray of shape (n_trials, n_channels, n_times)
            Of about unit variance.
        """
        raw, domains = self._fit(X, y, subjects, X_target_unlabeled)
        aligned = np.empty(raw.shape, output_type(raw))
        for trials, domain in domains:
            aligned[trials] = _whiten(raw[trials], domain)
        return aligned

    def adapt(self, X: Any) -> Self:
        """Take the reference from a new day's or person's calibration; no labels are needed.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), or Epochs
            A few trials, in the unit used in ``fit``. If they have missed an earlier step's
            band-pass, they are given the spectrum of the trials in ``fit``.

        Returns
        -------
        self
            The adapted aligner. Later steps of its pipeline need no refit.
        """
        check_is_fitted(self)
        raw, likeness = self.recording_.unpack(X, None), self.recording_.likeness
        self.recording_.check_unit(raw)
        if likeness is not None and self.guard_ is not None:
            likeness.check_reference(raw)
            if likeness.other_filter(raw, slight=True):
                raw = filtered_like(raw, self.spectrum_)
            guard, likeness = self.guard_.recalibrated(raw), likeness.amplified(likeness.gain(raw))
        else:
            guard = None
        reference, offset = self._reference(raw, guard, None)
        self.whitener_, self.offset_, self.guard_ = self._whitener(reference, guard), offset, guard
        self.recording_ = replace(self.recording_, likeness=likeness)
        return self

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
        return _whiten(self.recording_.read(X), self._domain())

    @fitting
    def _fit(
        self, X: Any, y: Any, subjects: Any, calibration: Any
    ) -> tuple[np.ndarray, list[tuple[np.ndarray, "_Domain"]]]:
        """Fit; return the trials, and each domain's indices and own alignment."""
        raw, recording = read_training_eeg(X, info=self._settings().info)
        self.recording_, sfreq = recording.reading(raw), recording.sfreq
        codes, groups = _class_codes(y, len(raw)), read_groups(subjects, len(raw))
        self.guard_ = Guard.learn(raw, sfreq, codes)
        groups = np.zeros(len(raw), int) if groups is None else groups
        domains, references = [], []
        for group in np.unique(groups):
            trials = np.flatnonzero(groups == group)
            own = raw[trials]
            guard = Guard.learn(own, sfreq, codes[trials]) if groups.any() else self.guard_
            reference, offset = self._reference(own, guard, codes[trials])
            domains.append((trials, _Domain(guard, self._whitener(reference, guard), offset)))
            references.append(reference)
        self.whitener_ = self._whitener(self._mean(np.stack(references)), self.guard_)
        self.offset_ = np.median([domain.offset for _, domain in domains], axis=0)
        self.spectrum_ = usual_spectrum(raw, min(raw.shape[2], _SPECTRUM_SAMPLES))
        self.n_features_in_ = raw.shape[1]
        if calibration is not None:
            self.adapt(calibration)
        return raw, domains

    def _reference(
        self, raw: np.ndarray, guard: Guard | None, codes: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """A domain's mean covariance, with loud channels trimmed, and its usual offset."""
        from pyriemann.geometry.covariance import covariances  # pyRiemann loads matplotlib

        eeg, usable, _ = repair_trials(guard, raw)
        trim = 1.0 if guard is None else guard.trim
        blocks = [
            covariances(trim * eeg[block].astype(float), "scm") for block in trial_blocks(eeg)
        ]
        clean = clean_eeg(channel_spreads(eeg), usable.mean(axis=1), codes)
        matrices = np.concatenate(blocks)[clean]
        power = np.einsum("ncc->", matrices) / matrices[:, 0].size
        if not power or usable[clean].mean() < 0.25:
            raise ValueError(
                "A domain's trials have no usable signal: most channels are flat or far too loud. "
                "Check the recording, and leave those trials out."
            )
        loading = self._settings().shrinkage * power * np.eye(raw.shape[1])
        return self._mean(matrices + loading), np.median(real_offset(eeg), axis=0)

    def _mean(self, matrices: np.ndarray) -> np.ndarray:
        from pyriemann.geometry.mean import gmean

        return gmean(matrices, metric=self.metric)

    @staticmethod
    def _whitener(reference: np.ndarray, guard: Guard | None) -> np.ndarray:
        from pyriemann.geometry.base import invsqrtm

        return invsqrtm(reference) * (1.0 if guard is None else guard.trim.T)

    def _domain(self) -> "_Domain":
        return _Domain(self.guard_, self.whitener_, self.offset_)

    def _guard(self) -> Guard | None:
        return self.guard_

    def _live(self, last: bool) -> "_LiveAlignment":
        return _LiveAlignment(self._domain)


class _Domain(NamedTuple):
    guard: Guard | None
    whitener: np.ndarray
    offset: np.ndarray


class _LiveAlignment:
    def __init__(self, domain: Callable[[], _Domain]) -> None:
        self._read_domain = domain
        self.reset()

    def reset(self) -> None:
        # Read again for each trial, so that adapt() reaches a running stream.
        guard, self._whitener, self._offset = self._read_domain()
        self.repair = Repair(guard)

    def push(self, chunk: np.ndarray) -> np.ndarray:
        return self._whitener @ (self.repair.push(chunk).samples - self._offset)


def _whiten(raw: np.ndarray, domain: _Domain) -> np.ndarray:
    aligned = np.empty(raw.shape, output_type(raw))
    for block in trial_blocks(raw, growth=8):
        aligned[block] = _LiveAlignment(lambda: domain).push(raw[block])
    return aligned


def _class_codes(y: Any, n_trials: int) -> np.ndarray:
    """Each trial's class; one for all, unless y holds labels that come several times each."""
    labels = np.asarray(y)
    if labels.shape == (n_trials,):
        _, codes, counts = np.unique(labels.astype(str), return_inverse=True, return_counts=True)
        if counts.min() > 2:
            return codes
    return np.zeros(n_trials, int)
