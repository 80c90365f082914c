"""For the authors of evaluators: runs a candidate where it sees its inputs and nothing else.

    import autoresearch_eval as ae

    with ae.Candidate("model.py:predict", timeout=5) as predict:
        right = [predict(question) == answer for question, answer in load(ae.data())]
    ae.report(accuracy=sum(right) / len(right))

This file is copied beside each evaluator, so it needs only the standard library of Python 3.8. It is
three programs: the evaluator's library, a keeper that ends whatever the candidate starts, and the
loop that serves calls in the candidate's process. Imports that only one needs are left until then.
"""

from __future__ import annotations

import os
import sys

__all__ = ["Candidate", "CandidateError", "Remote", "data", "dev_data", "report", "seed", "split"]


def _inside(path: str, folder: str) -> bool:
    return (path + "/").startswith(folder.rstrip("/") + "/")


def _worktree() -> str:
    """The working folder's repository; `workdir` may have put us below its root."""
    folder = os.getcwd()
    while folder != "/":
        if os.path.lexists(os.path.join(folder, ".git")):
            return folder
        folder = os.path.dirname(folder)
    return os.getcwd()


def _python_folders() -> list[str]:
    return [os.path.realpath(prefix) for prefix in (sys.prefix, sys.base_prefix)]


def _leave_worktree() -> None:
    """Even the standard library tries to import modules that may be absent, which a candidate can supply."""
    root = _worktree()
    ours = [folder for folder in _python_folders() if not _inside(root, folder)]

    def theirs(entry: str) -> bool:
        real = os.path.realpath(entry)
        within = _inside(real, root) or _inside(os.path.abspath(entry), root)
        return within and not any(_inside(real, folder) for folder in ours)

    sys.path[:] = [entry for entry in sys.path if not theirs(entry)]


_CODE = sys._getframe().f_code  # handed to the other two programs, which cannot read {dir}
_FIRST_PATH = sys.path[:]
if __name__ == "__main__" or "AUTORESEARCH_RESULT" in os.environ:
    _leave_worktree()

import atexit  # noqa: E402
import select  # noqa: E402
import struct  # noqa: E402
import time  # noqa: E402

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping
    from pathlib import Path
    from typing import Any, NoReturn

    Paths = Iterable[str | os.PathLike[str]]

_HEADER = struct.Struct("<QQ")  # the call's number, and the length of what follows
_COUNT = struct.Struct("<Q")
_FLOAT = struct.Struct("<d")
_CHUNK = 1 << 16
_running: list[Candidate] = []


# What the host gives, and what it gets back


def seed() -> int:
    """The evaluation's seed; 0 when run by hand."""
    return int(os.environ.get("AUTORESEARCH_SEED", "0"))


def split() -> str:
    """`dev`, `holdout` or `sealed`; `dev` when run by hand."""
    return os.environ.get("AUTORESEARCH_SPLIT", "dev")


def data(default: str | os.PathLike[str] | None = None) -> Path:
    """The file or folder of the split that is being scored."""
    return _split_path("AUTORESEARCH_DATA", default)


def dev_data(default: str | os.PathLike[str] | None = None) -> Path:
    """The dev split's file or folder, whichever split is being scored."""
    return _split_path("AUTORESEARCH_DATA" if split() == "dev" else "AUTORESEARCH_DEV_DATA", default)


def _split_path(variable: str, default: str | os.PathLike[str] | None) -> Path:
    from pathlib import Path

    path = os.environ.get(variable) or default
    if path is None:
        raise LookupError(f"{variable} is not set. Add [splits] to the evaluator's file; by hand, set it.")
    return Path(path)


def report(
    metrics: Mapping[str, float] | None = None,
    /,
    *,
    cases: Mapping[Any, float | dict[str, Any]] | None = None,
    feedback: str | None = None,
    **named: float,
) -> None:
    """End every candidate that still runs, then write the result; by hand, print it."""
    import json

    result: dict[str, Any] = {
        name: _finite(value, f"The metric {name!r}") for name, value in {**(metrics or {}), **named}.items()
    }
    if not result:
        raise ValueError("There is no metric to report. Name one, as in report(accuracy=0.9).")
    if cases is not None:
        result["cases"] = {str(id): _case(value, f"The case {id!r}") for id, value in cases.items()}
        if len(result["cases"]) != len(cases):
            raise ValueError("Two cases have the same id once their ids are written as text.")
    if feedback is not None:
        result["feedback"] = str(feedback)
    _close_all()
    path = os.environ.get("AUTORESEARCH_RESULT")
    if not path:
        print(json.dumps(result, indent=2))
        return
    draft = f"{path}.{os.urandom(8).hex()}"
    with open(draft, "x") as file:
        json.dump(result, file)
    os.replace(draft, path)


