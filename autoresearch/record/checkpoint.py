"""The state at one event, saved beside the tracker, so that opening a long run need not fold every event.

The file is a checksum, a heading, a line for the state and a line for each attempt. Such a line has each
field as JSON, between tabs. Events, entries and attempts are there by their numbers. No field is named
here, so one that is added to State or Attempt is saved like the others.

A field is decoded when it is first read. Until then it is dormant, and costs neither time nor memory.
"""

import dataclasses
import json
import zlib
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from autoresearch.record.attempt import Attempt
from autoresearch.record.entries import Entries
from autoresearch.record.events import Entry, Event
from autoresearch.record.state import State
from autoresearch.util import files

_ATTEMPT_FIELDS = [field.name for field in dataclasses.fields(Attempt)]
_SCALARS = frozenset((type(None), bool, int, float, str))
_COLLECTIONS: dict[str, Callable[[Any], Any]] = {
    kind.__name__: kind for kind in (list, tuple, set, frozenset)
}
_spell = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

# Any change to the code that folds or saves a state could change what a checkpoint means.
# It is read now, since an upgrade may replace it while a run goes on.
_LAYOUT = files.digest_bytes(
    b"".join(
        path.read_bytes()
        for name in ("state", "attempt", "events", "checkpoint", "transitions/*", "../config/reasons")
        for path in sorted(Path(__file__).parent.glob(f"{name}.py"))
    )
)


class Checkpoint(NamedTuple):
    seq: int
    digest: str  # of the chain's rows up to there
    fields: list[str]  # the state's
    lines: list[bytes]


def read(path: Path) -> Checkpoint | None:
    """None unless it is whole, and this very code wrote it."""
    with suppress(OSError, ValueError, TypeError):
        checksum, _, content = path.read_bytes().partition(b"\n")
        if int(checksum) == zlib.crc32(content):
            heading, *lines = content.split(b"\n")
            layout, seq, digest, fields = json.loads(heading)
            return Checkpoint(int(seq), digest, fields, lines) if layout == _LAYOUT else None
    return None


def write(path: Path, checkpoint: Checkpoint) -> None:
    """It is not synced, and a failure is no fault: without it the next reader only takes longer."""
    content = b"\n".join([_spell([_LAYOUT, *checkpoint[:3]]).encode(), *checkpoint.lines])
    draft = files.draft_for(path)
    try:
        draft.write_bytes(b"%d\n%s" % (zlib.crc32(content), content))
        draft.replace(path)
    except OSError:
        with suppress(OSError):
            draft.unlink()


class _Dormant:
    """A field of an object that holds its `_line`. Python prefers the object's own value, once it has one."""

    def __init__(self, name: str, place: int, decode: Callable[[Any], Any]) -> None:
        self._name, self._place, self._decode = name, place, decode

    def __get__(self, holder: Any, _: type) -> Any:
        value = self._decode(json.loads(_cells(holder)[self._place].decode()))
        return vars(holder).setdefault(self._name, value)


def _cells(holder: Any) -> list[bytes]:
    if isinstance(holder._line, bytes):
        holder._line = holder._line.split(b"\t")
    cells: list[bytes] = holder._line
    return cells


class Codec:
    """Takes the state of one chain to a checkpoint, and back."""

    def __init__(self, entries: Entries) -> None:
        self._entries = entries
        self._attempts: Sequence[Attempt] = ()
        self._dormant_attempt = self._dormant(Attempt, _ATTEMPT_FIELDS)

    def restore(self, checkpoint: Checkpoint) -> State:
        def make(kind: type, line: bytes) -> Any:
            holder: Any = object.__new__(kind)
            holder._line = line
            return holder

        state: State = make(self._dormant(State, checkpoint.fields), checkpoint.lines[0])
        self._attempts = state.attempts = [make(self._dormant_attempt, line) for line in checkpoint.lines[1:]]
        return state

    def capture(self, state: State) -> Checkpoint:
        numbers = self._entries.numbers() | {id(each): number for number, each in enumerate(state.attempts)}
        fields = [name for name in vars(State(state.first)) if name != "attempts"]
        lines = [self._line(state, fields, numbers)]
        lines += [self._line(attempt, _ATTEMPT_FIELDS, numbers) for attempt in state.attempts]
        return Checkpoint(len(self._entries), self._entries.digest, fields, lines)

    def release(self, state: State, checkpoint: Checkpoint) -> None:
        """Make every attempt dormant but those that are being worked on. Each stays the same object."""
        self._attempts = state.attempts
        busy = {id(each) for each in (state.best, *state.in_flight.values())}
        for attempt, line in zip(state.attempts, checkpoint.lines[1:], strict=True):
            if vars(attempt).get("_line") is not line and id(attempt) not in busy:
                attempt.__class__, attempt.__dict__ = self._dormant_attempt, {"_line": line}
        self._entries.forget()

    def _dormant(self, kind: type, fields: list[str]) -> type:
        dormant = {name: _Dormant(name, place, self._decode) for place, name in enumerate(fields)}
        return type(kind.__name__, (kind,), dormant)

    def _line(self, holder: object, fields: list[str], numbers: dict[int, int]) -> bytes:
        awake = vars(holder)
        if len(awake) == 1 and isinstance(line := awake["_line"], bytes):
            return line
        return b"\t".join(
            _spell(_encode(awake[name], numbers)).encode() if name in awake else _cells(holder)[place]
            for place, name in enumerate(fields)
        )

    def _decode(self, coded: Any) -> Any:
        if not isinstance(coded, list):
            return coded
        match coded[0]:
            case "attempt":
                return self._attempts[coded[1]]
            case "entry":
                return self._entries[coded[1] - 1]
            case "event":
                return self._entries.event(coded[1])
            case "dict":
                return dict(zip(*(_each(self._decode, side) for side in coded[1:]), strict=True))
        return _COLLECTIONS[coded[0]](_each(self._decode, coded[1:]))


def _each(convert: Callable[..., Any], items: Collection[Any], *context: Any) -> list[Any]:
    """The collections that grow long hold only scalars, which need no call each."""
    plain = _SCALARS.issuperset(map(type, items))
    return list(items) if plain else [convert(each, *context) for each in items]


def _encode(value: Any, numbers: dict[int, int]) -> Any:
    """A scalar as it is, and anything else as a list that begins with its kind."""
    if (kind := type(value)) in _SCALARS:
        return value
    if kind is dict:
        return ["dict", _each(_encode, value, numbers), _each(_encode, value.values(), numbers)]
    if isinstance(value, Attempt):
        return ["attempt", numbers[id(value)]]
    if isinstance(value, Event):
        return ["event", numbers[id(value)]]
    if isinstance(value, Entry):
        return ["entry", value.seq]
    if kind.__name__ not in _COLLECTIONS:
        raise TypeError(f"A checkpoint cannot hold a {kind.__name__}.")
    items = _each(_encode, value, numbers)
    return [kind.__name__, *(items if isinstance(value, Sequence) else sorted(items, key=repr))]
