"""The one table behind both the router and the OpenAPI document."""
# ruff: noqa: E501

from collections.abc import Awaitable, Callable
from typing import Any

from gateway.commands import deliveries, incidents, jobs, runs, status, usage, why
from gateway.commands.context import Context
from gateway.commands.hooks import Triggered
from gateway.commands.views import DeliveryView, JobView, RunView
from gateway.web import api, health, hooks, inputs, metrics
from gateway.web.calls import Call, Route
from gateway.web.openapi import document


def _reads(command: Callable[[Context, str], object]) -> Callable[[Call], Awaitable[object]]:
    return lambda call: call.read(lambda ctx: command(ctx, call.id))


def _writes(command: Callable[[Context, str], object]) -> Callable[[Call], Awaitable[object]]:
    return lambda call: call.write(lambda ctx: command(ctx, call.id))


async def _describe(call: Call) -> dict[str, Any]:
    return document(ROUTES)


_HOOK_HEADERS = ("Idempotency-Key", "X-GitHub-Delivery", "X-GitHub-Event")

ROUTES: tuple[Route, ...] = (
    Route("GET", "/api/jobs", "listJobs", "Jobs, oldest first", api.list_jobs, list[JobView], query=inputs.JobsQuery),
    Route("POST", "/api/jobs", "createJob", "Create a job", api.create_job, JobView, (201,), body=inputs.JobFields),
    Route("GET", "/api/jobs/{id}", "getJob", "A job, by id or name", _reads(jobs.show), JobView),
    Route("PATCH", "/api/jobs/{id}", "editJob", "Change the fields that are given", api.edit_job, JobView, body=inputs.JobFields),
    Route("DELETE", "/api/jobs/{id}", "removeJob", "Remove a job and its runs", _writes(jobs.remove), JobView),
    Route("POST", "/api/jobs/{id}/pause", "pauseJob", "Pause a job", _writes(jobs.pause), JobView),
    Route("POST", "/api/jobs/{id}/resume", "resumeJob", "Resume a job", _writes(jobs.resume), JobView),
    Route("POST", "/api/jobs/{id}/run", "runJob", "Queue a manual run", _writes(runs.start), RunView, (202,)),
    Route("POST", "/api/jobs/{id}/cancel", "cancelRun", "Stop the job's open run", _writes(runs.cancel), RunView),
    Route("GET", "/api/jobs/{id}/why", "explainJob", "What became of the latest slot, and why", _reads(why.why), why.Why),
    Route("GET", "/api/runs", "listRuns", "Runs, newest first", api.list_runs, list[RunView], query=inputs.RunsQuery),
    Route("GET", "/api/runs/{id}", "getRun", "A run with its prompt and tool calls", _reads(runs.detail), runs.RunDetail),
    Route("GET", "/api/deliveries", "listDeliveries", "Deliveries, newest first", api.list_deliveries, list[DeliveryView], query=inputs.DeliveriesQuery),
    Route("GET", "/api/deliveries/{id}", "getDelivery", "A delivery with its text and attempts", _reads(deliveries.show), deliveries.DeliveryDetail),
    Route("POST", "/api/deliveries/{id}/retry", "retryDelivery", "Queue a delivery again", _writes(deliveries.retry), DeliveryView),
    Route("POST", "/api/deliveries/{id}/cancel", "cancelDelivery", "Take a delivery out of the outbox", _writes(deliveries.cancel), DeliveryView),
    Route("POST", "/api/send", "send", "Queue a message; several targets give a list", api.send, DeliveryView | list[DeliveryView], (202,), body=inputs.Message, headers=("Idempotency-Key",)),
    Route("GET", "/api/incidents", "listIncidents", "Incidents, the unresolved first", api.list_incidents, list[incidents.IncidentView], query=inputs.IncidentsQuery),
    Route("POST", "/api/incidents/{id}/ack", "acknowledgeIncident", "End an incident's reminders", _writes(incidents.acknowledge), incidents.IncidentView),
    Route("GET", "/api/usage", "listUsage", "Tokens and cost by day and job", api.list_usage, list[usage.UsageView], query=inputs.UsageQuery),
    Route("GET", "/api/status", "getStatus", "Gateways, platforms and backlog", lambda call: call.read(status.status), status.Status),
    Route("GET", "/api/openapi.json", "getOpenApi", "This document", _describe, dict[str, Any]),
    Route("GET", "/metrics", "getMetrics", "Metrics for Prometheus", metrics.scrape, str, query=None),
    Route("GET", "/healthz", "getHealth", "Whether this gateway's ticks succeed", health.health, health.Health, (200, 503), query=None, credential=None),
    Route("POST", "/hooks/{id}", "triggerJob", "Run a job with the body as its input", hooks.trigger, Triggered, (202, 200), query=None, headers=_HOOK_HEADERS, credential="hook"),
)  # fmt: skip
