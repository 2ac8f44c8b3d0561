"""Libraries that load on first use, so that help and refusals do not wait for them.

A module that always needs a library imports it as usual. Python 3.15's ``lazy import`` does what
this does; ``importlib.util.LazyLoader`` does not, as other libraries find its entry in
``sys.modules`` and load it.
"""

import functools
import importlib
from typing import TYPE_CHECKING, Any

__all__ = [
    "LazyModule",
    "arviz_stats",
    "h5py",
    "jax",
    "jinja2",
    "jnp",
    "matplotlib_patches",
    "np",
    "numpyro",
    "pd",
    "psutil",
    "scipy",
    "xr",
]


_import_module = functools.cache(importlib.import_module)


class LazyModule:
    """A module that is imported when one of its attributes is first read."""

    def __init__(self, name: str) -> None:
        self._module_name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__") and attribute != "__version__":
            raise AttributeError(attribute)
        return getattr(_import_module(self._module_name), attribute)


if TYPE_CHECKING:
    import arviz_stats
    import h5py
    import jax
    import jax.numpy as jnp
    import jinja2
    import matplotlib.patches as matplotlib_patches
    import numpy as np
    import numpyro
    import pandas as pd
    import psutil
    import scipy
    import xarray as xr
else:
    h5py, np, psutil = LazyModule("h5py"), LazyModule("numpy"), LazyModule("psutil")
    jax, jnp, numpyro = LazyModule("jax"), LazyModule("jax.numpy"), LazyModule("numpyro")
    arviz_stats, jinja2 = LazyModule("arviz_stats"), LazyModule("jinja2")
    matplotlib_patches = LazyModule("matplotlib.patches")
    pd, scipy, xr = LazyModule("pandas"), LazyModule("scipy"), LazyModule("xarray")
