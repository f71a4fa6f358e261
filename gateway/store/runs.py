"""The run ledger, and the triggers that wait their turn. The WHERE clauses hold a run to its allowed transitions."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import asdict

from cron.job import Pool
from cron.run import Outcome, Run, RunStatus, Trigger
from gateway import events
from gateway.store.tx import Row, Tx, load, marks, to_json, where

_COLUMNS = ", ".join(f'"{name}"' for name in Run.__struct_fields__)
_BRIEF = _COLUMNS.replace('"output"', "NULL AS output")
_REPORTED = "status = 'completed' AND (silent IS NULL OR report IS NOT NULL)"
_OPEN_DELIVERY = "('held', 'pending', 'sending')"
# A partial index is only used when its condition is spelt out.
_INDEXED: dict[str | None, str] = {
    **{status: f"status = '{status}'" for status in ("claimed", "running")},
    **dict.fromkeys(
        ("failed", "unknown", "skipped", "cancelled"), "status IN ('failed', 'unknown', 'skipped', 'cancelled')"
    ),
}


def _many(tx: Tx, rest: str, *values: Any, brief: bool = False) -> list[Run]:
    return [load(Run, row) for row in tx.rows(f"SELECT {_BRIEF if brief else _COLUMNS} FROM runs {rest}", *values)]


def _one(tx: Tx, rest: str, *values: Any) -> Run | None:
    return next(iter(_many(tx, rest, *values)), None)


def add(tx: Tx, run: Run, payload: str | None = None) -> bool:
    """False if that slot has a record, or the run is open and so is another of its job."""
    tx.wake("runs" if run.open else "audit")
    added = tx.insert("runs", {**asdict(run), "payload": payload}, "ON CONFLICT DO NOTHING")
    if added and not run.open:
        tx.announce(events.run_ended, run.status)
    return added


def get(tx: Tx, run_id: str) -> Run | None:
    return _one(tx, "WHERE id = ?", run_id)


def open_run(tx: Tx, job_id: str) -> Run | None:
    return _one(tx, "WHERE job_id = ? AND finished_at IS NULL", job_id)


def latest_report(tx: Tx, job_id: str) -> Run | None:
    """With what it reported as its output."""
    columns = _COLUMNS.replace('"output"', "coalesce(report, output) AS output")
    row = tx.row(f"SELECT {columns} FROM runs WHERE job_id = ? AND {_REPORTED} ORDER BY seq DESC LIMIT 1", job_id)
    return load(Run, row) if row else None


def save_report(tx: Tx, run_id: str, report: str) -> None:
    tx.run("UPDATE runs SET report = ? WHERE id = ?", report, run_id)


def latest_worked(tx: Tx, job_id: str) -> Run | None:
    """The newest run that started and has ended."""
    rest = "WHERE job_id = ? AND started_at IS NOT NULL AND finished_at IS NOT NULL ORDER BY seq DESC LIMIT 1"
    return _one(tx, rest, job_id)


def latest(tx: Tx, job_id: str, *, brief: bool = False) -> Run | None:
    """The newest run; but a slot that was skipped for an overlap gives way to the run that it met."""
    newest = next(iter(listing(tx, job_id=job_id, limit=1, brief=brief)), None)
    if newest is None or newest.status != "skipped":
        return newest
    rest = "WHERE job_id = ? AND status <> 'skipped' ORDER BY seq DESC LIMIT 1"
    met = next(iter(_many(tx, rest, job_id, brief=brief)), None)
    return met if met and (met.finished_at is None or met.finished_at > newest.created_at) else newest


def listing(
    tx: Tx,
    *,
    job_id: str | None = None,
    owner: str | None = None,
    status: RunStatus | None = None,
    limit: int,
    offset: int = 0,
    brief: bool = False,
) -> list[Run]:
    """Newest first. `brief` leaves the output unread."""
    clause, values = where(
        ("job_id = ?", job_id),
        ("job_id IN (SELECT id FROM jobs WHERE owner = ?)", owner),
        ("status = ?", status),
        (_INDEXED.get(status, ""), status if status in _INDEXED else None),
    )
    return _many(tx, f"{clause} ORDER BY seq DESC LIMIT ? OFFSET ?", *values, limit, offset, brief=brief)


def claimed(tx: Tx, pool: Pool, limit: int, only: Sequence[str] = ()) -> list[Run]:
    """Runs that wait to start, oldest first, with their jobs locked. `only` narrows them to those jobs."""
    columns = ", ".join(f'runs."{name}"' for name in Run.__struct_fields__)
    sql = f"""SELECT {columns} FROM runs JOIN jobs ON jobs.id = job_id WHERE {_claimed_in(only)}
              ORDER BY runs.seq LIMIT ? FOR NO KEY UPDATE SKIP LOCKED"""
    return [load(Run, row) for row in tx.rows(sql, pool, *only, limit)]


def any_claimed(tx: Tx, pool: Pool, only: Sequence[str] = ()) -> bool:
    return bool(tx.rows(f"SELECT 1 FROM runs WHERE {_claimed_in(only)} LIMIT 1", pool, *only))


def _claimed_in(only: Sequence[str]) -> str:
    return "status = 'claimed' AND pool = ?" + (f" AND job_id IN ({marks(only)})" if only else "")


def abandoned(tx: Tx) -> list[Run]:
    """Those running at a gateway that is gone."""
    return _many(tx, "WHERE status = 'running' AND gateway NOT IN (SELECT id FROM gateways)")


def still_wanted(tx: Tx, gateway: str) -> set[str]:
    """The runs that this gateway should go on with."""
    return set(tx.column("SELECT id FROM runs WHERE status = 'running' AND gateway = ? AND NOT cancel_asked", gateway))


def hold_running(tx: Tx, run_id: str) -> bool:
    """Whether the run is running. It then is until the transaction ends."""
    return bool(tx.rows("SELECT 1 FROM runs WHERE id = ? AND status = 'running' FOR NO KEY UPDATE", run_id))


def count_open(tx: Tx) -> dict[str, int]:
    rows = tx.rows("SELECT status, count(*) AS n FROM runs WHERE finished_at IS NULL GROUP BY status")
    return {"claimed": 0, "running": 0} | {row["status"]: row["n"] for row in rows}


def start(tx: Tx, run_id: str, gateway: str, late: bool) -> str | None:
    """Gives the run's payload."""
    sql = """UPDATE runs SET status = 'running', gateway = ?, started_at = ?, late = ?
             WHERE id = ? AND status = 'claimed' RETURNING payload"""
    [payload] = tx.column(sql, gateway, tx.now, late, run_id)
    return None if payload is None else str(payload)


