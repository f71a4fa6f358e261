"""Writes the audit file of each run that has ended, and prunes what is old."""

import asyncio
import contextlib
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from cron import clock
from cron.ids import new_id
from cron.run import Run
from gateway.delivery.keys import KEY_LASTS
from gateway.home import Home
from gateway.logs import log
from gateway.loops import repeat
from gateway.runs.audit import audit_path, audit_text
from gateway.runs.budget import day_of
from gateway.store import deliveries, facts, incidents, jobs, lanes, runs, spending
from gateway.store.service import Store
from gateway.store.tx import Tx

BATCH = 50
GATHER = 0.02  # seconds; runs that end together share one pass
RETRY = timedelta(seconds=30)
KEEP_RECORDS = timedelta(days=30)  # resolved incidents, and deliveries that belong to no run
KEEP_SPENDING = timedelta(days=400)


class Archivist:
    def __init__(self, home: Home, store: Store) -> None:
        self._home, self._store = home, store
        self._passing = asyncio.Lock()

    async def run(self) -> None:
        await asyncio.gather(
            repeat("writing audit files", self._gather_and_archive, self._store.signal("audit")),
            repeat("pruning", partial(self._store.write, self._prune_records), asyncio.Event(), 3600),
        )

    async def _gather_and_archive(self) -> datetime | None:
        await asyncio.sleep(GATHER)
        return await self.archive()

    async def archive(self) -> datetime | None:
        """Gives a time to try again if some file could not be written."""

        async def one_pass() -> datetime | None:
            async with self._passing:
                return await self._write_and_prune()

        # Cut off by a shutdown between the commit and the removal, it would leave pruned runs' files for good.
        return await asyncio.shield(one_pass())

    async def _write_and_prune(self) -> datetime | None:
        stuck = 0  # a file that cannot be written holds up none behind it
        while files := await self._store.read(partial(self._unwritten, stuck)):
            written, error = await asyncio.to_thread(_write_all, files)
            if written:
                old = await self._store.write(partial(self._mark_and_prune, written))
                if old:
                    await asyncio.to_thread(_remove_all, [audit_path(self._home, run) for run in old])
            if error and not stuck:
                log.error("audit file not written", cause=str(error), next="trying again later")
            stuck += len(files) - len(written)
            if len(files) < BATCH:
                break
        return clock.now() + RETRY if stuck else None

    def _unwritten(self, skip: int, tx: Tx) -> list[tuple[Run, Path, str]]:
        files = []
        for run in runs.unaudited(tx, BATCH, skip):
            job = None
            with contextlib.suppress(jobs.DamagedJob):
                job = jobs.get(tx, run.job_id)
            details = runs.details(tx, run.id) if run.pool == "agent" else (None, [])
            files.append((run, audit_path(self._home, run), audit_text(job, run, *details)))
        return files

    def _mark_and_prune(self, written: list[Run], tx: Tx) -> list[Run]:
        runs.mark_audited(tx, [run.id for run in written])
        keep = self._home.settings.cron.keep_runs
        return [old for job_id in sorted({run.job_id for run in written}) for old in runs.prune(tx, job_id, keep)]

    def _prune_records(self, tx: Tx) -> None:
        deliveries.prune(tx, tx.now - KEEP_RECORDS, tx.now - KEY_LASTS)
        incidents.prune(tx, tx.now - KEEP_RECORDS)
        spending.prune(tx, day_of(self._home, tx.now - KEEP_SPENDING))
        lanes.prune(tx)
        facts.prune(tx)


def _write_all(files: list[tuple[Run, Path, str]]) -> tuple[list[Run], OSError | None]:
    written, failure = [], None
    for run, path, text in files:
        draft = path.with_suffix(f".{new_id()}.tmp")  # gateways that share the folder may write the same file
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(text, encoding="utf-8")
            draft.replace(path)
            written.append(run)
        except OSError as error:
            failure = error
            _remove_all([draft])
    return written, failure


def _remove_all(paths: list[Path]) -> None:
    for path in paths:
        with contextlib.suppress(OSError):
            path.unlink()