@atexit.register
def _close_all() -> None:
    for candidate in _running[:]:
        if candidate._owner == os.getpid():  # not in a fork of the evaluator
            candidate.close()


def _case(value: Any, what: str) -> float | dict[str, Any]:
    if not isinstance(value, dict):
        return _finite(value, what)
    texts = {name: str(text) for name, text in value.items() if text}
    return {**texts, "score": _finite(value.get("score"), f"{what}'s score")}


def _finite(value: Any, what: str) -> float:
    try:
        number = float(value) if hasattr(type(value), "__float__") and not isinstance(value, str) else None
    except (TypeError, ValueError, OverflowError):
        number = None
    if number is None or number - number != 0:
        raise ValueError(f"{what} must be a finite number, not {value!r:.80}.")
    return value if type(value) is int else number


# The evaluator's side of a candidate


class CandidateError(Exception):
    """`cause` is `raised`, `exited`, `timeout`, `closed` or `bad_reply`. Only after `raised` it runs on."""

    def __init__(self, message: str, cause: str = "raised") -> None:
        super().__init__(message)
        self.cause = cause


class Candidate:
    """`file.py:name` or `module:name`, loaded in a confined process. Call it as you would call `name`."""

    def __init__(
        self,
        target: str,
        *,
        timeout: float | None = None,
        load_timeout: float | None = None,
        hidden: Paths = (),
        readable: Paths = (),
        writable: Paths = (),
        adapter: str | None = None,
        env: Mapping[str, str | None] | None = None,
        max_reply: int = 256 << 20,
        require_sandbox: bool = False,
    ) -> None:
        import pickle

        self.target, self.timeout, self.max_reply = target, timeout, max_reply
        self.wall = 0.0  # seconds spent waiting for calls, without loading
        self._dumps = pickle.dumps
        self._owner = os.getpid()
        self._calls = self._pid = 0
        self._status: int | None = None
        self._cpu = self._cpu_to_load = 0.0
        load = (target, adapter and _adapter_source(adapter))
        abi = _abi()
        self.sandbox = "landlock" if abi else "none"
        if not abi:
            lack = "Landlock is not available, so the candidate could read the labels and write the result"
            if require_sandbox:
                raise RuntimeError(f"{lack}. It needs Linux 5.13 or later, with Landlock enabled.")
            print(f"autoresearch_eval: {lack}. It only has a process of its own.", file=sys.stderr)
        self._start(abi, _listed(hidden), _listed(readable), _listed(writable), env or {})
        try:
            self._pid = int(self._news.readline() or 0)
            self._exchange(load, load_timeout, "loading")
        except BaseException:
            self.close()
            raise
        self.wall, self._cpu_to_load = 0.0, self.cpu

    def __enter__(self) -> Candidate:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._exchange((0, "", False, args, kwargs), self.timeout, "a call")

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        """Call an attribute of the target: a function, where the target is a whole module."""
        return self._exchange((0, name, False, args, kwargs), self.timeout, name)

    def new(self, /, *args: Any, **kwargs: Any) -> Remote:
        """Call the target, and leave what it returns in the candidate's process."""
        return Remote(self, self._exchange((0, "", True, args, kwargs), self.timeout, "a call"))

    @property
    def cpu(self) -> float:
        """Seconds of CPU since loading, by the kernel's count. Its subprocesses are added on closing."""
        if self in _running and sys.platform == "linux":
            try:  # noqa: SIM105
                self._cpu = time.clock_gettime(~self._pid << 3 | 2)  # what clock_getcpuclockid() gives
            except OSError:
                pass
        return max(0.0, self._cpu - self._cpu_to_load)

    def close(self) -> None:
        """End the candidate and all that it started, and remove its temp folder."""
        if self not in _running:
            return
        import shutil
        from contextlib import suppress

        _running.remove(self)
        with suppress(OSError):
            os.write(self._lifeline, b".")  # a fork of the evaluator would keep a closed pipe open
        news = self._news.readline().split() if _ready(self._news.fileno(), select.POLLIN, 60) else []
        with suppress(OSError):
            os.killpg(self._keeper.pid, 9)  # not reaped yet, so the id is still ours
        self._keeper.wait()
        self._news.close()
        for descriptor in (self._requests, self._replies, self._lifeline):
            os.close(descriptor)
        shutil.rmtree(self._temp, ignore_errors=True)
        if not news:
            message = f"The process that watches {self.target} was ended, so parts of it may still run."
            raise CandidateError(message, "exited")
        self._status, self._cpu = int(news[0]), float(news[1])

    def _start(
        self,
        abi: int,
        hidden: list[str],
        readable: list[str],
        writable: list[str],
        env: Mapping[str, str | None],
    ) -> None:
        import marshal
        import shutil
        import subprocess
        from contextlib import ExitStack
        from importlib.util import MAGIC_NUMBER

        with ExitStack() as always, ExitStack() as on_failure:
            self._temp = _make_temp()
            on_failure.callback(shutil.rmtree, self._temp, ignore_errors=True)
            program = os.path.join(self._temp, "autoresearch_eval.pyc")
            with open(program, "wb") as file:
                file.write(MAGIC_NUMBER + bytes(12) + marshal.dumps(_CODE))
            ours, theirs = [], []
            for we_write in (True, False, True, False):
                ends = os.pipe()
                ours.append(ends[we_write])
                theirs.append(ends[not we_write])
                on_failure.callback(os.close, ours[-1])
                always.callback(os.close, theirs[-1])
            if abi:
                theirs.append(_ruleset(abi, _grants(self._temp, hidden, readable, writable)))
                always.callback(os.close, theirs[-1])
            # -I -S: nothing of the environment's or the worktree's may run before the confinement.
            self._keeper = subprocess.Popen(
                [sys.executable, "-I", "-S", program, "keep", *map(str, theirs)],
                env=_environment(self._temp, env),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=theirs,
                start_new_session=True,
            )
            on_failure.pop_all()
        self._requests, self._replies, self._lifeline, news = ours
        self._news = os.fdopen(news, "rb", buffering=0)
        os.set_blocking(self._requests, False)
        _running.append(self)

    def _exchange(self, request: object, timeout: float | None, during: str) -> Any:
        if self not in _running:
            raise CandidateError(f"{self.target} has ended, and cannot be called again.", "exited")
        body = self._dumps(request, 4)  # safe in this direction only
        self._calls += 1
        started = time.perf_counter()
        deadline = None if timeout is None else started + timeout
        try:
            self._send(_HEADER.pack(self._calls, len(body)) + body, deadline)
            reply = self._receive(deadline)
            self.wall += time.perf_counter() - started
            raised, value = _read_reply(reply)
        except TimeoutError:
            self.wall += time.perf_counter() - started
            self._fail("timeout", f"took more than {timeout:g} s", during)
        except (EOFError, BrokenPipeError):
            # A process that exits closes its pipes first, so its status needs a moment.
            if not _ready(self._news.fileno(), select.POLLIN, 1):
                self._fail("closed", "closed its pipe to the evaluator", during)
            self.close()
            status = self._status or 0
            how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
            self._fail("exited", how, during)
        except ValueError as error:
            self._fail("bad_reply", f"sent {error}", during)
        except BaseException:
            self.close()  # an interrupted call leaves its reply in the pipe
            raise
        if raised:
            denied = self.sandbox != "none" and "PermissionError" in value
            hint = "\nCandidate() denied that. Unless the path is the judge's, see its `readable` and `writable`."
            raise CandidateError(f"{self.target} raised during {during}:\n{value}{hint * denied}")
        return value

    def _fail(self, cause: str, what: str, during: str) -> NoReturn:
        self.close()
        raise CandidateError(f"{self.target} {what} during {during}.", cause) from None

    def _send(self, message: bytes | memoryview, deadline: float | None) -> None:
        while True:
            try:
                sent = os.write(self._requests, message)
            except BlockingIOError:
                sent = 0
            if sent == len(message):
                return
            message = memoryview(message)[sent:]
            if not _ready(self._requests, select.POLLOUT, deadline and deadline - time.perf_counter()):
                raise TimeoutError

    def _receive(self, deadline: float | None) -> bytes:
        reply = self._read(deadline, 256)  # a small buffer is much cheaper, and most replies fit
        while len(reply) < _HEADER.size:
            reply += self._read(deadline)
        number, length = _HEADER.unpack_from(reply)
        if number != self._calls:
            raise ValueError("something that is not a reply")
        if length > self.max_reply:
            raise ValueError(f"a reply of {length:,} bytes, over max_reply={self.max_reply},")
        if len(reply) >= _HEADER.size + length:
            return reply
        whole = bytearray(reply)
        while len(whole) < _HEADER.size + length:
            whole += self._read(deadline)
        return bytes(whole)

    def _read(self, deadline: float | None, most: int = _CHUNK) -> bytes:
        if deadline is not None:
            left = deadline - time.perf_counter()
            if left <= 0 or not _ready(self._replies, select.POLLIN, left):
                raise TimeoutError
        chunk = os.read(self._replies, most)
        if not chunk:
            raise EOFError
        return chunk


