"""Other people's text stays text, and no amount of it makes a report too long for an issue."""

import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bisect_perf.report.files import write_reports
from bisect_perf.report.text import inert
from bisect_perf.result import Advice, Result, Revision
from tests.report.examples import EXAMPLES, compared, found, several
from tests.report.formats import Parsed, as_on_github, markdown, screen

PIECES = [
    *("<script>alert(1)</script>", "</details>", "<img src=x onerror=alert(1)>", "<!--", "</svg>", "&amp;"),
    *("`", "``", "\n```\n", "|", "\\|", "\\", "**", "_x_", "~~x~~", "$\\frac{$", "\n# ", "\n\n", "- ", "1. "),
    *("@name", "#26", "GH-26", "owner/repo#26", "[x](https://evil.example)", "![x](y)", "www.evil.example"),
    *(
        "[bold red]",
        "[/]",
        ":tada:",
        "{{ 7 * 7 }}",
        "\x1b[2J",
        "\x1b]8;;https://evil.example\x07",
        "\r",
        "\u202e",
    ),
    *("word", " ", "日本語"),
]
HOSTILE = " ".join(PIECES)
FREE_TEXT = {"subject", "label", "function", "file", "note", "notes", "reason", "text", "command", "skipped"}
FREE_TEXT |= {"log_excerpt", "output_difference", "brought_in_by", "files", "profile_note", "new_variables"}
FREE_TEXT |= {"compare_command", "facts", "patches", "sensors", "unit", "output_differences", "together_with"}
FREE_TEXT |= {"patch", "target"}


def planted(result, text):
    def plant(key, value):
        if isinstance(value, dict):
            return {name: plant(key if key in FREE_TEXT else name, inner) for name, inner in value.items()}
        if isinstance(value, list):
            return [plant(key, inner) for inner in value]
        return f"{text}{value}" if key in FREE_TEXT and isinstance(value, str) and value else value

    return Result.model_validate(plant("", result.model_dump()))


def layout(parsed):
    return Counter(tag for tag in parsed.tags if tag != "code")


def assert_inert_in_markdown(result, text):
    parsed = as_on_github(markdown(planted(result, text)))
    assert layout(parsed) == layout(as_on_github(markdown(planted(result, "x"))))
    assert not re.search(r"@name|#26|GH-26|evil\.example|:tada:|\$", parsed.outside_code)
    assert inert(parsed.text) == parsed.text


@pytest.mark.parametrize("name", EXAMPLES)
def test_markdown_keeps_its_layout_and_mentions_nobody(name):
    assert_inert_in_markdown(EXAMPLES[name](), HOSTILE)


SMALL = several().model_copy(update={"samples": [], "stages": []})


@settings(max_examples=30)
@given(st.lists(st.sampled_from(PIECES), max_size=5).map("".join))
def test_markdown_withstands_any_mixture(text):
    assert_inert_in_markdown(SMALL, text)


@pytest.mark.parametrize("make", [several, compared])
def test_the_page_gains_no_element_or_address(make, tmp_path):
    write_reports(planted(make(), HOSTILE), tmp_path)
    page = Parsed((tmp_path / "report.html").read_text())
    assert not {"script", "img", "iframe"} & set(page.tags)
    assert not [pair for pair in page.attributes if pair[0].startswith("on") or "evil" in (pair[1] or "")]
    assert "<script>alert(1)</script>" in page.text
    assert "\x1b" not in page.text


def test_the_terminal_shows_markup_and_drops_escapes():
    text = screen(planted(several(), "[bold red]a[/] :tada: \x1b[2J\x1b]0;title\x07\x9b1m\u202e"))
    assert "[bold red]a[/] :tada:" in text
    assert inert(text) == text


@pytest.mark.parametrize(
    "address", ["javascript:alert(1)", "https://a.example/x) @name", 'https://a.example/"x']
)
def test_only_plain_https_addresses_become_links(address):
    result = found(explanation=None)
    result.culprits[0].commit_details[0].url = address
    assert "a" not in as_on_github(markdown(result)).tags


def test_inert_keeps_lines_and_ordinary_text():
    assert inert("a\x1b[31mµ\x1b[0m\r\n\tb\x00\x1b]8;;x\x1b\\c") == "aµ\n\tbc"


def test_a_huge_result_fits_an_issue_and_says_what_was_cut():
    result = several()
    result.workload.files = {
        "repro.py": "x = '😀'\n" * 50_000,
        **{f"m{n}.py": "`" * 9000 for n in range(300)},
    }
    result.revisions += [Revision(id=f"r{n}", label=f"r{n}", skipped="no " * 99) for n in range(3000)]
    result.notes = [f"{n} @name " * 200 for n in range(60)]
    result.advice = [Advice(text="Try:", command="x" * 100_000)] * 50
    result.culprits *= 200
    text = markdown(result)
    assert len(text.encode("utf-16-le")) // 2 < 65_536
    assert "Cut to fit an issue" in text
    assert "1.60× slower" in text.splitlines()[1]
    assert "perf-bisect --good 1.0 --bad 1.9 repro.py" in text
    assert as_on_github(text).tags.count("details") == text.count("</details>") == 7


def test_a_long_script_is_whole_while_it_fits():
    result = found()
    result.workload.files["repro.py"] = script = "print('a line of the script')\n" * 1500
    assert script in markdown(result)
