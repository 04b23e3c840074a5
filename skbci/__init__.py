"""scikit-learn compatible motor-imagery and trajectory decoders for brain-computer interfaces."""

from importlib.metadata import version

import lazy_loader

# Names load on first use, so that importing skbci does not wait for PyTorch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = version("skbci")
