"""Signs that an unquoted schedule does not end where it seems to, so that the job would run at the wrong time."""

import functools
import re
from zoneinfo import available_timezones

from cron.schedule import Cron, Interval, Schedule
from gateway.chat.wording import snippet

_HOUR = r"(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|half|quarter|noon|midday|midnight)\b"
_PART = r"(?:(?:morning|afternoon|evening|night)s?|tonight|dawn|dusk|sunrise|sunset|lunch(?:time)?|bedtime)\b"
_FULL_DAY = r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun|week|work)days?|weekends?)\b"
_DAY = rf"(?:{_FULL_DAY}|(?:mon|tues?|weds?|thu|thurs?|fri|sat|sun|today|tomorrow)\b)"
_MONTH = r"(?:january|february|march|april|may|june|july|august|september|october|november|december)\b"
_CLOCK = r"\d+(?::\d| ?[ap]\.?m\b| o.clock)"
_AT = r"(?:at|around|about|by|before|after|from|between|until|till|and|or|@|&)"

_GOES_ON = re.compile(
    rf"[*?](?:\s|\Z)|{_CLOCK}|[ap]\.?m\b(?! i\b)|(?:except|excluding|starting|of)\b|{_AT} ?\d|{_FULL_DAY} (?:only|at)\b"
    rf"|(?:and )?{_AT} (?:an? )?{_HOUR}|(?:half|quarter) (?:past|to)\b|{_HOUR} (?:[ap]\.?m\b|o.clock)"
    rf"|(?:(?:but|only|not|and) )*(?:{_AT}|on|in|during|every|each|next|this) (?:the |next )?"
    rf"(?:{_PART}|{_DAY}|{_MONTH}|\d+(?:st|nd|rd|th)\b|(?:first|last) (?:day\b|{_DAY}))"
    r"|for (?:the next )?(?:\d+|an?|two|three) (?:hour|day|week|month)s?\b",
    re.IGNORECASE,
)
_TIME_OR_DAY = re.compile(
    rf"\b(?:{_CLOCK}|at (?:\d|{_HOUR}|{_PART})|(?:in the|every|each) {_PART}|(?:on|every) {_FULL_DAY})", re.IGNORECASE
)
_ZONE = re.compile(
    r"\(?(?:in )?(?:(?:UTC|GMT|[PMCE][SD]T|[CE]ES?T|[BIJKH]ST|A[ECW][SD]T|NZ[SD]T|MSK|SGT|HKT)\b|(?-i:[PMCE]T|WES?T)\b"
    r"|(?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific|US|Etc)/\w"
    r"|(?:pacific|mountain|central|eastern|UK)(?: time\b|\))|(?:pacific|eastern)\b)",
    re.IGNORECASE,
)
_CITY_TIME = re.compile(r"\(?(\w+(?: \w+)?) time\b", re.IGNORECASE)
# The 5 of "every friday 5 things" and of "every 2h 5 minute stretch".
_TAKES_A_NUMBER = re.compile(r"(?<!\bat)(?<!\band)(?<![@&]) \d+\Z|\d[a-z] \d+ [a-z]+\Z", re.IGNORECASE)
_IN_DAYS = re.compile(r"in .*(?:\d ?[dw]|days?|weeks?)\W?", re.IGNORECASE)


def why_misread(typed: str, when: Schedule, rest: str) -> str | None:
    """`typed` reads as `when`, and `rest` is what follows it on the line."""
    typed, rest = " ".join(typed.split()), " ".join(rest[:1000].split())
    if typed.lower().endswith(" and"):  # a duration reads past the word, as in "1 hour and a half"
        typed, rest = typed[:-4], f"and {rest}"
    reading = f'I would take "{typed.rstrip(",:;")}" as the schedule and "{snippet(rest)}" as the prompt'
    if _names_a_zone(rest):
        return f"{reading}. Give a time zone as --tz Europe/Berlin, or put the schedule in quotes."
    days_only = when.seconds % 86400 == 0 if isinstance(when, Interval) else _IN_DAYS.fullmatch(typed)
    if (
        _GOES_ON.match(rest)
        or (days_only and _TIME_OR_DAY.search(rest))
        or (re.match(_PART, rest, re.IGNORECASE) and (days_only or re.search(r"at \d+\Z", typed, re.IGNORECASE)))
        or (typed.endswith(",") and rest[0].isdigit())
        or (not isinstance(when, Cron) and _TAKES_A_NUMBER.search(typed))
    ):
        return (
            f'{reading}, which may not be what you mean. Put the schedule in quotes, as in "daily at 9:30pm", '
            "or ask me in plain words, with no command."
        )
    return None


def _names_a_zone(text: str) -> bool:
    return bool(_ZONE.match(text) or ((city := _CITY_TIME.match(text)) and city[1].lower() in _cities()))


@functools.cache
def _cities() -> set[str]:
    return {name.rpartition("/")[2].replace("_", " ").lower() for name in available_timezones()}
