"""When a job runs: text to schedule, and a schedule's slots in a zone."""

from cron.schedule.kinds import NEVER, Cron, EveryDays, Interval, Manual, Once, Schedule, Weekly, upcoming
from cron.schedule.parse import LENGTH_LIMIT, parse_instant, parse_schedule

__all__ = [
    "LENGTH_LIMIT",
    "NEVER",
    "Cron",
    "EveryDays",
    "Interval",
    "Manual",
    "Once",
    "Schedule",
    "Weekly",
    "parse_instant",
    "parse_schedule",
    "upcoming",
]
