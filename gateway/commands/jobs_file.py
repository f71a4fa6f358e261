"""Jobs as a TOML file: what they are now, and making them what a file says."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

import msgspec
import tomli_w
from msgspec import Struct
from msgspec.structs import replace

from cron.durations import exact
from cron.errors import BadInput, did_you_mean
from cron.ids import new_id
from cron.job import Job
from cron.schedule import Manual, parse_schedule
from gateway.commands.context import Context, storable
from gateway.commands.drafting import MAX_ITEMS, about, draft
from gateway.commands.jobs import remove
from gateway.commands.options import JobOptions
from gateway.commands.vetting import vet
from gateway.config import read_toml
from gateway.delivery.directory import UnknownName
from gateway.delivery.targets import tidy_targets
from gateway.home import CHAT_PLATFORMS
from gateway.store import jobs

Entry = dict[str, Any]  # one [[jobs]] table

MAX_BYTES = 64 * 2**20
JOB_ID = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"  # an id names folders

_VERBS = ("add_skills", "remove_skills", "clear_skills")
_OPTIONS = [name for name in JobOptions.__struct_fields__ if name not in _VERBS]
_IDENTITY = ("id", "owner", "origin")
_LINKS = ("after", "context_from")
_SWITCHES = ("paused", "no_agent", "continuity", "only_on_change", "allow_risky_prompt")
_KEYS = list(dict.fromkeys(["name", "id", "schedule", "timezone", *_OPTIONS, "completed", *_IDENTITY]))
_DEFAULTS = {field.name: field.default for field in msgspec.structs.fields(Job)} | {"paused": False, "completed": False}
_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


class Change(Struct):
    action: Literal["added", "changed", "removed", "unchanged"]
    id: str
    name: str
    before: Entry
    after: Entry


class _DryRun(Exception):
    pass


class _Index:
    """Jobs by name. A completed job gives way to a namesake that is not."""

    def __init__(self, found: Iterable[Job]) -> None:
        self.by_id = {job.id: job for job in found}
        self._by_name: dict[str, list[Job]] = {}
        for job in self.by_id.values():
            self._by_name.setdefault(jobs.name_key(job.name), []).append(job)

    def named(self, name: str) -> list[Job]:
        found = self._by_name.get(jobs.name_key(name), [])
        return [job for job in found if job.state != "completed"] or found

    def one_named(self, name: str, mend: str) -> Job | None:
        if len(found := self.named(name)) > 1:
            raise BadInput(f'Several jobs are named "{name}": {", ".join(job.id for job in found)}. {mend}')
        return next(iter(found), None)

    def resolve(self, handle: str) -> str:
        if job := self.by_id.get(handle) or self.one_named(handle, "Write the id of the one that you mean."):
            return job.id
        raise BadInput(f'No job "{handle}" in the file or the store.{did_you_mean(handle, self._by_name)}')

    def handle(self, job_id: str) -> str:
        """The job's name, unless that could mean another."""
        job = self.by_id.get(job_id)
        return job.name if job and self.named(job.name) == [job] and job.name not in self.by_id else job_id


def export(ctx: Context, *, completed: bool = False) -> list[Entry]:
    ctx.require_admin("export jobs")
    index = _Index(jobs.listing(ctx.tx))
    return [_entry(job, index) for job in index.by_id.values() if completed or job.state != "completed"]


def _entry(job: Job, index: _Index) -> Entry:
    """Only what differs from the defaults."""
    implied = job.context_from[-1:] == (job.after,)
    values: Entry = msgspec.structs.asdict(job) | {
        "paused": job.state == "paused",
        "completed": job.state == "completed",
        "after": job.after and index.handle(job.after),
        "context_from": tuple(map(index.handle, job.context_from[:-1] if implied else job.context_from)),
        "timeout": job.timeout and exact(job.timeout),
        "jitter": job.jitter and exact(job.jitter),
    }
    defaults = _DEFAULTS | {"id": job.id if index.handle(job.id) == job.name else None}
    if job.origin:
        defaults["deliver"] = None  # its default is its chat, so "local" must be spelled out too
    return {
        key: list(values[key]) if isinstance(values[key], tuple) else values[key]
        for key in _KEYS
        if values[key] != defaults[key]
    }


def to_toml(entries: list[Entry]) -> str:
    tables = ("\n".join(["[[jobs]]", *(as_line(*pair) for pair in entry.items()), ""]) for entry in entries)
    return "\n".join(tables) or "jobs = []\n"


