"""Holds again and again, and notes each token that it is given. It ignores any signal of loss.

`tests/faults/clients.rs` runs it: holder.py threads|asyncio lock|leader FILE
"""

import asyncio
import itertools
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import redleader
import redleader.aio

flavour, kind, file = sys.argv[1], sys.argv[2], Path(sys.argv[3]).open("a", buffering=1)  # noqa: SIM115
client = redleader.Client() if flavour == "threads" else redleader.aio.Client()
hold = partial(client.lock, "stock") if kind == "lock" else client.leader
# Some holds need no renewal, and some outlast the lease.
lengths = itertools.cycle([1, 10, 60])


def note(held: redleader.Held | redleader.aio.Held) -> None:
    file.write(f"{time.monotonic_ns()} {held.token} {time.monotonic_ns()}\n")


async def with_asyncio() -> None:
    for length in lengths:
        with suppress(redleader.LostError):
            async with hold() as held:
                for _ in range(length):
                    note(held)
                    with suppress(asyncio.CancelledError):
                        await asyncio.sleep(0.01)


def with_threads() -> None:
    for length in lengths:
        with suppress(redleader.LostError), hold() as held:
            for _ in range(length):
                note(held)
                time.sleep(0.01)


with_threads() if flavour == "threads" else asyncio.run(with_asyncio())
