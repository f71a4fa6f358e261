"""The kinds of schedule. They are stored as JSON inside jobs, so their tags and fields must stay readable."""

import functools
import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise

import msgspec

from cron.schedule.clock import slots_of_day
from cron.schedule.expression import read_expression
from cron.schedule.wording import WEEKDAYS, clock_times, length, listed, spans
from cron.zones import find_zone

_ONE_DAY = timedelta(days=1)
_LAST_DAY = date(9900, 1, 1)  # Short of date.max by more than any search looks ahead.


class _Kind(msgspec.Struct, frozen=True, tag_field="kind"):
    """What every schedule answers. The defaults are those of a schedule with no slots."""

    @property
    def repeats(self) -> bool:
        return False

    def next_after(self, after: datetime, zone: str) -> datetime | None:
        """The first slot strictly after that instant, in UTC."""
        return None

    def due_until(self, first: datetime, now: datetime, zone: str) -> tuple[int, datetime]:
        """How many slots lie between the due slot `first` and `now`, both included, and the latest of them."""
        return 1, first

    def shortest_gap(self, zone: str, now: datetime) -> float | None:
        """The seconds between the two closest slots to come."""
        return None


class Manual(_Kind, frozen=True, tag="manual"):
    def describe(self, zone: str) -> str:
        return "Only when started by hand, by another job or by a trigger"


class Once(_Kind, frozen=True, tag="once"):
    at: datetime

    def next_after(self, after: datetime, zone: str) -> datetime | None:
        at = self.at.astimezone(UTC)
        return at if at > after else None

    def describe(self, zone: str) -> str:
        if self == NEVER:
            return "None that can be used"
        at = self.at.astimezone(find_zone(zone))
        clock = at.time().isoformat("seconds" if at.second else "minutes")
        return f"Once, on {WEEKDAYS[at.weekday()]} {at.date()} at {clock}"


NEVER = Once(datetime.fromtimestamp(0, UTC))  # for an imported schedule that cannot be used: nothing resumes it


