"""The public computations. The names in ``__init__.pyi`` load on first use, for a quick help."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
