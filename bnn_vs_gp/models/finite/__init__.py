"""The finite network: its forward pass, the sampler's coordinates, and what a draw predicts.

The names in ``__init__.pyi`` load on first use, as they import JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
