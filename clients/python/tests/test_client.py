"""The client for threads.

`tests/clients/` runs this against real sidecars. The one at REDLEADER_API has no election, and its
process is SIDECAR_PID. The two at CANDIDATE_APIS stand in one.
"""

import os
import signal
import socket
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

from redleader import BusyError, Client, LostError, RedleaderError, UnavailableError

client = Client()
candidates = [Client(address) for address in os.environ["CANDIDATE_APIS"].split()]
other, sidecar = candidates[0], int(os.environ["SIDECAR_PID"])
LEASE = 3


class Locks(unittest.TestCase):
    def test_it_excludes_others_until_the_block_ends_and_then_gives_no_token(self):
        with client.lock("../ä /?") as held:
            first = held.token
            for rival, wait in [(client, 0), (other, 0.05)]:
                with self.assertRaises(BusyError), rival.lock("../ä /?", wait=wait):
                    self.fail()
        self.assertRaises(LostError, lambda: held.token)
        with other.lock("../ä /?", wait=0) as second:
            self.assertGreater(second.token, first)
        self.assertFalse(held.lost.is_set())

    def test_it_outlasts_its_lease_and_a_waiter_gets_a_fresh_deadline(self):
        def wait():
            with other.lock("long") as held:
                return held.token

        with ThreadPoolExecutor() as pool:
            with client.lock("long") as held:
                waiter = pool.submit(wait)
                self.assertRaises(TimeoutError, waiter.result, LEASE + 0.5)
                first = held.token
            self.assertGreater(waiter.result(), first)

    def test_an_error_in_the_block_releases_it_and_goes_on(self):
        with self.assertRaises(KeyError), client.lock("error"):
            raise KeyError
        with other.lock("error", wait=0):
            pass

    def test_the_holder_hears_of_a_frozen_sidecar_before_the_next_holds(self):
        told = threading.Event()
        with self.assertRaises(LostError), client.lock("frozen", on_lost=told.set) as held:
            os.kill(sidecar, signal.SIGSTOP)
            try:
                with other.lock("frozen"):
                    self.assertEqual(held.remaining, 0)
                    self.assertRaises(LostError, lambda: held.token)
                self.assertTrue(told.wait() and held.lost.is_set())
            finally:
                os.kill(sidecar, signal.SIGCONT)

    def test_a_forked_child_has_its_own_connections_and_leaves_its_parents_lock(self):
        def count(name):
            for _ in range(50):
                with client.lock(name, wait=0):
                    pass

        with client.lock("fork"):
            if child := os.fork():
                count("parent")
                self.assertEqual(os.waitpid(child, 0)[1], 0)
                with self.assertRaises(BusyError), other.lock("fork", wait=0):
                    self.fail()
        if not child:
            status = 1
            try:
                count("child")
                status = 0
            finally:
                os._exit(status)

    def test_each_error_names_its_cause(self):
        with self.assertRaisesRegex(RedleaderError, "limit is 253"), client.lock("n" * 254):
            self.fail()
        with self.assertRaisesRegex(RedleaderError, "no --election"), client.leader():
            self.fail()
        self.assertRaisesRegex(ValueError, "no time zone", client.once, "report", datetime.now())
        self.assertRaisesRegex(ValueError, "such as 127", Client, "redis://:secret@host")
        with socket.socket() as unused:
            unused.bind(("127.0.0.1", 0))
            nobody = Client(str(unused.getsockname()[1]))
            with (
                self.assertLogs("redleader", "WARNING"),
                self.assertRaisesRegex(UnavailableError, "no sidecar answers at 127.0.0.1"),
                nobody.lock("a", wait=0.5),
            ):
                self.fail()
            self.assertRaises(UnavailableError, nobody.once, "report", datetime.now(UTC))


class Leaders(unittest.TestCase):
    def test_one_sidecar_leads_until_its_last_worker_has_stopped(self):
        def lead(candidate):
            with candidate.leader() as held:
                return held.token

        # Each resigns, so both get a turn.
        with ThreadPoolExecutor() as pool:
            self.assertEqual(len(set(pool.map(lead, candidates))), 2)
        first, second = candidates
        with ThreadPoolExecutor() as pool:
            pool.submit(lead, second).result()
            with self.assertRaises(LostError), first.leader() as held:
                with self.assertRaisesRegex(BusyError, "own leads"), second.leader(wait=1):
                    self.fail()
                waiter = pool.submit(lead, second)
                self.assertRaises(TimeoutError, waiter.result, LEASE + 0.5)
                token = held.token
                self.assertEqual(lead(first), token)
                self.assertTrue(held.lost.wait())
            self.assertGreater(waiter.result(), token)


class Ticks(unittest.TestCase):
    def test_one_caller_gets_a_tick_in_any_zone(self):
        at = datetime.now(UTC) + timedelta(seconds=2)
        self.assertTrue(client.once("report", at.astimezone(timezone(timedelta(hours=1)))))
        self.assertFalse(other.once("report", at))
        self.assertRaises(UnavailableError, client.once, "new", at - timedelta(hours=1))


unittest.main()
