"""Interrupt handling: termination signals as Ctrl-C, and blocks that they must not interrupt."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, suppress
from dataclasses import dataclass
from typing import Any, TextIO

_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
# Schedulers and shells often send a signal twice. A repeat must not abort the cleanup.
_DEBOUNCE_SECONDS = 5.0


@dataclass
class _SignalState:
    """What happened inside `handle_signals`.

    Attributes:
        is_received: Whether any signal arrived.
        raise_time: When KeyboardInterrupt was last raised, as a value of ``time.monotonic``.
    """

    is_received: bool = False
    raise_time: float | None = None


_state: _SignalState | None = None


@contextmanager
def handle_signals() -> Iterator[None]:
    """Raise KeyboardInterrupt on SIGINT, SIGTERM and SIGHUP, and survive a closed standard error.

    A signal that the process inherited as ignored, as under ``nohup``, stays ignored.
    """
    global _state
    state, previous_hook = _SignalState(), sys.unraisablehook

    def handle_unraisable(unraisable: "sys.UnraisableHookArgs") -> None:
        # Python discards an exception inside a garbage collector callback, such as JAX's.
        if unraisable.exc_type is KeyboardInterrupt:
            state.raise_time = None
        else:
            previous_hook(unraisable)

    numbers = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    _state, sys.unraisablehook = state, handle_unraisable
    try:
        with _set_handler(numbers, _raise_interrupt), redirect_stderr(TolerantStream(sys.stderr)):
            yield
    finally:
        _state, sys.unraisablehook = None, previous_hook


@contextmanager
def ignore_sigint() -> Iterator[None]:
    """Protect a short block from Ctrl-C, and from the signals that `handle_signals` treats alike.

    Inside `handle_signals`, a first signal stays pending for `raise_pending_interrupt`.
    """
    numbers = [
        number
        for number in _SIGNALS
        if (handler := signal.getsignal(number)) is _raise_interrupt
        or (number == signal.SIGINT and callable(handler))
    ]
    with _set_handler(numbers, _defer_interrupt):
        yield


def raise_pending_interrupt() -> None:
    """Raise KeyboardInterrupt if a signal arrived where it could not be raised."""
    if (
        _state is not None
        and _state.is_received
        and not was_interrupted()
        and threading.current_thread() is threading.main_thread()
        and _defer_interrupt not in map(signal.getsignal, _SIGNALS)
    ):
        _raise_interrupt()


def was_interrupted() -> bool:
    """Return whether a signal has raised KeyboardInterrupt inside `handle_signals`."""
    return _state is not None and _state.raise_time is not None


@contextmanager
def _set_handler(numbers: list[signal.Signals], handler: Callable[..., None]) -> Iterator[None]:
    with ExitStack() as stack:
        # Python runs handlers in the main thread only.
        if threading.current_thread() is threading.main_thread():
            for number in numbers:
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


def _raise_interrupt(*_: object) -> None:
    assert _state is not None
    now = time.monotonic()
    if _state.raise_time is None or now - _state.raise_time > _DEBOUNCE_SECONDS:
        _state.is_received, _state.raise_time = True, now
        raise KeyboardInterrupt


def _defer_interrupt(*_: object) -> None:
    if _state is not None:
        _state.is_received = True
    # RuntimeError: the signal arrived during another write to the same stream.
    with suppress(OSError, RuntimeError):
        print("Saving; one moment.", file=sys.stderr)


class TolerantStream:
    """A text stream that discards its output once its terminal, pipe or disk has failed."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._discard_on_error():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._discard_on_error():
            self._stream.flush()

    @contextmanager
    def _discard_on_error(self) -> Iterator[None]:
        try:
            yield
        except OSError:
            # Otherwise Python's final flush would fail too, and change the exit status.
            with suppress(OSError), open(os.devnull, "wb") as null:  # noqa: PTH123
                os.dup2(null.fileno(), self._stream.fileno())
