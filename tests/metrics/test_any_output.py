"""No output crashes or stalls the reader."""

import json
import math
import subprocess
import sys
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from bisect_perf.metrics import output_difference, read_metrics, rest_of_output

SAMPLES = [path.read_text() for path in sorted(Path(__file__).with_name("samples").iterdir())]
FRAGMENTS = [
    *"0159 .,:=-+±%/|[](){}'\"#\n\r\t\x00٣²ſİ",
    *[
        "ms",
        " s",
        "µs",
        " MB",
        "/s",
        " per ",
        "time",
        "took ",
        "wall",
        "peak_memory",
        "Trial 1",
        "1e308",
        "9" * 400,
    ],
    *["3.0.0", "0:00:01", "1,204", "\x1b[", "100%|", "----", "  ", "Averages: ", "1m2s", "/a/b", "n=1 "],
]
KEYS = ["benchmarks", "runs", "values", "stats", "median", "name", "metric", "value", "unit", "better"]
KEYS += ["results", "command", "avg_ts", "n_gen", "n_prompt", "seconds", "real_time", "time_unit"]

documents = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["", "ms", "higher", "wall"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
    max_leaves=12,
).map(json.dumps)
scraps = st.lists(st.sampled_from(FRAGMENTS), max_size=40).map("".join)


@st.composite
def damaged_samples(draw):
    sample = draw(st.sampled_from(SAMPLES))
    cut = draw(st.integers(0, len(sample)))
    return sample[:cut] + draw(scraps) + sample[cut + draw(st.integers(0, 200)) :]


@settings(max_examples=200)
@given(st.text() | scraps | documents | damaged_samples(), scraps)
def test_readings_are_always_usable(stdout, stderr):
    for name, reading in read_metrics(stdout, stderr).items():
        assert name.isprintable() and name and name not in ("wall", "cpu", "memory")
        assert math.isfinite(reading.value) and reading.value >= 0
    rest = rest_of_output(stdout)
    assert output_difference([rest], [rest]) == ""
    output_difference([rest], [rest_of_output(stderr)])


@given(st.floats(1e-6, 1e6), st.sampled_from([("s", 1), ("ms", 1e3), ("usec", 1e6)]), st.sampled_from("fge"))
def test_any_spelling_gives_the_same_seconds(seconds, unit, style):
    (reading,) = read_metrics(f"step: {seconds * unit[1]:,.12{style}} {unit[0]}", "").values()
    assert math.isclose(reading.value, seconds, rel_tol=1e-5)


STALLING = r"""
from bisect_perf.metrics import read_metrics, rest_of_output
for piece in ["1", "1 ", "1,", "1 s ", "a=1 ", "(", "[1,", " ", "-", "/a", "1:", "INFO ", "root:", "a.py:1 ",
              "00:00:00 ", "1+", "1.1", "1.0a", "±1 ", "\x1b[", "\x1b]",
              '{"a":', "{\n", " {\n", "[- a -]\n|\n"]:
    for text in (piece * 20_000, ((piece * 990)[:990] + " 3 ms\n") * 2):
        read_metrics(text, "")
        rest_of_output(text)
"""


def test_repetitive_output_does_not_stall():
    # A few seconds of work. Quadratic or exponential matching would take hours.
    subprocess.run([sys.executable, "-c", STALLING], check=True, timeout=300, cwd=Path(__file__).parents[2])
