"""Pages, tables and figures, made from typed results alone.

The modules in ``__init__.pyi`` load on first use, as they import Matplotlib and Rich.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
