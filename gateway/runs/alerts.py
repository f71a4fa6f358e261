"""Telling people that a job fails, once for each cause, and that it works again."""

import shlex

from msgspec.structs import replace

from adapters.contract import Button, Target
from cron import clock
from cron.incidents import cause_of, note_failure
from cron.job import Job
from cron.run import Outcome
from gateway.access import role_of
from gateway.delivery.compose import Draft
from gateway.delivery.directory import Directory
from gateway.delivery.outbox import Letterhead, enqueue
from gateway.home import Home
from gateway.store import incidents
from gateway.store.tx import Tx


def alert_route(tx: Tx, home: Home, job: Job) -> list[Target]:
    """`--failure-deliver`, else the job's chats, else the operator: nobody watches a folder."""
    directory = Directory(tx, home, job.origin)
    if job.failure_deliver:
        return directory.resolve(job.failure_deliver)
    places = [target for target in directory.resolve(job.deliver) if target.chat]
    chats = [target for target in places if target.platform != "local"]
    if not chats and job.origin and role_of(tx, home, job.owner) != "admin":
        return directory.resolve([job.origin])  # a member's words reach no chat but their own
    return chats or list(dict.fromkeys([*places, *directory.operator_route()]))


def alert(tx: Tx, home: Home, job: Job, run_id: str | None, draft: Draft, route: list[Target] | None = None) -> None:
    head = Letterhead(zone=job.timezone, job_id=job.id, run_id=run_id, owner=job.owner)
    for target in alert_route(tx, home, job) if route is None else route:
        enqueue(tx, home, head, target, draft, "alert")


def handle_of(job: Job) -> str:
    """How to name the job in a command."""
    return job.name if shlex.quote(job.name) == job.name and not job.name.startswith("-") else job.id


def note_trouble(tx: Tx, home: Home, job: Job, run_id: str, outcome: Outcome) -> None:
    error = outcome.error or ""
    cause = cause_of(error)
    known = next((each for each in incidents.unresolved(tx, job.id) if each.cause == cause), None)
    incident, tell = note_failure(known, job.id, error, tx.now)
    incidents.save(tx, incident)
    if not tell:
        return
    if known:
        what = f"is still failing: {incident.count} runs since {clock.local(incident.first_at, job.timezone)}"
    else:
        what = "failed" if outcome.status == "failed" else "was cut off"
    pause = (
        Button("Resume", f"cron resume {job.id}") if job.state == "paused" else Button("Pause", f"cron pause {job.id}")
    )
    buttons = (
        Button("Run now", f"cron run {job.id}"),
        pause,
        Button("Acknowledge", f"cron incidents ack {incident.id}"),
    )
    text = f"⚠️ {job.name} {what}\n{error}\nNext: tickpost cron why {handle_of(job)}"
    alert(tx, home, job, run_id, Draft(text, buttons=(buttons,)))


def note_recovery(tx: Tx, home: Home, job: Job, run_id: str) -> None:
    found = incidents.unresolved(tx, job.id)
    for incident in found:
        incidents.save(tx, replace(incident, state="resolved", resolved_at=tx.now))
    if count := sum(incident.count for incident in found):
        runs = "one failed run" if count == 1 else f"{count} failed runs"
        alert(tx, home, job, run_id, Draft(f"✅ {job.name} works again, after {runs}."))
