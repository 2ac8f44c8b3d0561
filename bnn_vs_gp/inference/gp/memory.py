"""The check that a GP fits in host memory. It does not start JAX."""

import math

from bnn_vs_gp.backend.memory import require_memory
from bnn_vs_gp.backend.threads import count_cores
from bnn_vs_gp.data.dataset import Dataset
from bnn_vs_gp.inference.gp.options import GPOptions

HOST_TILE_SIDE = 512


def check_host_memory(data: Dataset, options: GPOptions) -> None:
    """Refuse a problem that the host cannot hold, without starting JAX."""
    row_count, point_count = len(data.x_train), len(data.x_test)
    output_count = len(data.target_names)
    entry_count: float = data.x_train.size + data.x_test.size
    if (options.device or "cpu").startswith("cpu"):
        # The factor's triangle, two copies of a test strip in each thread, and scaled inputs.
        thread_count = min(count_cores(), math.ceil(point_count / HOST_TILE_SIDE))
        column_count = row_count / 2 + HOST_TILE_SIDE * (1 + 2 * thread_count)
        entry_count = row_count * column_count + 3 * entry_count
        if fit_rows := min(options.fit_rows or 0, row_count):
            fit_bytes = 8 * 5 * count_cores() * fit_rows**2
            require_memory(fit_bytes, "Fitting on so many rows", "Lower fit_rows.")
    require_memory(
        8 * entry_count,
        f"The GP on {row_count:,} training rows, whose whole kernel is "
        f"{8 * row_count**2 / 1e9:,.1f} GB,",
        "Subsample them with train_rows.",
    )
    if options.covariance:
        entry_count += point_count * (2 * row_count + (2 * output_count + 3) * point_count)
        require_memory(
            8 * entry_count,
            f"The covariance between {point_count:,} test rows",
            "Subsample them with test_rows, or do without it.",
        )