class Remote:
    """An object in the candidate's process. Its methods can be called, and so can it."""

    def __init__(self, candidate: Candidate, handle: int, name: str = "") -> None:
        self._candidate, self._handle, self._name = candidate, handle, name

    def __getattr__(self, name: str) -> Remote:
        if name.startswith("_"):
            raise AttributeError(name)
        return Remote(self._candidate, self._handle, f"{self._name}.{name}".lstrip("."))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        request = (self._handle, self._name, False, args, kwargs)
        return self._candidate._exchange(request, self._candidate.timeout, self._name or "a call")


def _ready(descriptor: int, event: int, seconds: float | None) -> bool:
    poll = select.poll()
    poll.register(descriptor, event)
    return bool(poll.poll(None if seconds is None else min(max(seconds, 0) * 1000, 2**31 - 1)))


def _listed(paths: Paths) -> list[str]:
    each = [paths] if isinstance(paths, (str, os.PathLike)) else paths
    return [os.path.abspath(os.path.expanduser(path)) for path in each]


def _script() -> str | None:
    path = getattr(sys.modules["__main__"], "__file__", None)
    return os.path.realpath(path) if path and os.path.isfile(path) else None


def _adapter_source(adapter: str) -> tuple[str, bytes, str]:
    path, _, name = adapter.rpartition(":")
    if not path:
        raise ValueError(f"An adapter is named as in 'adapter.py:wrap', not {adapter!r}.")
    with open(os.path.join(os.path.dirname(_script() or __file__), path), "rb") as file:
        return os.path.basename(path), file.read(), name


