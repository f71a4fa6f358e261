"""The outbox: deliveries, their attempts, and copies of their files."""

from datetime import datetime
from typing import Any, Literal

from msgspec import DecodeError, Struct
from msgspec.structs import asdict

from adapters.contract import Message, Part, Private
from cron.job import OnUncertain
from gateway import events
from gateway.store.tx import Row, Tx, instant, load, marks, to_json, where

Source = Literal["final", "send_message", "alert", "reply", "cli"]
Status = Literal["held", "pending", "sending", "delivered", "duplicate", "merged", "failed", "unconfirmed", "cancelled"]
AttemptKind = Literal["send", "check"]

OPEN = ("held", "pending", "sending")
LOST = ("failed", "unconfirmed")


class Delivery(Struct, frozen=True, kw_only=True):
    id: str
    source: Source
    status: Status
    target: str
    lane: str
    message: Message
    zone: str
    on_uncertain: OnUncertain
    created_at: datetime
    expires_at: datetime
    run_id: str | None = None
    job_id: str | None = None
    scope: str | None = None  # the run or chat turn within which duplicates are removed
    owner: str | None = None
    send_key: str | None = None
    private: Private | None = None
    report_failure: bool = True  # False for a notice of failed deliveries, which would otherwise loop
    place: int | None = None  # in its lane
    finished_at: datetime | None = None
    gateway: str | None = None
    claim: str | None = None  # the token that every write of the sender checks
    parts: list[Part] | None = None  # rendered at the first attempt
    part: int = 0  # the cursor
    attempts: int = 0
    failures: int = 0  # in a row, which sets the backoff
    resends: int = 0  # of the current part, each marked as a possible repeat
    doubt_since: datetime | None = None  # the start of an attempt that may have arrived
    maybe_repeated: bool = False
    message_ids: list[str] = []
    carried_by: str | None = None  # the delivery that holds a duplicate's or merged message's text
    report_at: datetime | None = None  # when the operator is to hear of its failure
    error: str | None = None
    left_out: str | None = None  # files that did not go, and why


class Attempt(Struct, frozen=True, kw_only=True):
    kind: AttemptKind
    part: int
    started_at: datetime
    finished_at: datetime | None
    outcome: str | None
    detail: str | None
    message_id: str | None


_JSON = ("message", "private", "parts", "message_ids")
_STATE = (
    *(
        "status",
        "target",
        "lane",
        "place",
        "created_at",
        "expires_at",
        "finished_at",
        "gateway",
        "claim",
        "part",
        "attempts",
    ),
    *("failures", "resends", "doubt_since", "maybe_repeated", "carried_by", "report_at", "error", "left_out"),
)
_SAVE = f"UPDATE deliveries SET {' = ?, '.join(_STATE)} = ?, message_ids = ? WHERE id = ?"
_UNRENDERED = ", ".join("NULL AS parts" if name == "parts" else name for name in Delivery.__struct_fields__)


def _many(tx: Tx, rest: str, *values: Any, columns: str = "*") -> list[Delivery]:
    return [_load(row) for row in tx.rows(f"SELECT {columns} FROM deliveries {rest}", *values)]


def _load(row: Row) -> Delivery:
    """A damaged one reads as having nothing to send, so it fails by itself and holds up no other."""
    try:
        return load(Delivery, dict(row), _JSON)
    except DecodeError as error:
        blank: Row = {"message": {"text": ""}, "private": None, "parts": [], "message_ids": []}
        return load(Delivery, row | blank | {"error": f"Its record is damaged ({error})."})


def add(tx: Tx, delivery: Delivery) -> None:
    tx.insert("deliveries", asdict(delivery) | {name: to_json(getattr(delivery, name)) for name in _JSON})
    _announce_end(tx, delivery)


def save(tx: Tx, delivery: Delivery) -> None:
    """Stores everything that changes but the words, which `save_content` does."""
    tx.run(_SAVE, *(getattr(delivery, name) for name in _STATE), to_json(delivery.message_ids), delivery.id)
    _announce_end(tx, delivery)


