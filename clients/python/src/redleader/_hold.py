"""The deadline of one lock or one term."""

import threading
import time

from ._errors import LostError


def now() -> float:
    """Unlike `time.monotonic`, this clock runs on while the machine is suspended."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class Deadline:
    """When a holder must have stopped. Once it has passed, it stays so."""

    def __init__(self, sent: float, remaining_ms: int) -> None:
        self._mutex = threading.Lock()
        # A tenth of the lease is left to the work for stopping.
        self._margin = remaining_ms / 10_000
        self._at = sent + remaining_ms / 1000 - self._margin

    def remaining(self) -> float:
        with self._mutex:
            return max(self._at - now(), 0.0)

    def extend(self, sent: float, remaining_ms: int) -> None:
        with self._mutex:
            if now() < self._at:
                self._at = max(self._at, sent + remaining_ms / 1000 - self._margin)

    def end(self) -> None:
        with self._mutex:
            self._at = 0.0


class Hold:
    """What a holder may read."""

    def __init__(self, what: str, token: int, slot: int, deadline: Deadline) -> None:
        self._what, self._token, self._deadline = what, token, deadline
        self.slot = slot
        """A leader's slot, under `--slots`. Otherwise 0."""

    @property
    def token(self) -> int:
        """The fencing token, which is above each earlier holder's. Read it for each write.

        Raises `LostError` once the hold has ended.
        """
        if not self.remaining:
            raise LostError(f"{self._what} is no longer held")
        return self._token

    @property
    def remaining(self) -> float:
        """The seconds for which nobody else can hold it, by the clock now. Once 0, it stays 0."""
        return self._deadline.remaining()
