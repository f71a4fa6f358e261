"""Lengths of time, as people write and read them."""

import re

from cron.errors import BadInput

LONGEST = 100 * 365 * 86400

_UNITS = {
    name: seconds
    for names, seconds in [
        ("ms", 0.001),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
        ("w week weeks", 604800),
    ]
    for name in names.split()
}
_TERM = r"(\d{1,12}(?:\.\d{1,6})?) ?([a-z]+)"
_TERMS = re.compile(rf"{_TERM}(?:,? ?{_TERM}){{0,5}}")


def read_duration(text: str) -> float | None:
    """The seconds in "90s", "1h30m" or "2 hours and 5 minutes"; None for any other text."""
    text = re.sub(r" and (?=\d)", " ", " ".join(text.lower().split()))
    if not _TERMS.fullmatch(text):
        return None
    terms = re.findall(_TERM, text)
    if any(unit not in _UNITS for _, unit in terms):
        return None
    return sum(float(number) * _UNITS[unit] for number, unit in terms)


def parse_duration(value: str | float, field: str | None = None) -> float:
    """Like `read_duration`, but a bare number counts as seconds and anything else is refused."""
    text = str(value).strip()
    seconds = read_duration(f"{text}s" if re.fullmatch(r"[\d.]+", text) else text)
    if seconds is None or seconds > LONGEST:
        raise BadInput(f'"{text}" is not a duration. Write it like 90s, 10m, 1h30m or 2d.', field)
    return seconds


def exact(seconds: float) -> str:
    """A duration that `parse_duration` reads back: "1h30m"."""
    rest, text = round(seconds * 1000), ""
    for unit, size in (("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)):
        count, rest = divmod(rest, size)
        text += f"{count}{unit}" if count else ""
    return text or "0s"


def rough(seconds: float) -> str:
    """A duration for reading, in its one most telling unit: "45s", "12m", "3h", "5d"."""
    seconds = abs(seconds)
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f}ms"
    for unit, size, limit in (("s", 1, 90), ("m", 60, 90), ("h", 3600, 48)):
        if seconds < size * limit:
            return f"{seconds / size:.0f}{unit}"
    return f"{seconds / 86400:.0f}d"
