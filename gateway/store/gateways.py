"""The processes that hold work, their leases, and the duties that only one may have."""

import math
from datetime import datetime

from msgspec import Struct
from msgspec.structs import asdict

from gateway.store.tx import Tx, load, to_json


class ListenerHealth(Struct, frozen=True):
    last_success_at: datetime | None = None
    error: str | None = None


class Gateway(Struct, frozen=True, kw_only=True):
    id: str
    resident: bool  # False for a command that does the work itself, and exits
    host: str
    pid: int
    version: str
    started_at: datetime
    last_tick_at: datetime | None = None
    lease_until: float = 0
    platforms: list[str] = []
    listeners: dict[str, ListenerHealth] = {}


def renew(tx: Tx, gateway: Gateway, lease: float) -> None:
    row = asdict(gateway) | {
        "lease_until": tx.connection.lease_clock() + lease,
        "platforms": to_json(gateway.platforms),
        "listeners": to_json(gateway.listeners),
    }
    updates = ", ".join(f"{name} = excluded.{name}" for name in ("last_tick_at", "lease_until", "listeners"))
    tx.insert("gateways", row, f"ON CONFLICT (id) DO UPDATE SET {updates}")


def listing(tx: Tx) -> list[Gateway]:
    rows = tx.rows("SELECT * FROM gateways ORDER BY started_at")
    return [load(Gateway, row, ("platforms", "listeners")) for row in rows]


def living(tx: Tx) -> list[Gateway]:
    """The resident gateways that are up."""
    return [each for each in listing(tx) if each.resident and tx.connection.is_alive(each.id, each.lease_until, 0)]


def lease_left(tx: Tx, gateway_id: str) -> float | None:
    """In seconds, or None for a gateway that has been found dead. On SQLite a file lock stands in, and never lapses."""
    if not tx.connection.shared:
        return math.inf
    until = tx.value("SELECT lease_until FROM gateways WHERE id = ?", gateway_id)
    return None if until is None else float(until) - tx.connection.lease_clock()


def may_claim(tx: Tx, gateway_id: str) -> bool:
    """A gateway whose lease has lapsed takes no new work until it has renewed it."""
    return (lease_left(tx, gateway_id) or 0) > 0


def remove_dead(tx: Tx, grace: float) -> list[Gateway]:
    dead = [each for each in listing(tx) if not tx.connection.is_alive(each.id, each.lease_until, grace)]
    # The lease is compared again, in case its holder renewed it since the read.
    return [
        each
        for each in dead
        if tx.run("DELETE FROM gateways WHERE id = ? AND lease_until = ?", each.id, each.lease_until)
    ]


def remove(tx: Tx, gateway_id: str) -> None:
    tx.run("DELETE FROM gateways WHERE id = ?", gateway_id)


def take_duty(tx: Tx, name: str, gateway_id: str) -> bool:
    """Whether this gateway has the duty now. It passes on when its holder stops or is found dead."""
    if holder := tx.value("SELECT gateway FROM duties WHERE name = ?", name):
        return bool(holder == gateway_id)
    # Locked, or being found dead just now would break the foreign key.
    if not tx.rows("SELECT 1 FROM gateways WHERE id = ? FOR NO KEY UPDATE", gateway_id):
        return False
    return tx.insert("duties", {"name": name, "gateway": gateway_id}, "ON CONFLICT DO NOTHING")


def give_up_duties(tx: Tx, gateway_id: str) -> None:
    tx.run("DELETE FROM duties WHERE gateway = ?", gateway_id)
