"""Starts queued turns as there is room, stops those that are no longer wanted, and records each one's end."""

import asyncio
from collections.abc import Mapping
from functools import partial

from adapters.inbound import Listener
from gateway.chat import ledger
from gateway.chat.ledger import Begun, Ending
from gateway.chat.turn import take_turn
from gateway.logs import log
from gateway.loops import Tasks, repeat
from gateway.runs.crew import Crew
from gateway.store import gateways, turns
from gateway.store.turns import Turn
from gateway.store.tx import Tx

BATCH = 20  # turns begun in one commit, so that a command never waits long behind it
LAST_COMMITS = 5.0


class Pool:
    def __init__(self, crew: Crew, gateway: str, listeners: Mapping[str, Listener]) -> None:
        self._crew, self._home, self._store = crew, crew.home, crew.store
        self._gateway, self._listeners = gateway, listeners
        self._work: dict[str, asyncio.Task[Ending]] = {}
        self._turns = Tasks("turn")
        self._passing = asyncio.Lock()
        self._stopping = False

    async def run(self) -> None:
        await repeat("starting turns", self.start_waiting, self._store.signal("inbox"))

    async def start_waiting(self) -> None:
        async with self._passing:
            room = 0 if self._stopping else min(BATCH, self._home.settings.chat.max_turns - len(self._work))
            begun, wanted = await self._store.write(partial(self._claim, room))
            for turn_id, work in self._work.items():
                if turn_id not in wanted and not work.cancelling():
                    work.cancel()
            for each in begun:
                listener = self._listeners[each.turn.inbound.chat.platform]
                self._work[each.turn.id] = asyncio.create_task(take_turn(self._crew, listener, each))
                self._turns.start(self._see_through(each.turn))

    async def drain(self, grace: float) -> None:
        self._stopping = True
        await self._settle()
        await self._turns.finish(grace)

    async def give_up(self) -> None:
        """Cuts off the turns in progress. Those that wait stay queued for the next gateway."""
        self._stopping = True
        for work in self._work.values():
            work.cancel()
        await self._turns.finish(LAST_COMMITS)
        await self._turns.cancel()

    async def _settle(self) -> None:
        """Waits for a pass that is under way, which may still start some."""
        async with self._passing:
            return

    def _claim(self, room: int, tx: Tx) -> tuple[list[Begun], set[str]]:
        for turn in turns.abandoned(tx):
            ledger.end(tx, self._home, turn.id, ledger.cut_off(turn))
        may = room > 0 and gateways.may_claim(tx, self._gateway)
        ready = turns.ready(tx, list(self._listeners), room) if may else []
        if len(ready) == BATCH:
            tx.wake("inbox")
        begun = [ledger.begin(tx, self._home, turn, self._gateway) for turn in ready]
        return [each for each in begun if each], turns.still_wanted(tx, self._gateway)

    async def _see_through(self, turn: Turn) -> None:
        work = self._work[turn.id]
        await asyncio.wait([work])
        del self._work[turn.id]
        try:
            ending = work.result()
        except asyncio.CancelledError:
            ending = ledger.cut_off(turn)
        except Exception:
            log.exception("turn crashed", chat=turn.conversation)
            ending = Ending(trouble="I could not answer: a fault in Tickpost. The gateway's log has the cause.")
        if not await self._store.write(lambda tx: ledger.end(tx, self._home, turn.id, ending)):
            self._store.wake("inbox")
            log.warning("turn dropped", chat=turn.conversation, cause="another gateway ended it")
        elif ending.said and ending.trouble:
            log.error("turn failed", chat=turn.conversation, cause=ending.trouble)
