import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cron.durations import exact, parse_duration, rough
from cron.errors import BadInput


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), (1.5, 1.5), ("1H30M", 5400), ("2 hours and 5 min", 7500), ("250ms", 0.25)]
)
def test_durations_as_people_write_them(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    "text", ["", "soon", "-5m", "5 months", "1 hour and", "1.2.3", "nan", float("inf"), "999999999999w"]
)
def test_anything_else_is_refused(text):
    with pytest.raises(BadInput, match="not a duration"):
        parse_duration(text)


@settings(derandomize=True)
@given(st.integers(0, 10**11))
def test_exact_reads_back(milliseconds):
    assert parse_duration(exact(milliseconds / 1000)) == pytest.approx(milliseconds / 1000)


def test_rough_picks_the_telling_unit():
    assert [rough(each) for each in (0.012, 45, 720, 10_800, 432_000)] == ["12ms", "45s", "12m", "3h", "5d"]