def _make_temp() -> str:
    """With a short name, since multiprocessing's sockets lie below it and their paths have 107 bytes."""
    length = 2
    while True:
        path = os.path.abspath(os.path.join(os.environ.get("TMPDIR") or "/tmp", os.urandom(length).hex()))
        try:
            os.mkdir(path, 0o700)
            return path
        except FileExistsError:
            length += 1


def _environment(temp: str, changes: Mapping[str, str | None]) -> dict[str, str]:
    import hashlib

    # Seeds are few enough to try them all, so the hash is keyed with a text that proposers cannot read.
    with open(_script() or __file__, "rb") as file:
        derived = int.from_bytes(hashlib.sha256(b"%d\0" % seed() + file.read()).digest()[:4], "big") >> 1
    kept = {name: value for name, value in os.environ.items() if not name.startswith("AUTORESEARCH_")}
    merged = {**kept, "AUTORESEARCH_SEED": str(derived), "TMPDIR": temp, **changes}
    return {name: value for name, value in merged.items() if value is not None}


# Replies. Reading one builds plain values and arrays, and can do nothing else.

_CONSTANTS = {ord("N"): None, ord("T"): True, ord("F"): False}
_COLLECTIONS = {ord("l"): list, ord("t"): tuple, ord("e"): set, ord("z"): frozenset}
_COLLECTION_TAGS: dict[type, bytes] = {kind: bytes([tag]) for tag, kind in _COLLECTIONS.items()}
_PACKED = {"q": ord("Q"), "d": ord("D")}
_UNPACKED = {tag: code for code, tag in _PACKED.items()}
_TAGGED_WORD = struct.Struct("<cq")
_WORD, _WORD_START, _WORD_END = ord("q"), -1 << 63, 1 << 63
_DTYPE_KINDS = tuple("biufcmMSU")


def _encode(value: Any, out: bytearray) -> None:
    kind = type(value)
    if kind is int and _WORD_START <= value < _WORD_END:
        out += _TAGGED_WORD.pack(b"q", value)
    elif kind is int:
        size = value.bit_length() // 8 + 1
        out += b"i" + _COUNT.pack(size) + value.to_bytes(size, "little", signed=True)
    elif kind is float:
        out += b"f" + _FLOAT.pack(value)
    elif value is None or kind is bool:
        out += b"N" if value is None else b"T" if value else b"F"
    elif kind is list and len(value) > 8 and (packed := _packed(value)):
        out += packed
    elif kind in _COLLECTION_TAGS:
        out += _TAGGED_WORD.pack(_COLLECTION_TAGS[kind], len(value))
        for each in value:
            _encode(each, out)
    elif isinstance(value, dict):
        out += b"d"
        _encode(list(value.items()), out)
    elif "numpy" in sys.modules and isinstance(value, ((np := sys.modules["numpy"]).ndarray, np.generic)):
        array = np.asarray(value)
        if array.dtype.kind not in (*_DTYPE_KINDS, "O"):
            raise TypeError(f"An array of {array.dtype} cannot be returned to the evaluator.")
        out += b"a" if isinstance(value, np.ndarray) else b"g"
        content = array.ravel().tolist() if array.dtype.kind == "O" else array.tobytes()
        _encode((array.dtype.str, array.shape, content), out)
    elif isinstance(value, (str, bytes, bytearray)):
        raw = value.encode("utf-8", "surrogatepass") if isinstance(value, str) else value
        out += (b"s" if isinstance(value, str) else b"b") + _COUNT.pack(len(raw))
        out += raw
    elif isinstance(value, complex):
        out += b"c" + _FLOAT.pack(value.real) + _FLOAT.pack(value.imag)
    elif bases := [base for base in (int, float, *_COLLECTION_TAGS) if isinstance(value, base)]:
        _encode(bases[0](value), out)
    else:
        raise TypeError(
            f"A {kind.__name__} cannot be returned to the evaluator: only plain values and arrays."
        )


