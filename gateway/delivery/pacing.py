"""Keeping to a rate. The whole state is one time: when every post so far will have been paid for."""

from adapters.contract import Rate


def charge(paced_until: float, rate: Rate, now: float) -> float:
    return max(paced_until, now) + rate.interval


def next_post(paced_until: float, rate: Rate) -> float:
    """The earliest time for one more."""
    return paced_until - (rate.burst - 1) * rate.interval
