"""`/healthz`, for a load balancer or a container's probe. It is open, so it gives no detail."""

from typing import Literal

from aiohttp import web
from msgspec import Struct

from cron import clock
from gateway.app.engine import Engine
from gateway.commands.status import STALE
from gateway.web.answers import answer


class Health(Struct):
    status: Literal["ok", "starting", "not_ticking", "store_failing"]


def health(engine: Engine) -> Health:
    if engine.store.trouble:
        return Health("store_failing")
    if engine.presence.last_tick_at is None:
        return Health("starting")
    return Health("ok" if clock.now() - engine.presence.last_tick_at < STALE else "not_ticking")


def add_health(app: web.Application, engine: Engine) -> None:
    async def handle(request: web.Request) -> web.Response:
        now = health(engine)
        return answer(now, 200 if now.status == "ok" else 503)

    app.router.add_get("/healthz", handle)
