"""Lets an evaluator and a candidate use each other's objects across an `autoresearch_eval.Candidate`.

Plain values and arrays are copied. Anything else stays where it is, and the other side gets a handle that can
be called, read, indexed and iterated. A handle never takes part in a comparison or in arithmetic, where it could
lie. `Server` runs in the candidate's process, and nothing that it sends is trusted.
"""

from __future__ import annotations

import builtins
import io
import operator
import os
import pickle
import sys
import threading
import traceback
import types
import weakref
from collections import namedtuple
from enum import Enum
from functools import partial
from importlib import import_module, util
from queue import SimpleQueue

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

_MARK = "\0autoresearch"  # starts a tuple that stands for something else
_SCALARS = frozenset({int, float, bool, str, bytes, complex, type(None)})
_COLLECTIONS = (list, tuple, set, frozenset)
_EXACT = {"Fraction": "fractions", "Decimal": "decimal"}  # numbers that are sent as text
_NEVER_LENT = (types.ModuleType, types.FrameType, types.CodeType, types.TracebackType)
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "call": lambda target, args, kwargs: target(*args, **kwargs),
    "get": getattr,
    "len": len,
    "iter": iter,
    "next": next,
    "item": operator.getitem,
    "bool": bool,
    "str": str,
}
_ONLY_FOR_THE_EVALUATOR: dict[str, Callable[..., Any]] = {
    "set": setattr,
    "set item": operator.setitem,
    "dir": dir,
    "is instance": lambda kind, value: isinstance(value, kind),
    "array": lambda value: import_module("numpy").asarray(value),
}


