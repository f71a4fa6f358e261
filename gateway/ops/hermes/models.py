"""Hermes's ways to name a model, as a server and a key."""

import contextlib
import re
from dataclasses import dataclass, replace
from typing import Any

from cron.errors import BadInput
from gateway.agent.models import BUILT_IN, resolve_model
from gateway.config import Settings
from gateway.ops.hermes.source import Record, Source


@dataclass(frozen=True)
class Choice:
    model: str
    provider: str
    base_url: str | None  # None for a provider that only Hermes knows
    key_name: str | None = None
    key: str | None = None  # where it was written into config.yaml

    @property
    def api(self) -> str:
        return "anthropic" if self.provider == "anthropic" else "openai"

    def __str__(self) -> str:
        return f"{self.model} at {self.base_url or self.provider}"

    def provider_in(self, settings: Settings) -> str | None:
        """The provider that has this address, under whatever name."""
        for provider in (*settings.providers, *BUILT_IN) if self.base_url else ():
            with contextlib.suppress(BadInput):
                if _root(resolve_model(settings, f"{provider}/any").base_url) == _root(self.base_url or ""):
                    return provider
        return None


def main_choice(source: Source) -> Choice:
    table = source.config.get("model")
    table = table if isinstance(table, dict) else {"default": table}
    choice = _choice(source, {**table, "model": table.get("default") or table.get("model")})
    unknown = choice.provider == "custom" and not built_in_at(choice.base_url)
    if unknown and not choice.key_name and source.env.get("OPENAI_API_KEY"):
        return replace(choice, key_name="OPENAI_API_KEY")
    return choice


def fallback_choices(source: Source) -> list[Choice]:
    listed = source.config.get("fallback_providers") or source.config.get("fallback_model")
    tables = listed if isinstance(listed, list) else [listed]
    return [_choice(source, table) for table in tables if isinstance(table, dict) and table.get("model")]


def job_choice(source: Source, record: Record) -> Choice | None:
    """None for a job that takes the default."""
    if record.no_agent or not (record.model or record.provider or record.base_url):
        return None
    main = main_choice(source)
    model = record.model or main.model
    if not record.base_url and (record.provider or "auto").lower() in ("auto", main.provider):
        return replace(main, model=model)
    return _choice(source, {"model": model, "provider": record.provider, "base_url": record.base_url})


def _choice(source: Source, table: dict[str, Any]) -> Choice:
    model, provider, base_url, key, key_name = (
        str(table.get(name) or "").strip() for name in ("model", "provider", "base_url", "api_key", "key_env")
    )
    provider = provider.lower() or "auto"
    if provider in ("auto", "custom"):
        base_url = base_url or source.env.get("OPENAI_BASE_URL", "")
        keyed = (name for name in ("openrouter", "anthropic", "openai") if source.env.get(f"{name.upper()}_API_KEY"))
        provider = "custom" if base_url else next(keyed, provider) if provider == "auto" else provider
    if provider in BUILT_IN:
        base_url = base_url or BUILT_IN[provider].base_url or ""
    provider = re.sub(r"[^a-z0-9]+", "_", provider).strip("_") or "custom"
    if variable := re.fullmatch(r"\$\{(\w+)\}", key):
        key, key_name = "", variable[1]
    usual = f"{(built_in_at(base_url) or provider).upper()}_API_KEY"
    key_name = key_name or (usual if source.env.get(usual) else "")
    address = base_url if re.match(r"https?://[^\s/]", base_url) else None
    return Choice(model, provider, address, key_name if key_name.isidentifier() else None, key or None)


def built_in_at(url: str | None) -> str | None:
    return next((name for name, each in BUILT_IN.items() if _root(each.base_url or "") == _root(url or "")), None)


def _root(url: str) -> str:
    return url.lower().rstrip("/").removesuffix("/v1")
