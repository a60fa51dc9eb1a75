"""The limit on each caller's requests in a second."""

import threading
import time
from collections import Counter
from collections.abc import Callable

from biasvar.core.limits import Limits
from biasvar_service.problems import RefusalError


class RateLimit:
    """Counts start again at each second, so memory is bounded by one second's callers."""

    def __init__(self, limits: Limits, clock: Callable[[], float] = time.monotonic) -> None:
        self._limits = limits
        self._clock = clock
        self._lock = threading.Lock()
        self._second = 0
        self._counts: Counter[str] = Counter()

    def count(self, caller: str) -> None:
        """Counts one request, and refuses it if it is past the limit."""
        with self._lock:
            second = int(self._clock())
            if second != self._second:
                self._second, self._counts = second, Counter()
            self._counts[caller] += 1
            if self._counts[caller] <= self._limits.requests_per_second:
                return
        limit = self._limits.describe("requests_per_second")
        raise RefusalError("rate_limited", f"this second's requests are past {limit}")