def _packed(values: list[Any]) -> bytes | None:
    """A list of only ints or only floats, in one step."""
    kinds = set(map(type, values))
    code = "q" if kinds == {int} else "d" if kinds == {float} else None
    try:
        return struct.pack(f"<BQ{len(values)}{code}", _PACKED[code], len(values), *values) if code else None
    except struct.error:
        return None


def _decode(source: bytes, at: int) -> tuple[Any, int]:
    """A value, and where the next one starts."""
    tag = source[at]
    if tag == _WORD:
        return _TAGGED_WORD.unpack_from(source, at)[1], at + 9
    at += 1
    if tag in _COLLECTIONS:
        (count,) = _COUNT.unpack_from(source, at)
        at += 8
        items = []
        for _ in range(count):  # a false count runs off the end
            item, at = _decode(source, at)
            items.append(item)
        return _COLLECTIONS[tag](items), at
    if tag in _UNPACKED:
        (count,) = _COUNT.unpack_from(source, at)
        return list(struct.unpack_from(f"<{count}{_UNPACKED[tag]}", source, at + 8)), at + 8 + 8 * count
    if tag in b"d":
        pairs, at = _decode(source, at)
        return dict(pairs), at
    if tag in _CONSTANTS:
        return _CONSTANTS[tag], at
    if tag in b"f":
        return _FLOAT.unpack_from(source, at)[0], at + 8
    if tag in b"c":
        return complex(*struct.unpack_from("<2d", source, at)), at + 16
    if tag in b"ag":
        parts, at = _decode(source, at)
        array = _array(*parts)
        return array if tag in b"a" else array[()], at
    (count,) = _COUNT.unpack_from(source, at)
    at += 8
    end = at + count
    if end > len(source):
        raise ValueError("it is cut short")
    if tag in b"i":
        return int.from_bytes(source[at:end], "little", signed=True), end
    if tag in b"s":
        return source[at:end].decode("utf-8", "surrogatepass"), end
    if tag in b"b":
        return source[at:end], end
    raise ValueError("a value has no known type")


def _array(dtype: str, shape: tuple[int, ...], content: Any) -> Any:
    import numpy as np

    if dtype == "|O" and type(content) is list:
        flat = np.empty(len(content), dtype=object)
        for index, each in enumerate(content):
            flat[index] = each
        return flat.reshape(shape)
    # Bytes that were read as objects would be pointers.
    if type(dtype) is not str or np.dtype(dtype).kind not in _DTYPE_KINDS or type(content) is not bytes:
        raise ValueError("an array's type is not allowed")
    if not content:
        return np.zeros(0, dtype).reshape(shape)
    return np.frombuffer(content, dtype).reshape(shape).copy()


def _read_reply(reply: bytes) -> tuple[bool, Any]:
    """Whether the candidate raised, and then its traceback, or else its value."""
    try:
        raised = _CONSTANTS[reply[_HEADER.size]] is True
        value, end = _decode(reply, _HEADER.size + 1)
        if end != len(reply) or (raised and type(value) is not str):
            raise ValueError("it has the wrong form")
    except Exception as error:
        raise ValueError(f"a reply that cannot be read ({error!r:.200})") from None
    return raised, value[-20_000:] if raised else value


# Landlock

_WRITE_FILE, _READ_FILE, _READ_DIR = 1 << 1, 1 << 2, 1 << 3
_MAKE_DEVICE = 1 << 6 | 1 << 11
_REFER, _TRUNCATE, _RESOLVE_UNIX = 1 << 13, 1 << 14, 1 << 16
_CHANGE_FOLDER = sum(1 << bit for bit in (4, 5, 7, 8, 9, 10, 12))  # remove and make entries
_FOR_FILES = _WRITE_FILE | _READ_FILE | _TRUNCATE | _RESOLVE_UNIX
_READ = _READ_FILE | _READ_DIR
_WRITE = _WRITE_FILE | _CHANGE_FOLDER | _REFER | _TRUNCATE | _RESOLVE_UNIX
_SCOPES = 0b11  # abstract sockets and signals
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_NO_NEW_PRIVILEGES, _CHILD_SUBREAPER = 38, 36

