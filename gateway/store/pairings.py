"""Pairing codes that wait for approval."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import asdict

from gateway.store.tx import Tx, load


class Pairing(Struct, frozen=True):
    person: str  # PLATFORM:USER
    platform: str
    name: str
    code: str
    expires_at: datetime


def pending(tx: Tx) -> list[Pairing]:
    rows = tx.rows("SELECT * FROM pairings WHERE expires_at > ? ORDER BY expires_at", tx.now)
    return [load(Pairing, row) for row in rows]


def save(tx: Tx, pairing: Pairing) -> None:
    remove(tx, pairing.person)
    tx.insert("pairings", asdict(pairing))


def remove(tx: Tx, person: str) -> bool:
    return bool(tx.run("DELETE FROM pairings WHERE person = ?", person))


def prune(tx: Tx) -> None:
    tx.run("DELETE FROM pairings WHERE expires_at <= ?", tx.now)
