"""The commit after a call: the attempt's result, and the part cursor or the time of the next try."""

import random

from msgspec.structs import replace

from adapters.contract import (
    Absent,
    FindResult,
    Moved,
    Rate,
    Rejected,
    Sender,
    SendResult,
    Sent,
    Throttled,
    Transient,
    Uncertain,
    Unknowable,
)
from gateway.delivery import notices, pacing, policy
from gateway.delivery.claims import PROBE_EVERY, Claim
from gateway.delivery.directory import Directory
from gateway.delivery.outbox import lost, retargeted
from gateway.delivery.policy import Step
from gateway.delivery.targets import parse_target
from gateway.home import Home
from gateway.store import deliveries, lanes
from gateway.store.deliveries import LOST, Delivery
from gateway.store.lanes import Lane
from gateway.store.tx import Tx


def record(
    tx: Tx, home: Home, sender: Sender, claim: Claim, result: SendResult | FindResult, *, keep: bool = False
) -> Delivery | None:
    """None if the claim was lost. With `keep`, a transient failure leaves it standing for a quick try."""
    delivery, target = claim.delivery, claim.post.target
    lane = lanes.get(tx, delivery.lane, lock=True)
    if lane is None or not deliveries.holds(tx, delivery.id, delivery.claim):
        return None
    if isinstance(result, Transient | Uncertain | Rejected | Unknowable):
        result = replace(result, reason=home.secrets.redact(result.reason))
    if result == Moved(target.chat):
        result = Rejected("chat", "The platform says that the chat has moved to itself.")
    deliveries.end_attempt(tx, delivery, *describe(result))

    if delivery.doubt_since:
        assert not isinstance(result, Uncertain | Rejected | Moved)
        return _settle(tx, lane, policy.after_check(delivery, result, random.random()), None)
    assert not isinstance(result, Absent | Unknowable)
    step = _as_plain_text(tx, sender, claim, result) or policy.after_send(
        delivery, result, claim.began, random.random()
    )
    if keep and isinstance(result, Transient):
        deliveries.save(tx, kept := replace(step.delivery, status="sending"))
        return kept
    _mind_platform(tx, home, target.platform, result)
    paced = home.settings.delivery.pacing and not delivery.private
    delivery = _settle(tx, lane, step, sender.chat_rate(target) if paced else None)
    if isinstance(result, Moved):
        _follow(tx, home, delivery, result.chat)
    return delivery


def recover(tx: Tx) -> int:
    """Takes back what dead gateways were sending. A send with no result on record may have arrived."""
    abandoned = deliveries.abandoned(tx)
    for delivery in abandoned:
        lane, last = lanes.get(tx, delivery.lane, lock=True), deliveries.attempts_of(tx, delivery.id)[-1]
        assert lane
        step, reason = Step(replace(delivery, status="pending")), "The gateway stopped before the answer came."
        if last.outcome is None and last.kind == "send":
            step = policy.after_send(delivery, Uncertain(reason), last.started_at, 0)
        deliveries.end_attempt(tx, delivery, "uncertain" if last.kind == "send" else "transient", reason)
        _settle(tx, lane, step, None)
    return len(abandoned)


def describe(result: SendResult | FindResult) -> tuple[str, str | None, str | None]:
    """The outcome, its detail, and the message's id."""
    outcome = type(result).__name__.lower()
    match result:
        case Sent(message_id):
            return outcome, None, message_id
        case Throttled(wait):
            return outcome, f"wait {wait:g} s", None
        case Moved(chat):
            return outcome, f"the chat's id is {chat}", None
        case Absent():
            return outcome, None, None
    return outcome, result.reason, None


def _settle(tx: Tx, lane: Lane, step: Step, rate: Rate | None) -> Delivery:
    delivery, now = replace(step.delivery, gateway=None, claim=None), tx.now.timestamp()
    if delivery.status in LOST:
        delivery = lost(tx, delivery)
    elif delivery.status == "delivered":
        delivery = replace(delivery, finished_at=tx.now)
        if any(part.file for part in delivery.parts or []):
            deliveries.drop_files(tx, delivery.id)
    deliveries.save(tx, delivery)
    # Charged at the answer, not the claim: a slow first call must not bring the next ones closer to it.
    paced_until = pacing.charge(lane.paced_until, rate, now) if rate else lane.paced_until
    earliest = max(now + step.firm, pacing.next_post(paced_until, rate) if rate else 0)
    lanes.release(tx, Lane(lane.name, paced_until, earliest, max(earliest, now + step.backoff)))
    return delivery


def _as_plain_text(tx: Tx, sender: Sender, claim: Claim, result: SendResult) -> Step | None:
    delivery, part = claim.delivery, claim.post.part
    if not isinstance(result, Rejected) or result.what != "markup" or part.file:
        return None
    plain = sender.plain(part)
    if not plain or plain == [part]:
        return None
    parts = delivery.parts or []
    delivery = replace(delivery, status="pending", parts=[*parts[: delivery.part], *plain, *parts[delivery.part + 1 :]])
    deliveries.save_content(tx, delivery)
    return Step(delivery)


def _mind_platform(tx: Tx, home: Home, platform: str, result: SendResult) -> None:
    match result:
        case Rejected("credentials", reason):
            known = lanes.platform(tx, platform, lock=True).error
            lanes.pause_platform(tx, platform, tx.now.timestamp() + PROBE_EVERY, reason)
            if not known:
                notices.platform_paused(tx, home, platform, reason)
        case Sent():
            lanes.resume_platform(tx, platform)
            lanes.end_backoffs(tx, platform)
        case Rejected():
            lanes.resume_platform(tx, platform)


def _follow(tx: Tx, home: Home, delivery: Delivery, chat: str) -> None:
    """Everything that waits for the old id moves to the new one, in order."""
    old = parse_target(delivery.target)
    Directory(tx, home).learn(old, chat)
    for each in deliveries.queued_in(tx, delivery.lane):
        moved = retargeted(each, replace(parse_target(each.target), chat=chat))
        deliveries.save(tx, replace(moved, place=lanes.join(tx, moved.lane, old.platform)))
