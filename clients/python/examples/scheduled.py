"""An APScheduler 3 job that runs on one replica in each tick. Start any number of replicas."""

import logging
from datetime import datetime

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.job import Job
from apscheduler.schedulers.blocking import BlockingScheduler

import redleader

client = redleader.Client()


class OncePerTick(ThreadPoolExecutor):
    """Only an executor is told the scheduled time. Each job needs the same id on every replica."""

    def submit_job(self, job: Job, run_times: list[datetime]) -> None:
        if ours := [at for at in run_times if client.once(job.id, at)]:
            super().submit_job(job, ours)


def report() -> None:
    print("sending the report", flush=True)


logging.basicConfig(level=logging.INFO, format="%(message)s")
scheduler = BlockingScheduler(
    executors={"default": OncePerTick()},
    # No other replica takes a tick that this one has claimed, so it must run however late.
    job_defaults={"misfire_grace_time": None},
)
# An interval trigger would count from each replica's own start.
scheduler.add_job(report, "cron", second="*", timezone="Europe/Berlin", id="report")
scheduler.start()
