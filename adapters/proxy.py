"""The environment's proxy. aiohttp's own `trust_env` looks on a thread for each request, and reads `.netrc` too."""

from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass


def is_direct(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    return host in ("localhost", "127.0.0.1", "::1") or bool(proxy_bypass(host))


def proxy_for(url: str) -> str | None:
    return None if is_direct(url) else getproxies().get(urlsplit(url).scheme)
