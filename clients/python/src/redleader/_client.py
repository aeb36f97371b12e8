"""The client for threads."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime

from . import _protocol
from ._hold import Hold
from ._http import Address, Answer, Reader, Request
from ._later import later
from ._pool import Pool
from ._protocol import NO_ANSWER, Grant, Steps, T


class Held(Hold):
    """A lock or a leadership, which a thread renews until the block ends."""

    def __init__(self, grant: Grant) -> None:
        super().__init__(grant.what, grant.token, grant.slot, grant.deadline)
        self.lost = threading.Event()
        """Set when the work must stop."""


class Client:
    """Talks to one sidecar. Any number of threads and forked workers may share it.

    `address` is the sidecar's `--api`: by default `$REDLEADER_API`, or else 127.0.0.1:4041.
    `timeout` is the seconds that an answer may take beyond its wait. Keep it above three leases.
    """

    def __init__(self, address: str | None = None, *, timeout: float = 30) -> None:
        self._address, self._timeout, self._pool = Address.of(address), timeout, Pool()

    def lock(
        self, name: str, *, wait: float | None = None, on_lost: Callable[[], object] | None = None
    ) -> AbstractContextManager[Held]:
        """Holds a lock during a `with` block. It is not re-entrant.

        It waits for `wait` seconds, by default for ever, and then raises `BusyError` or
        `UnavailableError`. If the lock is lost, another thread calls `on_lost`, and the end of
        the block raises `LostError`.
        """
        return self._hold(_protocol.lock(name, wait, self._timeout), on_lost)

    def leader(
        self, *, wait: float | None = None, on_lost: Callable[[], object] | None = None
    ) -> AbstractContextManager[Held]:
        """As `lock`, for the sidecar's `--election`. The end of the block resigns.

        All callers of one sidecar lead together.
        """
        return self._hold(_protocol.leader(wait, self._timeout), on_lost)

    def once(self, name: str, at: datetime) -> bool:
        """True for one caller of all that name this job and this scheduled time.

        Raises `UnavailableError` if nobody can know whether the tick has run.
        """
        return self._run(_protocol.once(name, at, self._timeout))

    @contextmanager
    def _hold(self, take: Steps[Grant], on_lost: Callable[[], object] | None) -> Iterator[Held]:
        grant, pid = self._run(take), os.getpid()
        held, ended = Held(grant), threading.Event()

        def keep() -> None:
            try:
                self._run(_protocol.keep(grant), ended.wait)
            finally:
                if not ended.is_set():
                    grant.deadline.end()
                    held.lost.set()
                    if on_lost:
                        on_lost()

        lost = None
        try:
            later.start(keep, grant.pause())
            yield held
        finally:
            # A child that was forked within the block must not release its parent's lock.
            if pid == os.getpid():
                ended.set()
                later.cancel(keep)
                lost = self._run(_protocol.release(grant, self._timeout))
        if lost:
            raise lost

    def _run(self, steps: Steps[T], pause: Callable[[float], object] = time.sleep) -> T:
        try:
            step = next(steps)
            while True:
                if isinstance(step, Request):
                    step = steps.send(self._send(step))
                else:
                    pause(step)
                    step = steps.send(NO_ANSWER)
        except StopIteration as end:
            result: T = end.value
            return result

    def _send(self, request: Request) -> Answer:
        connection, answer, reader = self._pool.take(), None, Reader()
        try:
            connection = connection or socket.create_connection(self._address, request.timeout)
            connection.settimeout(request.timeout)
            connection.sendall(request.encode())
            while not answer:
                answer = reader.add(connection.recv(4096))
            return answer
        except OSError as error:
            return Answer.missing(self._address, error)
        finally:
            if connection:
                self._pool.give_back(connection, is_idle=answer is not None)
