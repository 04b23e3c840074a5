"""The papers' protocols, their statistics, and the search for a corrector."""

import lazy_loader

# statsmodels, Optuna and MOABB load only for the functions that use them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
