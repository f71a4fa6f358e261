"""A terminal's colour codes, which no chat can show."""

import re

_CODES = re.compile(r"\x1b(?:\[[0-9;?]*[A-Za-z]|\(B)")


def without_colours(text: str) -> str:
    return _CODES.sub("", text)
