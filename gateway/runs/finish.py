"""The commit that ends a run: its status and output, the job's state, and every message that follows from it."""

from collections.abc import Sequence
from itertools import compress

from msgspec.structs import replace

from cron.ids import long_id
from cron.job import Job
from cron.run import Outcome, Run
from gateway.agent.contract import ToolCall
from gateway.delivery.compose import Draft
from gateway.delivery.dedupe import worth_sending
from gateway.delivery.outlet import conclude
from gateway.home import Home
from gateway.runs import alerts, triggers
from gateway.runs.authors import author_of, letterhead
from gateway.store import jobs, runs
from gateway.store.tx import StoreError, Tx


def finish(
    tx: Tx, home: Home, run: Run, outcome: Outcome, report: Draft | None = None, transcript: Sequence[ToolCall] = ()
) -> bool:
    """False if the run has been ended by somebody else, or its job removed. Nothing is then written."""
    job = jobs.get(tx, run.job_id, lock=True)
    if job is None or not runs.end(tx, run, outcome, transcript):
        return False
    held = release_held(tx, home, job, run, report) if run.status == "running" else []
    reported = outcome.report
    if outcome.status == "completed":
        if held:
            texts = [*held, reported or ""]
            reported = "\n\n".join(compress(texts, worth_sending(texts)))
            runs.save_report(tx, run.id, reported)
        fingerprint = (outcome.fingerprint or job.fingerprint) if job.only_on_change else None
        # The start, so that a script that asks for everything since then misses nothing.
        jobs.save(tx, replace(job, last_success_at=run.started_at, fingerprint=fingerprint))
        alerts.note_recovery(tx, home, job, run.id)
    elif outcome.status in ("failed", "unknown"):
        alerts.note_trouble(tx, home, job, run.id, outcome)
    if reported:
        _run_followers(tx, job, reported)
    triggers.promote(tx, job)
    return True


def finish_anyhow(
    tx: Tx, home: Home, run: Run, outcome: Outcome, report: Draft | None = None, transcript: Sequence[ToolCall] = ()
) -> bool:
    """If what follows from a run cannot be done, the run still ends, or its job would never run again."""
    try:
        with tx.savepoint():
            return finish(tx, home, run, outcome, report, transcript)
    except StoreError:
        raise
    except Exception as error:
        cause = home.secrets.redact(f"Its messages could not be queued: {error}")
        status = "failed" if outcome.status == "completed" else outcome.status
        failure = replace(outcome, status=status, silent=None, error="\n".join(filter(None, [outcome.error, cause])))
        return runs.end(tx, run, failure, transcript)


def release_held(tx: Tx, home: Home, job: Job, run: Run, report: Draft | None = None) -> list[str]:
    return conclude(tx, home, author_of(home, job, letterhead(job, run.id), admin=False), report)


def _run_followers(tx: Tx, job: Job, report: str) -> None:
    for reader in jobs.readers(tx, job.id):
        follower = jobs.get(tx, reader.id, lock=True) if reader.after == job.id else None
        if follower is None or follower.state != "scheduled":
            continue
        try:
            triggers.trigger(tx, follower, "after", report)
        except triggers.TooManyWaiting as full:
            run = Run(id=long_id(), job_id=follower.id, trigger="after", pool=follower.pool, created_at=tx.now)
            runs.add(tx, replace(run, status="skipped", finished_at=tx.now, error=str(full)))
