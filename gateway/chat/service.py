"""Chat as the gateway runs it."""

import asyncio

from adapters.inbound import Listener
from gateway.runs.crew import Crew
from gateway.runs.presence import Presence


class Chat:
    def __init__(self, crew: Crew, presence: Presence) -> None:
        self.listeners: dict[str, Listener] = {}

    async def listen(self) -> None:
        """Takes messages in until cancelled."""
        await asyncio.Event().wait()

    async def run(self) -> None:
        """Works off the stored messages until cancelled."""
        await asyncio.Event().wait()

    async def drain(self, grace: float) -> None:
        """Starts no more turns, and waits for those in progress."""

    async def close(self) -> None:
        """Ends the turns that are left, and closes the listeners."""
