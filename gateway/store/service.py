"""The store as an event loop uses it: threads do the blocking, and commits wake whoever waits."""

import asyncio
import contextlib
import queue
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from gateway.home import Home
from gateway.logs import log
from gateway.store.opening import connect
from gateway.store.tx import TOPICS, Connection, Contended, StoreError, Tx, transaction

T = TypeVar("T")
Request = tuple[Callable[[Tx], Any], asyncio.Future[Any]]
Answer = tuple[asyncio.Future[Any], Any, Exception | None]

BATCH = 200
SHARED_WRITERS = 4
RETRY_SECONDS = 0.5


class Store:
    """Work handed to `write` may run more than once before it commits, so it must touch nothing but its `Tx`."""

    def __init__(self, home: Home) -> None:
        self._loop = asyncio.get_running_loop()
        self._signals: dict[str, list[asyncio.Event]] = {topic: [] for topic in TOPICS}
        self._writes: queue.SimpleQueue[Request | None] = queue.SimpleQueue()
        self._reads: queue.SimpleQueue[Request | None] = queue.SimpleQueue()
        self._closed = threading.Event()
        self.trouble: str | None = None  # why commits fail just now
        self.patience: float | None = 0  # seconds to try a failing commit again, or None for ever

        watched = connect(home)
        self.shared = watched.shared
        # SQLite has one writer, so waiting work shares its commit. PostgreSQL groups commits by itself, and
        # there a batch would hold one piece's row locks while it waits for the next piece's.
        writers, self._batch = (SHARED_WRITERS, 1) if self.shared else (1, BATCH)
        work = [(self._watch, watched), (self._read, connect(home))]
        work += [(self._write, connect(home)) for _ in range(writers)]
        self._threads = [threading.Thread(target=_using, args=pair, name="store", daemon=True) for pair in work]
        for thread in self._threads:
            thread.start()

    async def write(self, work: Callable[[Tx], T]) -> T:
        """Returns once the work is durable. While the store fails, it tries again as long as `patience` lasts."""
        future: asyncio.Future[T] = self._loop.create_future()
        self._writes.put((work, future))
        return await future

    async def read(self, work: Callable[[Tx], T]) -> T:
        future: asyncio.Future[T] = self._loop.create_future()
        self._reads.put((work, future))
        return await future

    def signal(self, topic: str) -> asyncio.Event:
        """An event of the caller's own, set after each commit that touches the topic."""
        self._signals[topic].append(event := asyncio.Event())
        return event

    def wake(self, *topics: str) -> None:
        for topic in topics:
            for event in self._signals.get(topic, ()):
                event.set()

    async def close(self) -> None:
        self._closed.set()
        for _ in self._threads:
            self._writes.put(None)
            self._reads.put(None)
        for thread in self._threads[1:]:  # the watcher holds no transaction, and ends by itself
            await asyncio.to_thread(thread.join, 2)

    def _write(self, connection: Connection) -> None:
        while (first := self._writes.get()) is not None:
            batch = [first]
            with contextlib.suppress(queue.Empty):
                while len(batch) < self._batch:
                    if (request := self._writes.get_nowait()) is None:
                        self._writes.put(None)
                        break
                    batch.append(request)
            self._commit(connection, batch)

    def _commit(self, connection: Connection, batch: list[Request]) -> None:
        began = time.monotonic()
        while batch := [request for request in batch if not request[1].cancelled()]:
            try:
                with transaction(connection, write=True) as tx:
                    answers = [_attempt(tx, *request) for request in batch]
            except Contended:
                for request in batch:  # behind the others, so that a frozen gateway's locks delay only what needs them
                    self._writes.put(request)
                return
            except StoreError as error:
                if self.patience is not None and time.monotonic() - began >= self.patience:
                    self._tell([(future, None, error) for _, future in batch], set())
                    return
                if self.trouble != str(error):
                    log.error("store failing", cause=str(error), next="trying again until it works")
                self.trouble = str(error)
                if self._closed.wait(RETRY_SECONDS):
                    return
            except Exception as error:
                self._tell([(future, None, error) for _, future in batch], set())
                return
            else:
                if self.trouble:
                    log.info("store working again")
                self.trouble = None
                self._tell(answers, tx.topics, tx.announcements)
                return

    def _read(self, connection: Connection) -> None:
        while (request := self._reads.get()) is not None:
            work, future = request
            try:
                with transaction(connection, write=False) as tx:
                    answer: Answer = (future, work(tx), None)
            except Exception as error:
                answer = (future, None, error)
            self._tell([answer], set())

    def _watch(self, connection: Connection) -> None:
        while not self._closed.is_set():
            try:
                if topics := connection.wait_for_change():
                    self._tell([], topics)
            except StoreError:
                self._closed.wait(RETRY_SECONDS)

    def _tell(self, answers: list[Answer], topics: set[str], news: Sequence[Callable[[], None]] = ()) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._deliver, answers, topics, news)

    def _deliver(self, answers: list[Answer], topics: set[str], news: Sequence[Callable[[], None]]) -> None:
        for future, result, error in answers:
            if not future.done():
                future.set_exception(error) if error else future.set_result(result)
        self.wake(*topics)
        for announce in news:
            announce()


def _using(loop: Callable[[Connection], None], connection: Connection) -> None:
    with contextlib.closing(connection):
        loop(connection)


def _attempt(outer: Tx, work: Callable[[Tx], Any], future: asyncio.Future[Any]) -> Answer:
    """One piece of a batch. Its own error undoes it alone."""
    tx = Tx(outer.connection)
    try:
        with tx.savepoint():
            result = work(tx)
    except StoreError:
        raise
    except Exception as error:
        return future, None, error
    outer.wake(*tx.topics)
    outer.announcements += tx.announcements
    return future, result, None
