"""Names hold across versions and runs, and tell different measurements apart."""

import pytest

from bisect_perf.errors import UserError
from bisect_perf.metrics import MAX_METRICS, Reading, read_metrics


def values(text):
    return {name: reading.value for name, reading in read_metrics(text, "").items()}


@pytest.mark.parametrize(
    "form",
    ["lib {}: 3 ms", "lib=={} took 3 ms", "lib-{} | parse | 3ms", "[lib v{}] s=0.003", "version={} 3 ms"],
)
def test_versions_are_not_part_of_a_name(form):
    versions = [
        "3.0.0",
        "3.0",
        "2024.1",
        "2.0rc1",
        "3.0.0-beta.1",
        "2.13.0+cpu",
        "0.23.1.dev20250101+2770a10",
        "0.1.dev1+g12ab34c.d20250101",
        "1.2.3-5-gabc1234-dirty",
        "0+untagged.5.gabc1234",
    ]
    assert len({tuple(values(form.format(version)).items()) for version in versions}) == 1
    assert list(values(form.format(versions[0])).values()) == [0.003]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("parse: 900 ms", "parse: 1.2 s"),
        ("MLX ms=900.0", "MLX s=1.2"),
        ("5000 rows in 4 ms", "1 row in 3 ms"),
        ("lib (3, 0, 1): 4 ms", "lib unknown: 3 ms"),
        ("lib @ a1b2c3d: 4 ms", "lib @ 1234567: 3 ms"),
        ("lib from /envs/a/lib/__init__.py: 4 ms", "lib from /envs/b-2/lib.py: 3 ms"),
        ("nodes=5123 loss=0.23 time=4ms", "nodes=0 loss=nan time=3ms"),
        ("sum is -1.5e-05, took 4 ms", "sum is 12, took 3 ms"),
        ("lib (compiled: True): 4 ms", "lib (compiled: False): 3 ms"),
        ("backend=mlx sort: 4 ms", "backend=torch sort: 3 ms"),
        ("<function f at 0x7fd00b74c350> 4 ms", "<function f at 0x7fd00b754a10> 3 ms"),
        ("2026-01-01 12:00:00,123 - bench - INFO - parse took 4 ms", "INFO:root:parse took 3 ms"),
        ("Thu Dec 31 15:47:43 2026 parse 4 ms", "Fri Jan  1 00:00:01 2027 parse 3 ms"),
        ("[12:00:01] parse 4 ms", "2026-12-31T15:47:43Z parse 3 ms"),
        ("Generation: 87 tokens, 4 tokens-per-sec", "Generation: 100 tokens, 3 tok/s"),
        ("wrote 87 tokens in 3 s\nwrote 91 tokens in 3 s", "wrote 85 tokens in 3 s\nwrote 99 tokens in 3 s"),
    ],
)
def test_the_same_metric_keeps_its_name(one, other):
    assert len(values(one)) == 1
    assert list(values(one)) == list(values(other))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("average time per step: 1.5 ms", ["average time per step"]),
        ("MLX ms=3104.250\nPyTorch ms=887.031", ["MLX", "PyTorch"]),
        (
            "(mlx.core.bfloat16, b=2048, v=8192): ms=12.5\n(mlx.core.bfloat16, b=1, v=8192): ms=1.5",
            ["(mlx.core.bfloat16, b=2048, v=8192)", "(mlx.core.bfloat16, b=1, v=8192)"],
        ),
        ("1000 rows in 4 ms\n5000 rows in 20 ms", ["1000 rows", "5000 rows"]),
        ("n=10 result=5512 time=3ms\nn=100 result=12 time=5ms", ["n=10 time", "n=100 time"]),
        ("run=1 n=10 3 ms\nrun=1 n=99 4 ms\nrun=2 n=10 3 ms\nrun=2 n=99 4 ms", ["n=10", "n=99"]),
        ("threads=1 3 ms\nthreads=2 2 ms\nthreads=3 1 ms", ["threads=1", "threads=2", "threads=3"]),
        ("".join(f"shape {n}: 3 ms\n" for n in range(20)), [f"shape {n}" for n in range(20)]),
        ("fib(25) took 3 ms\nfib(30) took 30 ms", ["fib(25)", "fib(30)"]),
        ("sparsity 0.5: 3 ms\nsparsity 0.9: 4 ms", ["sparsity 0.5", "sparsity 0.9"]),
        ("copy 4 KB in 3 ms\ncopy 8 KB in 4 ms", ["copy 4 KB", "copy 8 KB"]),
        ("op=add 3 ms\nop=mul 4 ms", ["op=add", "op=mul"]),
        ("3 ms for parsing\n4 ms for rendering", ["parsing", "rendering"]),
        ("3 ms (cold)\n4 ms (warm)", ["(cold)", "(warm)"]),
        ("load time: 3 ms, run time: 4 ms", ["load time", "run time"]),
        ("parse: mean 3 ms, std 1 ms, min 2 ms", ["parse: mean", "parse: min"]),
        ("f16 mlx=3ms torch=4ms\nf32 mlx=3ms torch=4ms", ["f16 mlx", "f16 torch", "f32 mlx", "f32 torch"]),
        ("5000 rows in 412 ms (12136 rows/s)", ["rows", "rows (rows/s)"]),
        ("== small ==\ntime: 3 ms\n== large ==\ntime: 5 ms", ["small time", "large time"]),
        (
            "# f16\nn=10\n3 ms\nn=20\n4 ms\n# f32\nn=10\n3 ms\nn=20\n4 ms",
            ["f16 n=10", "f16 n=20", "f32 n=10", "f32 n=20"],
        ),
        ("wall: 3 s, CPU: 2 s, memory: 5 MB", ["printed wall", "printed CPU", "printed memory"]),
    ],
)
def test_names_in_printed_order(text, names):
    assert list(values(text)) == names


