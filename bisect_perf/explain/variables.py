"""Which environment variables a source file reads, directly or through the project's own helpers."""

import re
from collections.abc import Collection, Iterable, Mapping

from bisect_perf.explain.functions import BRACED, functions, without_comments

# Text that any file holds if it reads the environment by itself, for `git grep -i -E`.
MENTION = r"getenv|environ|env::var"

_BUILT_IN = (
    r"\b(?:\w{0,12}[gG]et[eE]nvb?(?:_s)?|GetEnvironmentVariable[AW]?|env::var(?:_os)?"
    r"|environb?\.(?:get|pop|setdefault))\s*\(|\benvironb?\["
)
_ARGUMENT = r"""\s*(?:\w+=)?(?:[bLu]?["'](?P<literal>\w+)["']|(?P<identifier>[A-Za-z_][\w.]*))"""
_NOT_A_WRITE = r"(?![\w.]|\s*[+%]|\]\s*=[^=])"
_MEMBERSHIP = re.compile(
    r"""(?:["'](?P<literal>\w+)["']|\b(?P<identifier>\w+)) (?:not )?in (?:os\.)?environ\b"""
)
_CONSTANT = re.compile(r"""\b(\w++)(?:(?:\[\]|: ?[&\w\[\]]+)? *= *| +)["']([A-Za-z_]\w*)["']""")
_LONGEST_HELPER = 1500  # characters: a longer function does more than look a name up


def _reads(text: str, helpers: Iterable[str]) -> list[re.Match[str]]:
    calls = [_BUILT_IN, *(rf"\b{re.escape(name)}\s*(?:<[^()<>]*>\s*)?\(" for name in sorted(helpers))]
    return [
        *re.finditer(f"(?:{'|'.join(calls)}){_ARGUMENT}{_NOT_A_WRITE}", text),
        *_MEMBERSHIP.finditer(text),
    ]


def find_helpers(sources: Mapping[str, str]) -> set[str]:
    """Small functions that look their first parameter up in the environment, or have another do it."""
    candidates = []
    for path, source in sources.items():
        for function in functions(path, source):
            first = re.match(r"\((?:(?:self|cls), )?([^,)=]*)", function.text)
            if first and len(function.text) < _LONGEST_HELPER:
                candidates.append((function, set(re.findall(r"\w+", first[1]))))
    helpers: set[str] = set()
    for _ in range(3):
        helpers |= {
            function.name.rpartition(".")[2]
            for function, parameter in candidates
            for read in _reads(function.text, helpers)
            if (read["identifier"] or "").partition(".")[0] in parameter
        } - {"get", "__init__", "__getitem__", "__getattr__"}
    return helpers


def variables_read(sources: Mapping[str, str], helpers: set[str], prefixes: Collection[str] = ()) -> set[str]:
    """`prefixes` are those of the project's variables, such as "MLX"."""
    names = set()
    # A constructor that reads a variable is called under the name of whatever it builds.
    if prefixes and any(name[0].isupper() for name in helpers):
        first_argument = re.compile(rf'(?<!env)[({{]\s*"((?:{"|".join(prefixes)})_[A-Z0-9_]+)"\s*,')
        for path in filter(lambda path: path.endswith(BRACED), sources):
            names.update(first_argument.findall(without_comments(path, sources[path])))
    for path, source in sources.items():
        text = without_comments(path, source)
        constants = dict(_CONSTANT.findall(text))
        for read in _reads(text, helpers):
            name = read["literal"] or constants.get(read["identifier"].rpartition(".")[2], "")
            # A helper's name may be shared with a function that takes ordinary words.
            if name.isupper() or (name and "environ" in read[0].lower()) or (name and "getenv(" in read[0]):
                names.add(name)
    return names
