"""One line in, the right value out."""

import pytest

from bisect_perf.metrics import Reading, read_metrics


def only(text):
    (reading,) = read_metrics(text, "").values()
    return reading


DURATIONS = {
    "5000 rows in 412 ms": 0.412,
    "lib 3.0.0: 81.2 ms": 0.0812,
    "lib 3.0 0.25s": 0.25,
    "took 0:00:01.45": 1.45,
    "Elapsed: 00:00:01.450": 1.45,
    "duration=0 days 00:00:01.450000": 1.45,
    "{'keys': 28, 'parse_seconds': 0.21}": 0.21,
    "result {'keys': 28, 'parse_seconds': np.float64(0.21)}": 0.21,
    "Result(count=5, seconds=0.31)": 0.31,
    "12,5 ms": 0.0125,
    "0,125 s": 0.125,
    "1,204 ms": 1.204,
    "1.204,5 ms": 1.2045,
    "1\u202f204,5 ms": 1.2045,
    "1 234,5 ms": 1.2345,
    "\r[#####     ] 50%\r[##########] 100% took 3.2 s": 3.2,
    "100%|████| 10/10 [00:01<00:00,  9.91it/s, loss=0.3]took 3 s": 3,
    "3.1 µs": 3.1e-6,
    "3.1 μs": 3.1e-6,
    "1.5E-05 SECONDS": 1.5e-5,
    "0.31 usec per instance": 3.1e-7,
    "\x1b[32mparse\x1b[0m: \x1b[1m3.1\x1b[0m ms": 0.0031,
    "\ufeffparse: 3 ms\r\n": 0.003,
    "working 9 s\rdone 3 s": 3,
    "--- 0.31 seconds ---": 0.31,
    "parse...32 ms": 0.032,
    "parse,100,12.5ms": 0.0125,
    "real\t1m1.5s": 61.5,
    "1h 2m 3s": 3723,
    "2 minutes 3 seconds": 123,
    "Elapsed time (seconds): 0.31": 0.31,
    "Time in ms: 31": 0.031,
    "parseTimeMs: 31": 0.031,
    "ns_per_op=12": 1.2e-8,
    "b=2048 ms=12.5": 0.0125,
    "parse: 1.23 ± 0.05 ms": 0.00123,
    "3.1 ms +/- 200 us": 0.0031,
    "mean 3.1 ms (std 0.2 ms)": 0.0031,
    "Mean: 3 ms\nStd dev: 0.1 ms": 0.003,
    "1.2 ms ± 3 µs per loop (mean ± std. dev. of 7 runs, 1,000 loops each)": 0.0012,
    "times (ms): [1.0, 2.0, 9.0]": 0.002,
    "copied 100 MB in 3 s": 3,
    "12:30:01 done in 3 s": 3,
    "sleep took 50 ms": 0.05,
    f"{list(range(100))} took 3 ms": 0.003,
}


@pytest.mark.parametrize(("text", "seconds"), DURATIONS.items(), ids=lambda value: str(value)[:50])
def test_durations(text, seconds):
    assert only(text) == Reading(pytest.approx(seconds), "s", "lower")
    assert read_metrics("", text) == read_metrics(text, "")


@pytest.mark.parametrize(
    ("text", "value", "unit"),
    [
        ("1,204,551 URLs/sec", 1204551, "URLs/s"),
        ("rate: 1 204 551 items/s", 1204551, "items/s"),
        ("1.204.551 items/s", 1204551, "items/s"),
        ("1.2M ops/s", 1.2e6, "ops/s"),
        ("1.2 Mops/s", 1.2e6, "ops/s"),
        ("3 million rows per second", 3e6, "rows/s"),
        ("600 requests per minute", 10, "requests/s"),
        ("Prompt: 12 tokens, 95.100 tokens-per-sec", 95.1, "tokens/s"),
        ("tokens per second: 45.2", 45.2, "tokens/s"),
        ("tok/s=45.2 loss=3.1", 45.2, "tokens/s"),
        ("Throughput (MiB/s): 2", 2 << 20, "B/s"),
        ("40 GFLOPS", 4e10, "FLOP/s"),
        ("throughput: 123.4", 123.4, ""),
    ],
)
def test_rates(text, value, unit):
    assert only(text) == Reading(pytest.approx(value), unit, "higher")
    assert only(text).kind == "rate"


@pytest.mark.parametrize(
    ("text", "value", "unit"),
    [
        ("peak RSS: 16.0 MB", 16e6, "B"),
        ("2 KiB peak", 2048, "B"),
        ("output size: 1234 bytes", 1234, "B"),
        ("peak_memory=4.87", 4.87, "memory units"),
    ],
)
def test_sizes(text, value, unit):
    assert only(text) == Reading(value, unit, "lower")
    assert only(text).kind == "size"


@pytest.mark.parametrize("text", ["elapsed: 0.31", "took 0.31", "parse_time=0.31", "Time for n=100: 0.31"])
def test_durations_without_a_unit(text):
    assert only(text) == Reading(0.31, "", "lower")
    assert only(text).kind == "duration"


@pytest.mark.parametrize(
    "text",
    [
        "0.31",
        "parse 3.2",
        "version 3.0.1",
        "speedup: 2.3x",
        "accuracy: 0.93",
        "found 3 file(s): 5",
        "time steps: 100",
        "took 5 steps",
        "time: 1735689600.12",
        "start time: 12:30:01",
        "finished at 2026-01-01 00:00:01",
        "Llama 7B, 6.74 B parameters",
        "timeout: 30 s",
        "retrying in 5 seconds",
        "3 s remaining",
        "time=-3 ms",
        "takes 3-5 ms",
        "time: nan ms",
        "time: 1e999 s",
        "Loading 4 GB model",
        "free memory: 3 GB",
        "Elapsed time\nlib 3.0",
        " 40%|████      | 4/10 [00:01<00:02,  3.91it/s]",
        "100%|██████████| 4.0M/4.0M [00:01<00:00, 3.9MB/s]",
        "/site/lib.py:12: RuntimeWarning: this takes 5 s\n  wait('5 s')",
        "WARNING: compiling took 3 s",
    ],
)
def test_numbers_that_cannot_be_placed_are_left_alone(text):
    assert read_metrics(text, text) == {}


def test_a_loaders_sizes_on_stderr_are_not_metrics():
    stderr = (
        "llama_model_load_internal: ggml ctx size =    0.07 MB\n"
        "llama_model_load_internal: mem required  = 1792.01 MB (+ 1026.00 MB per state)\n"
        "llama_kv_cache: CPU KV buffer size = 1.00 MiB\n"
        "peak memory: 12 MB\n"
    )
    assert list(read_metrics("4.2 ms per token", stderr)) == ["time per token", "peak memory"]


BAR = "\rtrain:   0%|    | 0/10 [00:00<?, ?it/s]\rtrain: 100%|████| 10/10 [00:20<00:00, {}]"


def test_a_progress_bar_yields_to_a_printed_time():
    assert only(BAR.format("9.91it/s") + "took 3 s\n").value == 3
    assert list(read_metrics("fit: 3 s", BAR.format("9.91it/s"))) == ["fit"]


@pytest.mark.parametrize(("pace", "rate"), [(" 2.00it/s", 2), (" 2.00s/it", 0.5)])
def test_a_finished_bar_alone_gives_its_rate(pace, rate):
    assert read_metrics("", BAR.format(pace)) == {"train": Reading(rate, "it/s", "higher")}
