"""Keeps connections to the sidecar open between requests."""

import os
import socket
import weakref
from collections import deque

MOST_IDLE = 8


class Pool:
    """Any thread may use it. It holds plain sockets, so it belongs to no event loop."""

    def __init__(self) -> None:
        self._idle: deque[socket.socket] = deque()
        self._pid = os.getpid()
        weakref.finalize(self, _close_all, self._idle)

    def take(self) -> socket.socket | None:
        """Gives a non-blocking socket that is still open."""
        if self._pid != os.getpid():
            # A forked worker must not read its parent's answers.
            _close_all(self._idle)
            self._pid = os.getpid()
        while connection := _pop(self._idle):
            try:
                connection.setblocking(False)
                connection.recv(1)
            except BlockingIOError:
                return connection
            except OSError:
                pass
            connection.close()
        return None

    def give_back(self, connection: socket.socket, *, is_idle: bool) -> None:
        """Closes one whose request has no answer, which also takes a waiter out of the queue."""
        if is_idle and len(self._idle) < MOST_IDLE:
            self._idle.append(connection)
        else:
            connection.close()


def _pop(idle: deque[socket.socket]) -> socket.socket | None:
    try:
        return idle.pop()
    except IndexError:
        return None


def _close_all(idle: deque[socket.socket]) -> None:
    while connection := _pop(idle):
        connection.close()
