"""How background work keeps out of the dashboard's way, although they share one interpreter."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

MOST_SECONDS = 0.5  # that work waits for one key
_USUAL = gc.get_threshold()
_NEVER = 2**30

_no_key = threading.Event()
_no_key.set()
_at_work: set[object] = set()
_lock = threading.Lock()


def key_pressed() -> None:
    _no_key.clear()


def key_answered() -> None:
    _no_key.set()


def give_way() -> None:
    if not _no_key.is_set() and threading.current_thread() is not threading.main_thread():
        _no_key.wait(MOST_SECONDS)
        _no_key.set()


@contextmanager
def no_full_collections() -> Iterator[None]:
    """One would walk all that a large scan holds, and stop every thread meanwhile."""
    with _lock:
        _at_work.add(token := object())
        gc.set_threshold(*_USUAL[:2], _NEVER)
    try:
        yield
    finally:
        with _lock:
            _at_work.remove(token)
            if not _at_work:
                gc.set_threshold(*_USUAL)
