"""Daily caps on tokens and cost, for one job and for everything together."""

from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from cron.job import Job
from gateway import events
from gateway.agent.contract import Spent
from gateway.home import Home
from gateway.store import runs, spending
from gateway.store.spending import Spending
from gateway.store.tx import Tx


@dataclass(frozen=True)
class Spender:
    """A job, or a person in chat."""

    id: str
    name: str
    owner: str | None
    max_tokens: int | None = None
    max_cost: float | None = None

    @classmethod
    def of(cls, job: Job) -> "Spender":
        return cls(job.id, job.name, job.owner, job.max_tokens_per_day, job.max_cost_per_day)


@dataclass(frozen=True)
class Overspent:
    reason: str
    overall: bool


def day_of(home: Home, now: datetime) -> str:
    return now.astimezone(ZoneInfo(home.settings.zone)).date().isoformat()


def is_capped(home: Home, spender: Spender) -> bool:
    agent = home.settings.agent
    return any(
        cap is not None
        for cap in (spender.max_tokens, spender.max_cost, agent.max_tokens_per_day, agent.max_cost_per_day)
    )


def overspent(tx: Tx, home: Home, spender: Spender) -> Overspent | None:
    day, agent = day_of(home, tx.now), home.settings.agent
    for who, tokens, cost, names in (
        (spender.id, spender.max_tokens, spender.max_cost, ("--max-tokens-per-day", "--max-cost-per-day")),
        (
            None,
            agent.max_tokens_per_day,
            agent.max_cost_per_day,
            ("agent.max_tokens_per_day", "agent.max_cost_per_day"),
        ),
    ):
        if tokens is not None or cost is not None:
            today = [each for each in spending.listing(tx, day, spender=who) if each.day == day]
            if reason := _over(home, today, tokens, cost, *names):
                return Overspent(reason, overall=who is None)
    return None


def _over(
    home: Home, today: list[Spending], tokens: int | None, cost: float | None, by_tokens: str, by_cost: str
) -> str | None:
    used = sum(each.input_tokens + each.output_tokens for each in today)
    if tokens is not None and used >= tokens:
        return f"Today's budget is used up: {used:,} tokens of {tokens:,} ({by_tokens})."
    if cost is None:
        return None
    if unpriced := [each.model for each in today if each.cost_usd is None and each.model not in home.settings.prices]:
        return f'The price of {unpriced[0]} is unknown, so {by_cost} cannot be kept. Set [prices."{unpriced[0]}"].'
    paid = sum(each.cost_usd or 0 for each in today)
    return f"Today's budget is used up: ${paid:.2f} of ${cost:.2f} ({by_cost})." if paid >= cost else None


def spend(tx: Tx, home: Home, spender: Spender, run_id: str | None, spent: Spent) -> None:
    spending.add(
        tx,
        Spending(
            day=day_of(home, tx.now),
            spender=spender.id,
            model=spent.model,
            name=spender.name,
            owner=spender.owner,
            input_tokens=spent.input_tokens,
            output_tokens=spent.output_tokens,
            cost_usd=spent.cost_usd,
        ),
    )
    tx.announce(events.model_answered, spent.model, spent.input_tokens, spent.output_tokens, spent.cost_usd)
    if run_id:
        runs.add_usage(tx, run_id, spent.model, spent.input_tokens, spent.output_tokens, spent.cost_usd)
