import subprocess
import sys
from datetime import UTC, date, datetime, time
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cron.errors import BadInput
from cron.schedule import Cron, EveryDays, Interval, Manual, Once, Schedule, Weekly, parse_instant, parse_schedule

ZONE = "Europe/Berlin"
NOW = datetime(2031, 1, 8, 11, 0, tzinfo=UTC)  # A Wednesday, at noon in Berlin
DAILY = tuple(range(7))


def once(text):
    return Once(datetime.fromisoformat(text))


FORMS = [
    (["0 9 * * 1-5", " “0  9 * * 1–5” ", "'0 9 * * 1-5'\r\n", "０ ９ ＊ ＊ １-５"], Cron("0 9 * * 1-5")),
    (["every hour", "Hourly", "1h", "EVERY 60 minutes", "\ufeffevery\u00a01 hour."], Interval(3600)),
    (["1h30m", "every 1.5h", "every 1 hour and 30 minutes"], Interval(5400)),
    (["daily", "every day", "every 1d"], Interval(86400)),
    (["in 1h", "In an hour", "today 13:00", "at 1pm today", "2031-01-08T12:00z"], once("2031-01-08T12:00Z")),
    (["tomorrow 9am", "Tomorrow at 9", "next thu 9 a.m."], once("2031-01-09T08:00Z")),
    (["2031-01-09 09:00", "2031-01-09 at 9am", "2031-1-9 9:00"], once("2031-01-09T08:00Z")),
    (["0 9 L mar fri"], Cron("0 9 L mar fri")),
    (["2031-01-09T09:00:30+09:00", "2031-01-09 09:00:30 +0900"], once("2031-01-09T00:00:30Z")),
    (["next wednesday at noon"], once("2031-01-15T11:00Z")),
    (["2031-03-30 02:30"], once("2031-03-30T03:00+02:00")),
    (["2031-10-26 02:30"], once("2031-10-26T02:30+02:00")),
    (["weekdays at 9am", "every weekday 09:00", "Mon-Fri 9am", "monday to friday at 9"], Weekly((time(9),), DAILY[:5])),
    (["weekends at 10am", "sat & sun at 10", "at 10am on weekends"], Weekly((time(10),), (5, 6))),
    (["every monday 9:30pm", "mondays at 21.30", "weekly on mon at 21:30"], Weekly((time(21, 30),), (0,))),
    (["mon, wed at 14:00", "every Monday and Wednesday, 2 PM"], Weekly((time(14),), (0, 2))),
    (["fri-mon at 12am"], Weekly((time(0),), (0, 4, 5, 6))),
    (["daily at noon", "every day at 12pm", "every 1d at 12:00"], Weekly((time(12),), DAILY)),
    (["daily at 9am and 5:30pm", "every day at 17:30, 09:00"], Weekly((time(9), time(17, 30)), DAILY)),
    (["every 2d at 09:00", "every other day at 9am"], EveryDays((time(9),), 2, date(2031, 1, 9))),
    (["every 3 days at 6pm"], EveryDays((time(18),), 3, date(2031, 1, 8))),
    (["monthly on the 1st at 9am", "on the 1st of every month at 9"], Cron("0 9 1 * *")),
    (["every month on the last day at 17:15"], Cron("15 17 L * *")),
    (["manual", "Manual"], Manual()),
]


