"""Locks, leadership and once-a-tick jobs, through a `redleader sidecar --api` on this machine.

`redleader.aio` has the same for asyncio.
"""

from ._client import Client, Held
from ._errors import BusyError, LostError, RedleaderError, UnavailableError

__all__ = ["BusyError", "Client", "Held", "LostError", "RedleaderError", "UnavailableError"]
