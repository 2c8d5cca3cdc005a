"""Harnesses, tables and JSON. The files in samples/ are the harnesses' real output, less host details."""

import json
from pathlib import Path

import pytest

from bisect_perf.metrics import Reading, read_metrics, rest_of_output

SAMPLES = Path(__file__).with_name("samples")


def values(text):
    return {name: reading.value for name, reading in read_metrics(text, "").items()}


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ("timeit.txt", {"time per loop": 1.27e-6}),
        ("pyperf.txt", {"sums": 1.23e-6}),
        ("pyperf-stats.txt", {"time": 1.26e-6}),
        ("pyperf.json", {"sums": 1.2364e-6}),
        (
            "pytest-benchmark.txt",
            {"test_sort[10]": 148.26e-9, "test_sort[1000]": 4.056e-6, "test_join": 88.6e-6},
        ),
        ("hyperfine.txt", {"sleep 0.01": 0.012, "sleep 0.02": 0.0223}),
        ("hyperfine.json", {"sleep 0.01": 0.01198, "sleep 0.02": 0.02209}),
        ("google-benchmark.txt", {"sums/8": 491e-9, "sums/512": 10114e-9}),
        ("google-benchmark-repetitions.txt", {"sums/8": 423e-9}),
        ("google-benchmark.json", {"sums/8": 434.8e-9, "sums/512": 9821e-9}),
    ],
)
def test_harness_output(sample, expected):
    assert values((SAMPLES / sample).read_text()) == pytest.approx(expected, rel=1e-3)


def test_pytest_benchmark_json():
    text = (SAMPLES / "pytest-benchmark.json").read_text()
    median = json.loads(text)["benchmarks"][0]["stats"]["median"]
    assert values(f"collected 1 item\n{text}\n1 passed in 0.2s") == {"test_join": pytest.approx(median)}


def test_google_benchmark_csv():
    found = values((SAMPLES / "google-benchmark.csv").read_text())
    assert found["sums/512 real_time"] == 10439.4e-9
    assert not any("iterations" in name for name in found)


def test_torch_measurements_and_comparison():
    found = values((SAMPLES / "torch-benchmark.txt").read_text())
    assert list(found)[:4] == ["x@x", "x+x", "square: [8, 8] mm", "square: [8, 8] add"]
    assert (found["x@x"], found["x+x"], found["1 threads square [128, 128] mm"]) == (
        10.2e-6,
        2.53e-6,
        60.7e-6,
    )
    assert len(found) == 12


def test_torch_spread_is_not_a_metric():
    text = (
        "<torch.utils.benchmark.utils.common.Measurement object at 0x7fd00b74c350>\nmm\n  Median: 5.70 us\n"
        "  IQR:    2.20 us (4.00 to 6.20)\n  300 measurements, 100 runs per measurement, 1 thread"
    )
    assert values(text) == {"mm": 5.7e-6}
    assert rest_of_output(text) == ""


def test_a_test_runners_total_counts_only_alone():
    assert values("=== 3 passed in 0.12s ===") == values("3 passed, 1 warning in 0.12s") == {"tests": 0.12}
    assert values("parse: 3 ms\nRan 3 tests in 0.120s") == {"parse": 0.003}


@pytest.mark.parametrize(
    "prefix",
    ["", "llama_print_timings: ", "llama_perf_context_print: ", "0.01.123.456 I common_perf_print: "],
)
def test_llama_cpp_timings(prefix):
    lines = [
        "       load time =   80.00 ms",
        "prompt eval time =   80.00 ms /  4 tokens (  20.00 ms per token,  50.00 tokens per second)",
        "       eval time = 4500.00 ms / 90 runs   (  50.00 ms per token)",
        "      total time = 4600.00 ms / 94 tokens",
    ]
    assert values("\n".join(prefix + line for line in lines)) == {
        "load time": 0.08,
        "prompt eval time per token": 0.02,
        "eval time per token": 0.05,
        "total time": 4.6,
    }


def test_llama_cli():
    assert values("\x1b[35m[ Prompt: 50.0 t/s | Generation: 30.0 t/s ]") == {"Prompt": 50, "Generation": 30}


