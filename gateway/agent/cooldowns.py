"""Which key and model to try first."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from gateway.agent.models import ModelAddress

LONGEST = 3600


@dataclass(frozen=True)
class Candidate:
    address: ModelAddress
    key_name: str
    key: str = field(repr=False)


class Cooldowns:
    """A cool-down moves a candidate to the back. It never takes one away."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._until: dict[Candidate, float] = {}

    def start(self, candidate: Candidate, seconds: float) -> None:
        self._until[candidate] = self._clock() + min(seconds, LONGEST)

    def end(self, candidate: Candidate) -> None:
        self._until.pop(candidate, None)

    def order(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """The ready ones as given, then the others, soonest ready first."""
        now = self._clock()
        return sorted(candidates, key=lambda candidate: max(now, self._until.get(candidate, now)))
