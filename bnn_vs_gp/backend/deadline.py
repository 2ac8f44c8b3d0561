"""One time budget for a whole call, which every stage checks between its steps."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


class DeadlineExceededError(TimeoutError):
    """The time budget ended. A stage that has a partial result catches this and returns it."""


@contextmanager
def limit_time(seconds: float | None) -> Iterator[None]:
    """Give the block a budget of ``seconds``. An enclosing budget that ends sooner still holds."""
    deadline = math.inf if seconds is None else time.monotonic() + seconds
    with replace_deadline(min(deadline, _deadline.get())):
        yield


@contextmanager
def replace_deadline(deadline: float) -> Iterator[None]:
    """Set the block's deadline, as a value of ``time.monotonic``."""
    token = _deadline.set(deadline)
    try:
        yield
    finally:
        _deadline.reset(token)


def get_remaining_seconds() -> float:
    """Return the seconds until the deadline: negative after it, and infinite without one."""
    return _deadline.get() - time.monotonic()


def check_deadline(required_seconds: float = 0.0) -> None:
    """Raise `DeadlineExceededError` if less than ``required_seconds`` of the budget remains."""
    if get_remaining_seconds() < required_seconds:
        raise DeadlineExceededError("The max_seconds budget ended.")
