"""The words that schedules are described in."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def spans(values: Iterable[int], name: Callable[[int], str] = str) -> list[str]:
    """The values by name, with three or more in a row as "first to last"."""
    parts = []
    for _, group in groupby(enumerate(sorted(values)), lambda pair: pair[1] - pair[0]):
        names = [name(value) for _, value in group]
        parts += [f"{names[0]} to {names[-1]}"] if len(names) > 2 else names
    return parts


def clock_times(minutes: Iterable[int]) -> str:
    return listed([f"{minute // 60:02}:{minute % 60:02}" for minute in minutes])


def length(seconds: float) -> str:
    """What follows "every": "hour", "2 hours", "1 hour and 30 minutes"."""
    parts = []
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 0)):
        count, seconds = divmod(seconds, size) if size else (seconds, 0)
        if count:
            parts.append(f"{count:g} {unit}{'' if count == 1 else 's'}")
    return parts[0].removeprefix("1 ") if len(parts) == 1 else listed(parts)
