"""Runs that something other than the clock asks for. One that comes while its job runs waits its turn."""

from cron.errors import Problem
from cron.ids import long_id
from cron.job import Job
from cron.run import Run, Trigger
from gateway.store import runs
from gateway.store.tx import Tx

MAX_WAITING = 100


class TooManyWaiting(Problem):
    pass


def trigger(tx: Tx, job: Job, kind: Trigger, payload: str) -> str:
    """Gives the id that the run has, or will have. The caller has locked the job."""
    run_id = long_id()
    if runs.open_run(tx, job.id) is None:
        _claim(tx, job, run_id, kind, payload)
    elif runs.count_triggers(tx, job.id) < MAX_WAITING:
        runs.queue_trigger(tx, run_id, job.id, kind, payload)
    else:
        raise TooManyWaiting(f"{MAX_WAITING} triggers already wait for this job, which is the limit.")
    return run_id


def promote(tx: Tx, job: Job) -> None:
    """After a run has ended, the next waiting trigger takes its place."""
    if waiting := runs.take_trigger(tx, job.id):
        _claim(tx, job, waiting["run_id"], waiting["kind"], waiting["payload"])


def _claim(tx: Tx, job: Job, run_id: str, kind: Trigger, payload: str) -> None:
    runs.add(tx, Run(id=run_id, job_id=job.id, trigger=kind, pool=job.pool, created_at=tx.now), payload)
