"""Python. The file is parsed and never run."""

import ast
import math
import operator
import re
import warnings
from collections.abc import Callable, Iterator
from itertools import accumulate, takewhile
from typing import Any

from autoresearch.proposers.constants.binding import Binding, Value, line_at, quoted, syntax_error

_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
}
_MAX_BITS = 4096
_COMPUTED = "is not a literal or simple arithmetic. Put a number, a string or a boolean there."
_Path = tuple[str, ...]


def bindings(text: str) -> Iterator[Binding]:
    if "\0" in text:
        raise syntax_error(line_at(text, text.index("\0")), "a null byte")
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text)
    except SyntaxError as error:
        raise syntax_error(error.lineno or 1, error.msg) from error
    walker = _AstWalker(text)
    yield from walker.scope(module, ())
    for function in ast.walk(module):
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
            shared = {
                name for node in ast.walk(function) if isinstance(node, ast.Global) for name in node.names
            }
            for statement in function.body if shared else ():
                for binding in walker.scope(statement, ()):
                    if binding.path[0] in shared:
                        yield binding


def spell(value: Value, old: str) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    return quoted(value, old) if isinstance(value, str) else repr(value)


class _AstWalker:
    def __init__(self, text: str) -> None:
        # str.splitlines also breaks at form feeds and the like, which Python's parser does not.
        self.lines = re.split(r"(?<=\n)|(?<=\r)(?!\n)", text)
        self.starts = [0, *accumulate(map(len, self.lines))]

    def offset(self, line: int, column: int) -> int:
        text = self.lines[line - 1]
        return self.starts[line - 1] + (column if text.isascii() else len(text.encode()[:column].decode()))

    def start(self, node: ast.expr | ast.stmt | ast.alias) -> int:
        return self.offset(node.lineno, node.col_offset)

    def scope(self, node: ast.AST, path: _Path) -> Iterator[Binding]:
        """Yield everything that `node` binds, so that a second binding of any kind is noticed."""
        match node:
            case ast.Assign(targets=[target], value=value) | ast.AnnAssign(target=target, value=value):
                if value:
                    yield from self.assignment(target, value, path)
            case ast.Assign(targets=targets):
                obstacle = "shares its value with another name. Give it an assignment of its own."
                for target in targets:
                    for binding in self.scope(target, path):
                        yield Binding(binding.path, binding.start, obstacle=obstacle)
            case ast.ClassDef(name=name, body=body):
                yield Binding((*path, name), self.start(node), group=True)
                for statement in body:
                    yield from self.scope(statement, (*path, name))
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                obstacle = "is a function. Move the constant to the top level of the file."
                yield Binding((*path, name), self.start(node), obstacle=obstacle)
            case ast.alias(name=name, asname=alias):
                obstacle = "is imported. Use the file that sets it."
                yield Binding((*path, alias or name), self.start(node), obstacle=obstacle)
            case ast.Name(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                if names := _names(node):
                    yield Binding((*path, *names), self.start(node), obstacle=_COMPUTED)
            case ast.Lambda() | ast.comprehension():
                pass
            case _:
                for child in ast.iter_child_nodes(node):
                    yield from self.scope(child, path)

    def assignment(self, target: ast.expr, value: ast.expr, path: _Path) -> Iterator[Binding]:
        if names := _names(target):
            yield from self.value(value, (*path, *names))
        elif (targets := _items(target)) and len(targets) == len(values := _items(value)):
            for pair in zip(targets, values, strict=True):
                yield from self.assignment(*pair, path)
        else:
            yield from self.scope(target, path)

    def value(self, node: ast.expr, path: _Path) -> Iterator[Binding]:
        node = _default(node)
        children: list[tuple[object, ast.expr]]
        match node:
            case ast.Dict(keys=keys, values=values):
                pairs = zip(keys, values, strict=True)
                children = [(key.value, value) for key, value in pairs if isinstance(key, ast.Constant)]
            case ast.List() | ast.Tuple():
                children = list(enumerate(_items(node)))
            case ast.Call(args=args, keywords=keywords) if keywords or not args:
                children = [(keyword.arg, keyword.value) for keyword in keywords if keyword.arg]
            case _:
                yield self.scalar(node, path)
                return
        yield Binding(path, self.start(node), group=True)
        for name, child in children:
            yield from self.value(child, (*path, str(name)))

    def scalar(self, node: ast.expr, path: _Path) -> Binding:
        try:
            value = _evaluate(node)
        except (ArithmeticError, TypeError, ValueError):
            # A call still makes an object whose attributes later lines can set.
            call = isinstance(node, ast.Call)
            return Binding(path, self.start(node), group=call, obstacle="" if call else _COMPUTED)
        end = self.offset(node.end_lineno or 0, node.end_col_offset or 0)
        return Binding(path, self.start(node), end, value)


def _names(target: ast.expr) -> _Path:
    match target:
        case ast.Name(id=name):
            return (name,)
        case ast.Attribute(value=owner, attr=part) if names := _names(owner):
            return (*names, part)
        case ast.Subscript(value=owner, slice=ast.Constant() as index) if names := _names(owner):
            return (*names, str(index.value))
    return ()


def _items(node: ast.expr) -> list[ast.expr]:
    """After a starred item, positions are unknown."""
    items = node.elts if isinstance(node, ast.List | ast.Tuple) else []
    return list(takewhile(lambda item: not isinstance(item, ast.Starred), items))


def _default(node: ast.expr) -> ast.expr:
    """Look through the `field(...)` of a dataclass and the `Field(...)` of pydantic."""
    if isinstance(node, ast.Call) and _names(node.func)[-1:] in (("field",), ("Field",)):
        for keyword in node.keywords:
            if keyword.arg in ("default", "default_factory"):
                return keyword.value.body if isinstance(keyword.value, ast.Lambda) else keyword.value
        return node.args[0] if node.args else node
    return node


def _evaluate(node: ast.expr) -> Value | None:
    match node:
        case ast.Constant(value=value) if isinstance(value, Value | None):
            return value
        case ast.Call(func=ast.Name(id="float"), args=[ast.Constant(value=str(text))]):
            return float(text)
        case ast.Call(func=ast.Name(id="int"), args=[argument]):
            return int(_number(_evaluate(argument)))
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            return _number(_OPERATORS[type(op)](_number(_evaluate(operand))))
        case ast.BinOp(op=op) if type(op) in _OPERATORS:
            left, right = _number(_evaluate(node.left)), _number(_evaluate(node.right))
            if isinstance(op, ast.Pow | ast.LShift) and right > _MAX_BITS:
                raise OverflowError
            return _number(_OPERATORS[type(op)](left, right))
    raise ValueError


def _number(value: object) -> int | float:
    if isinstance(value, float) or (isinstance(value, int) and value.bit_length() <= _MAX_BITS):
        return value
    raise ValueError