def as_line(key: str, value: Any) -> str:
    return f"{key} = {_as_value(value)}"


def _as_value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_as_value, value))}]"
    # A multi-line string would lose a carriage return.
    text = tomli_w.dumps({"v": value}, multiline_strings="\r" not in str(value))[4:-1]
    return re.sub(r"[\x80-\x9f]", lambda control: f"\\u{ord(control[0]):04x}", text)


def read(path: Path) -> list[Entry]:
    """The file's jobs, with known keys and values of the right types."""
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise BadInput(f"{path} is over the limit of {MAX_BYTES // 2**20} MiB. Split it.")
    top = read_toml(path)
    if stray := [key for key in top if key.lower() != "jobs"]:
        raise BadInput(f'{path}: "{stray[0]}" lies outside any job. Start each job with a [[jobs]] line.')
    if len(top) > 1:
        raise BadInput(f"{path} has both {' and '.join(f'[[{key}]]' for key in top)}. Write [[jobs]] throughout.")
    tables = next(iter(top.values()), None)
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise BadInput(f"{path} has no [[jobs]] tables. Start each job with that line, as `cron export` does.")
    return [_checked(table, number) for number, table in enumerate(tables, 1)]


def _checked(table: Entry, number: int) -> Entry:
    entry = {key.lower().replace("-", "_"): value for key, value in table.items()}
    name = entry.get("name")
    if not isinstance(name, str) or not name.strip():
        raise BadInput(f'Job number {number} in the file has no name = "...". Jobs are matched by name.', "name")
    with _about(storable(name, "name")):
        if len(entry) < len(table):
            raise BadInput("A key is set twice, in two spellings. Keep one.")
        if unknown := [key for key in entry if key not in _KEYS]:
            raise BadInput(f'No key "{unknown[0]}".{did_you_mean(unknown[0], _KEYS)} Keys: {", ".join(_KEYS)}.')
        if isinstance(entry.get("schedule"), date):  # TOML reads a time without quotes as one
            entry["schedule"] = entry["schedule"].isoformat()
        if not isinstance(entry.get("completed", False), bool):
            raise BadInput("Write true or false.", "completed")
        try:
            msgspec.convert({key: entry[key] for key in entry if key in _OPTIONS}, JobOptions)
        except msgspec.ValidationError as error:
            cause, _, key = str(error).partition(" - at `$.")
            raise BadInput(f"{cause.replace(' | null', '')}.", key.rstrip("`")) from error
        for key, form, like in (
            ("id", JOB_ID, "12caf22513fc"),
            ("owner", rf"({'|'.join(CHAT_PLATFORMS)}):\w+", "telegram:1001"),
            ("origin", rf"({'|'.join(CHAT_PLATFORMS)}):[\w.:-]+", "slack:C0123456789"),
        ):
            if key in entry and not (isinstance(entry[key], str) and re.fullmatch(form, entry[key], re.ASCII)):
                raise BadInput(f'Write it like "{like}", or leave it out.', key)
    return entry


@contextlib.contextmanager
def _about(name: str) -> Iterator[None]:
    try:
        yield
    except UnknownName:  # the caller looks the channel up, and tries again
        raise
    except BadInput as error:
        key = f", {error.field}" if error.field else ""
        raise BadInput(f'Job "{name[:100]}"{key}: {error} Nothing was changed.', error.field) from error


def apply(ctx: Context, entries: list[Entry], *, prune: bool = False, dry_run: bool = False) -> list[Change]:
    ctx.require_person()
    ctx.require_admin("apply a jobs file")
    with contextlib.suppress(_DryRun), ctx.tx.savepoint():
        changes = _apply(ctx, entries, prune)
        if dry_run:
            raise _DryRun
    return changes


