"""The page as headless Chromium loads it, at a phone's width, in the dark."""

import html
import json
import re
import shutil
import subprocess

import pytest

from bisect_perf.report.files import write_reports
from tests.report.examples import EXAMPLES
from tests.report.test_foreign_text import HOSTILE, planted

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(BROWSER is None, reason="no Chromium on PATH")

# The reports run no script, so a page around them does the looking.
INSPECTOR = """<!doctype html><link rel="icon" href="data:,">FRAMES<pre id="seen"></pre><script>
onload = () => seen.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
  const view = frame.contentWindow, page = view.document;
  page.querySelectorAll("details").forEach(section => section.open = true);
  return {
    title: page.title,
    requests: view.performance.getEntriesByType("resource").map(entry => entry.name),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    ink: view.getComputedStyle(page.body).color,
    plots: [...page.querySelectorAll("svg")].map(svg => svg.getBoundingClientRect().width),
    plotInk: [...page.querySelectorAll("svg text")].map(text => view.getComputedStyle(text).fill),
  };
}));
</script>"""


def test_pages_load_without_an_error_or_a_request_and_fit_a_phone(tmp_path):
    results = {
        name: EXAMPLES[name]() for name in ("found", "gradual", "no-regression", "interrupted", "compared")
    }
    results["hostile"] = planted(EXAMPLES["several"](), HOSTILE)
    for name, result in results.items():
        write_reports(result, tmp_path / name)
    frames = "".join(f'<iframe src="{name}/report.html" width="360"></iframe>' for name in results)
    (tmp_path / "all.html").write_text(INSPECTOR.replace("FRAMES", frames))
    options = [
        *(
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--no-first-run",
            f"--user-data-dir={tmp_path}/profile",
        ),
        *("--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"),
        *(
            "--allow-file-access-from-files",
            "--blink-settings=preferredColorScheme=0",
            "--enable-logging=stderr",
        ),
    ]
    command = [BROWSER, *options, "--dump-dom", (tmp_path / "all.html").as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=180, check=True)

    # A request that the page's own policy blocked would be reported here too.
    assert [line for line in done.stderr.splitlines() if ":CONSOLE" in line] == []
    seen = json.loads(html.unescape(re.search(r'<pre id="seen">(.*?)</pre>', done.stdout, re.S)[1]))
    for name, page in zip(results, seen, strict=True):
        assert page["title"], name
        assert (page["requests"], page["overflow"], page["ink"]) == ([], 0, "rgb(230, 237, 243)"), name
        if name != "interrupted":
            assert min(page["plots"]) > 280, name
            assert page["ink"] in page["plotInk"], name
            assert "rgb(0, 0, 0)" not in page["plotInk"], name
