"""Indexes as they are, and uv's settings for them."""

import os
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from packaging.version import Version
from unearth import Link

from bisect_perf.errors import UserError
from bisect_perf.history.releases import find_release, releases_in
from bisect_perf.quantities import parse_date
from bisect_perf.system.index import Index
from bisect_perf.system.pythons import running_python
from bisect_perf.system.uv_settings import read_uv_settings
from bisect_perf.system.uv_sources import source_url


@pytest.fixture
def links(tmp_path, monkeypatch):
    for name in [name for name in os.environ if "INDEX" in name or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    statuses, asked = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(statuses.pop(0) if statuses else 200)
            (
                self.send_header("Retry-After", "1"),
                self.send_header("Content-Type", "text/html"),
                self.end_headers(),
            )
            self.wfile.write(b'<a href="lib-1.0.tar.gz">lib</a>')

        def log_message(self, *_):
            pass

    def links(answers=(), entry=None, **table):
        statuses[:] = answers
        table["index"] = [{"url": links.url, "default": True} | (entry or {})]
        with closing(Index(read_uv_settings((table, tmp_path), []))) as index:
            return len(index.links("lib"))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        links.url, links.asked = f"http://127.0.0.1:{server.server_port}", asked
        yield links
        server.shutdown()


def test_what_a_status_means(links):
    assert (links([429]), links([403]), links([401] * 9, {"ignore-error-codes": [401]})) == (1, 0, 0)
    with pytest.raises(UserError, match="does not answer"):
        links([500] * 9)


def test_proxies(links, monkeypatch):
    assert links(**{"http-proxy": links.url}) == 1 and links.asked[-1] == f"{links.url}/lib/"
    assert links(**{"http-proxy": links.url, "no-proxy": ["127.0.0.1"]}) == 1 and links.asked[-1] == "/lib/"
    (
        monkeypatch.setenv("ALL_PROXY", links.url.replace("http", "socks5")),
        monkeypatch.setenv("NO_PROXY", "127.0.0.1"),
    )
    assert links() == 1


def test_of_a_versions_local_forms_the_one_for_this_platform_is_meant():
    files = ["torch-2.5.1-py3-none-any.whl", "torch-2.5.1+cpu-cp311-cp311-win_amd64.whl"]

    releases = releases_in([Link(f"https://example.invalid/{name}") for name in files], "torch")

    assert find_release(releases, Version("2.5.1")).version.local is None


@pytest.mark.parametrize(
    ("text", "hours"), [("7 days", 168), ("P7D", 168), ("1 week", 168), ("PT24H", 24), ("1d 12h", 36)]
)
def test_a_span_is_a_date_at_least_that_long_ago(text, hours):
    age = datetime.now(UTC) - parse_date(text, "exclude-newer")

    assert timedelta(hours=hours) <= age <= timedelta(hours=hours + 24, minutes=1)


@pytest.mark.parametrize("text", ["1 month", "P1M", "2 years", "1 year 2 days", "soon"])
def test_spans_of_no_fixed_length_are_refused(text):
    with pytest.raises(UserError, match="takes a date"):
        parse_date(text, "exclude-newer")


def test_sources(tmp_path):
    def url(source):
        return source_url(
            "My_Lib", {"sources": {"my-lib": source}, "index": [{"name": "i"}]}, tmp_path, running_python()
        )

    git = {"git": "https://example.invalid/r", "tag": "v1", "subdirectory": "py"}
    assert (
        url([{"path": "x", "marker": "os_name == 'nt'"}, git])
        == "git+https://example.invalid/r@v1#subdirectory=py"
    )
    assert (url({"path": "."}), url({"index": "i"})) == (tmp_path.as_uri(), "")
    for source in ({"path": "missing"}, {"index": "other"}, {"workspace": True}, "text"):
        with pytest.raises(UserError, match="source for My_Lib"):
            url(source)