def _announce_end(tx: Tx, delivery: Delivery) -> None:
    if delivery.finished_at:
        tx.announce(events.delivery_ended, delivery.target.partition(":")[0], delivery.status)


def save_content(tx: Tx, delivery: Delivery) -> None:
    content = to_json(delivery.message), to_json(delivery.parts)
    tx.run("UPDATE deliveries SET message = ?, parts = ? WHERE id = ?", *content, delivery.id)


def get(tx: Tx, delivery_id: str, *, lock: bool = False) -> Delivery | None:
    return next(iter(_many(tx, "WHERE id = ?" + (" FOR NO KEY UPDATE" if lock else ""), delivery_id)), None)


def holds(tx: Tx, delivery_id: str, claim: str | None) -> bool:
    """Whether the claim still stands. It then does until the transaction ends."""
    return bool(tx.rows("SELECT 1 FROM deliveries WHERE id = ? AND claim = ? FOR NO KEY UPDATE", delivery_id, claim))


def head_id(tx: Tx, lane: str) -> str | None:
    sql = "SELECT id FROM deliveries WHERE lane = ? AND status = 'pending' ORDER BY place LIMIT 1"
    return next(iter(tx.column(sql, lane)), None)


def queued_in(tx: Tx, lane: str) -> list[Delivery]:
    return _many(tx, "WHERE lane = ? AND status = 'pending' ORDER BY place FOR NO KEY UPDATE", lane)


def of_scope(tx: Tx, scope: str) -> list[Delivery]:
    return _many(tx, "WHERE scope = ? ORDER BY seq", scope, columns=_UNRENDERED)


def held_in(tx: Tx, scope: str) -> list[Delivery]:
    return _many(tx, "WHERE scope = ? AND status = 'held' ORDER BY seq FOR NO KEY UPDATE", scope)


def of_key(tx: Tx, key: str) -> list[Delivery]:
    return _many(tx, "WHERE send_key = ? ORDER BY seq", key, columns=_UNRENDERED)


def of_runs(tx: Tx, run_ids: list[str]) -> list[Delivery]:
    chunks = (run_ids[start : start + 500] for start in range(0, len(run_ids), 500))
    rest = "WHERE run_id IN ({}) ORDER BY seq"
    return [each for ids in chunks for each in _many(tx, rest.format(marks(ids)), *ids, columns=_UNRENDERED)]


def latest_run_with_messages(tx: Tx, job_id: str) -> str | None:
    sql = "SELECT run_id FROM deliveries WHERE job_id = ? AND source <> 'alert' ORDER BY seq DESC LIMIT 1"
    return next(iter(tx.column(sql, job_id)), None)


def with_message_id(tx: Tx, lane: str, message_id: str) -> Delivery | None:
    """The delivery that put that message in that chat."""
    rest = "WHERE lane = ? AND id IN (SELECT delivery_id FROM attempts WHERE message_id = ?)"
    return next(iter(_many(tx, rest, lane, message_id, columns=_UNRENDERED)), None)


def listing(
    tx: Tx,
    *,
    job_id: str | None = None,
    owner: str | None = None,
    status: Status | None = None,
    target: str | None = None,
    lost: bool = False,
    replies: bool = True,
    limit: int,
    offset: int = 0,
) -> list[Delivery]:
    """Newest first. `target` also matches what lies within it: a platform's chats, a chat's threads.

    Without `replies`, the bot's answers in chat are listed only if they were lost.
    """
    clause, values = where(
        ("job_id = ?", job_id),
        ("owner = ?", owner),
        ("status = ?", status),
        # A partial index is only used when its condition is spelt out.
        ("status IN ('failed', 'unconfirmed')", lost or status in LOST or None),
        ("source <> 'reply' OR status IN ('failed', 'unconfirmed')", not replies or None),
        ("substr(target || ':', 1, length(?)) = ?", target and f"{target}:"),
    )
    return _many(tx, f"{clause} ORDER BY seq DESC LIMIT ? OFFSET ?", *values, limit, offset, columns=_UNRENDERED)


