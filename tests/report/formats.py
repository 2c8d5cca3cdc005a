"""A result in each format, and what a reader's software makes of it."""

import io
from html.parser import HTMLParser

from markdown_it import MarkdownIt
from rich.console import Console

from bisect_perf.report.markdown import render_markdown
from bisect_perf.report.measurements import Measurements
from bisect_perf.report.terminal import show_result


def markdown(result):
    return render_markdown(Measurements(result))


def screen(result, **options):
    console = Console(file=io.StringIO(), **({"width": 80, "force_terminal": False} | options))
    show_result(console, result)
    return console.file.getvalue()


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text, self.outside_code = [], [], "", ""
        self._in_code = False
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs
        self._in_code |= tag == "code"

    def handle_endtag(self, tag):
        self._in_code &= tag != "code"

    def handle_data(self, data):
        self.text += data
        self.outside_code += " " if self._in_code else data


def as_on_github(text):
    return Parsed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text))
