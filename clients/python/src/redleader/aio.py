"""The client for asyncio."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from datetime import datetime

from . import _protocol
from ._hold import Hold
from ._http import Address, Answer, Reader, Request
from ._pool import Pool
from ._protocol import NO_ANSWER, Grant, Steps, T

__all__ = ["Client", "Held"]


class Held(Hold):
    """A lock or a leadership, which a task renews until the block ends."""

    def __init__(self, grant: Grant) -> None:
        super().__init__(grant.what, grant.token, grant.slot, grant.deadline)
        self.lost = asyncio.Event()
        """Set when the work must stop. It is for other tasks: the block's own is cancelled."""


class Client:
    """As `redleader.Client`. A loss cancels the block, which then raises `LostError`.

    Renewals run on the event loop, so a call that blocks it for a lease loses the lock.
    """

    def __init__(self, address: str | None = None, *, timeout: float = 30) -> None:
        self._address, self._timeout, self._pool = Address.of(address), timeout, Pool()

    def lock(self, name: str, *, wait: float | None = None) -> AbstractAsyncContextManager[Held]:
        """Holds a lock during an `async with` block. It is not re-entrant.

        It waits for `wait` seconds, by default for ever, and then raises `BusyError` or
        `UnavailableError`.
        """
        return self._hold(_protocol.lock(name, wait, self._timeout))

    def leader(self, *, wait: float | None = None) -> AbstractAsyncContextManager[Held]:
        """As `lock`, for the sidecar's `--election`. The end of the block resigns.

        All callers of one sidecar lead together.
        """
        return self._hold(_protocol.leader(wait, self._timeout))

    async def once(self, name: str, at: datetime) -> bool:
        """True for one caller of all that name this job and this scheduled time.

        Raises `UnavailableError` if nobody can know whether the tick has run.
        """
        return await self._run(_protocol.once(name, at, self._timeout))

    @asynccontextmanager
    async def _hold(self, take: Steps[Grant]) -> AsyncIterator[Held]:
        grant = await self._run(take)
        # A timeout tells its own cancellation of the block from anyone else's.
        held, block = Held(grant), asyncio.timeout(None)

        async def keep() -> None:
            await asyncio.sleep(grant.pause())
            await self._run(_protocol.keep(grant))
            held.lost.set()
            block.reschedule(0)

        keeper = asyncio.create_task(keep())
        try:
            async with block:
                try:
                    yield held
                finally:
                    keeper.cancel()
        except TimeoutError:
            if not block.expired():
                raise
        finally:
            lost = await self._run(_protocol.release(grant, self._timeout))
        if lost:
            raise lost

    async def _run(self, steps: Steps[T]) -> T:
        try:
            step = next(steps)
            while True:
                if isinstance(step, Request):
                    step = steps.send(await self._send(step))
                else:
                    await asyncio.sleep(step)
                    step = steps.send(NO_ANSWER)
        except StopIteration as end:
            result: T = end.value
            return result

    async def _send(self, request: Request) -> Answer:
        loop = asyncio.get_running_loop()
        connection, answer, reader = self._pool.take(), None, Reader()
        try:
            async with asyncio.timeout(request.timeout):
                if not connection:
                    is_ipv6 = ":" in self._address.host
                    connection = socket.socket(socket.AF_INET6 if is_ipv6 else socket.AF_INET)
                    connection.setblocking(False)
                    await loop.sock_connect(connection, self._address)
                await loop.sock_sendall(connection, request.encode())
                while not answer:
                    answer = reader.add(await loop.sock_recv(connection, 4096))
            return answer
        except OSError as error:
            return Answer.missing(self._address, error)
        finally:
            if connection:
                self._pool.give_back(connection, is_idle=answer is not None)
