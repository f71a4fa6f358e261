"""Schedules in words: some days, and some times of day. The text comes in lower case with single spaces."""

import re
from datetime import date, datetime, time, timedelta

from cron.durations import LONGEST, read_duration
from cron.errors import BadInput
from cron.schedule.clock import fixed_instant
from cron.schedule.kinds import Cron, EveryDays, Once, Schedule, Weekly
from cron.schedule.wording import WEEKDAYS
from cron.zones import find_zone

_AND = r"(?: ?, ?(?:and )?| and | ?& ?)"
_TIME = r"(?:noon|midday|midnight|[0-9]{1,2}(?:[:.][0-9]{2})?(?: ?[ap]\.?m\.?| o'clock)?)"
_TIMES = rf"(?P<times>{_TIME}(?:{_AND}(?:at )?{_TIME})*)"
_ORDERS = (rf"(?:(?P<days>.+?),? )??(?:at |@ ?)?{_TIMES}", rf"(?:at )?{_TIMES},? (?P<days>.+)")
_NAMED_TIMES = {"noon": time(12), "midday": time(12), "midnight": time(0)}

_DAY_NAMES = {
    **{name[:size].lower(): day for day, name in enumerate(WEEKDAYS) for size in (3, None)},
    "tues": 1,
    "weds": 2,
    "thur": 3,
    "thurs": 3,
}
_DAY_GROUPS = {
    **{f"{name.lower()}s": [day] for day, name in enumerate(WEEKDAYS)},
    **{name: [0, 1, 2, 3, 4] for name in ("weekday", "weekdays")},
    **{name: [5, 6] for name in ("weekend", "weekends")},
}
_MONTH_DAY = r"(?:the )?(?:([0-9]{1,2})(?:st|nd|rd|th)|last day)"
_MONTHLY = rf"(?:monthly|every month) on {_MONTH_DAY}|(?:on )?{_MONTH_DAY} of (?:every|each) month"


def read_phrase(text: str, zone: str, now: datetime) -> Schedule | None:
    """None for text in no known form; BadInput, with the reason alone, for a known form that is wrong."""
    for order in _ORDERS:
        if not (match := re.fullmatch(order, text)):
            continue
        if not match["days"]:
            times = match["times"]
            if times.isdigit():
                raise BadInput(f'A number needs a unit, as in "every {times}m" or "in {times}m".')
            raise BadInput(f'Say which days: "today {times}", "tomorrow {times}" or "daily at {times}".')
        if schedule := _on_days(match["days"], match["times"], zone, now):
            return schedule
    if _weekdays(text) or re.fullmatch(rf"today|tomorrow|[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}|{_MONTHLY}", text):
        raise BadInput(f'Add a time of day, as in "{text} at 9am".')
    return None


def _on_days(days: str, times: str, zone: str, now: datetime) -> Schedule | None:
    today = now.astimezone(find_zone(zone)).date()
    if day := _one_day(days, today):
        return _once(day, times, zone)
    if (name := days.removeprefix("on ")) in _DAY_NAMES:
        raise BadInput(f'It could mean once or weekly. Write "next {name} {times}" or "every {name} {times}".')
    if weekdays := _weekdays(days):
        return Weekly(_times(times), weekdays)
    if monthly := re.fullmatch(_MONTHLY, days):
        at = _one_time(times)
        return Cron(f"{at.minute} {at.hour} {monthly[1] or monthly[2] or 'L'} * *")
    if (step := _day_step(days)) == 1:
        return Weekly(_times(times), tuple(range(7)))
    if step:
        at_times = _times(times)
        still_today = fixed_instant(datetime.combine(today, at_times[-1]), find_zone(zone)) > now
        return EveryDays(at_times, step, today if still_today else today + timedelta(days=1))
    return None


def _once(day: date, times: str, zone: str) -> Once:
    if times == "midnight":
        raise BadInput("Midnight could be that day's start or its end. Write 00:00 or 23:59.")
    return Once(fixed_instant(datetime.combine(day, _one_time(times)), find_zone(zone)))


def _one_day(text: str, today: date) -> date | None:
    if text in ("today", "tomorrow"):
        return today + timedelta(days=text == "tomorrow")
    if text.startswith("next ") and (weekday := _DAY_NAMES.get(text[5:])) is not None:
        return today + timedelta(days=(weekday - today.weekday() - 1) % 7 + 1)
    if match := re.fullmatch(r"(?:on )?([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})", text):
        return date(*map(int, match.groups()))
    return None


def _weekdays(text: str) -> tuple[int, ...] | None:
    text = re.sub(r"^(?:(?:weekly|every week) on|every|each|on) ", "", text)
    text = re.sub(r" ?- ?| (?:to|through|thru) ", "-", text)
    days: list[int] = []
    for term in re.split(rf"{_AND}|[ /]", text):
        first, dash, last = term.partition("-")
        start, end = _DAY_NAMES.get(first), _DAY_NAMES.get(last if dash else first)
        if term in _DAY_GROUPS:
            days += _DAY_GROUPS[term]
        elif start is None or end is None:
            return None
        else:
            days += [(start + step) % 7 for step in range((end - start) % 7 + 1)]
    return tuple(sorted(set(days)))


def _day_step(text: str) -> int | None:
    if text in ("daily", "everyday", "every day", "each day"):
        return 1
    if text == "every other day":
        return 2
    seconds = read_duration(text.removeprefix("every "))
    if not seconds or seconds > LONGEST:
        return None
    if seconds % 86400:
        raise BadInput('A time of day goes only with whole days, as in "every 2d at 09:00".')
    return int(seconds // 86400)


def _one_time(text: str) -> time:
    at, *more = _times(text)
    if more:
        raise BadInput("This form takes one time of day. Make a job for each.")
    return at


def _times(text: str) -> tuple[time, ...]:
    words = re.findall(_TIME, text)
    twelve_hour = any(re.search(r"[ap]\.?m", word) for word in words)
    return tuple(sorted({_time(word, twelve_hour) for word in words}))


def _time(word: str, twelve_hour: bool) -> time:
    if word in _NAMED_TIMES:
        return _NAMED_TIMES[word]
    hour, minute, *_ = [*map(int, re.findall("[0-9]+", word)), 0]
    half = re.search("[ap]", word)
    if minute > 59 or hour not in (range(1, 13) if half else range(24)):
        raise BadInput(f'"{word}" is not a time of day. Write it like 9am, 9:30pm or 21:30.')
    if half:
        return time(hour % 12 + 12 * (half[0] == "p"), minute)
    if twelve_hour and hour <= 12 and not word.startswith("0"):
        raise BadInput(f'Say whether "{word}" is am or pm.')
    return time(hour, minute)
