"""An app with two workers, which add to the number in a file. Start any number of such apps.

python counter.py FILE ROUNDS
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import redleader

client = redleader.Client()
counter, rounds = Path(sys.argv[1]), int(sys.argv[2])


def work(worker: int) -> None:
    for _ in range(rounds):
        with client.lock("counter") as held:
            count = int(counter.read_text()) + 1
            time.sleep(0.01)  # Without the lock, another worker would now read the same number.
            token = held.token  # It raises if the lock was lost.
            counter.write_text(str(count))
            print(f"{count} by Python worker {worker}, with token {token}", flush=True)


with ThreadPoolExecutor() as pool:
    list(pool.map(work, [1, 2]))
