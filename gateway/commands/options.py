"""A job's options, as every front end hands them in, and the flags by which people type them."""
# ruff: noqa: E501

from typing import Literal, NamedTuple

from msgspec import UNSET, Struct, UnsetType

Text = str | None | UnsetType
Number = int | float | str | None | UnsetType
Names = list[str] | str | None | UnsetType
Flag = bool | UnsetType


class JobOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What is left out stays as it is. Null, or an empty value, clears."""

    schedule: Text = UNSET
    prompt: Text = UNSET
    name: Text = UNSET
    deliver: Names = UNSET
    repeat: Number = UNSET
    timezone: Text = UNSET
    paused: Flag = UNSET
    script: Text = UNSET
    no_agent: Flag = UNSET
    skills: Names = UNSET
    add_skills: Names = UNSET
    remove_skills: Names = UNSET
    clear_skills: Flag = UNSET
    workdir: Text = UNSET
    context_from: Names = UNSET
    continuity: Flag = UNSET
    after: Text = UNSET
    model: Text = UNSET
    toolsets: Names = UNSET
    env: Names = UNSET
    timeout: Number = UNSET
    missed: Text = UNSET
    jitter: Number = UNSET
    silence: Text = UNSET
    only_on_change: Flag = UNSET
    allow_targets: Names = UNSET
    failure_deliver: Names = UNSET
    on_uncertain: Text = UNSET
    max_tokens_per_day: Number = UNSET
    max_cost_per_day: Number = UNSET
    allow_risky_prompt: Flag = UNSET


class Option(NamedTuple):
    field: str
    flag: str
    kind: Literal["value", "many", "switch"]
    value: str  # its placeholder in help; for a switch, the flag that turns it off in an edit
    help: str
    edit_only: bool = False


OPTIONS = (
    Option("schedule", "--schedule", "value", "SCHEDULE", "A new schedule.", True),
    Option("prompt", "--prompt", "value", "TEXT", "A new prompt.", True),
    Option("name", "--name", "value", "NAME", "What to call it. Default: from the script or prompt."),
    Option("deliver", "--deliver", "many", "TARGETS", "Where results go: local, local:DIR, slack, slack:#name, telegram:CHAT, all, webhook:NAME."),
    Option("repeat", "--repeat", "value", "N", "Complete after N scheduled runs."),
    Option("timezone", "--tz", "value", "ZONE", "An IANA time zone. Default: the settings'."),
    Option("paused", "--paused", "switch", "", "Save it paused."),
    Option("script", "--script", "value", "NAME", "A script in the home's scripts/ folder. It runs first."),
    Option("no_agent", "--no-agent", "switch", "--agent", "Send the script's output as it is, with no model."),
    Option("skills", "--skill", "many", "NAME", "A skill for the model. Repeatable, and kept in order."),
    Option("add_skills", "--add-skill", "many", "NAME", "Add a skill.", True),
    Option("remove_skills", "--remove-skill", "many", "NAME", "Remove a skill.", True),
    Option("clear_skills", "--clear-skills", "switch", "", "Remove every skill.", True),
    Option("workdir", "--workdir", "value", "DIR", "Where the script and the tools work."),
    Option("context_from", "--context-from", "many", "JOB", "Hand it that job's latest report. Repeatable."),
    Option("continuity", "--continuity", "switch", "--no-continuity", "Hand it its own latest report."),
    Option("after", "--after", "value", "JOB", "Run whenever that job reports, with its output."),
    Option("model", "--model", "value", "PROVIDER/MODEL", "Default: agent.model."),
    Option("toolsets", "--toolsets", "many", "A,B", "Only these of messaging, terminal, file, web; an MCP server; or none."),
    Option("env", "--env", "many", "NAME", "A variable for the script and the tools. Repeatable."),
    Option("timeout", "--timeout", "value", "DURATION", "A cap on the whole run, such as 10m."),
    Option("missed", "--missed", "value", "once|skip", "What becomes of slots missed while down. Default: once."),
    Option("jitter", "--jitter", "value", "DURATION", "Start up to this long after each slot."),
    Option("silence", "--silence", "value", "alone|contains|never", "When [SILENT] silences a reply. Default: alone."),
    Option("only_on_change", "--only-on-change", "switch", "--no-only-on-change", "Stay silent while the script's output is what was last reported."),
    Option("allow_targets", "--allow-target", "many", "TARGET", "Another place that it may send to. Repeatable."),
    Option("failure_deliver", "--failure-deliver", "many", "TARGETS", "Where alerts go. Default: the job's chats."),
    Option("on_uncertain", "--on-uncertain", "value", "resend|hold", "When a send may or may not have arrived."),
    Option("max_tokens_per_day", "--max-tokens-per-day", "value", "N", "Skip runs once it has used this many."),
    Option("max_cost_per_day", "--max-cost-per-day", "value", "USD", "Skip runs once it has cost this much."),
    Option("allow_risky_prompt", "--allow-risky-prompt", "switch", "", "Save a prompt that the scan refuses."),
)  # fmt: skip

FLAGS = {option.field: option.flag for option in OPTIONS}
