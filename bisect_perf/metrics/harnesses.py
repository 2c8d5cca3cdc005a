"""What benchmark harnesses and test runners print for people to read."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace

from bisect_perf.metrics.prose import read_prose
from bisect_perf.metrics.quantities import quantities
from bisect_perf.metrics.reading import Finding, Passage, Rank
from bisect_perf.metrics.units import NUMBER, TIME_UNIT, parse_number, parse_unit

_CLOCK = r"(?P<clock>(?:\d+[:m]){0,2}\d+(?:[.,]\d+)?)"
_TIME = rf"(?P<value>{NUMBER}) ?(?P<unit>{TIME_UNIT})\b"


def _finding(label: str, value: str, unit: str, *context: str, rank: Rank = Rank.PRINTED) -> list[Finding]:
    known = parse_unit(unit)
    reading = known.reading(parse_number(value)) if known and re.fullmatch(NUMBER, value) else None
    return [Finding(label, reading, context, verbatim=True, rank=rank)] if reading else []


def _timeit(match: re.Match[str], lines: Sequence[str], at: int) -> Passage:
    return Passage(1, _finding("time per loop", match["value"], match["unit"]))


def _magic(match: re.Match[str], lines: Sequence[str], at: int) -> Passage:
    return Passage(1, _finding(match["name"], match["value"], "s"))


def _import_time(match: re.Match[str], lines: Sequence[str], at: int) -> Passage:
    """Of what the workload itself imports, with all that it brings in."""
    if match["name"].partition(".")[0] in {*sys.stdlib_module_names, "sitecustomize"}:
        return Passage(1)
    return Passage(1, _finding(f"import {match['name']}", match["value"], "us"))


def _time_command(match: re.Match[str], lines: Sequence[str], at: int) -> Passage:
    """Real time only."""
    parts = re.split("[:m]", match["clock"].replace(",", "."))
    seconds = sum(float(part) * 60**power for power, part in enumerate(reversed(parts)))
    return Passage(1, _finding("real", f"{seconds:.6f}", "s"))


def _pyperf(match: re.Match[str], lines: Sequence[str], at: int) -> Passage:
    return Passage(1, _finding(match["name"] or "time", match["value"], match["unit"]))


def _pyperf_statistics(match: re.Match[str], lines: Sequence[str], at: int) -> Passage | None:
    """The block of `--stats`, which the usual one-line result may follow."""
    block = lines[at : at + 40]
    if not any(line.startswith("Raw value minimum") for line in block[:5]):
        return None
    for offset, line in enumerate(block):
        if mean := re.match(rf"Mean \+- std dev: +{_TIME}", line):
            return Passage(offset + 2, _finding("time", mean["value"], mean["unit"], rank=Rank.INCIDENTAL))
    return None


def _mlx_lm(match: re.Match[str], lines: Sequence[str], at: int) -> Passage:
    """Its benchmark prints gigabytes without saying so."""
    return read_prose(f"{match[0]} GB{match.string[match.end() :]}", on_stderr=False)


def _generated_text(match: re.Match[str], lines: Sequence[str], at: int) -> Passage | None:
    """mlx_lm puts it between two rules, above its figures."""
    end = next((index for index in range(at + 1, len(lines)) if lines[index] == match[0]), at)
    is_its_own = end > at and "".join(lines[end + 1 : end + 2]).startswith("Prompt: ")
    return Passage(end + 1 - at, rest=lines[at + 1 : end]) if is_its_own else None


def _test_session(match: re.Match[str], lines: Sequence[str], at: int) -> Passage:
    outcome = re.sub(r", \d+ warnings?", "", match["outcome"])
    return Passage(1, _finding("tests", match["value"], match["unit"], rank=Rank.INCIDENTAL), [outcome])


def _test_duration(match: re.Match[str], lines: Sequence[str], at: int) -> Passage:
    return Passage(1, _finding(match["name"], match["value"], match["unit"]))


def _llama_cpp(match: re.Match[str], lines: Sequence[str], at: int) -> Passage:
    """The prefix is left out of the name: it has been renamed twice."""
    stage = match["stage"].replace("sampling", "sample")
    if each := re.search(rf"{_TIME} per (?:token|run)", match.string):
        return Passage(1, _finding(f"{stage} time per token", each["value"], each["unit"]))
    return Passage(1, _finding(f"{stage} time", match["value"], match["unit"]))


def _hyperfine(match: re.Match[str], lines: Sequence[str], at: int) -> Passage:
    command = re.sub(r"^Benchmark #?\d+: ", "", lines[at - 1]) if at else ""
    return Passage(1, _finding(command or "time", match["value"], match["unit"]))


def _google_benchmark(match: re.Match[str], lines: Sequence[str], at: int) -> Passage:
    """Real time only. Of the aggregates, the median counts as one more repetition."""
    name = match["name"]
    if name.endswith(("_mean", "_stddev", "_cv")):
        return Passage(1)
    return Passage(1, _finding(name.removesuffix("_median"), match["value"], match["unit"]))


def _pytest_benchmark(match: re.Match[str], lines: Sequence[str], at: int) -> Passage:
    columns = re.sub(r" \(\S*\)", "", match["columns"]).split()
    wanted = next((columns.index(name) for name in ("Median", "Mean", "Min") if name in columns), None)
    group = re.sub(r"^-+ benchmark|: \d+ tests? -+$", "", lines[at - 1]) if at else ""
    findings, end = [], at + 2
    while end < len(lines) and lines[end] and not lines[end].startswith("---"):
        cells = re.sub(r" \([>\d.]+\)| \(inf\)", "", lines[end]).rsplit(maxsplit=len(columns))
        if wanted is not None and len(cells) > len(columns):
            findings += _finding(cells[0], cells[1 + wanted], match["unit"], group)
        end += 1
    return Passage(end - at, findings)


def _torch_measurement(match: re.Match[str], lines: Sequence[str], at: int) -> Passage | None:
    title: list[str] = []
    for offset, line in enumerate(lines[at + 1 : at + 40], 2):
        if found := re.fullmatch(rf"  (?:Median: )?{_TIME}", line):
            after = "\n".join(lines[at + offset : at + offset + 2])
            threads = re.search(r"\d+ threads?", after)
            name = " ".join(" ".join(title).split("setup:")[0].split())
            return Passage(
                offset, _finding(name, found["value"], found["unit"], threads[0] if threads else "")
            )
        title.append(line.removeprefix("stmt:"))
    return None


def _torch_comparison(match: re.Match[str], lines: Sequence[str], at: int) -> Passage | None:
    """One or more tables, whose unit is given once below the last."""
    if not re.match(r" +\|.*\n(?:\d+ threads: )?-+$", "\n".join(lines[at + 1 : at + 3])):
        return None
    cells: list[tuple[str, str, str]] = []
    title, threads, columns = "", "", None
    for end in range(at, len(lines)):
        line = lines[end]
        if footer := re.match(r"Times are in \w+ \((\w+)\)", line):
            found = [f for name, value, note in cells for f in _finding(name, value, footer[1], note)]
            return Passage(end + 1 - at, found)
        if line.startswith("[-"):
            title, columns = line.strip("[]- "), None
        elif heading := re.match(r"(\d+ threads): -", line):
            threads = heading[1]
        elif "|" in line:
            row, *values = (cell.strip() for cell in line.split("|"))
            if columns is None:
                columns = values
                continue
            for column, value in zip(columns, values, strict=False):
                cells.append((f"{title} {row} {column}", value.partition(" ")[0], threads))
        elif line:
            break
    return Passage(end - at)


def _progress_bar(match: re.Match[str], lines: Sequence[str], at: int) -> Passage:
    """A finished bar's pace. tqdm turns "it/s" into "s/it" below one a second."""
    bar = match.string
    if re.search(r"(?<!\d)\d\d?%", bar) or re.search(r"(?<![\d.])(\d+)/(?!\1\b)\d", bar):
        return Passage(1)
    for pace in reversed(list(quantities(bar))):
        reading = pace.reading
        if pace.per and reading.unit == "s" and reading.value:
            rate = parse_unit(f"{pace.per.split()[-1]}/s")
            reading = (rate and rate.reading(1 / reading.value)) or reading
        if reading.kind == "rate" and reading.unit != "B/s":
            description = re.match(r"[^\d|]*", bar)
            return Passage(1, [Finding(description[0] if description else "", reading, rank=Rank.INCIDENTAL)])
    return Passage(1)


