"""Slack's request URL and Telegram's webhook. The listeners check the credentials, and store before they answer."""

from functools import partial

from aiohttp import web

from gateway.chat.service import Chat
from gateway.home import Home
from gateway.web.answers import Refusal
from gateway.web.safety import MAX_EVENT, read_body


def add_platforms(app: web.Application, home: Home, chat: Chat) -> None:
    async def receive(platform: str, request: web.Request) -> web.Response:
        if platform not in chat.listeners:
            raise Refusal(503, f"The gateway is not listening to {platform.title()}. Its log says why.")
        status, body = await chat.listeners[platform].receive(request.headers, await read_body(request, MAX_EVENT))
        return web.Response(status=status, body=body, content_type="application/json")

    if home.settings.slack.mode == "http":
        app.router.add_post("/slack/events", partial(receive, "slack"))
    if home.settings.telegram.mode == "webhook":
        app.router.add_post("/telegram/webhook", partial(receive, "telegram"))
