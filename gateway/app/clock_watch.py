"""Noticing that the wall clock has jumped: it was set, or the host slept."""

import asyncio
import time
from functools import partial

from cron import clock
from cron.durations import rough
from gateway.logs import log
from gateway.store import lanes
from gateway.store.service import Store
from gateway.store.tx import TOPICS

EVERY = 1.0
JUMP = 2.0


async def watch_clock(store: Store) -> None:
    """Timers count monotonic time, so after a jump every loop is woken to look at the wall again."""
    offset = _offset()
    while True:
        await asyncio.sleep(EVERY)
        before, offset = offset, _offset()
        if abs(jump := offset - before) < JUMP:
            continue
        cause = "it was set, or the host slept" if jump > 0 else "slots that have run will not run again"
        log.warning(f"clock jumped {'forward' if jump > 0 else 'back'}", by=rough(jump), note=cause)
        if jump < 0 and not store.shared:
            await store.write(partial(lanes.shift, seconds=jump))
        store.wake(*TOPICS)


def _offset() -> float:
    return clock.now().timestamp() - time.monotonic()
