"""Times this client and redis-py's `Lock`, for `make bench`. It prints each row's samples in ns.

python bench.py REDIS_URL WAITERS_API TURNS TURN_SECONDS ROUNDS
"""

import asyncio
import json
import multiprocessing
import random
import sys
import time
from collections import defaultdict

import redis
import redis.asyncio

import redleader
import redleader.aio

url, waiters_api = sys.argv[1:3]
turns, turn, rounds = int(sys.argv[3]), float(sys.argv[4]), int(sys.argv[5])
samples = defaultdict(list)
LEASE = 5


def locks(api=None):
    """redis-py has its defaults, but for an expiry: with none, a dead holder keeps the lock."""
    ours, theirs = redleader.Client(api), redis.Redis.from_url(url)
    return {
        "redleader": lambda: ours.lock("a"),
        "redis-py": lambda: theirs.lock("a", timeout=LEASE),
    }


def uncontended():
    for name, lock in [*locks().items()] * turns:
        ends_at = time.monotonic() + turn
        while time.monotonic() < ends_at:
            started = time.monotonic_ns()
            with lock():
                pass
            samples[f"Lock and unlock|{name}"].append(time.monotonic_ns() - started)


async def uncontended_with_asyncio():
    ours, theirs = redleader.aio.Client(), redis.asyncio.Redis.from_url(url)
    both = [("redleader", lambda: ours.lock("a")), ("redis-py", lambda: theirs.lock("a", LEASE))]
    for name, lock in both * turns:
        ends_at = time.monotonic() + turn
        while time.monotonic() < ends_at:
            started = time.monotonic_ns()
            async with lock():
                pass
            samples[f"The same with asyncio|{name}"].append(time.monotonic_ns() - started)
    await theirs.aclose()


def wait_when_told(pipe):
    by_name = locks(waiters_api)
    while name := pipe.recv():
        with by_name[name]():
            locked_at = time.monotonic_ns()
        pipe.send(locked_at)


def handovers():
    (pipe, other_end), rng = multiprocessing.Pipe(), random.Random(0)
    multiprocessing.get_context("fork").Process(target=wait_when_told, args=[other_end]).start()
    for name, lock in [*locks().items()] * rounds:
        with lock():
            pipe.send(name)
            # Any point in redis-py's pause of 100 ms is as likely.
            time.sleep(rng.uniform(0.05, 0.15))
            ended_at = time.monotonic_ns()
        samples[f"Handover to a waiter|{name}"].append(pipe.recv() - ended_at)
    pipe.send(None)


handovers()
uncontended()
asyncio.run(uncontended_with_asyncio())
json.dump(list(samples.items()), sys.stdout)