class Handle:
    """An object of the other side's. `_ask` runs an operation on it there."""

    __slots__ = ("__dict__", "_number", "_path", "_side")
    _side: Any
    _number: int
    _path: tuple[str, ...] | None  # the attributes that lead to it from the module

    def __init__(self, side: Any, number: int) -> None:
        for name, value in (("_side", side), ("_number", number), ("_path", None)):
            object.__setattr__(self, name, value)

    def _ask(self, operation: str, *arguments: Any) -> Any:
        return self._side.ask(operation, self, *arguments)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name not in ("__name__", "__doc__", "__all__"):
            raise AttributeError(name)
        value = self._ask("get", name)
        if isinstance(value, Function):  # kept, so that a call takes one exchange
            vars(self)[name] = value
        if isinstance(value, Handle) and value._path is None and self._path is not None:
            object.__setattr__(value, "_path", (*self._path, name))
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self).pop(name, None)
        self._ask("set", name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._path is None:
            raise TypeError("An object of an isolated program cannot be copied to another process.")
        return _in_this_process, (self._path,)

    def __bool__(self) -> bool:
        return bool(self._ask("bool"))

    def __str__(self) -> str:
        return str(self._ask("str"))


class Function(Handle):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._ask("call", args, kwargs)

    def __instancecheck__(self, value: Any) -> bool:
        return bool(self._ask("is instance", value))


class Object(Handle):
    def __len__(self) -> int:
        return int(self._ask("len"))

    def __iter__(self) -> Iterator[Any]:
        return self._ask("iter")  # type: ignore[no-any-return]

    def __next__(self) -> Any:
        return self._ask("next")

    def __getitem__(self, key: Any) -> Any:
        return self._ask("item", key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._ask("set item", key, value)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return self._ask("array")


class CallableObject(Object, Function):
    pass


def _kind(value: Any) -> str:
    is_routine = isinstance(value, (type, types.FunctionType, types.MethodType, types.BuiltinFunctionType))
    return "Function" if is_routine else "CallableObject" if callable(value) else "Object"


_KINDS = {kind.__name__: kind for kind in (Function, Object, CallableObject)}


class _Side:
    def __init__(self) -> None:
        self.pid = os.getpid()
        self.own: dict[int, Any] = {}  # what the other side has handles for
        self.numbers: dict[int, int] = {}  # by id
        self.handles: weakref.WeakValueDictionary[int, Handle] = weakref.WeakValueDictionary()

    def lend(self, value: Any) -> tuple[str, int]:
        number = self.numbers.setdefault(id(value), len(self.numbers))
        self.own[number] = value
        return _kind(value), number

    def borrow(self, kind: str, number: int) -> Handle:
        handle = self.handles.get(number)
        if handle is None:
            handle = self.handles[number] = _KINDS[kind](self, number)
        return handle


def _describe(error: BaseException) -> tuple[str, str, str]:
    name = next(each.__name__ for each in type(error).__mro__ if each.__module__ == "builtins")
    frames = [
        each for each in traceback.extract_tb(error.__traceback__) if "autoresearch_eval" not in each.filename
    ]
    lines = [*traceback.format_list(frames), *traceback.format_exception_only(type(error), error)]
    return name, str(error), "".join(lines)


def _rebuild(name: str, message: str) -> Exception:
    """Only as an ordinary exception, so that a candidate cannot make the evaluator exit."""
    kind = vars(builtins).get(name)
    try:
        return (
            kind(message) if isinstance(kind, type) and issubclass(kind, Exception) else RuntimeError(message)
        )
    except TypeError:
        return RuntimeError(message)


# The evaluator's side


class _Client(_Side):
    def __init__(self) -> None:
        super().__init__()
        self.standin = import_module("autoresearch_eval_standin")
        self.lock = threading.RLock()
        self.candidate, program = self.standin.start()
        weakref.finalize(self, _close, self.candidate, self.pid).atexit = False
        # A handle of its own, so that a module that a call returns counts as an object.
        self.module: Handle = Object(self, self.ask("load", program, sys.path)._number)
        object.__setattr__(self.module, "_path", ())

    def ask(self, operation: str, *arguments: Any) -> Any:
        if self.pid != os.getpid():  # a fork must not share the pipes
            again = pickle.loads(pickle.dumps(arguments[0]))
            return again._ask(operation, *arguments[1:])
        if operation not in ("load", "call") and arguments[0] is not self.module:
            self.standin.log("object")
        request = self.dumps(arguments)
        with self.lock:
            try:
                reply = self.receive(operation, request)
                while reply[0] == "callback":
                    reply = self.receive("answer", self.answer(*reply[1]))
                if reply[0] == "changed" and operation == "call":
                    return _copy_back([*arguments[1], *arguments[2].values()], reply[1])
                if reply[0] == "value":
                    return reply[1]
                name, message, where = map(str, reply[1])
            except Exception as error:
                self.standin.log("failed", str(error))
                raise RuntimeError(str(error)) from None
        raised = _rebuild(name, message)
        if operation in ("load", "call") or (operation == "next" and name != "StopIteration"):
            self.standin.log("failed" if operation == "load" else "raised", where)
            # So that a traceback ends at the program's own line. Python before 3.11 lacks `add_note`.
            raised.__notes__ = [f"In the program:\n{where.rstrip()}"]
        raise raised

    def receive(self, operation: str, request: bytes) -> tuple[str, Any]:
        kind, value, has_marks = self.candidate(operation, request)
        return kind, self.unpack(value) if has_marks else value

    def answer(self, operation: str, target: Any, *arguments: Any) -> bytes:
        """The candidate uses something that it was given. Private names would lead it to the whole evaluator."""
        try:
            is_private = operation == "get" and (
                type(arguments[0]) is not str or arguments[0].startswith("_")
            )
            if is_private or operation not in _OPERATIONS or id(target) not in self.numbers:
                raise AttributeError(
                    "A program may only call the evaluator's objects, and read their public names."
                )
            return self.dumps((None, _OPERATIONS[operation](target, *arguments)))
        except Exception as error:
            return self.dumps((_describe(error)[:2], None))

    def dumps(self, value: Any) -> bytes:
        file = io.BytesIO()
        pickler = _Pickler(file, 4)
        pickler.client = self
        pickler.dump(value)
        return file.getvalue()

    def unpack(self, value: Any) -> Any:
        kind = type(value)
        if kind is tuple and value and type(value[0]) is str and value[0] == _MARK:
            _, what, content = value
            if what == "yours":
                return self.own[content]
            if what == "named":  # its fields may be called `shape` or `sum`
                self.standin.log("object")
                return namedtuple(*content[:2], rename=True)(*self.unpack(content[2]))
            if what == "member":  # of an enum that both sides import
                shared = getattr(sys.modules.get(content[0]), "__dict__", {}).get(content[1])
                is_enum = isinstance(shared, type) and issubclass(shared, Enum)
                return shared[content[2]] if is_enum else self.unpack(content[3])  # type: ignore[index]
            if what in _EXACT:
                return getattr(import_module(_EXACT[what]), what)(str(content))
            return self.borrow(what, content)
        if kind is dict:
            return {self.unpack(key): self.unpack(each) for key, each in value.items()}
        return kind(map(self.unpack, value)) if kind in _COLLECTIONS else value


class _Pickler(pickle.Pickler):
    """What the task's own code defines is lent, so that a function that counts its calls counts here."""

    client: _Client

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Handle):
            if value._side is self.client:
                return _own, (value._number,)
        elif isinstance(value, _NEVER_LENT):
            raise TypeError(f"A {type(value).__name__} cannot be given to an isolated program.")
        elif not _is_the_tasks(value):
            return NotImplemented
        return _borrowed, self.client.lend(value)


def _is_the_tasks(value: Any) -> bool:
    if isinstance(value, (types.MethodType, types.GeneratorType, partial)):
        return True
    if isinstance(value, types.BuiltinMethodType):  # as `calls.append` is
        return not isinstance(value.__self__, (type, types.ModuleType, type(None)))
    named = value if isinstance(value, (type, types.FunctionType)) else type(value)
    if named.__module__ == __name__:
        return False
    module = sys.modules.get(named.__module__)
    file = getattr(module, "__file__", None)
    is_data = isinstance(named, type) and (
        issubclass(named, (Enum, tuple)) or hasattr(named, "__dataclass_fields__")
    )
    if is_data and file and os.path.basename(file) == f"{named.__module__.rpartition('.')[2]}.py":
        return "<" in named.__qualname__  # the candidate can import it too
    is_installed = module and (
        not file or "-packages/" in file or file.startswith(os.path.dirname(os.__file__))
    )
    return "<" in named.__qualname__ or not is_installed


def _copy_back(arguments: list[Any], changed: list[Any]) -> None:
    for argument, new in zip(filter(_is_changeable, arguments), changed):  # noqa: B905
        if isinstance(argument, dict):
            argument.clear()
            argument.update(new)
        elif isinstance(argument, list):
            argument[:] = new
        elif argument.flags.writeable:
            argument[...] = new


def _is_changeable(value: Any) -> bool:
    return type(value) in (list, dict, getattr(sys.modules.get("numpy"), "ndarray", None))


def _close(candidate: Any, owner: int) -> None:
    if owner == os.getpid():
        candidate.close()


_by_process: dict[int, _Client] = {}


def _in_this_process(path: tuple[str, ...]) -> Any:
    """Each process of the evaluator has a candidate's process of its own."""
    if os.getpid() not in _by_process:
        import_module("autoresearch_eval_standin").remote()
        _by_process[os.getpid()] = _Client()
    value = _by_process[os.getpid()].module
    for name in path:
        value = getattr(value, name)
    return value


def stand_in(module: types.ModuleType) -> None:
    theirs = _Client().module

    class StandIn(types.ModuleType):
        def __getattr__(self, name: str) -> Any:
            if name == "__all__":
                return [each for each in dir(self) if not each.startswith("_")]
            return Handle.__getattr__(theirs, name) if name not in vars(theirs) else vars(theirs)[name]

        def __setattr__(self, name: str, value: Any) -> None:
            if name.startswith("__"):
                return super().__setattr__(name, value)
            return setattr(theirs, name, value)

        def __dir__(self) -> list[str]:
            return list(map(str, theirs._ask("dir")))

    module.__class__ = StandIn


# The candidate's side


def _own(number: int) -> Any:
    return _server.own[number]


def _borrowed(kind: str, number: int) -> Handle:
    _server.has_borrowed = True
    return _server.borrow(kind, number)


_server: Server


class Server(_Side):
    def __init__(self, _: object) -> None:
        global _server
        super().__init__()
        _server = self
        sys.modules["autoresearch_eval_remote"] = sys.modules[__name__]
        self.has_borrowed = False
        self.replies: SimpleQueue[tuple[Any, SimpleQueue[bytes] | None]] = SimpleQueue()
        self.waiting: list[SimpleQueue[bytes]] = []

    def __call__(self, operation: str, request: bytes) -> Any:
        if operation == "answer":
            self.waiting.pop().put(request)
        else:
            arguments = pickle.loads(request)
            if not self.has_borrowed:
                return self.perform(operation, arguments)
            # It may call back, and only a reply can carry that, so the call must wait in another thread.
            threading.Thread(
                target=lambda: self.replies.put((self.perform(operation, arguments), None))
            ).start()
        reply, box = self.replies.get()
        self.waiting += [box] if box else []
        return reply

    def perform(self, operation: str, arguments: tuple[Any, ...]) -> Any:
        try:
            value = (_OPERATIONS.get(operation) or _ONLY_FOR_THE_EVALUATOR.get(operation, _load))(*arguments)
            if operation == "call" and value is None:  # so its result may be in its arguments
                return self.reply(
                    "changed", [*filter(_is_changeable, (*arguments[1], *arguments[2].values()))]
                )
            return self.reply("value", value)
        except BaseException as error:
            return self.reply("raised", _describe(error))

    def ask(self, operation: str, *arguments: Any) -> Any:
        if self.pid != os.getpid():
            raise RuntimeError("Only the program's first process can use the evaluator's objects.")
        box: SimpleQueue[bytes] = SimpleQueue()
        self.replies.put((self.reply("callback", (operation, *arguments)), box))
        error, value = pickle.loads(box.get())
        if error:
            raise _rebuild(*error)
        return value

    def reply(self, kind: str, value: Any) -> tuple[str, Any, bool]:
        marks: list[str] = []
        return kind, self.pack(value, marks), bool(marks)

    def pack(self, value: Any, marks: list[str]) -> Any:
        kind, numpy = type(value), sys.modules.get("numpy")
        if kind in _SCALARS or (kind in _COLLECTIONS and _SCALARS.issuperset(map(type, value))):
            return value
        content: Any
        if isinstance(value, Handle):
            what, content = "yours", value._number
        elif isinstance(value, Enum):
            otherwise = value.value if isinstance(value, (int, str)) else (_MARK, *self.lend(value))
            what, content = "member", (kind.__module__, kind.__name__, value.name, otherwise)
        elif isinstance(value, tuple) and hasattr(kind, "_fields"):
            what, content = "named", (kind.__name__, kind._fields, self.pack(list(value), marks))
        elif _EXACT.get(kind.__name__) == kind.__module__:
            what, content = kind.__name__, str(value)
        elif isinstance(value, dict):
            return {self.pack(key, marks): self.pack(each, marks) for key, each in value.items()}
        elif isinstance(value, _COLLECTIONS):
            base = next(each for each in _COLLECTIONS if isinstance(value, each))
            return base(self.pack(each, marks) for each in value)
        elif isinstance(value, (int, float, complex, str, bytes, bytearray)) or (
            numpy and isinstance(value, (numpy.ndarray, numpy.generic))
        ):
            return value
        else:
            what, content = self.lend(value)
        marks.append(what)
        return _MARK, what, content


def _load(program: str, path: list[str]) -> types.ModuleType:
    sys.path += [each for each in (os.path.dirname(program), *path) if each not in sys.path]
    spec = util.spec_from_file_location(os.path.basename(program).partition(".")[0], program)
    assert spec and spec.loader
    module = sys.modules[spec.name] = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
