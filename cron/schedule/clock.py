"""Wall-clock times to instants, across clock changes."""

import functools
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

_DAY = 86400


def passes(wall: datetime, zone: ZoneInfo) -> list[float]:
    """The timestamps at which clocks show this time: none in a skipped hour, two in a repeated one."""
    first, second = (wall.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    return [] if first > second else sorted({first, second})


def fixed_instant(wall: datetime, zone: ZoneInfo) -> datetime:
    """When clocks first reach this time: its first pass, or the end of the gap that skips it."""
    while not (found := passes(wall, zone)):
        wall = wall.replace(second=0, microsecond=0) + timedelta(minutes=1)
    return datetime.fromtimestamp(found[0], UTC)


def slots_of_day(day: date, minutes: tuple[int, ...], fixed: bool, zone: ZoneInfo) -> Sequence[float]:
    """The timestamps, in order, of these minutes after midnight."""
    midnight = datetime.combine(day, time.min, zone).timestamp()
    last_minute = datetime.combine(day, time(23, 59, fold=1), zone).timestamp()
    if last_minute - midnight == _DAY - 60:
        return [midnight + 60 * minute for minute in minutes]
    return _slots_of_changing_day(day, minutes, fixed, zone)


@functools.lru_cache(maxsize=256)
def _slots_of_changing_day(day: date, minutes: tuple[int, ...], fixed: bool, zone: ZoneInfo) -> Sequence[float]:
    walls = [datetime.combine(day, time(*divmod(minute, 60))) for minute in minutes]
    if fixed:
        return sorted({fixed_instant(wall, zone).timestamp() for wall in walls})
    return sorted(stamp for wall in walls for stamp in passes(wall, zone))