def end(tx: Tx, run: Run, outcome: Outcome, transcript: Any = None) -> bool:
    """False if the run is no longer as the caller saw it: somebody else has started or ended it."""
    tx.wake("audit")
    sql = """UPDATE runs SET status = ?, finished_at = ?, silent = ?, output = ?, error = ?, prompt = ?, transcript = ?,
                             payload = NULL
             WHERE id = ? AND status = ? AND coalesce(gateway, '') = ? AND finished_at IS NULL"""
    ending = (outcome.status, tx.now, outcome.silent, outcome.output, outcome.error, outcome.prompt)
    if ended := tx.run(sql, *ending, to_json(transcript or None), run.id, run.status, run.gateway or ""):
        tx.announce(events.run_ended, outcome.status)
    return bool(ended)


def ask_cancel(tx: Tx, run_id: str) -> None:
    tx.run("UPDATE runs SET cancel_asked = TRUE WHERE id = ?", run_id)
    tx.wake("runs")


def add_usage(tx: Tx, run_id: str, model: str, input_tokens: int, output_tokens: int, cost: float | None) -> None:
    """One unknown price makes the run's cost unknown."""
    sql = """UPDATE runs SET cost_usd = CASE WHEN model IS NULL THEN 0 ELSE cost_usd END + ?, model = ?,
                             input_tokens = input_tokens + ?, output_tokens = output_tokens + ? WHERE id = ?"""
    tx.run(sql, cost, model, input_tokens, output_tokens, run_id)


def details(tx: Tx, run_id: str) -> tuple[str | None, list[dict[str, Any]]]:
    """What the model was asked, and its tool calls."""
    row = tx.row("SELECT prompt, transcript FROM runs WHERE id = ?", run_id) or {}
    return row.get("prompt"), msgspec.json.decode(row.get("transcript") or "[]")


def unaudited(tx: Tx, limit: int, offset: int = 0) -> list[Run]:
    return _many(tx, "WHERE finished_at IS NOT NULL AND NOT audited ORDER BY seq LIMIT ? OFFSET ?", limit, offset)


def is_audited(tx: Tx, run_id: str) -> bool:
    return bool(tx.value("SELECT audited FROM runs WHERE id = ?", run_id))


def mark_audited(tx: Tx, run_ids: list[str]) -> None:
    tx.run(f"UPDATE runs SET audited = TRUE WHERE id IN ({marks(run_ids)})", *run_ids)


def prune(tx: Tx, job_id: str, keep: int) -> list[Run]:
    """Drops a job's oldest runs, but not its latest report, nor a run whose messages are open or yet to be reported."""
    nth = "SELECT seq FROM runs WHERE job_id = ? {} ORDER BY seq DESC LIMIT 1 OFFSET ?"
    edge = tx.value(nth.format(""), job_id, keep)
    if edge is None:
        return []
    # Skips do not count against the others, or a run that hung would be pushed out by those that it caused.
    worked_edge = tx.value(nth.format("AND status <> 'skipped'"), job_id, keep) or 0
    rest = f"""WHERE job_id = ? AND seq <= ? AND (status = 'skipped' OR seq <= ?) AND audited
               AND seq <> coalesce((SELECT max(seq) FROM runs WHERE job_id = ? AND {_REPORTED}), 0)
               AND NOT EXISTS (SELECT 1 FROM deliveries WHERE run_id = runs.id
                               AND (status IN {_OPEN_DELIVERY} OR report_at IS NOT NULL)) LIMIT 500"""
    old = _many(tx, rest, job_id, edge, worked_edge, job_id, brief=True)
    if ids := [run.id for run in old]:
        # A keyed or lost message outlives its run: the key must still be known, and the message can be retried.
        spared = "send_key IS NOT NULL OR status IN ('failed', 'unconfirmed')"
        tx.run(f"DELETE FROM deliveries WHERE run_id IN ({marks(ids)}) AND NOT ({spared})", *ids)
        tx.run(f"DELETE FROM runs WHERE id IN ({marks(ids)})", *ids)
    return old


def queue_trigger(tx: Tx, run_id: str, job_id: str, kind: Trigger, payload: str) -> None:
    tx.insert("triggers", {"run_id": run_id, "job_id": job_id, "kind": kind, "payload": payload})


def count_triggers(tx: Tx, job_id: str) -> int:
    return int(tx.value("SELECT count(*) FROM triggers WHERE job_id = ?", job_id))


def take_trigger(tx: Tx, job_id: str) -> Row | None:
    row = tx.row("SELECT * FROM triggers WHERE job_id = ? ORDER BY seq LIMIT 1", job_id)
    if row:
        tx.run("DELETE FROM triggers WHERE seq = ?", row["seq"])
    return row
