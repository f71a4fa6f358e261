"""`POST /hooks/JOB_ID`."""

import asyncio
import hmac

from gateway.commands import hooks
from gateway.commands.hooks import Triggered
from gateway.secrets import MASK
from gateway.web.answers import Refusal
from gateway.web.calls import Call
from gateway.web.safety import CHALLENGE, MAX_EVENT, bearer, read_body, same


async def trigger(call: Call) -> Triggered:
    headers, body = call.request.headers, await read_body(call.request, MAX_EVENT)
    token, signature = bearer(call.request), headers.get("X-Hub-Signature-256", "").lower()

    def proof(secret: str) -> bool:
        return same(token, secret) | same(signature, "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex())

    try:
        # First as a read, so that a stranger's request takes no lock and causes no commit.
        secret = await call.read(lambda ctx: hooks.admit(ctx, call.id, proof))
        if headers.get("X-GitHub-Event") == "ping":
            call.status = 200
            return Triggered("ping", None)
        text = body.decode("utf-8-sig", errors="replace").replace(secret, MASK)
        payload = await asyncio.to_thread(call.caller.home.secrets.redact, text)
        delivery_id = headers.get("X-GitHub-Delivery", headers.get("Idempotency-Key"))
        triggered = await call.write(lambda ctx: hooks.fire(ctx, call.id, proof, payload, delivery_id))
    except hooks.Unproven as error:
        raise Refusal(401, str(error), CHALLENGE) from error
    call.status = 202 if triggered.outcome == "accepted" else 200
    return triggered
