"""Whether a model's provider can be reached with its keys, found out without spending a token."""

import httpx2

from cron.errors import Problem
from gateway.agent.models import ModelAddress, find_keys, resolve_model
from gateway.home import Home

TIMEOUT = 10


async def check_model(home: Home, name: str) -> None:
    """Raises a `Problem` that holds the mend. Many servers list no models, or only some, so the list is not read."""
    address = resolve_model(home.settings, name)
    keys = find_keys(address, home.secrets)
    mend = f"Check that it is up, and base_url under [providers.{address.provider}] in config.toml."
    server = home.secrets.redact(address.base_url)
    async with httpx2.AsyncClient(timeout=TIMEOUT) as http:
        for variable, key in keys.items():
            try:
                status = await _ask_for_models(http, address, key)
            except (httpx2.HTTPError, httpx2.InvalidURL) as error:
                cause = home.secrets.redact(str(error).rstrip(".") or type(error).__name__)
                raise Problem(f"Cannot reach {server}: {cause}. {mend}") from error
            # A 403 is also what a working key gets when it may not list models.
            if status == 401 and variable:
                raise Problem(f"{server} refused the key in {variable}. Put a valid key in the home's .env.")
            if status == 401:
                raise Problem(f"{server} wants a key. Name one in api_key_env under [providers.{address.provider}].")
            if 300 <= status < 400 or (status >= 500 and status != 501):
                raise Problem(f"{server} answered HTTP {status}. {mend}")
    if unset := [variable for variable in address.key_names if variable not in keys]:
        raise Problem(f"Not set: {', '.join(unset)}. Set each in the home's .env, or take it out of api_key_env.")


async def _ask_for_models(http: httpx2.AsyncClient, address: ModelAddress, key: str) -> int:
    if address.api == "anthropic":
        path, headers = "/v1/models", {"x-api-key": key, "anthropic-version": "2023-06-01"}
    else:
        path, headers = "/models", {"Authorization": f"Bearer {key}"}
    async with http.stream("GET", address.base_url + path, headers=headers) as response:
        return response.status_code
