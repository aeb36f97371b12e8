"""The client for asyncio, where it differs from the one for threads.

`tests/clients/` runs this against real sidecars. The one at REDLEADER_API has no election, and its
process is SIDECAR_PID. The two at CANDIDATE_APIS stand in one.
"""

import asyncio
import os
import signal
import unittest
from datetime import UTC, datetime, timedelta

from redleader import BusyError, LostError
from redleader.aio import Client

client = Client()
candidates = [Client(address) for address in os.environ["CANDIDATE_APIS"].split()]
other, sidecar = candidates[0], int(os.environ["SIDECAR_PID"])
LEASE = 3


async def token_of(hold):
    async with hold as held:
        return held.token


class Tests(unittest.IsolatedAsyncioTestCase):
    async def test_it_outlasts_its_lease_and_a_cancelled_waiter_gives_up_its_turn(self):
        async with client.lock("long") as held:
            with self.assertRaises(BusyError):
                await token_of(client.lock("long", wait=0))
            with self.assertRaises(TimeoutError):
                await asyncio.wait_for(token_of(other.lock("long")), LEASE + 0.5)
            first = held.token
        self.assertGreater(await token_of(client.lock("long")), first)

    async def test_a_timeout_of_the_callers_own_stays_one_and_releases(self):
        with self.assertRaises(TimeoutError):
            async with asyncio.timeout(None) as outer, client.lock("outer"):
                outer.reschedule(0)
                await asyncio.Future()
        with self.assertRaises(TimeoutError):
            async with other.lock("outer", wait=0), asyncio.timeout(0):
                await asyncio.Future()
        await token_of(client.lock("outer", wait=0))

    async def test_a_loss_cancels_the_block(self):
        with self.assertRaises(LostError):
            async with client.lock("frozen") as held:
                os.kill(sidecar, signal.SIGSTOP)
                try:
                    await asyncio.Future()
                finally:
                    os.kill(sidecar, signal.SIGCONT)
        self.assertTrue(held.lost.is_set())
        self.assertEqual(asyncio.current_task().cancelling(), 0)

    async def test_hundreds_of_tasks_take_turns(self):
        tokens = await asyncio.gather(*(token_of(client.lock("many")) for _ in range(300)))
        self.assertEqual(len(set(tokens)), 300)

    async def test_each_sidecar_leads_in_turn(self):
        tokens = await asyncio.gather(*(token_of(it.leader()) for it in candidates))
        self.assertEqual(len(set(tokens)), 2)

    async def test_one_caller_gets_a_tick(self):
        at = datetime.now(UTC) + timedelta(seconds=2)
        answers = await asyncio.gather(*(it.once("report", at) for it in [client, *candidates]))
        self.assertEqual(sorted(answers), [False, False, True])


unittest.main()
