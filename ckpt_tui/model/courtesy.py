"""How background work keeps out of the dashboard's way, although they share one interpreter."""

import gc
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

KEY_SECONDS = 0.04  # time enough to handle a key and repaint
_USUAL = gc.get_threshold()
_NEVER = 2**30

_quiet_until = 0.0
_at_work: set[object] = set()
_lock = threading.Lock()


def key_pressed() -> None:
    global _quiet_until
    _quiet_until = time.monotonic() + KEY_SECONDS


def give_way() -> None:
    left = _quiet_until - time.monotonic()
    if left > 0 and threading.current_thread() is not threading.main_thread():
        time.sleep(left)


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