def abandoned(tx: Tx) -> list[Delivery]:
    """Those in flight at a gateway that is gone."""
    return _many(
        tx, "WHERE status = 'sending' AND gateway NOT IN (SELECT id FROM gateways) FOR NO KEY UPDATE SKIP LOCKED"
    )


def expired(tx: Tx, limit: int) -> list[Delivery]:
    rest = "WHERE status = 'pending' AND expires_at <= ? LIMIT ? FOR NO KEY UPDATE SKIP LOCKED"
    return _many(tx, rest, tx.now, limit, columns=_UNRENDERED)


def next_expiry(tx: Tx) -> datetime | None:
    return instant(tx.value("SELECT min(expires_at) FROM deliveries WHERE status = 'pending'"))


def next_report(tx: Tx) -> datetime | None:
    return instant(tx.value("SELECT min(report_at) FROM deliveries WHERE report_at IS NOT NULL"))


def take_unreported(tx: Tx, until: datetime) -> list[Delivery]:
    """The failures to tell of, now marked as told."""
    rest = "WHERE report_at <= ? ORDER BY report_at FOR NO KEY UPDATE SKIP LOCKED"
    found = _many(tx, rest, until, columns=_UNRENDERED)
    for delivery in found:
        tx.run("UPDATE deliveries SET report_at = NULL WHERE id = ?", delivery.id)
    return found


def backlog(tx: Tx) -> tuple[int, datetime | None]:
    """How many wait or are in flight, and when the oldest was written."""
    rows = [
        tx.rows(f"SELECT count(*) AS n, min(created_at) AS oldest FROM deliveries WHERE status = '{status}'")[0]
        for status in ("pending", "sending")
    ]
    return sum(row["n"] for row in rows), instant(min((row["oldest"] for row in rows if row["n"]), default=None))


def count_lost(tx: Tx, since: datetime) -> int:
    sql = "SELECT count(*) FROM deliveries WHERE status IN ('failed', 'unconfirmed') AND finished_at > ?"
    return int(tx.value(sql, since))


def prune(tx: Tx, before: datetime, keyed_before: datetime) -> None:
    """Drops old deliveries that belong to no run. The others go with their runs."""
    sql = """DELETE FROM deliveries WHERE run_id IS NULL AND report_at IS NULL
             AND finished_at < CASE WHEN send_key IS NULL THEN ? ELSE ? END"""
    tx.run(sql, before, keyed_before)


def begin_attempt(tx: Tx, delivery: Delivery, kind: AttemptKind) -> None:
    tx.insert("attempts", {"delivery_id": delivery.id, "kind": kind, "part": delivery.part, "started_at": tx.now})


def end_attempt(tx: Tx, delivery: Delivery, outcome: str, detail: str | None, message_id: str | None = None) -> None:
    sql = """UPDATE attempts SET finished_at = ?, outcome = ?, detail = ?, message_id = ?
             WHERE delivery_id = ? AND outcome IS NULL RETURNING kind"""
    for kind in tx.column(sql, tx.now, outcome, detail, message_id, delivery.id):
        tx.announce(events.attempt_ended, delivery.target.partition(":")[0], kind, outcome)


def attempts_of(tx: Tx, delivery_id: str) -> list[Attempt]:
    rows = tx.rows("SELECT * FROM attempts WHERE delivery_id = ? ORDER BY seq", delivery_id)
    return [load(Attempt, row) for row in rows]


def attach(tx: Tx, delivery_id: str, name: str, data: bytes) -> None:
    tx.insert("attachments", {"delivery_id": delivery_id, "name": name, "data": data})


def file_names(tx: Tx, delivery_id: str) -> list[str]:
    return tx.column("SELECT name FROM attachments WHERE delivery_id = ? ORDER BY seq", delivery_id)


def file_data(tx: Tx, delivery_id: str, name: str) -> bytes:
    return bytes(tx.value("SELECT data FROM attachments WHERE delivery_id = ? AND name = ?", delivery_id, name))


def drop_files(tx: Tx, delivery_id: str) -> None:
    tx.run("DELETE FROM attachments WHERE delivery_id = ?", delivery_id)
