"""Raw output to the lines that a terminal would show, without log decoration."""

import re

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]?[@-~]|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)|[(@-Z]B?)")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b-\u200f\u202a-\u202e\u2066-\u2069\ufeff]")
_THIN_GROUPING = re.compile(r"(?<=\d)[\xa0\u2009\u202f](?=\d{3}(?!\d))")
_ODD_SPACE = re.compile(r"[\xa0\u2009\u202f\u2028\u2029]")
_NUMPY_SCALAR = re.compile(r"\bnp\.(?:float|int)\d+\(([^()\n]{1,40})\)")

_TIME_OF_DAY = r"\d\d[:-]\d\d[:-]\d\d(?:[.,:]\d{1,9})?(?: ?[AP]M)?(?:Z| ?[+-]\d\d:?\d\d| UTC| GMT)?"
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
TIMESTAMP = re.compile(
    rf"(?<![\d.])(?:(?:\d{{4}}([-/])\d\d\1\d\d|\d\d?/\d\d?/\d{{2,4}})(?:[T _](?:{_TIME_OF_DAY}|\d\d:\d\d))?"
    rf"|\b(?:[A-Z][a-z]{{2}},? )?(?:{_MONTH} {{1,2}}\d\d?,?|\d\d? {_MONTH})"
    rf"(?=(?: \d{{4}})?,? \d\d:| \d{{4}})(?: \d{{4}})?(?:,? {_TIME_OF_DAY})?(?: \d{{4}})?)(?!\d)"
)
_LOG_PREFIX = re.compile(
    rf"(?:(?:[IWEF]\d{{4}} {_TIME_OF_DAY} +\d+"  # glog
    rf"|\[{_TIME_OF_DAY}\]|{_TIME_OF_DAY}(?=[ :|-]+[\[A-Za-z])|1\d{{9}}\.\d+(?=\W+[A-Z])"
    r"|\d+\.\d\d\.\d{3}\.\d{3}(?: [IWED]\b)?"  # llama.cpp
    r"|(?:[\w.]{1,80} - )?\[?(?:DEBUG|INFO|NOTICE|WARN(?:ING)?)\b *\]?(?::[\w.]+:)?"
    r"|\[(?:debug|info) *\]|(?:root|__main__)(?=\W)"
    r"|\[?[\w./-]{1,120}\.(?:py|cc|cpp|c|rs):\d+\]?|[\w.]{1,80}:[\w<>]{1,80}:\d+(?= -)"
    r")[ :|-]*)+"
)


def screen_lines(text: str) -> list[str]:
    text = _CONTROL.sub("", _ESCAPE.sub("", text))
    if not text.isascii():
        text = _ODD_SPACE.sub(" ", _THIN_GROUPING.sub("_", text)).replace("µ", "μ").replace("：", ":")
    if "np." in text:
        text = _NUMPY_SCALAR.sub(r"\1", text)
    return [line.rstrip().rpartition("\r")[2] for line in text.split("\n")]


def without_log_prefix(line: str) -> str:
    """The message alone: dates, times of day, levels and line numbers differ from run to run."""
    bare = TIMESTAMP.sub("", line)
    if bare != line:
        bare = bare.removeprefix("[]").lstrip(" :|-")
    prefix = _LOG_PREFIX.match(bare)
    return bare[prefix.end() :] if prefix else bare
