"""What a person typed, to a schedule."""

import re
import unicodedata
from datetime import UTC, datetime, timedelta

from cron.durations import LONGEST, read_duration
from cron.errors import BadInput
from cron.schedule.clock import fixed_instant
from cron.schedule.kinds import Cron, Interval, Manual, Once, Schedule
from cron.schedule.phrases import read_phrase
from cron.zones import find_zone

LENGTH_LIMIT = 500

_EXAMPLES = 'Examples: "every 2h", "in 30m", "weekdays at 9am", "tomorrow 9am", "2030-03-15 09:00", "0 9 * * 1-5".'
_QUOTES = "\"'`“”„‘’«»「」"
_TYPOGRAPHY = str.maketrans("‐‑–—−’", "-----'", "\ufeff\u200b")
_ISO = r"[0-9]{4}-[0-9]{2}-[0-9]{2}[t ][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)? ?(z|[+-][0-9]{2}(:?[0-9]{2})?)?"
_CRON = r"@[a-z]+|.*\*.*|([0-9,/-]+ ){2}[0-9l?].*"
_ADVERBS = {"hourly": "every hour", "daily": "every day", "weekly": "every week"}


def parse_schedule(text: str, zone: str, now: datetime) -> Schedule:
    """The schedule that the text means in that zone. It has a slot after `now`, unless it is manual."""
    find_zone(zone)
    if len(text) > LENGTH_LIMIT:
        message = f"The schedule has {len(text):,} characters, and the limit is {LENGTH_LIMIT}. {_EXAMPLES}"
        raise BadInput(message, "schedule")
    text = _tidy(text)
    try:
        schedule = _read(text, zone, now.astimezone(UTC))
        if schedule is None:
            raise BadInput(f"It is in no known form. {_EXAMPLES}")
        _check_it_fires(schedule, zone, now)
    except BadInput as error:
        raise BadInput(f'Cannot use the schedule "{text}". {error}', "schedule") from None
    except (ValueError, OverflowError) as error:
        raise BadInput(f'Cannot use the schedule "{text}". No such date or time: {error}.', "schedule") from None
    return schedule


def parse_instant(text: str, zone: str) -> datetime:
    """An ISO 8601 date or time, in UTC. One with no offset is read in the zone."""
    try:
        instant = _instant(_tidy(text), zone)
        if 1970 <= instant.year < 9000:
            return instant
    except (ValueError, OverflowError):
        pass
    raise BadInput(f'"{text[:80]}" is not a time from 1970 to 8999. Write it like 2030-03-15T09:00+01:00.', "from")


def _tidy(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    return " ".join(text.split()).strip(_QUOTES + " ")


def _instant(text: str, zone: str) -> datetime:
    moment = datetime.fromisoformat(re.sub(r" (?=[Z+-])", "", text.upper()))
    return moment.astimezone(UTC) if moment.tzinfo else fixed_instant(moment, find_zone(zone))


def _read(typed: str, zone: str, now: datetime) -> Schedule | None:
    if re.fullmatch(_CRON, typed, re.IGNORECASE):
        return Cron(typed)
    text = typed.lower().removesuffix(".")
    text = _ADVERBS.get(text, text)
    if text == "manual":
        return Manual()
    if iso := re.fullmatch(rf"(?:at |on )?({_ISO})", text):
        return Once(_whole_milliseconds(_instant(iso[1], zone)))
    counted = re.sub(r"^(every|each|in(?= an? ))(?: an?)? (?=[a-z]{3})", r"\1 1 ", text)  # every hour, in an hour
    if counted.startswith("in ") and (delay := _duration(counted[3:])) is not None:
        return Once(_whole_milliseconds(now + timedelta(seconds=delay)))
    if (seconds := _duration(re.sub("^(every|each) ", "", counted))) is not None:
        if seconds < 1:
            raise BadInput("An interval is one second at the least.")
        return Interval(seconds)
    return read_phrase(text, zone, now)


def _duration(text: str) -> float | None:
    seconds = read_duration(text)
    if seconds is not None and seconds > LONGEST:
        raise BadInput("The longest duration is 100 years.")
    return seconds and round(seconds, 3)


def _whole_milliseconds(instant: datetime) -> datetime:
    return instant.replace(microsecond=instant.microsecond // 1000 * 1000)


def _check_it_fires(schedule: Schedule, zone: str, now: datetime) -> None:
    match schedule:
        case Once(at) if at <= now:
            clock = f"{now.astimezone(find_zone(zone)):%Y-%m-%d %H:%M}"
            raise BadInput(f"That time is in the past: it is now {clock} in {zone}. Give a later one.")
        case Once(at) if (at - now).total_seconds() > LONGEST:
            raise BadInput("That is more than 100 years away. Check the year.")
        case Cron() if not schedule.next_after(now, zone):
            raise BadInput("No time matches it, so it would never run. Check the day against the month.")
