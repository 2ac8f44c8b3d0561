"""The arithmetic of standardisation, for NumPy arrays and for JAX arrays on a device."""

from bnn_vs_gp.backend.arrays import BackendArray
from bnn_vs_gp.data.arrays import LARGEST
from bnn_vs_gp.validation import InputError

# Standardised values are rounded to a multiple of 1 / RESOLUTION.
RESOLUTION = 2.0**36


def find_constant_columns(values: BackendArray) -> BackendArray:
    """Return whether each column of ``values`` (rows, columns) is constant, up to rounding."""
    return values.__array_namespace__().ptp(values, axis=0) <= 1e-15 * abs(values[0])


def compute_moments(values: BackendArray) -> tuple[BackendArray, BackendArray]:
    """Return the mean and the scale of each column of ``values`` (rows, columns)."""
    xp = values.__array_namespace__()
    mean = values.mean(0)
    # A constant column has no spread to divide by. Its magnitude replaces that, so that results
    # still do not depend on its units.
    is_constant = find_constant_columns(values)
    mean = xp.where(is_constant, values[0], mean)
    scale = xp.where(is_constant, abs(mean), values.std(0))
    return mean, xp.where(scale > 0, scale, 1.0)


def standardize_columns(
    values: BackendArray, mean: BackendArray, scale: BackendArray
) -> BackendArray:
    """Return ``(values - mean) / scale``, rounded to 1e-11.

    The rounding gives the same bits in any units. That matters because HMC is chaotic: a change
    in the last bit would give other draws.
    """
    scaled = values - mean
    scaled /= scale / RESOLUTION
    scaled = scaled.round()
    scaled /= RESOLUTION
    return scaled


def check_magnitude(largest: float) -> None:
    """Refuse standardised values whose ``largest`` magnitude would overflow when squared."""
    if not largest < LARGEST:
        raise InputError(f"A value is over {LARGEST:g} standard deviations from the training mean.")
