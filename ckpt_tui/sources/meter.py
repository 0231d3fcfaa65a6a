"""Counts this tool's own requests, and holds them under --max-rps."""

import threading
import time
from collections import Counter


class Meter:
    def __init__(self, max_rps: float | None = None) -> None:
        self._gap = 1 / max_rps if max_rps else 0.0
        self._lock = threading.Lock()
        self._counts = Counter[str]()
        self._next_turn = 0.0

    def request(self, server: str) -> None:
        """Call it before each attempt. It waits for its turn."""
        with self._lock:
            now = time.monotonic()
            turn = max(now, self._next_turn)
            self._next_turn = turn + self._gap
        if turn > now:
            time.sleep(turn - now)
        with self._lock:
            self._counts[server] += 1

    @property
    def counts(self) -> dict[str, int]:
        """By kind of server."""
        with self._lock:
            return dict(self._counts)
