"""Which modules of an asv suite hold the wanted benchmarks, by their text. Importing one may take seconds."""

import ast
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress

from bisect_perf.workload.source import parsed, syntax_error

_BENCHMARK = re.compile(r"(time|timeraw|mem|peakmem|track)_.|(Time|Timeraw|Mem|PeakMem|Track)[A-Z_].")
_OWN_NAME = re.compile(r"""\bbenchmark_name\s*=\s*(?:["']([^"']+)["']\s*$)?""", re.MULTILINE)
_PARAMETERS = re.compile(r"\\\(.*?(?=\||$)")


class Outline:
    """`texts` are by dotted name within the suite."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts
        bodies = {module: parsed(text).body for module, text in texts.items() if not syntax_error(text)}
        self._classes: dict[str, list[ast.ClassDef]] = {}
        for node in (node for body in bodies.values() for node in _unconditional(body)):
            if isinstance(node, ast.ClassDef):
                self._classes.setdefault(node.name, []).append(node)
        self.names = {module: self._names_in(module, bodies.get(module, [])) for module in texts}
        # Their text does not tell what they hold.
        self._obscure = {module for module, text in texts.items() if "" in _OWN_NAME.findall(text)}
        self._obscure |= texts.keys() - bodies.keys()

    def holding(self, names: Collection[str]) -> list[str]:
        """For whole names, with their parameters."""
        stems = {name.partition("(")[0] for name in names}
        modules = [module for module, own in self.names.items() if stems & {*own}]
        if unknown := stems - {name for module in modules for name in self.names[module]}:
            homes = {stem.rsplit(".", depth)[0] for stem in unknown for depth in (1, 2)} & self._texts.keys()
            return sorted({*modules, *homes, *self._obscure}) if homes else list(self._texts)
        return modules

    def matching(self, patterns: Sequence[str]) -> list[str]:
        """A pattern that fits no name may be about parameters, and those can come from anywhere."""
        modules = set(self._obscure)
        for pattern in patterns:
            named: set[str] = set()
            with suppress(re.error):
                of_a_name = re.compile(_PARAMETERS.sub("", pattern))
                named = {module for module, own in self.names.items() if any(map(of_a_name.search, own))}
            modules |= named or self._texts.keys()
            modules |= {
                module for module, text in self._texts.items() if re.search(pattern, f"{module}.\n{text}")
            }
        return sorted(modules)

    def _names_in(self, module: str, body: Sequence[ast.stmt]) -> list[str]:
        names: list[str] = []
        for node in _unconditional(body):
            if isinstance(node, ast.ClassDef):
                names += [f"{node.name}.{method}" for method in self._methods(node, {node.name})]
            elif isinstance(node, ast.ImportFrom):  # asv finds what a module imports, too
                imported = {alias.name for alias in node.names}
                is_all = "*" in imported and node.level
                for each in self._classes if is_all else imported & self._classes.keys():
                    methods = (name for own in self._classes[each] for name in self._methods(own, {each}))
                    names += [f"{each}.{method}" for method in methods]
                names += filter(_BENCHMARK.match, imported - self._classes.keys())
            else:
                names += _defined(node)
        dotted = [f"{module}.{name}".lstrip(".") for name in names if not name.startswith("_")]
        return [*dotted, *filter(None, _OWN_NAME.findall(self._texts[module]))]

    def _methods(self, owner: ast.ClassDef, seen: set[str]) -> list[str]:
        names = [name for node in _unconditional(owner.body) for name in _defined(node)]
        for base in {ast.unparse(each).rpartition(".")[2] for each in owner.bases} - seen:
            for definition in self._classes.get(base, ()):
                names += self._methods(definition, {*seen, base})
        return names


def _unconditional(body: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """With the statements under `if` and `try`."""
    for node in body:
        if isinstance(node, ast.If | ast.Try | ast.ExceptHandler):
            yield from _unconditional(list(ast.iter_child_nodes(node)))
        else:
            yield node


def _defined(node: ast.AST) -> list[str]:
    match node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.Assign([ast.Name(name)]):
            return [name] if _BENCHMARK.match(name) else []
    return []
