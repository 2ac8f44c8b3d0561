"""The stages of a GP fit, as the message of an exceeded ``max_seconds`` names them."""

from collections.abc import Iterator
from contextlib import contextmanager

from bnn_vs_gp.backend.deadline import DeadlineExceededError, check_deadline, get_remaining_seconds

# What each stage does, and how to shorten it.
STAGES = {
    "search": ("searching its grid", "shorten depths, weight_vars or bias_vars"),
    "tune": ("tuning its variances", "set tune=False"),
    "noise": ("fitting its noise", "give noise_var"),
    "factor": ("factoring its kernel matrix", "subsample the data with train_rows"),
    "predict": ("predicting", "subsample the data with train_rows or test_rows"),
}


@contextmanager
def enter_stage(stage: str) -> Iterator[None]:
    """Run a stage if time remains, and name it and a hint if the deadline passes."""
    try:
        check_deadline()
        yield
    except DeadlineExceededError:
        activity, hint = STAGES[stage]
        outcome = "ended" if get_remaining_seconds() < 0 else "would have ended"
        raise DeadlineExceededError(
            f"The max_seconds budget {outcome} while the GP was {activity}. "
            f"Raise max_seconds, or {hint}."
        ) from None
