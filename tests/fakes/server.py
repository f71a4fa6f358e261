"""A loopback HTTP server that runs beside a test, whether or not the test has an event loop."""

import asyncio
import random
import socket
import threading
import time

from aiohttp import web

# No kernel hands these out to outgoing connections, so one stays free while its server is down.
PORTS = range(30_000, 32_768)


def until(look, seconds=20, what=None):
    """The first true value of `look()`."""
    deadline = time.monotonic() + seconds
    while not (seen := look()):
        assert time.monotonic() < deadline, f"Waited {seconds} s for {what or look}"
        time.sleep(0.01)
    return seen


async def eventually(look, seconds=20, what=None):
    """`until` for a test whose own loop must keep running."""
    deadline = time.monotonic() + seconds
    while not (seen := look()):
        assert time.monotonic() < deadline, f"Waited {seconds} s for {what or look}"
        await asyncio.sleep(0.01)
    return seen


def claim_port():
    """A free TCP port, and a UDP socket of the same number that keeps other test processes off it until closed."""
    for port in random.SystemRandom().sample(PORTS, 200):
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            claim.close()
        else:
            return port, claim
    raise RuntimeError(f"No free port in {PORTS}")


class Server:
    """Serves `routes()` inside a `with` block. Between `down()` and `up()` connections are refused."""

    def __init__(self):
        self.port, self._claim = claim_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._runner = None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name=type(self).__name__, daemon=True)
        self._thread.start()

    def __enter__(self):
        self.up()
        return self

    def __exit__(self, *error):
        self.close()

    def routes(self):
        raise NotImplementedError

    def call(self, coroutine):
        """Runs a coroutine on the server's thread, and gives its result."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    def up(self):
        if not self._runner:
            self.call(self._listen())

    def down(self):
        if self._runner:
            self.call(self._stop_listening())

    def close(self):
        self.down()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._claim.close()

    async def _listen(self):
        app = web.Application(client_max_size=100 * 2**20)
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=1024).start()

    async def _stop_listening(self):
        runner, self._runner = self._runner, None
        await runner.cleanup()
        left = asyncio.all_tasks() - {asyncio.current_task()}
        for task in left:
            task.cancel()
        await asyncio.gather(*left, return_exceptions=True)
