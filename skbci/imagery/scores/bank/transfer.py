"""Carry a fitted model's weights over to another person's channels, bands and times."""

from typing import NamedTuple

import numpy as np

from skbci._core.validation.channels import find_channels
from skbci._core.validation.eeg import Recording
from skbci.imagery.seen import Seen
from .learner import Learner, Paths
from .references import BandReferences
from .space import Space, shares_of, unit

# Two bands are the same if they share this much of what either covers.
_SAME_BAND = 0.6


class Prior(NamedTuple):
    """What a fitted classifier lends."""

    recording: Recording
    references: BandReferences
    learner: Learner
    classes: np.ndarray
    seen: Seen


class Loan(NamedTuple):
    """A prior, in the borrower's terms."""

    weights: np.ndarray
    quality: float
    #: The mean square of its scores, for weights of unit size.
    usual: float
    variance: np.ndarray
    paths: Paths


def borrow(prior: Prior, recording: Recording, references: BandReferences, space: Space) -> Loan:
    """Both sides are whitened by their own references, so unit, gain and rate do not matter."""
    from pyriemann.geometry.tangentspace import unupper, upper  # pyRiemann loads matplotlib

    theirs = prior.learner
    weights, solved = theirs.weights(recentred=True)
    usual = float(
        np.square(unit(weights, theirs.variance)).sum() / np.square(weights).sum().clip(1e-30)
    )
    bands, shared = _nearest_bands(space.edges, theirs.space.edges)
    own_rows, their_rows = _common_channels(recording, prior.recording)
    turn = _onto(references.whiteners, own_rows).mT @ _onto(
        prior.references.whiteners[bands], their_rows
    )
    weights = upper(turn @ unupper(weights[:, :, bands]) @ turn.mT) * shared[:, None]

    def in_time(own: np.ndarray, other: np.ndarray) -> np.ndarray:
        lead = 0.0
        if recording.tmin is not None and prior.recording.tmin is not None:
            lead = recording.tmin - prior.recording.tmin
        seconds = lead + (own + references.length / 2) / recording.rate
        return shares_of(seconds, (other + prior.references.length / 2) / prior.recording.rate)

    weights = np.einsum("st,ktbf->ksbf", in_time(space.stages, theirs.space.stages), weights)
    scores = (in_time(space.tiles, theirs.space.tiles) @ theirs.paths.scores).astype(np.float32)
    paths = Paths(scores, theirs.paths.codes)
    weights = space.levelled(weights.astype(np.float32))
    return Loan(
        weights, theirs.blend.beyond_luck(solved.quality), usual, theirs.variance[bands], paths
    )


def _onto(whiteners: np.ndarray, rows: list[int]) -> np.ndarray:
    """Orthonormal rows that take whitened EEG to some of its channels, whitened on their own."""
    left, _, right = np.linalg.svd(np.linalg.inv(whiteners)[:, rows], full_matrices=False)
    return left @ right


def _nearest_bands(own: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The prior's band for each own band, and whether it is near enough to count."""
    inner, outer = np.maximum(own[:, None], theirs), np.minimum(own[:, None], theirs)
    overlap = (outer[..., 1] - inner[..., 0]) / (inner[..., 1] - outer[..., 0])
    if not (shared := overlap.max(axis=1) >= _SAME_BAND).any():
        raise ValueError(
            f"The prior's bands, {theirs.tolist()} Hz, match none of {own.tolist()}. "
            "Fit both with the same estimator and bands."
        )
    return overlap.argmax(axis=1), shared


def _common_channels(own: Recording, theirs: Recording) -> tuple[list[int], list[int]]:
    if own.ch_names is None or theirs.ch_names is None:
        if own.n_channels != theirs.n_channels:
            raise ValueError(
                f"X has {own.n_channels} channels and the prior {theirs.n_channels}, and without "
                "names they are matched by position. Fit both on Epochs, or give each its info."
            )
        return [*range(own.n_channels)], [*range(own.n_channels)]
    places = find_channels(own.ch_names, theirs.ch_names)
    pairs = {row: place for row, place in enumerate(places) if place is not None}
    if len(pairs) < min(2, own.n_channels, theirs.n_channels):
        raise ValueError(
            f"X has the channels {list(own.ch_names)} and the prior {list(theirs.ch_names)}: too "
            "few names are in common. Name them alike, with rename_channels()."
        )
    return list(pairs), list(pairs.values())
