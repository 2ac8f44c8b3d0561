"""The search over widths: increase until the network is GP-like, then refine the crossing."""

from collections.abc import Mapping

from bnn_vs_gp.metrics.critical_width import CriticalWidth

FIRST_WIDTH = 8
MAX_WIDTH_COUNT = 10
_MAX_GROWTH_FACTOR = 4
_MAX_OPERATIONS = 6e7


def compute_default_max_width(depth: int, train_count: int, test_count: int) -> int:
    """The widest power of two, from 32 to 4,096, whose forward pass takes 6e7 operations or fewer.

    Counting operations, not seconds, makes a study choose the same widths on every machine.
    """
    # Test rows are evaluated once for each draw, not once for each gradient.
    row_count = train_count + test_count / 20
    width = 4096
    # A unit costs a product over its inputs or over the rows, whichever are fewer, and some more.
    while (
        width > 32 and depth * row_count * width * (min(width, train_count) + 30) > _MAX_OPERATIONS
    ):
        width //= 2
    return width


def select_next_width(
    verdicts: Mapping[int, str | None], critical: CriticalWidth, max_width: int
) -> int | None:
    """The most useful width to try next, or None when the search is over.

    Args:
        verdicts: The verdict at each width tried so far; None where the run did not converge.
        critical: The estimate from those runs.
        max_width: The widest network to try.
    """
    evaluated_widths = sorted(verdicts)
    if not evaluated_widths:
        return min(FIRST_WIDTH, max_width)
    if len(evaluated_widths) >= MAX_WIDTH_COUNT:
        return None
    widest, estimate = evaluated_widths[-1], critical.width

    # One GP-like width just past the crossing could be noise: require one at twice the estimate.
    is_confirmed = verdicts[widest] == "gp-like" and estimate is not None and widest >= 2 * estimate
    is_stalled = (
        len(evaluated_widths) > 2
        and verdicts[widest] is None
        and verdicts[evaluated_widths[-2]] is None
    )
    if widest < max_width and not is_confirmed and not is_stalled:
        wider = _MAX_GROWTH_FACTOR * widest
        if estimate is not None:
            wider = min(wider, max(2 * widest, _round_width(3 * estimate)))
        return min(wider, max_width)

    if estimate is None or estimate > widest:
        return None
    if estimate <= evaluated_widths[0]:
        return (
            max(evaluated_widths[0] // _MAX_GROWTH_FACTOR, 1) if evaluated_widths[0] > 1 else None
        )
    # Widths much closer than this would differ by less than their Monte Carlo errors.
    for factor in (1 / 1.2, 1.2):
        width, (start, end) = (
            _round_width(estimate * factor),
            sorted((estimate, estimate * factor**2)),
        )
        if (
            width <= widest
            and width not in evaluated_widths
            and not any(start <= w <= end for w in evaluated_widths)
        ):
            return width
    return None


def _round_width(width: float) -> int:
    """A width with two significant digits."""
    return max(round(float(f"{width:.2g}")), 1)