def _python_warning(match: re.Match[str], lines: Sequence[str], at: int) -> Passage:
    quotes_source = at + 1 < len(lines) and lines[at + 1].startswith("  ")
    return Passage(1 + quotes_source)


def _chatter(match: re.Match[str], lines: Sequence[str], at: int) -> Passage:
    return Passage(1)


_Reader = Callable[[re.Match[str], Sequence[str], int], Passage | None]


def _fitting(reader: _Reader) -> _Reader:
    """For a harness that repeats its work for a set time."""

    def read(match: re.Match[str], lines: Sequence[str], at: int) -> Passage | None:
        passage = reader(match, lines, at)
        return passage and replace(passage, findings=[each.fitted() for each in passage.findings])

    return read


# A line is tried against a pattern only if it holds the marker, which is much quicker to look for.
_FORMS: list[tuple[str, re.Pattern[str], _Reader]] = [
    (marker, re.compile(pattern), reader)
    for marker, pattern, reader in [
        ("%timeit", rf"(?P<name>%timeit .*): (?P<value>{NUMBER}) s$", _fitting(_magic)),
        ("%time", rf"(?P<name>%time .*): (?P<value>{NUMBER}) s$", _magic),
        ("import time:", r"import time: +\d+ \| +(?P<value>\d+) \| (?P<name>\S+)$", _import_time),
        ("real", rf"real\s+{_CLOCK}s?$", _time_command),
        (" real ", rf" *{_CLOCK} real +\S+ user", _time_command),
        ("elapsed ", rf"[\d.]+user [\d.]+system {_CLOCK}elapsed", _time_command),
        ("% cpu ", rf".* system \d+% cpu {_CLOCK} total$", _time_command),
        ("", r"(?:user|sys)\s+(?:\d+m)?\d+[.,]\d+s?$|\d+inputs\+\d+outputs", _chatter),
        ("best of", rf"[\d,]+ loops?, best of \d+: {_TIME}", _fitting(_timeit)),
        ("", r"\d+ loops? -> |raw times: ", _chatter),
        (
            "+- std dev",
            rf"(?:(?P<name>.+): )?Mean \+- std dev: (?P<value>{NUMBER}) (?P<unit>\S+)",
            _fitting(_pyperf),
        ),
        ("", r"Number of outlier|Median \+- MAD|\* the (?:standard|m..imum|shortest) ", _chatter),
        ("Total duration", r"Total duration: ", _fitting(_pyperf_statistics)),
        ("generation_tps=", r".* generation_tps=\S+ peak_memory=[\d.]+(?=,|$)", _mlx_lm),
        ("Iterations", r"Benchmark +Time +CPU +Iterations", _chatter),
        ("of the mean)", r" *\d+th percentile", _chatter),
        (" in ", rf"(?:=+ )?(?P<outcome>\d+ (?:passed|failed)(?:, \d+ \w+)*) in {_TIME}", _test_session),
        ("Ran ", rf"(?P<outcome>Ran \d+ tests?) in {_TIME}", _test_session),
        ("s call ", rf"{_TIME} call +(?P<name>\S+::.+)", _test_duration),
        ("", r"[\d.]+s (?:setup|teardown) +\S+::|\(\d+ durations < |benchmark: \S+ \(defaults: ", _chatter),
        ("", r"platform \w+ -- Python|import time: +\d+ \||plugins: |cachedir: |rootdir: ", _chatter),
        (
            " time =",
            rf"(?:.*: +| *)(?P<stage>load|sample|sampling|prompt eval|eval|total) time ="
            rf" +{_TIME}(?= /| \(|$)",
            _llama_cpp,
        ),
        ("Time (", rf"  Time \((?:mean ± σ|abs ≡)\): +{_TIME}", _fitting(_hyperfine)),
        ("Range (", r"  Range \(min … max\)", _chatter),
        (
            "s ",
            rf"(?P<name>\S+(?: \S+)*?) +{_TIME} +{NUMBER} (?P=unit) +\d+(?: |$)(?!\w?s\b)",
            _fitting(_google_benchmark),
        ),
        ("_", r"\S+_(?:BigO|RMS) +[\d.]", _chatter),
        ("==========", r"={10}$", _generated_text),
        ("_cv ", r"\S+_cv +[\d.]+ %", _chatter),
        ("Name (time in", r"Name \(time in (?P<unit>\w+)\)(?P<columns>.*)", _fitting(_pytest_benchmark)),
        ("<torch.", r"<torch\.utils\.benchmark\.\S*Measurement object", _fitting(_torch_measurement)),
        (" measurement", r"  \d+ measurements?, \d+ runs", _chatter),
        ("IQR:", r"  IQR: +\d", _chatter),
        ("This ", r" {11}This ", _chatter),
        ("-]", r"\[-+ .* -+\]$", _fitting(_torch_comparison)),
        ("%|", r".*?\d%\|", _progress_bar),
        (" [", r".*? \[\d[\d:]+(?:<[\d:?]+)?, +[\d.?]+ ?\w*/\w+[\],]", _progress_bar),
        ("", r"(?=.*(?:\d ?%|\d/\d)).*?(?:[█━▇░■]{4}|\[[=#][=#>. -]{6,200}\])", _progress_bar),
        ("Warning: ", r"(?:.*:\d+: )?\w*Warning: ", _python_warning),
        ('File "', r' +File ".*", line \d', _python_warning),
    ]
]


def read_harness(line: str, lines: Sequence[str], at: int) -> Passage | None:
    """`line` is `lines[at]` without its log prefix."""
    for marker, pattern, reader in _FORMS:
        if marker in line and (match := pattern.match(line)) and (block := reader(match, lines, at)):
            return block
    return None
