"""How many coordinates the sampler gives each layer. JAX-free, so that refusals are quick."""

from bnn_vs_gp.models.network import Network


def compute_layer_shapes(
    net: Network, input_count: int, row_count: int | None = None
) -> list[tuple[int, int]]:
    """Return each hidden layer's (width, fan-in + 1) or, with few training rows, (width, rows).

    The second form of `coordinates` costs a rows x rows eigendecomposition, which is
    cheaper than the weights once the rows are a quarter of the fan-in and of the width.
    """
    return [
        (width, row_count if row_count and 4 * row_count <= min(fan_in, width) else fan_in + 1)
        for fan_in, width in zip((input_count, *net.widths), net.widths, strict=False)
    ]