_DEVICES = ["null", "zero", "full", "random", "urandom", "shm", "dri", "kfd", "accel", "dxg", "infiniband"]
_DEVICES += ["nvidiactl", "nvidia-caps", "nvidia-modeset", "nvidia-uvm", "nvidia-uvm-tools", "gdrdrv"]
_CACHES = ["~/.cache", "~/.triton", "~/.nv", "~/.cupy", "~/.npm", "~/.cargo/registry", "~/.cargo/git"]
_CACHE_VARIABLES = ["XDG_CACHE_HOME", "HF_HOME", "TORCH_HOME", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH"]
_CACHE_VARIABLES += ["TORCHINDUCTOR_CACHE_DIR", "NUMBA_CACHE_DIR", "UV_CACHE_DIR", "PIP_CACHE_DIR"]
_SYSTEM = ["bin", "etc", "lib", "lib32", "lib64", "nix", "opt", "proc", "run", "sbin", "sys", "usr", "var"]


def _libc(function: str, *arguments: int | bytes | None) -> int:
    import ctypes

    call = getattr(ctypes.CDLL(None, use_errno=True), function)
    result: int = call(*(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def _abi() -> int:
    try:
        return _libc("syscall", _CREATE_RULESET, None, 0, 1) if sys.platform == "linux" else 0
    except (OSError, ImportError):
        return 0


def _ruleset(abi: int, grants: list[tuple[str, int]]) -> int:
    handled = _READ | _WRITE | _MAKE_DEVICE
    for since, right in ((2, _REFER), (3, _TRUNCATE), (9, _RESOLVE_UNIX)):
        if abi < since:
            handled &= ~right
    attributes = struct.pack("=3Q", handled, 0, _SCOPES) if abi >= 6 else struct.pack("=Q", handled)
    ruleset = _libc("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    for path, rights in grants:
        _allow(ruleset, path, rights & handled)
    return ruleset


def _allow(ruleset: int, path: str, rights: int) -> None:
    """A path that is missing or takes no rule stays denied. A link is never followed."""
    import stat

    if sys.platform != "linux":
        return
    try:
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:
        return
    try:
        mode = os.fstat(descriptor).st_mode
        rights &= -1 if stat.S_ISDIR(mode) else _FOR_FILES
        if rights and not stat.S_ISLNK(mode):
            _libc("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
    except OSError:
        pass
    finally:
        os.close(descriptor)


def _grants(temp: str, hidden: list[str], readable: list[str], writable: list[str]) -> list[tuple[str, int]]:
    """Where two paths disagree the deeper one decides, and for the same path the author does."""
    real, root = os.path.realpath, _worktree()
    secrets = _secrets(root, hidden)
    unlisted: list[str] = []
    grants: list[tuple[str, int]] = []

    def grant(path: str, rights: int, denied: set[str]) -> None:
        below = {each for each in denied if each != path and _inside(each, path)}
        if not below:
            grants.append((path, rights))
            return
        # Landlock only grants, so "all but this" is every sibling on the way down to it.
        if rights & _READ_DIR and not any(map(os.path.isdir, below)):
            grants.append((path, _READ_DIR))
        try:
            names = set(os.listdir(path))
        except OSError:
            unlisted.append(path)
            names = {os.path.relpath(each, path).split("/")[0] for each in below}
        for entry in (os.path.join(path, name) for name in names):
            if entry not in below:
                grant(entry, rights, below)

    def grant_unless_denied(paths: Iterable[str], rights: int, denied: set[str]) -> None:
        for path in set(map(real, paths)):
            if not any(_inside(path, each) for each in denied):
                grant(path, rights, denied)

    def linked(path: str) -> bool:
        """Then it may be the candidate that chose where the path leads."""
        return _inside(path, root) and real(path) != path

    pythonpath = _listed(filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    user_site = getattr(sys.modules.get("site"), "USER_SITE", None)
    imports = [root, *_python_folders(), *pythonpath, *filter(None, [user_site])]
    for path in {real(each) for each in imports if not linked(each)} - secrets:
        grant(path, _READ, secrets)
    grants.append((root, _READ_DIR))  # Python lists what it imports from, so names here cannot be hidden
    grant_unless_denied(["/", *filter(linked, readable)], _READ, secrets)
    if unlisted:  # an outer sandbox hides some folder's names, so name what a program usually needs
        search = os.pathsep.join(os.environ.get(name, "") for name in ("PATH", "LD_LIBRARY_PATH"))
        usual = [*(f"/{name}" for name in _SYSTEM), *search.split(os.pathsep), *_FIRST_PATH, *_links(root)]
        grant_unless_denied(usual, _READ, secrets)

    # The evaluator may yet import from any of these.
    fixed = secrets | set(map(real, [*imports, *sys.path]))
    caches = _listed([*_CACHES, *filter(None, map(os.environ.get, _CACHE_VARIABLES))])
    try:  # noqa: SIM105
        os.mkdir(caches[0], 0o700)  # the candidate cannot make it
    except OSError:
        pass
    grant_unless_denied((path for path in caches if not linked(path)), _READ | _WRITE, fixed)
    for device in _DEVICES:
        grant(real(f"/dev/{device}"), _READ | _WRITE, fixed)
    # Tried by number, since an outer sandbox may not let us list /dev.
    numbered = (f"/dev/{name}{number}" for name in ("nvidia", "accel", "neuron") for number in range(32))
    grants += [(path, _READ | _WRITE) for path in numbered]
    # GPU drivers name their threads through /proc. To root, all of it would give the kernel's settings too.
    if not os.access("/proc/sys/kernel/core_pattern", os.W_OK):
        grants.append(("/proc", _WRITE_FILE | _TRUNCATE))

    for path in readable:
        if not linked(path):
            grant(real(path), _READ, secrets)
    for path in writable:
        if linked(path):
            raise ValueError(f"`writable` names {path}, which leads through a link to {real(path)}.")
        if not os.path.lexists(path):
            os.makedirs(path)
        grant(real(path), _READ | _WRITE, secrets)
    return [*grants, (real(temp), _READ | _WRITE)]


def _secrets(root: str, hidden: list[str]) -> set[str]:
    real = os.path.realpath
    names = ("AUTORESEARCH_DATA", "AUTORESEARCH_DEV_DATA", "AUTORESEARCH_RESULT", "TMPDIR")
    originals = os.environ.get("AUTORESEARCH_DEV_COPIES", "").split("\n")
    secrets = {real(path) for path in (*hidden, *originals, *map(os.environ.get, names), _script()) if path}
    for file in filter(None, (__file__, _script(), os.environ.get("AUTORESEARCH_RESULT"))):
        folder = os.path.dirname(real(file))
        if not any(_inside(folder, each) for each in (root, *_python_folders())):
            secrets.add(folder)
    if any(_inside(path, root) for path in secrets - {_script() or ""}):
        secrets.add(_git_folder(root))  # it holds a copy of every tracked file
    return secrets - {root, "/"} | {"/dev"}  # root could read a disk there


def _git_folder(root: str) -> str:
    folder = os.path.join(root, ".git")
    try:
        with open(folder) as file:
            folder = os.path.join(root, file.read().partition("gitdir:")[2].strip())
        with open(os.path.join(folder, "commondir")) as file:
            folder = os.path.join(folder, file.read().strip())
    except OSError:
        pass
    return os.path.realpath(folder)


def _links(root: str) -> Iterator[str]:
    for folder, folders, files in os.walk(root):
        yield from filter(os.path.islink, (os.path.join(folder, name) for name in folders + files))


def _confine(ruleset: int | None) -> None:
    _libc("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)  # or root would get its capabilities back at exec
    _libc("capset", struct.pack("=Ii", 0x20080522, 0), bytes(24))
    if ruleset is not None:
        for right in (_WRITE_FILE, _TRUNCATE):  # one at a time, since an old kernel refuses the second
            _allow(ruleset, os.path.realpath("/proc/self"), right)
        _libc("syscall", _RESTRICT_SELF, ruleset, 0)


# The keeper. It stands outside the candidate's confinement, and adopts its orphans.


def _keep(requests: int, replies: int, lifeline: int, news: int, ruleset: int | None = None) -> None:
    if TYPE_CHECKING:
        import signal
    else:
        import _signal as signal  # the enums of `signal` would double this program's start-up

    for descriptor in (lifeline, news, ruleset):
        if descriptor is not None:
            os.set_inheritable(descriptor, False)
    try:
        _libc("prctl", _CHILD_SUBREAPER, 1, 0, 0, 0)
        can_confine = sys.platform == "linux"
    except (AttributeError, ImportError):
        can_confine = False
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    # Relayed, since whoever holds the evaluator's own stderr can open it again and read from it.
    output, prints = os.pipe()
    pid = os.fork()
    if not pid:
        os.dup2(prints, 1)
        os.dup2(prints, 2)
        if can_confine or ruleset is not None:
            _confine(ruleset)
        os.execv(sys.executable, [sys.executable, "-u", sys.argv[0], "serve", str(requests), str(replies)])
    os.close(requests)
    os.close(replies)
    ended: dict[int, int] = {}
    try:
        os.write(news, b"%d\n" % pid)
        poll = select.poll()
        for descriptor in (lifeline, woken, output):
            poll.register(descriptor, select.POLLIN)
        while pid not in ended and lifeline not in (ready := dict(poll.poll())):
            if output in ready:
                _relay(output)
            if woken in ready:
                os.read(woken, _CHUNK)
                _reap(pid, ended)
    finally:
        while _reap(pid, ended):
            # Only our own children, whose ids cannot be reused until we reap them. Theirs come to us next.
            for child in _children() if can_confine else [pid]:
                os.kill(child, signal.SIGKILL)
            if _ready(woken, select.POLLIN, 0.05):
                os.read(woken, _CHUNK)
    for _ in range(16):  # a pipe holds at most a megabyte
        if _ready(output, select.POLLIN, 0):
            _relay(output)
    import resource

    usage, status = resource.getrusage(resource.RUSAGE_CHILDREN), ended[pid]
    code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    try:
        os.write(news, b"%d %f\n" % (code, usage.ru_utime + usage.ru_stime))
    finally:
        os._exit(0)


def _relay(output: int) -> None:
    chunk = os.read(output, _CHUNK)
    try:
        while chunk:
            chunk = chunk[os.write(2, chunk) :]
    except OSError:
        pass


def _reap(candidate: int, ended: dict[int, int]) -> bool:
    """Whether any child is left."""
    try:
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            if child[0] == candidate:
                ended.setdefault(*child)
    except ChildProcessError:
        return False
    return True


def _children() -> list[int]:
    me = os.getpid()
    try:
        with open(f"/proc/self/task/{me}/children", "rb") as file:
            return list(map(int, file.read().split()))
    except OSError:  # not every kernel has that file
        found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as file:
                if int(file.read().rpartition(b")")[2].split()[1]) == me:
                    found.append(int(name))
        except (OSError, IndexError):
            pass
    return found


# The candidate's process. Nothing here is trusted once the candidate is loaded.


def _serve(requests: int, replies: int) -> None:
    from pickle import loads

    os.set_inheritable(requests, False)
    os.set_inheritable(replies, False)
    source = os.fdopen(requests, "rb")
    sys.modules["autoresearch_eval"] = sys.modules["__main__"]
    sys.path[:] = [os.getcwd(), *(entry for entry in _FIRST_PATH if entry != os.path.dirname(sys.argv[0]))]
    del sys.argv[1:]
    objects: list[Any] = []
    while header := source.read(_HEADER.size):
        number, length = _HEADER.unpack(header)
        body = source.read(length)
        reply = bytearray(b"F")
        try:
            if objects:
                handle, name, keep, args, kwargs = loads(body)
                value = (_attribute(objects[handle], name) if name else objects[handle])(*args, **kwargs)
            else:
                value, keep = _load(*loads(body)), True
            if keep:
                objects.append(value)
                value = len(objects) - 1
            _encode(value, reply)
        except BaseException as error:
            from traceback import format_exception

            lines = format_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
            reply = bytearray(b"T")
            _encode("".join(lines).rstrip()[-20_000:], reply)
        message = memoryview(_HEADER.pack(number, len(reply)) + reply)
        while message:
            message = message[os.write(replies, message) :]
    os._exit(0)


def _attribute(value: Any, dotted: str) -> Any:
    for name in filter(None, dotted.split(".")):
        value = getattr(value, name)
    return value


def _load(target: str, adapter: tuple[str, bytes, str] | None) -> Any:
    from importlib import import_module, util

    where, _, name = target.rpartition(":") if ":" in target else (target, "", "")
    if where.endswith(".py"):
        folder, file = os.path.split(os.path.abspath(where))
        if folder != sys.path[0]:
            sys.path.insert(0, folder)
        spec = util.spec_from_file_location(file[:-3], os.path.join(folder, file))
        assert spec and spec.loader
        module = sys.modules[spec.name] = util.module_from_spec(spec)
        spec.loader.exec_module(module)
    else:
        module = import_module(where)
    value = _attribute(module, name)
    if adapter:
        file, text, name = adapter
        module = sys.modules["_adapter"] = type(sys)("_adapter")
        exec(compile(text, f"<{file}>", "exec", dont_inherit=True), vars(module))
        value = _attribute(module, name)(value)
    return value


if __name__ == "__main__":
    if sys.argv[1:2] == ["keep"]:
        _keep(*map(int, sys.argv[2:]))
    elif sys.argv[1:2] == ["serve"]:
        _serve(*map(int, sys.argv[2:]))
    else:
        sys.exit(__doc__)