class Interval(_Kind, frozen=True, tag="interval"):
    """Real time from slot to slot, whatever the clocks do."""

    seconds: float

    @property
    def repeats(self) -> bool:
        return True

    def next_after(self, after: datetime, zone: str) -> datetime | None:
        if after.date() >= _LAST_DAY:
            return None
        return after.astimezone(UTC) + timedelta(seconds=self.seconds)

    def due_until(self, first: datetime, now: datetime, zone: str) -> tuple[int, datetime]:
        first, step = first.astimezone(UTC), timedelta(seconds=self.seconds)
        steps = max(0, (now - first) // step)
        return steps + 1, first + steps * step

    def shortest_gap(self, zone: str, now: datetime) -> float | None:
        return self.seconds

    def describe(self, zone: str) -> str:
        return f"Every {length(self.seconds)}"


class _WallClock(_Kind, frozen=True):
    """The same times of day on some days."""

    def first_day(self, start: date) -> date | None:
        """The first day with slots, from `start` on."""
        raise NotImplementedError

    def minutes_of_day(self) -> tuple[int, ...]:
        raise NotImplementedError

    def is_fixed(self) -> bool:
        """Whether each time runs once a day even if the clocks skip or repeat it."""
        return True

    @property
    def repeats(self) -> bool:
        return True

    def next_after(self, after: datetime, zone: str) -> datetime | None:
        return _next_slot(self, after.timestamp(), zone)

    def due_until(self, first: datetime, now: datetime, zone: str) -> tuple[int, datetime]:
        following = self.next_after(first, zone)
        if following is None or following > now:
            return 1, first
        # Slots fall on whole minutes, so jobs that are looked at within one minute share the answer.
        return _due_slots(self, first.timestamp(), now.timestamp() // 60 * 60, zone)

    def shortest_gap(self, zone: str, now: datetime) -> float | None:
        # A year holds both clock changes; a rare schedule needs a few more slots to show its closest pair.
        horizon = now.timestamp() + 370 * 86400
        shortest, previous = math.inf, -math.inf
        for days, slots in enumerate(_slots_by_day(self, now.timestamp(), zone)):
            shortest = min(shortest, *(later - earlier for earlier, later in pairwise([previous, *slots])))
            previous = slots[-1]
            if shortest <= 60 or (previous > horizon and days >= 24):
                break
        return shortest if shortest < math.inf else None


class Cron(_WallClock, frozen=True, tag="cron"):
    expression: str

    def first_day(self, start: date) -> date | None:
        return read_expression(self.expression).first_day(start)

    def minutes_of_day(self) -> tuple[int, ...]:
        return read_expression(self.expression).minutes_of_day

    def is_fixed(self) -> bool:
        return read_expression(self.expression).fixed

    def describe(self, zone: str) -> str:
        return read_expression(self.expression).describe()


class _AtTimes(_WallClock, frozen=True):
    times: tuple[time, ...]

    def minutes_of_day(self) -> tuple[int, ...]:
        return tuple(sorted({60 * each.hour + each.minute for each in self.times}))


class Weekly(_AtTimes, frozen=True, tag="weekly"):
    weekdays: tuple[int, ...]  # Monday is 0

    def first_day(self, start: date) -> date | None:
        return start + timedelta(days=min((day - start.weekday()) % 7 for day in self.weekdays))

    def describe(self, zone: str) -> str:
        days = "every day" if len(self.weekdays) == 7 else f"on {listed(spans(self.weekdays, WEEKDAYS.__getitem__))}"
        return f"At {clock_times(self.minutes_of_day())} {days}"


class EveryDays(_AtTimes, frozen=True, tag="days"):
    """Every so many calendar days, in step with the day `start`."""

    days: int
    start: date

    def first_day(self, start: date) -> date | None:
        return start + timedelta(days=(self.start - start).days % self.days)

    def describe(self, zone: str) -> str:
        return f"At {clock_times(self.minutes_of_day())} every {self.days} days, counted from {self.start}"


Schedule = Cron | Interval | Once | Manual | Weekly | EveryDays


def upcoming(schedule: Schedule, after: datetime, zone: str, count: int) -> list[datetime]:
    """The next slots, fewer than `count` if the schedule ends."""
    slots: list[datetime] = []
    while len(slots) < count and (slot := schedule.next_after(slots[-1] if slots else after, zone)):
        slots.append(slot)
    return slots


def _slots_by_day(schedule: _WallClock, after: float, zone_name: str) -> Iterator[Sequence[float]]:
    """The timestamps of all slots after one, a day's worth at a time."""
    zone, minutes, fixed = find_zone(zone_name), schedule.minutes_of_day(), schedule.is_fixed()
    start = datetime.fromtimestamp(after, zone).date()
    while start < _LAST_DAY and (day := schedule.first_day(start)):
        slots = slots_of_day(day, minutes, fixed, zone)
        # `after` moves on, since a time skipped just before midnight can land on the next day's first slot.
        if slots := slots[bisect_right(slots, after) :]:
            yield slots
            after = slots[-1]
        start = day + _ONE_DAY


@functools.lru_cache(maxsize=4096)
def _next_slot(schedule: _WallClock, after: float, zone: str) -> datetime | None:
    slots = next(_slots_by_day(schedule, after, zone), None)
    return datetime.fromtimestamp(slots[0], UTC) if slots else None


@functools.lru_cache(maxsize=1024)
def _due_slots(schedule: _WallClock, first: float, now: float, zone: str) -> tuple[int, datetime]:
    count, latest = 1, first
    for slots in _slots_by_day(schedule, first, zone):
        if not (due := bisect_right(slots, now)):
            break
        count, latest = count + due, slots[due - 1]
    return count, datetime.fromtimestamp(latest, UTC)
