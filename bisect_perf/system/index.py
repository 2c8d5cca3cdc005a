"""Listing files on the indexes that uv would use, and reading their metadata without installing."""

import os
import re
import tarfile
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from email.message import Message
from email.parser import BytesHeaderParser
from pathlib import Path
from typing import TypeVar, cast
from urllib.parse import quote, urlsplit

import httpx2
from unearth import Link
from unearth.collector import LinkCollectError, fetch_page, parse_html_page, parse_json_response
from unearth.fetchers import Fetcher

from bisect_perf.system.http import http_client
from bisect_perf.system.installed import metadata_in, names_in
from bisect_perf.system.uv import IndexUnreachable
from bisect_perf.system.uv_settings import IndexAddress, UvSettings, default_index_url

ATTEMPTS = 3
T = TypeVar("T")


class Index:
    def __init__(self, settings: UvSettings) -> None:
        self._settings = settings
        default = settings.default_index or IndexAddress(default_index_url())
        addresses = [] if settings.other.get("no-index") else [*settings.indexes, default]
        self._addresses = addresses
        self._urls = [_with_credentials(address) for address in addresses]
        insecure = [
            *settings.other.get("allow-insecure-host", []),
            *os.getenv("UV_INSECURE_HOST", "").split(),
        ]
        self._client = http_client(
            [*self._urls, *map(_with_credentials, settings.pinned.values())],
            insecure,
            settings=settings.other,
        )

    def close(self) -> None:
        self._client.close()

    def links(self, package: str) -> list[Link]:
        if only := self._settings.pinned.get(package):
            is_flat = only.settings.get("format") == "flat"
            return self._links(_with_credentials(only).rstrip("/") + f"/{package}/" * (not is_flat))
        links = [link for location in self._settings.find_links for link in self._links(location)]
        strategy = os.environ.get("UV_INDEX_STRATEGY") or self._settings.other.get("index-strategy", "")
        for url in self._urls:
            links += (found := self._links(f"{url.rstrip('/')}/{package}/"))
            if found and not strategy.startswith("unsafe"):
                break
        return links

    def metadata(self, address: str) -> Message:
        """Of a wheel or an sdist."""
        url = Link(address).url_without_fragment
        with suppress(httpx2.HTTPError):
            if Link(url).is_wheel and (answer := self._client.get(f"{url}.metadata")).is_success:
                return BytesHeaderParser().parsebytes(answer.content)
        return self._read(url, metadata_in)

    def names_in(self, wheel: str) -> set[str]:
        return self._read(Link(wheel).url_without_fragment, names_in)

    def _read(self, url: str, reader: Callable[[Path], T]) -> T:
        try:
            with tempfile.NamedTemporaryFile() as archive, self._client.stream("GET", url) as response:
                archive.writelines(response.raise_for_status().iter_bytes())
                archive.flush()
                return reader(Path(archive.name))
        except (httpx2.HTTPError, zipfile.BadZipFile, tarfile.TarError) as error:
            raise IndexUnreachable(Link(url).redacted, error) from error

    def _links(self, url: str, attempts: int = ATTEMPTS) -> list[Link]:
        location = Link(url)
        if location.is_file and location.file_path.is_dir():
            if not (page_file := location.file_path / "index.html").exists():
                return [Link.from_path(path) for path in location.file_path.iterdir()]
            location = Link.from_path(page_file)
        try:
            page = fetch_page(cast(Fetcher, self._client), location)
            return list((parse_json_response if "json" in page.content_type else parse_html_page)(page))
        except (LinkCollectError, httpx2.HTTPError, ValueError) as error:
            if any(f"({code})" in str(error) for code in self._absent_codes(url)):
                return []
            if attempts > 1:
                return self._links(url, attempts - 1)
            raise IndexUnreachable(Link(url).redacted, error) from error

    def _absent_codes(self, url: str) -> list[int]:
        """Some indexes, PyTorch's among them, answer "forbidden" for a name that they lack."""
        own = (each for each in self._addresses if url.startswith(_with_credentials(each).rstrip("/")))
        return [403, 404, *(code for each in own for code in each.settings.get("ignore-error-codes", ()))]


def _with_credentials(address: IndexAddress) -> str:
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", address.name).upper()
    user, password = (
        quote(os.environ.get(f"{prefix}_{part}", ""), safe="") for part in ("USERNAME", "PASSWORD")
    )
    if not address.name or not (user or password):
        return address.url
    parts = urlsplit(address.url)
    return parts._replace(netloc=f"{user}:{password}@{parts.netloc.rpartition('@')[2]}").geturl()