def test_llama_bench():
    table = (
        "| model         |     size | params | backend | threads |  test |        t/s |\n"
        "| ------------- | -------: | -----: | ------- | ------: | ----: | ---------: |\n"
        "| llama 7B Q4_0 | 3.56 GiB | 6.74 B | CPU     |       8 | pp512 | 50.1 ± 0.2 |\n"
        "| llama 7B Q4_0 | 3.56 GiB | 6.74 B | CPU     |       8 | tg128 | 10.1 ± 0.2 |\n"
        "\nbuild: 8cf427ff (5163)\n"
    )
    assert values(table) == {"pp512 t/s": 50.1, "tg128 t/s": 10.1}
    tests = [{"n_prompt": 512, "n_gen": 0, "avg_ts": 50.1}, {"n_prompt": 0, "n_gen": 128, "avg_ts": 10.1}]
    for text in (json.dumps(tests, indent=2), "\n".join(map(json.dumps, tests))):
        assert values(text) == {"pp512": 50.1, "tg128": 10.1}


def test_hyperfine():
    text = (
        "Benchmark 1: tool --help\n"
        "  Time (mean ± σ):      1.002 s ±  0.001 s    [User: 0.5 ms, System: 0.9 ms]\n"
        "  Range (min … max):    1.001 s …  1.003 s    10 runs"
    )
    report = json.dumps({"results": [{"command": "tool --help", "median": 1.002, "stddev": None}]})
    assert values(text) == values(report) == {"tool --help": 1.002}


@pytest.mark.parametrize(
    "table",
    [
        "| name | time (ms) |\n|---|---|\n| parse | 3 |\n| dump | 4 |",
        "┏━━━━━━━┳━━━━━━┓\n┃ Name  ┃ Time ┃\n┡━━━━━━━╇━━━━━━┩\n"
        "│ parse │ 3 ms │\n│ dump  │ 4 ms │\n└───────┴──────┘",
        "case    seconds\n------  -------\nparse   0.003\ndump    0.004",
        "case time(ms)\nparse 3\ndump 4",
        "case\tcalls\ttime [ms]\nparse\t10\t3\ndump\t20\t4",
        'name,ms,stddev_ms\r\n"parse",3,0.1\r\n"dump",4,0.1\r\n',
        '[{"name": "parse", "value": 3, "unit": "ms"}, {"name": "dump", "value": 4, "unit": "ms"}]',
        json.dumps({"parse": {"seconds": 0.003}, "dump": {"seconds": 0.004}}, indent=2),
    ],
)
def test_tables_and_records(table):
    assert values(table) == {"parse": 0.003, "dump": 0.004}


def test_columns_and_settings_name_a_cell():
    assert list(values("name   mlx    torch\nparse  3 ms   4 ms\nsort it 5 ms   6 ms")) == [
        "parse mlx",
        "parse torch",
        "sort it mlx",
        "sort it torch",
    ]
    frame = "     n  time_ms\n0   10      1.5\n1  100      2.5"
    assert values(frame) == {"n=10 time_ms": 0.0015, "n=100 time_ms": 0.0025}
    assert list(values('{"n": 10, "seconds": 0.3}\n{"n": 100, "seconds": 0.4}')) == ["n=10", "n=100"]


def test_a_sentence_is_not_a_header():
    assert values("Results, best of five\nparse: 3 ms, dump: 4 ms") == {"parse": 0.003, "dump": 0.004}


def test_declared_metrics_replace_all_others():
    text = (
        "setup took 3 s\n"
        '{"metric": "decode 2.0", "value": 12.5, "unit": "ms"}\n'
        '{"metric": "speed", "value": 40, "unit": "tok/s"}\n'
        '{"metric": "score", "value": 7, "unit": "points", "better": "higher"}\n'
        '{"metric": "accuracy", "value": 0.9}\n'
        '{"metric": "broken", "value": NaN, "unit": "s"}\n'
    )
    assert read_metrics(text, "") == {
        "decode 2.0": Reading(0.0125, "s", "lower"),
        "speed": Reading(40, "tokens/s", "higher"),
        "score": Reading(7, "points", "higher"),
    }


@pytest.mark.parametrize(("sample", "unit"), [("llama-bench.jsonl", ""), ("llama-bench.txt", " t/s")])
def test_llama_bench_rows_that_differ_only_in_the_cache_type(sample, unit):
    names = [f"type_k={kind} {test}{unit}" for kind in ("f16", "q8_0") for test in ("pp8", "tg4")]
    assert list(values((SAMPLES / sample).read_text())) == names


@pytest.mark.parametrize(
    "text",
    ["==========\nThe time: 8 s\n==========\nPrompt: 12 tokens\n", "Light takes 8 minutes to reach us."],
)
def test_generated_text_holds_no_metric(text):
    assert values(text) == {}


def test_google_benchmarks_exponents_and_fits():
    text = "BM_big/manual_time   1.2300e+10 ns   1.0000e+10 ns    1\nBM_a_BigO   0.02 N   0.02 N"
    assert values(text) == {"BM_big/manual_time": 12.3}
