"""Simulated recordings, and ways to bring your own into shape."""

import lazy_loader

# MOABB loads only for as_moabb_dataset.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
