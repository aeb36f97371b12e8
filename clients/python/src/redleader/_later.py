"""Starts a thread later. Most locks end before their first renewal, and so never cost one."""

import os
import threading
from collections.abc import Callable

from ._hold import now

Job = Callable[[], None]


class _Later:
    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._due: dict[Job, float] = {}
        # None while no thread waits.
        self._wakes_at: float | None = None

    def start(self, job: Job, seconds: float) -> None:
        with self._changed:
            at = now() + seconds
            if self._wakes_at is None:
                _spawn(self._run)
            if self._wakes_at is None or at < self._wakes_at:
                self._wakes_at = at
                self._changed.notify()
            self._due[job] = at

    def cancel(self, job: Job) -> None:
        with self._changed:
            self._due.pop(job, None)

    def _run(self) -> None:
        with self._changed:
            try:
                while self._wakes_at is not None:
                    self._changed.wait(self._wakes_at - now())
                    for job in [job for job, at in self._due.items() if at <= now()]:
                        del self._due[job]
                        _spawn(job)
                    self._wakes_at = min(self._due.values(), default=None)
            finally:
                self._wakes_at = None


def _spawn(job: Job) -> None:
    threading.Thread(target=job, name="redleader", daemon=True).start()


later = _Later()
