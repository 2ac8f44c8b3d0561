"""Timing the stages of a call."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


class Stopwatch:
    """The seconds of each stage and their total. ``timings`` are an earlier call's, to add to."""

    def __init__(self, timings: Mapping[str, float] | None = None) -> None:
        self._seconds = {name: value for name, value in (timings or {}).items() if name != "total"}
        self._start_times: dict[str, float] = {}

    @contextmanager
    def time_stage(self, name: str) -> Iterator[None]:
        """Add the block's seconds to the stage ``name``."""
        self._start_times = {name: time.perf_counter()}
        try:
            yield
        finally:
            self._seconds, self._start_times = self._add_running_stage(), {}

    def get_timings(self) -> dict[str, float]:
        """Return each stage's seconds so far, and their ``total``."""
        seconds = self._add_running_stage()
        return seconds | {"total": sum(seconds.values())}

    def _add_running_stage(self) -> dict[str, float]:
        return self._seconds | {
            name: self._seconds.get(name, 0.0) + time.perf_counter() - start_time
            for name, start_time in self._start_times.items()
        }
