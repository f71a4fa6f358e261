import time
from email.utils import formatdate

import pytest

from adapters.contract import Message, Part, Sent, Target, Throttled
from adapters.webhook import Hook, WebhookSender
from tests.fakes.webhook import FakeWebhook

CI = Target("webhook", "ci")


@pytest.fixture
def receiver():
    with FakeWebhook() as server:
        yield server


@pytest.fixture
async def sender(receiver):
    hooks = {
        "ci": Hook(receiver.url_of("ci"), receiver.SECRET),
        "stale": Hook(receiver.url_of("stale"), "an old secret"),
        "typo": Hook(receiver.url_of("typo").replace("http", "htp"), receiver.SECRET),
    }
    sender = WebhookSender(hooks, 30)
    yield sender
    await sender.close()


async def test_the_post_holds_the_message_and_its_origin(receiver, sender, make_post):
    [part] = sender.render(Message("**報告**", markdown=True, label="nightly")).parts
    post = make_post(CI, part, delivery_id="d1", job_id="j1", run_id="r1", maybe_repeated=True, note="may be a repeat")
    assert await sender.send(post) == Sent(None)
    [message] = receiver.messages
    assert message.request["body"] == {
        "delivery_id": "d1",
        "part": 0,
        "job": "nightly",
        "job_id": "j1",
        "run_id": "r1",
        "written_at": post.written_at.isoformat(),
        "maybe_repeated": True,
        "text": "**報告**",
        "markdown": True,
        "file": None,
    }
    assert int(post.written_at.timestamp()) <= int(message.request["headers"]["Tickpost-Timestamp"]) <= time.time()


async def test_each_part_keeps_one_idempotency_key(receiver, sender, make_post):
    text = make_post(CI, "report", delivery_id="d1")
    for post in (text, text, make_post(CI, Part(file="r.csv"), delivery_id="d1", number=1, data=b"a,b")):
        await sender.send(post)
    assert [arrival.id for arrival in receiver.messages + receiver.files] == ["d1", "d1", "d1-1"]


@pytest.mark.parametrize(("name", "why"), [("stale", "401"), ("typo", "URL"), ("absent", "[webhooks.absent]")])
async def test_a_hook_that_is_set_up_wrongly_fails_alone(receiver, sender, make_post, name, why):
    result = await sender.send(make_post(Target("webhook", name), "report"))
    assert result.what == "chat" and why in result.reason and receiver.KEY_IN_URL not in result.reason


async def test_a_redirect_is_not_followed(receiver, sender, make_post):
    receiver.fail("refuse", code=(307, {"Location": receiver.url_of("elsewhere")}), times=1)
    assert "redirect" in (await sender.send(make_post(CI, "report"))).reason and receiver.messages == []


async def test_retry_after_is_read_in_each_of_its_forms(receiver, sender, make_post):
    async def answer(value):
        receiver.fail("refuse", code=(429, {"Retry-After": value}), times=1)
        return await sender.send(make_post(CI, "report"))

    waits = {"120": 120, "0": 1, "": 30, "soon": 30, "-5": 30, formatdate(0, usegmt=True): 1}
    assert [await answer(value) for value in waits] == [Throttled(wait) for wait in waits.values()]
    assert 3000 < (await answer(formatdate(time.time() + 3600, usegmt=True))).wait <= 3600


async def test_a_post_goes_through_the_environments_proxy(receiver, make_post, monkeypatch):
    monkeypatch.setenv("http_proxy", receiver.url)
    monkeypatch.setenv("no_proxy", "")
    url = receiver.url_of("ci").replace(receiver.url, "http://hooks.invalid")
    sender = WebhookSender({"ci": Hook(url, receiver.SECRET)}, 30)
    assert await sender.send(make_post(CI, Part("Hello"))) == Sent(None)
    await sender.close()
    assert [message.text for message in receiver.messages] == ["Hello"]
