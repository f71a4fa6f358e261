"""A run's audit file: where it is, and what it says."""

from pathlib import Path
from typing import Any

import msgspec

from cron import clock
from cron.job import Job
from cron.run import Run
from gateway.home import Home


def audit_path(home: Home, run: Run) -> Path:
    return home.output_dir(run.job_id) / f"{run.created_at:%Y-%m-%d_%H-%M-%S}_{run.id}.md"


def audit_text(job: Job | None, run: Run, prompt: str | None, transcript: list[dict[str, Any]]) -> str:
    zone, failed = job.timezone if job else "UTC", run.status in ("failed", "unknown")
    facts = {
        "Job": run.job_id,
        "Run": run.id,
        "Trigger": run.trigger,
        "Status": f"{run.status}, silent ({run.silent})" if run.silent else run.status,
        "Reason": None if failed else run.error,
        "Scheduled for": run.scheduled_for
        and clock.local(run.scheduled_for, zone) + (" (ran late)" if run.late else ""),
        "Slots": run.slots if run.slots > 1 else None,
        "Started": run.started_at and clock.local(run.started_at, zone),
        "Finished": run.finished_at and clock.local(run.finished_at, zone),
        "Model": run.model and f"{run.model}, {run.input_tokens:,} tokens in and {run.output_tokens:,} out",
    }
    sections = [
        f"# {job.name if job else run.job_id}",
        "\n".join(f"- {name}: {fact}" for name, fact in facts.items() if fact),
    ]
    if prompt:
        sections += ["## Prompt", prompt]
    if transcript:
        sections += ["## Tool calls", transcript_text(transcript)]
    if failed and run.output:
        sections += ["## Output", run.output]
    sections += ["## Error", run.error or ""] if failed else ["## Response", run.output or ""]
    return "\n\n".join(section.strip("\n") for section in sections).rstrip("\n") + "\n"


def transcript_text(transcript: list[dict[str, Any]]) -> str:
    return "\n\n".join(
        f"{number}. {call['tool']} {msgspec.json.encode(call['arguments']).decode()} ({call['seconds']:.1f}s)\n"
        + "\n".join(f"    {line}" for line in call["result"].splitlines())
        for number, call in enumerate(transcript, 1)
    )
