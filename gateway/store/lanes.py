"""Whose turn it is: one lane for each chat, and each platform's pace and pause. Times here are plain seconds."""

from msgspec import Struct

from gateway.store.tx import Tx, load


class Lane(Struct, frozen=True):
    name: str
    paced_until: float
    earliest: float
    not_before: float


class Platform(Struct, frozen=True):
    name: str
    paced_until: float = 0
    paused_until: float = 0
    error: str | None = None  # why its credentials were refused


def join(tx: Tx, name: str, platform: str) -> int:
    """The next place in the lane. The row's lock makes places follow the order of commits."""
    sql = """INSERT INTO lanes VALUES (?, ?, 'waiting', 1, 0, ?, ?)
             ON CONFLICT (name) DO UPDATE SET queued = lanes.queued + 1,
                 state = CASE WHEN lanes.state = 'idle' THEN 'waiting' ELSE lanes.state END,
                 earliest = CASE WHEN lanes.state = 'idle' AND lanes.earliest < excluded.earliest
                                 THEN excluded.earliest ELSE lanes.earliest END,
                 not_before = CASE WHEN lanes.state <> 'idle' THEN lanes.not_before
                                   WHEN lanes.earliest < excluded.earliest THEN excluded.earliest
                                   ELSE lanes.earliest END
             RETURNING queued"""
    tx.wake("outbox")
    return int(tx.value(sql, name, platform, tx.now, tx.now))


def ready(tx: Tx, platform: str, limit: int) -> list[str]:
    """The lanes whose turn has come, longest waiting first."""
    sql = """SELECT name FROM lanes WHERE platform = ? AND state = 'waiting' AND not_before <= ?
             ORDER BY not_before LIMIT ? FOR UPDATE SKIP LOCKED"""
    return tx.column(sql, platform, tx.now, limit)


def next_turn(tx: Tx, platform: str) -> float | None:
    turn = tx.value("SELECT min(not_before) FROM lanes WHERE platform = ? AND state = 'waiting'", platform)
    return None if turn is None else float(turn)


def get(tx: Tx, name: str, *, lock: bool = False) -> Lane | None:
    row = tx.row("SELECT * FROM lanes WHERE name = ?" + (" FOR UPDATE" if lock else ""), name)
    return load(Lane, row) if row else None


def set_state(tx: Tx, name: str, state: str) -> None:
    tx.run("UPDATE lanes SET state = ? WHERE name = ?", state, name)


def release(tx: Tx, lane: Lane) -> None:
    """Frees a lane that the caller has locked."""
    sql = """UPDATE lanes SET paced_until = ?, earliest = ?, not_before = ?,
                 state = CASE WHEN EXISTS (SELECT 1 FROM deliveries WHERE lane = ? AND status = 'pending')
                              THEN 'waiting' ELSE 'idle' END
             WHERE name = ?"""
    tx.run(sql, lane.paced_until, lane.earliest, lane.not_before, lane.name, lane.name)
    tx.wake("outbox")


def end_backoff(tx: Tx, name: str) -> None:
    tx.run("UPDATE lanes SET not_before = earliest WHERE name = ?", name)
    tx.wake("outbox")


def end_backoffs(tx: Tx, platform: str) -> None:
    sql = """UPDATE lanes SET not_before = earliest WHERE name IN
             (SELECT name FROM lanes WHERE platform = ? AND not_before > earliest FOR UPDATE SKIP LOCKED)"""
    tx.run(sql, platform)


def shift(tx: Tx, seconds: float) -> None:
    """Moves every wait along with a clock that was stepped."""
    tx.run(
        "UPDATE lanes SET paced_until = paced_until + ?, earliest = earliest + ?, not_before = not_before + ?",
        *[seconds] * 3,
    )
    tx.run("UPDATE platforms SET paced_until = paced_until + ?, paused_until = paused_until + ?", seconds, seconds)
    tx.wake("outbox")


def prune(tx: Tx) -> None:
    tx.run("DELETE FROM lanes WHERE state = 'idle' AND earliest < ?", tx.now.timestamp() - 3600)


def platform(tx: Tx, name: str, *, lock: bool = False) -> Platform:
    row = tx.row("SELECT * FROM platforms WHERE name = ?" + (" FOR UPDATE" if lock else ""), name)
    return load(Platform, row) if row else Platform(name)


def take_platform(tx: Tx, name: str) -> Platform | None:
    """Locked, or None while another gateway has it."""
    row = tx.row("SELECT * FROM platforms WHERE name = ? FOR UPDATE SKIP LOCKED", name)
    return load(Platform, row) if row else None


def open_platform(tx: Tx, name: str) -> None:
    """A gateway that starts may have new credentials, so they are tried at once."""
    tx.run("INSERT INTO platforms (name) VALUES (?) ON CONFLICT (name) DO UPDATE SET paused_until = 0", name)


def pace_platform(tx: Tx, name: str, paced_until: float) -> None:
    tx.run("UPDATE platforms SET paced_until = ? WHERE name = ?", paced_until, name)


def pause_platform(tx: Tx, name: str, until: float, error: str) -> None:
    tx.run("UPDATE platforms SET paused_until = ?, error = ? WHERE name = ?", until, error, name)


def resume_platform(tx: Tx, name: str) -> bool:
    """Whether it had been paused."""
    return bool(
        tx.run("UPDATE platforms SET paused_until = 0, error = NULL WHERE name = ? AND error IS NOT NULL", name)
    )
