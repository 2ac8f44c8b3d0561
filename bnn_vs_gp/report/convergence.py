"""The mark that every unconverged estimate carries, in tables, figures and exported files."""

MARK = "†"
LEGEND = f"{MARK} Not converged"
NOTE = f"{LEGEND}: neither the value nor its error is reliable."


def mark_unconverged(text: str, is_converged: bool) -> str:
    """Return ``text``, with the mark unless it has converged. Text with no digit stays as it is."""
    return text if is_converged or not any(map(str.isdigit, text)) else f"{text} {MARK}"


def has_mark(text: str) -> bool:
    """Return whether `mark_unconverged` has marked ``text``."""
    return text.endswith(f" {MARK}")
