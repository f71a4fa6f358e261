"""The environment's proxy. aiohttp's own `trust_env` looks on a thread for each request, and reads `.netrc` too."""

from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass


def proxy_for(url: str) -> str | None:
    address = urlsplit(url)
    host = address.hostname or ""
    return None if host in ("localhost", "127.0.0.1", "::1") or proxy_bypass(host) else getproxies().get(address.scheme)
