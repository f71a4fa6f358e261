import random
from datetime import UTC, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim, CronSimError

from cron.errors import BadInput
from cron.schedule import Cron, Interval, Manual, Once, parse_schedule, upcoming

at = datetime.fromisoformat
MINUTE = timedelta(minutes=1)


def random_field(rng, low, high, extras=()):
    def term():
        first, last = sorted(rng.randint(low, high) for _ in range(2))
        step = rng.randint(1, high // 2 + 1)
        spans = [f"{first}-{last}", f"{first}-{first}", f"{first}-{last}/{step}", f"{first}/{step}", f"{low}-{high}"]
        return rng.choice(["*", f"*/{step}", str(first), str(last), *spans, *extras])

    return rng.choice(["*", term(), term(), f"{term()},{term()}"])


def test_slots_agree_with_debians_rules():
    rng = random.Random(1)
    for _ in range(1000):
        day = random_field(rng, 1, 31, ["L"])
        nth = [f"{rng.randint(0, 7)}L", f"{rng.randint(0, 7)}#{rng.randint(1, 5)}"] if day[0] == "*" else []
        month, weekday = random_field(rng, 1, 12, ["feb", "MAR-oct"]), random_field(rng, 0, 7, ["SUN", "mon-fri", *nth])
        clock = rng.choice(["0 0", f"{random_field(rng, 0, 59)} {random_field(rng, 0, 23)}"])
        text = f"{clock} {day} {month} {weekday}"
        now = at("2031-01-01T00:00Z") + timedelta(seconds=rng.randrange(10**8))
        try:
            expected = list(islice(CronSim(text, now), 6))
        except CronSimError:
            expected = []
        if not expected:
            with pytest.raises(BadInput, match="never"):
                parse_schedule(text, "UTC", now)
            continue
        schedule = parse_schedule(text, "UTC", now)
        assert upcoming(schedule, now, "UTC", len(expected)) == expected, text
        assert schedule.describe("UTC").startswith(("At ", "Every ", "Minutes ")), text


def walk(start, end, zone, minutes, hours, weekdays, fixed):
    """The slots found by looking at the clock once a minute."""
    slots, instant = [], start
    highest = start.astimezone(zone).replace(tzinfo=None)
    while (instant := instant + MINUTE) <= end:
        wall = instant.astimezone(zone).replace(tzinfo=None)
        reached = [highest + MINUTE * n for n in range(1, (wall - highest) // MINUTE + 1)] if fixed else [wall]
        highest = max(highest, wall)
        if any(w.minute in minutes and w.hour in hours and w.isoweekday() in weekdays for w in reached):
            slots.append(instant)
    return slots


@pytest.mark.parametrize(
    ("name", "day"),
    [
        (name, day)
        for name, days in {
            "America/New_York": "2025-03-09 2025-11-02",
            "Europe/Dublin": "2025-03-30 2025-10-26",
            "Australia/Lord_Howe": "2025-04-06 2025-10-05",
            "America/Santiago": "2025-04-06 2025-09-07",
            "America/Havana": "2025-03-09 2025-11-02",
            "America/Nuuk": "2025-03-30 2025-10-26",
            "Antarctica/Troll": "2025-03-30 2025-10-26",
            "Pacific/Chatham": "2025-04-06 2025-09-28",
            "Pacific/Apia": "2011-12-30",
        }.items()
        for day in days.split()
    ],
)
def test_slots_agree_with_a_walk_across_a_clock_change(name, day):
    rng, zone = random.Random(name + day), ZoneInfo(name)
    start, end = (at(f"{day}T00:00Z") + timedelta(hours=hours) for hours in (-30, 36))
    assert start.astimezone(zone).utcoffset() != end.astimezone(zone).utcoffset()
    minute_fields = {"*/20": range(0, 60, 20), "*/7": range(0, 60, 7), "0": [0], "30": [30], "15,45,59": [15, 45, 59]}
    hour_fields = {"*": range(24), "*/2": range(0, 24, 2), "0": [0], "2": [2], "0-3,23": [0, 1, 2, 3, 23]}
    for minute, hour in rng.sample([(m, h) for m in minute_fields for h in hour_fields], 12):
        weekday, weekdays = rng.choice([("*", range(1, 8)), ("6", [6]), ("0", [7])])
        schedule, fixed = Cron(f"{minute} {hour} * * {weekday}"), "*" not in minute + hour
        expected = walk(start, end, zone, minute_fields[minute], hour_fields[hour], weekdays, fixed)
        *found, beyond = upcoming(schedule, start, name, len(expected) + 1)
        assert (found, beyond > end) == (expected, True), schedule
        for _ in range(10 if len(expected) > 1 else 0):
            now = expected[0] + (expected[-1] - expected[0]) * rng.random()
            due = [slot for slot in expected if slot <= now]
            assert schedule.next_after(now.astimezone(zone), name) == expected[len(due)], schedule
            assert schedule.due_until(due[0], now, name) == (len(due), due[-1]), schedule


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("daily at 2:30am", ["03-29T02:30+01:00", "03-30T03:00+02:00", "03-31T02:30+02:00"]),
        ("every 2d at 09:00", ["03-29T09:00+01:00", "03-31T09:00+02:00", "04-02T09:00+02:00"]),
        ("every 1d", ["03-29T12:00+01:00", "03-30T13:00+02:00", "03-31T13:00+02:00"]),
        ("weekdays at 9am and 5pm", ["03-28T17:00+01:00", "03-31T09:00+02:00", "03-31T17:00+02:00"]),
        ("0 13 * * fri-sun", ["03-28T13:00+01:00", "03-29T13:00+01:00", "03-30T13:00+02:00"]),
        ("0 13 ? * sun-mon", ["03-30T13:00+02:00", "03-31T13:00+02:00", "04-06T13:00+02:00"]),
        ("@WEEKLY", ["03-30T00:00+01:00", "04-06T00:00+02:00", "04-13T00:00+02:00"]),
        ("in 30m", ["03-28T12:30+01:00"]),
        ("manual", []),
    ],
)
def test_each_form_crosses_the_start_of_summer_time(text, expected):
    now = datetime(2031, 3, 28, 12, tzinfo=ZoneInfo("Europe/Berlin"))
    schedule = parse_schedule(text, "Europe/Berlin", now)
    slots = upcoming(schedule, now, "Europe/Berlin", 3)
    assert slots == [at(f"2031-{each}") for each in expected]
    assert all(slot.tzinfo is UTC for slot in slots)
    assert schedule.repeats == (len(expected) == 3)


@pytest.mark.parametrize(
    ("schedule", "count", "latest"),
    [
        (Cron("* * * * *"), 365 * 1440 + 1, "2032-01-01T00:00Z"),
        (Cron("0 1 1 * *"), 13, "2032-01-01T00:00Z"),
        (Interval(1), 365 * 86400 + 31, "2032-01-01T00:00:30Z"),
        (Once(at("2031-01-01T00:00Z")), 1, "2031-01-01T00:00Z"),
    ],
)
def test_a_year_of_missed_slots_is_counted_exactly(schedule, count, latest):
    due = schedule.due_until(at("2031-01-01T00:00Z"), at("2032-01-01T00:00:30.5Z"), "Europe/Berlin")
    assert due == (count, at(latest))


def test_a_due_time_off_the_schedule_counts_as_a_slot():
    first, hourly = at("2031-01-01T00:10Z"), Cron("@hourly")
    assert hourly.due_until(first, at("2031-01-01T00:59:59Z"), "UTC") == (1, first)
    assert hourly.due_until(first, at("2031-01-01T01:00Z"), "UTC") == (2, at("2031-01-01T01:00Z"))


@pytest.mark.parametrize(
    ("schedule", "seconds"),
    [
        (Cron("*/45 * * * *"), 900),
        (Cron("0,59 0,23 * * *"), 60),
        (Cron("0 9 * * *"), 23 * 3600),
        (Cron("0 0 1 * *"), 28 * 86400),
        (Cron("0 0 29 2 *"), 1461 * 86400),
        (Interval(90), 90),
        (Once(at("2032-01-01T00:00Z")), None),
        (Manual(), None),
    ],
)
def test_the_shortest_gap_is_between_the_closest_slots(schedule, seconds):
    assert schedule.shortest_gap("Europe/Berlin", at("2031-06-01T00:00Z")) == seconds


def test_slots_end_with_the_calendar():
    for text in ("every 36500d", "every 36500d at 9am"):
        now = at("2031-01-01T00:00Z")
        assert upcoming(parse_schedule(text, "UTC", now), now, "UTC", 1000)[-1].year > 9700
