"""Following clock readings through a script, in the order of its lines."""

import ast
from dataclasses import dataclass

_CLOCKS = {f"time.{name}" for name in ("time", "perf_counter", "monotonic", "process_time", "thread_time")}
_CLOCKS |= {"timeit.default_timer"}
_KEEPING = frozenset(
    [
        "abs",
        "array",
        "asarray",
        "average",
        "float",
        "fmean",
        "list",
        "max",
        "mean",
        "median",
        "min",
        "round",
        "sorted",
        "str",
        "sum",
    ]
)


@dataclass(frozen=True)
class Timing:
    """A moment or a duration, or several of them."""

    is_duration: bool
    scale: float = 1  # the seconds in one of it


Value = Timing | tuple["Value", ...] | None


class Flow(ast.NodeVisitor):
    """After a visit, `durations` has the scale of each expression that is one."""

    def __init__(self) -> None:
        self.durations: dict[ast.AST, float] = {}
        self.readings: set[ast.Call] = set()  # of a clock, directly or through timeit
        self._names: dict[str, Value] = {}
        self._imported: dict[str, str] = {}
        self._returned: dict[str, Value] = {}
        self._function = ""

    def visit(self, node: ast.AST) -> Value:
        value: Value = super().visit(node)
        if isinstance(value, Timing) and value.is_duration:
            self.durations[node] = float(value.scale)
        return value

    def generic_visit(self, node: ast.AST) -> None:
        for child in ast.iter_child_nodes(node):
            self.visit(child)

    def visit_Import(self, node: ast.Import) -> None:
        self._imported |= {alias.asname: alias.name for alias in node.names if alias.asname}

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        self._imported |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        outer = self._function, dict(self._names)
        self._function = node.name
        self._names |= {each.arg: None for each in ast.walk(node.args) if isinstance(each, ast.arg)}
        self.generic_visit(node)
        self._function, self._names = outer[0], outer[1] | {n: v for n, v in self._names.items() if "." in n}

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Return(self, node: ast.Return) -> None:
        value = self.visit(node.value) if node.value else None
        if self._returned.setdefault(self._function, value) != value:
            self._returned[self._function] = None

    def visit_Assign(self, node: ast.Assign) -> None:
        value = self.visit(node.value)
        for target in node.targets:
            self._bind(target, value)

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        value = self._combined(self.visit(node.target), node.op, self.visit(node.value), node.value)
        self._bind(node.target, value or (self.visit(node.value) if isinstance(node.op, ast.Add) else None))

    def visit_For(self, node: ast.For) -> None:
        self._bind(node.target, self.visit(node.iter))
        for statement in [*node.body, *node.orelse]:
            self.visit(statement)

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> Value:
        for loop in node.generators:
            self._bind(loop.target, self.visit(loop.iter))
        return self.visit(node.elt)

    visit_GeneratorExp = visit_ListComp

    def visit_Name(self, node: ast.Name | ast.Attribute) -> Value:
        return self._names.get(ast.unparse(node))

    visit_Attribute = visit_Name

    def visit_Await(self, node: ast.Await) -> Value:
        return self.visit(node.value)

    def visit_Tuple(self, node: ast.Tuple) -> Value:
        return tuple(map(self.visit, node.elts))

    def visit_Subscript(self, node: ast.Subscript) -> Value:
        whole = self._names.get(ast.unparse(node), self.visit(node.value))
        return whole if isinstance(whole, Timing) else None

    def visit_BinOp(self, node: ast.BinOp) -> Value:
        left, right = self.visit(node.left), self.visit(node.right)
        if isinstance(node.op, ast.Mult) and not left:
            return self._combined(right, node.op, left, node.left)
        return self._combined(left, node.op, right, node.right)

    def visit_Call(self, node: ast.Call) -> Value:
        first, *_ = [*map(self.visit, [*node.args, *node.keywords]), None]
        owner = node.func.value if isinstance(node.func, ast.Attribute) else None
        head, dot, rest = ast.unparse(node.func).partition(".")
        name = self._imported.get(head, head) + dot + rest
        last, held = name.rpartition(".")[2], self.visit(owner) if owner else None
        if name.removesuffix("_ns") in _CLOCKS:
            self.readings.add(node)
            return Timing(False, 1e-9 if name.endswith("_ns") else 1)
        if name == "timeit.Timer" or name.startswith(("datetime.datetime.now", "datetime.datetime.utcnow")):
            return Timing(False)
        if name in ("timeit.timeit", "timeit.repeat") or (
            held and last in ("timeit", "repeat", "total_seconds")
        ):
            if last != "total_seconds":
                self.readings.add(node)
            return Timing(True)
        if owner and last == "append":
            self._bind(owner, first)
        return (first or held) if last in _KEEPING else self._returned.get(last)

    def _bind(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Tuple):
            parts = value if isinstance(value, tuple) and len(value) == len(target.elts) else ()
            for index, each in enumerate(target.elts):
                self._bind(each, parts[index] if parts else None)
        else:
            self._names[ast.unparse(target)] = value

    @staticmethod
    def _combined(left: Value, operator: ast.operator, right: Value, operand: ast.expr) -> Value:
        if not isinstance(left, Timing):
            return None
        if isinstance(operator, ast.Sub) and not left.is_duration:
            return None if isinstance(operand, ast.Constant) else Timing(True, left.scale)
        if isinstance(operator, ast.Add | ast.Sub):
            return left if left == right and left.is_duration else None
        factor = operand.value if isinstance(operand, ast.Constant) else None
        if isinstance(operator, ast.Mult) and factor in (1e3, 1e6, 1e9):
            return Timing(left.is_duration, left.scale / float(factor))  # type: ignore[arg-type]
        if isinstance(operator, ast.Div) and not right:  # by a count, unless it is of nanoseconds
            is_conversion = left.scale == 1e-9 and factor in (1e3, 1e6, 1e9)
            return Timing(left.is_duration, left.scale * float(factor) if is_conversion else left.scale)  # type: ignore[arg-type]
        return None
