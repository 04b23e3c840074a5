"""Transformers from EEG to EEG."""

from .alignment import DomainAligner
from .bandpass import CausalBandpass

__all__ = ["CausalBandpass", "DomainAligner"]