def _apply(ctx: Context, entries: list[Entry], prune: bool) -> list[Change]:
    old = _Index(jobs.listing(ctx.tx))
    matched = _match(ctx, entries, old)
    new = _Index(
        {**old.by_id, **{key: replace(job, name=entry["name"]) for key, (job, entry) in matched.items()}}.values()
    )

    # Every job is stored before any is vetted, so that links and cycles are judged as they will stand.
    stored: list[tuple[Job | None, Job]] = []
    for job, entry in matched.values():
        with _about(entry["name"]):
            stored.append(_store(ctx, job, entry, _entry(job, old) if job.id in old.by_id else None, new))
    changes = []
    for before, job in stored:
        if job != before:
            told = len(ctx.warnings)
            with _about(job.name):
                job = vet(ctx, job, before)
            jobs.rewrite(ctx.tx, job)
            ctx.warnings[told:] = [f"{job.name}: {warning}" for warning in ctx.warnings[told:]]
        was, now = _entry(before, old) if before else {}, _entry(job, new)
        changes.append(
            Change("unchanged" if job == before else "changed" if before else "added", job.id, job.name, was, now)
        )

    gone = [job for job in old.by_id.values() if prune and job.id not in matched and job.state != "completed"]
    for job in gone:  # so that they can go in any order
        jobs.rewrite(ctx.tx, replace(job, after=None, context_from=()))
    for job in gone:
        remove(ctx, job.id)
    return changes + [Change("removed", job.id, job.name, _entry(job, old), {}) for job in gone]


def _match(ctx: Context, entries: list[Entry], old: _Index) -> dict[str, tuple[Job, Entry]]:
    """Each entry with the job that it means, or with a blank one."""
    matched: dict[str, tuple[Job, Entry]] = {}
    names = set()
    for entry in entries:
        with _about(entry["name"]):
            if "id" in entry:
                job, twice = old.by_id.get(entry["id"]), False
            else:
                job = old.one_named(entry["name"], 'Rename one with `cron edit`, or add id = "..." in the file.')
                twice = jobs.name_key(entry["name"]) in names
                names.add(jobs.name_key(entry["name"]))
            job = job or Job(
                id=entry.get("id") or new_id(),
                name="",
                schedule="",
                when=Manual(),
                timezone="UTC",
                created_at=ctx.tx.now,
            )
            if twice or job.id in matched:
                raise BadInput("It is in the file twice. Jobs are matched by name, so rename or delete one.")
            matched[job.id] = job, entry
    return matched


def _store(ctx: Context, job: Job, entry: Entry, current: Entry | None, index: _Index) -> tuple[Job | None, Job]:
    """Stores what the entry asks for, unvetted. Gives the job as it was, if it was, and as it is."""
    after = index.resolve(entry["after"]) if entry.get("after") else None
    handles = entry.get("context_from") or []
    if isinstance(handles, list) and len(handles) > MAX_ITEMS:
        raise BadInput(f"It takes at most {MAX_ITEMS} jobs.", "context_from")
    sources = [*map(index.resolve, [handles] if isinstance(handles, str) else handles), *filter(None, [after])]
    fields: dict[str, Any] = {"after": after, "context_from": tuple(dict.fromkeys(sources))}
    if entry == current and all(getattr(job, key) == value for key, value in fields.items()):
        return job, job

    before = None if current is None else ctx.job(job.id, lock=True)
    job = before or job
    origin = tidy_targets(entry["origin"])[0] if "origin" in entry else job.origin
    job = replace(job, owner=entry.get("owner", job.owner), origin=origin)
    drafter = _draft_completed if entry.get("completed") else draft
    job = replace(drafter(ctx, job, _options(job, entry, current or {}), new=before is None), **fields)
    jobs.save(ctx.tx, job) if before else jobs.add(ctx.tx, job)
    return before, job


def _draft_completed(ctx: Context, job: Job, options: JobOptions, *, new: bool) -> Job:
    """Its time and its repeats are behind it, so a schedule in the past is no mistake."""
    if isinstance(options.schedule, str) and (text := options.schedule.strip()):
        job = draft(ctx, job, replace(options, schedule="manual", paused=True), new=new)
        with about("schedule"):
            job = replace(job, schedule=text, when=parse_schedule(text, job.timezone, _LONG_AGO))
    else:
        job = draft(ctx, job, options, new=new)
    return replace(job, started=max(job.started, job.repeat or 0) if job.when.repeats else job.started).completed()


def _options(job: Job, entry: Entry, current: Entry) -> JobOptions:
    """What is written as it stands is not read again: "in 30m" would move, and a past time would be refused."""
    wanted = {"deliver": ["origin" if job.origin else "local"]} | entry
    given: Entry = {
        key: wanted.get(key, False if key in _SWITCHES else None)
        for key in _OPTIONS
        if key not in _LINKS and (key in ("timezone", "allow_risky_prompt") or wanted.get(key) != current.get(key))
    }
    if isinstance(cost := given.get("max_cost_per_day"), float):
        given["max_cost_per_day"] = f"{Decimal(repr(cost)):f}"  # every digit, and no exponent
    if job.state == "completed" and "schedule" not in given:
        given.pop("paused", None)
    return JobOptions(**given)
