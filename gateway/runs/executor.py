"""Starts claimed runs as their pools have room, stops those that are cancelled, and records each one's end."""

import asyncio
from collections import Counter
from datetime import datetime, timedelta
from functools import partial

from cron import clock
from cron.durations import rough
from cron.errors import Problem
from cron.job import Pool
from cron.run import Outcome
from gateway.agent.contract import ToolCall
from gateway.delivery.compose import Draft
from gateway.logs import log
from gateway.loops import Tasks, repeat
from gateway.runs.crew import Crew
from gateway.runs.finish import finish_anyhow
from gateway.runs.start import Started, start_runs
from gateway.store import gateways, runs
from gateway.store.tx import Tx

# A run is passed over when its job is locked by another transaction, or when those ahead of it were skipped.
LOCKED_PAUSE = timedelta(milliseconds=50)


class Executor:
    def __init__(self, crew: Crew, gateway: str) -> None:
        self._crew, self._home, self._store, self._gateway = crew, crew.home, crew.store, gateway
        limits = crew.home.settings.cron
        self._limits: dict[Pool, int] = {"script": limits.max_scripts, "agent": limits.max_agents}
        self._busy: Counter[Pool] = Counter()
        self._work: dict[str, asyncio.Task[tuple[Outcome, Draft | None]]] = {}
        self._runs = Tasks("run")
        self._passing = asyncio.Lock()
        self._stopping = False
        self._gave_up: str | None = None  # why
        self.only: list[str] = []  # the jobs to keep to, for a command that hosts just its own

    @property
    def in_progress(self) -> int:
        return len(self._runs)

    async def run(self) -> None:
        await repeat("starting runs", self.start_waiting, self._store.signal("runs"), 5)

    async def start_waiting(self) -> datetime | None:
        async with self._passing:
            room = {pool: 0 if self._stopping else limit - self._busy[pool] for pool, limit in self._limits.items()}
            started, wanted, passed_over = await self._store.write(partial(self._claim, room))
            for run_id, work in self._work.items():
                if run_id not in wanted and not work.cancelling():
                    work.cancel()
            for each in started:
                self._busy[each.run.pool] += 1
                transcript: list[ToolCall] = []
                self._work[each.run.id] = asyncio.create_task(self._crew.perform(each, transcript))
                self._runs.start(self._see_through(each, transcript))
            return clock.now() + LOCKED_PAUSE if passed_over else None

    async def work_off(self) -> None:
        """Returns once nothing runs here, and nothing more can be started. `run` keeps the pools full meanwhile."""
        while True:
            was_idle = not self._runs
            if await self.start_waiting():
                await asyncio.sleep(LOCKED_PAUSE.total_seconds())
            elif was_idle and not self._runs:
                return
            await self._runs.finish()

    async def drain(self, grace: float) -> None:
        """Starts nothing more, and waits for the runs in progress."""
        self._stopping = True
        async with self._passing:
            pass  # a pass that is under way may still start some
        await self._runs.finish(grace)

    async def give_up(self, seconds: float, why: str) -> None:
        """Ends the runs in progress, which go on record as `unknown`."""
        self._stopping, self._gave_up = True, why
        for work in self._work.values():
            work.cancel()
        await self._runs.finish(seconds)
        await self._runs.cancel()

    def _claim(self, room: dict[Pool, int], tx: Tx) -> tuple[list[Started], set[str], bool]:
        started, passed_over = [], False
        if gateways.may_claim(tx, self._gateway):
            for pool, free in room.items():
                begun = start_runs(tx, self._home, self._gateway, pool, free, self.only) if free > 0 else []
                started += begun
                passed_over |= len(begun) < free and runs.any_claimed(tx, pool, self.only)
        return started, runs.still_wanted(tx, self._gateway), passed_over

    async def _see_through(self, started: Started, transcript: list[ToolCall]) -> None:
        job, run = started.job, started.run
        log.debug("run started", job=job.name, run=run.id, trigger=run.trigger)
        work = self._work[run.id]
        await asyncio.wait([work])
        del self._work[run.id]
        self._busy[run.pool] -= 1
        self._store.wake("runs")

        outcome, report = self._result(work)
        if not await self._store.write(lambda tx: finish_anyhow(tx, self._home, run, outcome, report, transcript)):
            log.warning("run dropped", job=job.name, run=run.id, cause="it was removed, or another gateway ended it")
            return
        took = rough((clock.now() - (run.started_at or run.created_at)).total_seconds())
        say = log.info if outcome.status in ("completed", "cancelled") else log.error
        say(f"run {outcome.status}", job=job.name, run=run.id, took=took, silent=outcome.silent, cause=outcome.error)

    def _result(self, work: asyncio.Task[tuple[Outcome, Draft | None]]) -> tuple[Outcome, Draft | None]:
        try:
            return work.result()
        except asyncio.CancelledError:
            return Outcome("unknown", error=self._gave_up) if self._gave_up else Outcome("cancelled"), None
        except Problem as problem:
            return Outcome("failed", error=self._home.secrets.redact(str(problem))), None
        except Exception as error:
            log.exception("run crashed")
            return Outcome("failed", error=self._home.secrets.redact(f"A fault in Tickpost: {error!r}")), None
