"""Small changes to the source of a function, and running the program with one of them."""

import ast
import copy
import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType

_OPERATORS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult}
_COMPARISONS = {ast.Lt: ast.GtE, ast.LtE: ast.Gt, ast.Gt: ast.LtE, ast.GtE: ast.Lt}
_NAMES = {
    "maximum": "minimum",
    "minimum": "maximum",
    "exp": "expm1",
    "log1p": "log",
    "all": "any",
    "real": "imag",
}
# They check parameters or name the part, and compute nothing.
_NOT_FORMULAS = {
    "__post_init__",
    "check",
    "_check",
    "bind",
    "label",
    "provides",
    "portable",
    "tested",
}


def faults(node: ast.expr) -> Iterator[ast.expr]:
    """Yield the slips that someone could make in writing an expression."""
    match node:
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            yield ast.BinOp(left, _OPERATORS[type(op)](), right)
            yield left
            yield ast.BinOp(ast.Constant(1.02), ast.Mult(), node)
        case ast.Compare(left, [op], [right]) if type(op) in _COMPARISONS:
            yield ast.Compare(left, [_COMPARISONS[type(op)]()], [right])
        case ast.UnaryOp(ast.USub(), operand):
            yield operand
        case ast.Constant(value) if type(value) in (int, float):
            yield ast.Constant(value + 1)
        case ast.Call(ast.Attribute(value, "conj"), []) | ast.Call(
            ast.Attribute(_, "abs"), [value]
        ):
            yield value
        case ast.Attribute(value, name) if name in _NAMES:
            yield ast.Attribute(value, _NAMES[name], ast.Load())


def rewordings(node: ast.expr) -> Iterator[ast.expr]:
    """Yield expressions that mean the same, but may round otherwise."""
    match node:
        case ast.BinOp(left, ast.Div(), right):
            yield ast.BinOp(left, ast.Mult(), ast.BinOp(ast.Constant(1), ast.Div(), right))
        case ast.BinOp(left, ast.Sub(), right):
            yield ast.UnaryOp(ast.USub(), ast.BinOp(right, ast.Sub(), left))


@dataclass(frozen=True)
class Mutant:
    """A function, with the expression at one `place` among its file's nodes replaced."""

    code: CodeType
    place: int
    old: ast.expr
    new: ast.expr

    def __str__(self) -> str:
        where = f"{Path(self.code.co_filename).name}:{self.old.lineno} {self.code.co_qualname}"
        return f"{where}: {ast.unparse(self.old)} -> {ast.unparse(self.new)}"

    @contextmanager
    def applied(self) -> Iterator[None]:
        tree = _parsed(self.code)
        target, new = list(ast.walk(tree))[self.place], copy.deepcopy(self.new)

        class Replace(ast.NodeTransformer):
            def visit(self, node: ast.AST) -> ast.AST:
                return ast.copy_location(new, node) if node is target else self.generic_visit(node)

        module = compile(
            ast.fix_missing_locations(Replace().visit(tree)), self.code.co_filename, "exec"
        )
        (changed,) = (code for code in _nested(module) if _key(code) == _key(self.code))
        (function,) = (f for f in gc.get_referrers(self.code) if isinstance(f, FunctionType))
        function.__code__ = changed
        try:
            yield
        finally:
            function.__code__ = self.code


def _parsed(code: CodeType) -> ast.Module:
    return ast.parse(Path(code.co_filename).read_text("utf-8"))


def _key(code: CodeType) -> tuple[str, int]:
    return code.co_qualname, code.co_firstlineno


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def lines_run(work: Callable[[], object], folders: tuple[str, ...]) -> dict[CodeType, set[int]]:
    """Return the lines that some work runs, of each named function in these folders."""
    found: dict[CodeType, set[int]] = {}

    def line(frame, event, _):
        found.setdefault(frame.f_code, set()).add(frame.f_lineno)
        return line

    def call(frame, event, _):
        code = frame.f_code
        named = "<" not in code.co_qualname and code.co_name not in _NOT_FORMULAS
        return line if named and any(folder in code.co_filename for folder in folders) else None

    sys.settrace(call)
    try:
        work()
    finally:
        sys.settrace(None)
    return found


def mutants(
    lines: dict[CodeType, set[int]], changes: Callable[[ast.expr], Iterator[ast.expr]]
) -> list[Mutant]:
    """Return every change to an expression on these lines."""
    return [
        Mutant(code, place, node, new)
        for code in sorted(lines, key=lambda code: (Path(code.co_filename).name, _key(code)))
        for place, node in enumerate(ast.walk(_parsed(code)))
        if isinstance(node, ast.expr) and node.lineno in lines[code]
        for new in changes(node)
    ]