@pytest.mark.parametrize(("text", "expected"), [(text, schedule) for texts, schedule in FORMS for text in texts])
def test_each_spelling_has_its_meaning(text, expected):
    assert parse_schedule(text, ZONE, NOW) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "Examples"),
        ("evry 2h", "Examples"),
        ("every munday 9am", "Examples"),
        ("03/04/2031 09:00", "Examples"),
        ("tomorrow 9am PST", "Examples"),
        ("every -5m", "Examples"),
        ("every 500ms", "one second"),
        ("every 999999999999w", "100 years"),
        ("2310-01-01 09:00", "100 years"),
        ("15", "unit"),
        ("9am", "which days"),
        ("monday 9am", "once or weekly"),
        ("every monday", "time of day"),
        ("2031-05-01", "time of day"),
        ("tomorrow at midnight", "start or its end"),
        ("tomorrow 9am and 5pm", "one time of day"),
        ("daily at 1 and 5pm", "am or pm"),
        ("daily at 13pm", "not a time"),
        ("daily at 24:00", "not a time"),
        ("every 2h at 9am", "whole days"),
        ("today 11:59", "past"),
        ("in 0s", "past"),
        ("2031-02-29 09:00", "No such date"),
        ("0 0 31 4,6 *", "never"),
        ("0 9 * *", "five fields"),
        ("30 0 9 * * *", "seconds or a year"),
        ("60 * * * *", "minute field takes 0 to 59"),
        ("R * * * *", "minute field"),
        ("*/0 * * * *", "step"),
        ("*/90 * * * *", "every 90m"),
        ("0 22-2 * * *", "22-23,0-2"),
        ("0 0 13 * 1#2", "disagree"),
        ("0 0 * * 1#6", "1 to 5"),
        ("@dayly", 'Did you mean "@daily"'),
    ],
)
def test_a_refusal_quotes_the_text_and_names_the_cause(text, cause):
    with pytest.raises(BadInput, match=cause) as caught:
        parse_schedule(text, ZONE, NOW)
    assert f'"{text}"' in str(caught.value)
    assert caught.value.field == "schedule"


def test_an_overlong_schedule_is_refused_with_the_limit():
    with pytest.raises(BadInput, match="limit is 500"):
        parse_schedule("1," * 100_000, ZONE, NOW)


WORDS = "every in at on next day mon sun weekdays tomorrow 0 9 31 9am 12:30 2d 0s * */7 1-5 L 5L 1#2 , - / and ? ² @"


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=6).map(" ".join) | st.text(max_size=20))
def test_any_text_is_refused_or_gives_a_schedule_that_fires(text):
    try:
        schedule = parse_schedule(text, ZONE, NOW)
    except BadInput as error:
        assert error.field == "schedule"
    else:
        assert schedule.next_after(NOW, ZONE) > NOW


@pytest.mark.parametrize(
    ("stored", "words"),
    [
        ('{"kind":"manual"}', "Only when started by hand, by another job or by a trigger"),
        ('{"kind":"once","at":"2031-01-09T08:00:00Z"}', "Once, on Thursday 2031-01-09 at 09:00"),
        ('{"kind":"interval","seconds":5400.0}', "Every 1 hour and 30 minutes"),
        ('{"kind":"cron","expression":"0 9 * * 1-5"}', "At 09:00 on Monday to Friday"),
        ('{"kind":"cron","expression":"*/45 * * * *"}', "At 0 and 45 minutes past the hour"),
        ('{"kind":"cron","expression":"0 0 13 * 5"}', "At 00:00 on day 13 of the month, and also on Friday"),
        ('{"kind":"cron","expression":"0 0 * 6 5L"}', "At 00:00 on the last Friday of the month, in June"),
        ('{"kind":"weekly","times":["09:00:00"],"weekdays":[0,2]}', "At 09:00 on Monday and Wednesday"),
        (
            '{"kind":"days","times":["09:00:00"],"days":2,"start":"2031-01-09"}',
            "At 09:00 every 2 days, counted from 2031-01-09",
        ),
    ],
)
def test_the_stored_form_keeps_its_meaning(stored, words):
    schedule = msgspec.json.decode(stored, type=Schedule)
    assert schedule.describe(ZONE) == words
    assert msgspec.json.encode(schedule).decode() == stored


def test_an_instant_without_an_offset_is_read_in_the_zone():
    for text in ("2031-01-08 12:00", "2031-01-08t11:00z", "2031-01-08T20:00+09:00"):
        assert parse_instant(text, ZONE) == NOW
    for text in ("soon", "0001-01-01", "9999-12-31T23:59"):
        with pytest.raises(BadInput, match=text):
            parse_instant(text, ZONE)


def test_schedules_in_words_load_no_cron_library():
    code = """
import datetime, sys
from cron.schedule import parse_schedule
parse_schedule("weekdays at 9am", "UTC", datetime.datetime.now(datetime.UTC)).describe("UTC")
print({"asyncio", "croniter", "cron_descriptor"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2]) == b"set()\n"
