"""The one HTTP client. It also reads file: addresses."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import httpx2
from unearth.auth import MultiDomainBasicAuth
from unearth.fetchers import PyPIClient

from bisect_perf.observer import log
from bisect_perf.system.process import within_deadline

MOST_WAITS, LONGEST_WAIT = 4, 60  # where a server asks for patience; the second in seconds


class _PatientClient(PyPIClient):
    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        for attempt in range(MOST_WAITS):
            reply = super().send(request, **options)
            asked = reply.headers.get("Retry-After", "")
            if reply.status_code != 429 and not (reply.status_code == 503 and asked):
                return reply
            reply.close()
            time.sleep(
                within_deadline(min((asked.isdecimal() and int(asked)) or 4**attempt, LONGEST_WAIT)) or 0
            )
        return super().send(request, **options)


def http_client(
    logins: Sequence[str],
    insecure: Sequence[str] = (),
    timeout: float = 15,
    settings: Mapping[str, Any] | None = None,
) -> PyPIClient:
    """`logins` are addresses whose credentials serve their whole host. `settings` are uv's."""
    settings = settings or {}
    mounts: dict[str, httpx2.BaseTransport | None] = {
        f"{scheme}://": httpx2.HTTPTransport(proxy=proxy if "://" in proxy else f"http://{proxy}")
        for scheme in ("http", "https")
        if (proxy := settings.get(f"{scheme}-proxy"))
    }
    mounts |= {f"all://*{host.lstrip('*.')}": None for host in settings.get("no-proxy", ())}
    client = _PatientClient(mounts=mounts, trusted_hosts=insecure, timeout=timeout, follow_redirects=True)
    client.auth = MultiDomainBasicAuth(prompting=False, index_urls=list(logins))
    client.event_hooks["response"] = [lambda reply: log.debug(f"GET {reply.url}: {reply.status_code}")]
    return client
