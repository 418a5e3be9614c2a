"""Connections through the proxy that the environment names."""

from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.util import make_headers, parse_url

from .references import host_of


def proxy_for(url: str) -> str | None:
    address = getproxies().get(url.partition(":")[0].lower())
    return None if not address or proxy_bypass(host_of(url)) else address


def new_pool(proxy: str | None, size: int) -> urllib3.PoolManager:
    if not proxy:
        return urllib3.PoolManager(maxsize=size)
    parts = parse_url(proxy if "://" in proxy else f"http://{proxy}")
    login = make_headers(proxy_basic_auth=unquote(parts.auth)) if parts.auth else None
    return urllib3.ProxyManager(parts._replace(auth=None).url, proxy_headers=login, maxsize=size)
