"""Work that a command does by itself when no gateway is up: one tick, one run, one message, a dry run."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import TypeVar

from cron import clock
from cron.errors import Problem
from gateway.app.engine import Engine, open_engine, running, wind_down
from gateway.home import Home
from gateway.logs import start_logging
from gateway.loops import wait
from gateway.runs import ticking
from gateway.store import runs

T = TypeVar("T")

WORTH_WAITING = timedelta(seconds=4)  # for a chat's pace or a read-back; a longer wait is the next gateway's
LONGEST_FLUSH = 60.0


def do(home: Home, errand: Callable[[Engine], Awaitable[T]], *, sends: bool = True) -> T:
    async def main() -> T:
        async with open_engine(home, resident=False) as engine:
            try:
                return await errand(engine)
            finally:
                if sends:
                    await wind_down(engine)

    start_logging(home.settings.log, home.secrets, only_faults=True)
    return asyncio.run(_stoppable(main()))


async def _stoppable(work: Awaitable[T]) -> T:
    task = asyncio.ensure_future(work)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    try:
        return await task
    except asyncio.CancelledError:
        raise Problem("Interrupted.") from None


async def tick_once(engine: Engine) -> int:
    """Gives the number of jobs that were due."""
    await engine.presence.recover()
    due, began = 0, clock.now()
    while True:
        ticked = await engine.store.write(lambda tx: ticking.tick(tx, engine.home))
        due += ticked.jobs
        if ticked.jobs < ticking.BATCH or not ticked.next_due or ticked.next_due > began:
            break
    await _work_off(engine)
    return due


async def run_here(engine: Engine, queue: Callable[[], str]) -> str:
    """Queues a run once the dead have been cleared away, and hosts it alone."""
    await engine.presence.recover()
    engine.executor.only = run_id = await asyncio.to_thread(queue)
    await _work_off(engine)
    return run_id


async def _work_off(engine: Engine) -> None:
    await engine.dispatcher.open()
    ended = engine.store.signal("audit")
    async with running(engine.executor.run(), engine.dispatcher.run(), engine.archivist.run()):
        while True:
            ended.clear()
            await engine.executor.start_waiting()
            only = engine.executor.only
            if not engine.executor.in_progress and (only or not (await engine.store.read(runs.count_open))["claimed"]):
                break
            await wait(ended, 0.5)
            await asyncio.sleep(0.01)
        await _flush(engine)


async def send_due(engine: Engine) -> None:
    await engine.presence.recover()
    await engine.dispatcher.open()
    await _flush(engine)


async def _flush(engine: Engine) -> None:
    """Tries what is due, and what falls due within moments."""
    woken, loop = engine.store.signal("outbox"), asyncio.get_running_loop()
    deadline = loop.time() + LONGEST_FLUSH
    while loop.time() < deadline:
        woken.clear()
        times = [await engine.dispatcher.upkeep(), await engine.dispatcher.dispatch()]
        soonest = min(filter(None, times), default=None)
        if (
            not engine.dispatcher.in_flight
            and not woken.is_set()
            and (not soonest or soonest - clock.now() > WORTH_WAITING)
        ):
            return
        await wait(woken, 0.05)
