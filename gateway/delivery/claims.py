"""The commit before a call: whose turn it is, and the attempt put on record."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec.structs import replace

from adapters.contract import Part, Post, Sender
from cron import clock
from cron.ids import long_id
from gateway.delivery import pacing, policy
from gateway.delivery.compose import free_name
from gateway.delivery.outbox import lost
from gateway.delivery.targets import parse_target
from gateway.home import Home
from gateway.store import deliveries, lanes
from gateway.store.deliveries import Delivery
from gateway.store.tx import StoreError, Tx

LATE_AFTER = timedelta(minutes=5)
PROBE_EVERY = 60.0  # how often a platform that refused its credentials is tried again


@dataclass(frozen=True)
class Claim:
    """One call to make: a check if the delivery is in doubt, else a send."""

    delivery: Delivery
    post: Post
    began: datetime


def claim_turns(
    tx: Tx, home: Home, gateway: str, platform: str, sender: Sender, room: int
) -> tuple[list[Claim], float | None]:
    """Up to `room` claims, and when to look again (None: when something changes)."""
    now, rate = tx.now.timestamp(), sender.overall_rate if home.settings.delivery.pacing else None
    state = lanes.take_platform(tx, platform) if rate else lanes.platform(tx, platform)
    if state is None:
        return [], now
    if state.paused_until > now:
        return [], state.paused_until
    room = 1 if state.error else room

    claims, paced_until = [], state.paced_until
    for lane in lanes.ready(tx, platform, min(room, rate.burst) if rate else room):
        if rate and pacing.next_post(paced_until, rate) > now:
            break
        if claim := _claim_head(tx, home, gateway, lane, sender):
            claims.append(claim)
            paced_until = pacing.charge(paced_until, rate, now) if rate else paced_until
    if claims and state.error:
        lanes.pause_platform(tx, platform, now + PROBE_EVERY, state.error)
    if paced_until != state.paced_until:
        lanes.pace_platform(tx, platform, paced_until)
    turn = lanes.next_turn(tx, platform) if len(claims) < room else None
    return claims, max(turn, pacing.next_post(paced_until, rate)) if turn and rate else turn


def _claim_head(tx: Tx, home: Home, gateway: str, lane: str, sender: Sender) -> Claim | None:
    head = deliveries.head_id(tx, lane)
    if head is None:
        lanes.set_state(tx, lane, "idle")
        return None
    delivery = deliveries.get(tx, head, lock=True)
    if delivery is None or delivery.status != "pending":
        return None
    if delivery.expires_at <= tx.now:
        deliveries.save(tx, lost(tx, policy.expire(delivery)))
        return None
    if delivery.parts is None:
        try:
            delivery = _render(tx, home, delivery, sender)
        except StoreError:
            raise
        except Exception as error:
            delivery = replace(delivery, error=home.secrets.redact(f"It could not be rendered: {error!r}"))
    if not delivery.parts:
        cause = delivery.error or delivery.left_out or "It holds nothing that the platform can show."
        deliveries.save(tx, lost(tx, replace(delivery, status="failed", error=cause, left_out=None)))
        return None
    lanes.set_state(tx, lane, "busy")
    return begin(tx, replace(delivery, status="sending", gateway=gateway, claim=long_id()))


def _render(tx: Tx, home: Home, delivery: Delivery, sender: Sender) -> Delivery:
    # Masked again here: the command that queued it may not have known the gateway's secrets.
    message = replace(delivery.message, text=home.secrets.redact(delivery.message.text))
    labelled = home.settings.delivery.show_job_name or delivery.target.startswith("webhook:")
    rendered = sender.render(message if labelled else replace(message, label=None))
    names = deliveries.file_names(tx, delivery.id)
    if rendered.abridged and not delivery.private:
        whole = free_name(f"{policy.WHOLE_TEXT}.{'md' if message.markdown else 'txt'}", names)
        deliveries.attach(tx, delivery.id, whole, message.text.encode())
        names.insert(0, whole)
    delivery = replace(delivery, message=message, parts=[*rendered.parts, *(Part(file=name) for name in names)])
    deliveries.save_content(tx, delivery)
    return delivery


def begin(tx: Tx, delivery: Delivery) -> Claim:
    """Records the attempt, so that a crash from here on is known to be uncertain."""
    assert delivery.parts
    checking, part = delivery.doubt_since is not None, delivery.parts[delivery.part]
    delivery = replace(delivery, attempts=delivery.attempts + (not checking))
    deliveries.save(tx, delivery)
    deliveries.begin_attempt(tx, delivery, "check" if checking else "send")
    post = Post(
        target=parse_target(delivery.target),
        part=part,
        delivery_id=delivery.id,
        number=delivery.part,
        written_at=delivery.created_at,
        note=_note(delivery, tx.now),
        maybe_repeated=delivery.resends > 0,
        data=deliveries.file_data(tx, delivery.id, part.file) if part.file else None,
        private=delivery.private,
        job_id=delivery.job_id,
        run_id=delivery.run_id,
    )
    return Claim(delivery, post, tx.now)


def _note(delivery: Delivery, now: datetime) -> str | None:
    notes = ["This may be a repeat."] if delivery.resends else []
    if delivery.part == 0 and now - delivery.created_at > LATE_AFTER:
        notes.append(f"Delayed: written {clock.local(delivery.created_at.replace(second=0), delivery.zone)}.")
    if delivery.part == 0 and any((part.file or "").startswith(policy.WHOLE_TEXT) for part in delivery.parts or []):
        notes.append("This is the opening; the whole is attached.")
    return " ".join(notes) or None
