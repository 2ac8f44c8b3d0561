"""Is this Bayesian neural network just a Gaussian process, and from what width on?

The public names are listed in ``__init__.pyi``. Each loads on first use, so that importing the
package does not start JAX.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
