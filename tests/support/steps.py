"""The gateway's commits one at a time, with no loop and no waiting."""

from adapters.contract import Message, Part, Rate, Rendered
from cron.run import Outcome
from gateway.commands import deliveries as delivery_commands
from gateway.delivery import claims, notices, results
from gateway.delivery.compose import Draft
from gateway.runs.finish import finish
from gateway.runs.start import start_runs
from gateway.runs.ticking import tick
from gateway.store import deliveries, lanes


class PaperSender:
    """Splits at `|`. The test says what each call comes to."""

    overall_rate: Rate | None = None
    rate: Rate | None = None

    def chat_rate(self, target):
        return self.rate

    def render(self, message: Message):
        parts = [Part(text, {"bold": True}) for text in message.text.split("|") if text.strip()]
        return Rendered(parts[:1], abridged=True) if len(parts) > 10 else Rendered(parts)

    def plain(self, part):
        return [Part(part.text)]


class Steps:
    def __init__(self, site):
        self.site, self.sender = site, PaperSender()
        site.env |= {"SLACK_BOT_TOKEN": "xoxb-paper", "TELEGRAM_BOT_TOKEN": "1:paper-token"}
        site.configure("slack", base_url="http://127.0.0.1:9/", home_channel="C0HOME")
        site.configure("telegram", base_url="http://127.0.0.1:9", home_channel="1001")
        for platform in ("slack", "telegram"):
            site.call(lambda ctx, name=platform: lanes.open_platform(ctx.tx, name))

    def tick(self, **options):
        return self.site.call(lambda ctx: tick(ctx.tx, ctx.home, **options))

    def start(self, pool="script", room=100):
        return self.site.call(lambda ctx: start_runs(ctx.tx, ctx.home, "here", pool, room))

    def finish(self, started, outcome):
        report = Draft(outcome.report) if outcome.report else None
        return self.site.call(lambda ctx: finish(ctx.tx, ctx.home, started.run, outcome, report))

    def run(self, job, status="completed", output=None, **more):
        """A whole manual run that ends so."""
        self.site.fire(job)
        for started in self.start("script" if job.no_agent else "agent"):
            self.finish(started, Outcome(status, output, **more))
        return self.site.runs(job)[0]

    def send(self, text, to="telegram", **draft):
        return self.site.call(lambda ctx: delivery_commands.send(ctx, to, Draft(text, **draft)))[0]

    def claim(self, platform="telegram"):
        return self.site.call(lambda ctx: claims.claim_turns(ctx.tx, ctx.home, "here", platform, self.sender, 100))[0]

    def record(self, claim, result):
        return self.site.call(lambda ctx: results.record(ctx.tx, ctx.home, self.sender, claim, result))

    def attempt(self, result, platform="telegram"):
        [claim] = self.claim(platform)
        return self.record(claim, result)

    def upkeep(self):
        return self.site.call(lambda ctx: notices.expire_and_report(ctx.tx, ctx.home))

    def outbox(self, **filters):
        """Oldest first."""
        return self.site.read(lambda ctx: deliveries.listing(ctx.tx, limit=10_000, **filters))[::-1]

    def alerts(self):
        return [(each.target, each.message.text) for each in self.outbox() if each.source == "alert"]

    def get(self, delivery):
        return self.site.read(lambda ctx: deliveries.get(ctx.tx, delivery.id))
