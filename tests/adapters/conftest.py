import itertools
from datetime import UTC, datetime

import pytest

from adapters.contract import Part, Post
from tests.fakes.telegram import FakeTelegram


@pytest.fixture
def telegram():
    with FakeTelegram() as server:
        yield server


@pytest.fixture
def make_post():
    """Builds the first part of a new delivery, from a `Part` or from bare text."""
    numbers = itertools.count(1)

    def make(target, part, **fields):
        defaults = {"delivery_id": f"d{next(numbers):04d}", "number": 0, "written_at": datetime.now(UTC)}
        return Post(target=target, part=Part(part) if isinstance(part, str) else part, **defaults | fields)

    return make