@pytest.mark.parametrize(
    "form",
    [
        "{ms} ms",
        "iter {n}: {ms} ms",
        "{n} {ms}ms",
        "#{n}: {ms} ms",
        "[{n}/3] {ms} ms",
        "Epoch {n}/3 - {ms}ms - loss: 0.{ms}",
        "step {n}00 loss=0.{ms} time={ms}ms",
        "Run {n}\ntime: {ms} ms",
        "{ms} ms\n[1, 2]",
    ],
)
def test_repetitions_give_their_median(form):
    text = "\n".join(form.format(n=n, ms=ms) for n, ms in enumerate([90, 3, 4], 1))
    assert values(text) == {"time": 0.004}


def test_a_scripts_own_averages_stand_for_its_trials():
    line = "{}  prompt_tps={}, generation_tps=19.310, peak_memory=4.870\n"
    text = line.format("Trial 1:", 100) + line.format("Trial 2:", 141.5) + line.format("Averages:", 120)
    assert read_metrics(text, "") == {
        "prompt_tps": Reading(120, "tokens/s", "higher"),
        "generation_tps": Reading(19.31, "tokens/s", "higher"),
        "peak_memory": Reading(4.87e9, "B", "lower"),
    }


def test_a_long_log_keeps_a_line_from_its_middle_and_every_phase():
    def phase(size):
        return "".join(f"step {step} n={size} took {size} ms\n" for step in range(700))

    found = values(phase(10) + phase(20) + "setup: 5 s\n" + phase(30))
    assert found == {"n=10": 0.01, "n=20": 0.02, "setup": 5, "n=30": 0.03}


def test_only_the_first_metrics_are_kept():
    lines = [f"case_{n}: 1 ms\n" for n in range(MAX_METRICS + 1)]
    assert list(values("".join(lines[1:]))) == [f"case_{n}" for n in range(1, MAX_METRICS + 1)]
    with pytest.raises(UserError, match="the limit is 3,000"):
        values("".join(lines))


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("POST p50=2.00ms p95=4.00ms  500 req/s", ["POST p50", "POST p95", "POST"]),
        ("p50 2ms p99.9 4ms 500 rps", ["p50", "p99.9", "requests/s"]),
        ("p50=2ms p95=4ms req/s=500", ["p50", "p95", "req/s"]),
    ],
)
def test_each_figure_of_a_load_client_has_its_own_name(line, names):
    assert values(line) == dict(zip(names, [0.002, 0.004, 500], strict=True))
