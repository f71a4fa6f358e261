"""Messages as signed JSON POSTs, one for the text and one for each attachment.

Headers:

    Content-Type: application/json
    Idempotency-Key: the delivery's id, followed by "-1", "-2" and so on for the parts after the first
    Tickpost-Timestamp: the time of this attempt, in whole Unix seconds
    Tickpost-Signature: "sha256=" and the hex HMAC-SHA256, keyed by the hook's secret, of TIMESTAMP + "." + BODY

The body, in UTF-8, always has every field:

    delivery_id     string
    part            0 for the first part
    job             the job's name, or null; null too on an attachment
    job_id, run_id  strings, or null
    written_at      ISO 8601, with an offset
    maybe_repeated  true when an earlier attempt at this part may have arrived
    text            "" on an attachment
    markdown        true when `text` is Markdown, false when it is literal
    file            null, or {"name": ..., "base64": ...}

Any 2xx answer counts as delivered. 429 is obeyed, with its Retry-After; 408 and 5xx are tried again. Any other
answer fails the delivery, and no redirect is followed.
"""

import hashlib
import hmac
import os
import time
from base64 import b64encode
from collections.abc import Mapping
from datetime import datetime
from email.utils import mktime_tz, parsedate_tz

import aiohttp
import orjson
from msgspec import Struct

from adapters.contract import (
    FindResult,
    Message,
    Part,
    Post,
    Rate,
    Rejected,
    Rendered,
    SendResult,
    Sent,
    Target,
    Throttled,
    Transient,
    Uncertain,
    Unknowable,
)
from adapters.proxy import proxy_for

CONNECT_TIMEOUT = 10
UNSTATED_WAIT = 30


class Hook(Struct, frozen=True):
    url: str
    secret: str

    def __repr__(self) -> str:
        return "Hook(...)"  # the URL often holds a secret too


class WebhookSender:
    overall_rate: Rate | None = None

    def __init__(self, hooks: Mapping[str, Hook], timeout: float) -> None:
        self._hooks = hooks
        self._timeout = timeout
        self._session: aiohttp.ClientSession | None = None

    def chat_rate(self, target: Target) -> Rate | None:
        return None

    def render(self, message: Message) -> Rendered:
        if not message.text.strip():
            return Rendered([])
        text = message.text.encode(errors="replace").decode()
        return Rendered([Part(text, {"job": message.label, "markdown": message.markdown})])

    def plain(self, part: Part) -> list[Part]:
        return [part]

    async def send(self, post: Post) -> SendResult:
        name = post.target.chat
        if name not in self._hooks:
            mend = f"It needs [webhooks.{name}] in config.toml, the variables named there, and then a restart."
            return Rejected("chat", f'No webhook "{name}" is set up in the gateway. {mend}')
        hook, body, who = self._hooks[name], _body(post), f'Webhook "{name}"'
        headers = _headers(post, body, hook.secret)
        # aiohttp's own words can quote the URL, so none are passed on.
        try:
            async with self._open().post(
                hook.url, data=body, headers=headers, allow_redirects=False, proxy=proxy_for(hook.url)
            ) as reply:
                return _verdict(who, reply.status, reply.headers.get("Retry-After", ""))
        except aiohttp.ConnectionTimeoutError:
            return Transient(f"{who} cannot be reached: connecting timed out.")
        except aiohttp.ClientSSLError:
            return Transient(f"{who} cannot be reached: its TLS certificate or handshake was not accepted.")
        except aiohttp.ClientConnectorDNSError:
            return Transient(f"{who} cannot be reached: its host name does not resolve.")
        except aiohttp.ClientConnectorError as error:
            return Transient(f"{who} cannot be reached: {os.strerror(error.errno or 0)}.")
        except (ValueError, aiohttp.NonHttpUrlClientError):
            return Rejected("chat", f"{who} has no valid http(s) URL. Correct it in config.toml.")
        except TimeoutError:
            return Uncertain(f"{who} did not answer within {self._timeout:g} s.")
        except (aiohttp.ClientError, OSError):
            return Uncertain(f"{who} gave no readable answer.")

    async def find(self, post: Post, since: datetime) -> FindResult:
        return Unknowable("A webhook cannot be read back. Its receiver can drop a repeat by the Idempotency-Key.")

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    def _open(self) -> aiohttp.ClientSession:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(total=self._timeout, connect=min(CONNECT_TIMEOUT, self._timeout / 2)),
            )
        return self._session


def _body(post: Post) -> bytes:
    name = post.part.file
    return orjson.dumps(
        {
            "delivery_id": post.delivery_id,
            "part": post.number,
            "job": post.part.markup.get("job"),
            "job_id": post.job_id,
            "run_id": post.run_id,
            "written_at": post.written_at.isoformat(),
            "maybe_repeated": post.maybe_repeated,
            "text": post.part.text,
            "markdown": post.part.markup.get("markdown", False),
            "file": None if name is None else {"name": name, "base64": b64encode(post.data or b"").decode()},
        }
    )


def _headers(post: Post, body: bytes, secret: str) -> dict[str, str]:
    timestamp = str(int(time.time()))
    signature = hmac.new(secret.encode(), f"{timestamp}.".encode() + body, hashlib.sha256).hexdigest()
    return {
        "Content-Type": "application/json",
        "User-Agent": "Tickpost",
        "Idempotency-Key": f"{post.delivery_id}-{post.number}" if post.number else post.delivery_id,
        "Tickpost-Timestamp": timestamp,
        "Tickpost-Signature": f"sha256={signature}",
    }


def _verdict(who: str, status: int, retry_after: str) -> SendResult:
    if 200 <= status < 300:
        return Sent(None)
    if status == 429:
        return Throttled(_wait(retry_after))
    if status == 408 or status >= 500:
        return Transient(f"{who} answered {status}.")
    if status < 400:
        return Rejected("chat", f"{who} answered {status}, and redirects are not followed. Set its URL to the new one.")
    # Never "credentials", which would pause every other hook too.
    return Rejected("chat", f"{who} answered {status}. Check its URL, its secret and the receiver's log.")


def _wait(retry_after: str) -> float:
    """A throttle costs no attempt, so it lasts a second at the least."""
    if retry_after.isdecimal() and len(retry_after) < 10:
        return max(int(retry_after), 1)
    date = parsedate_tz(retry_after)
    return max(mktime_tz(date) - time.time(), 1) if date and date[0] <= 9999 else UNSTATED_WAIT
