"""Files of cases: dividing one into splits, and reading what is in one."""

import csv
import hashlib
import io
import itertools
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from unicodedata import normalize

from autoresearch.errors import InputError
from autoresearch.spec.text import counted, decode, listing, one_line, sniff

TABLES, LINES_OF_JSON, TEXT = (".csv", ".tsv", ".tab"), (".jsonl", ".ndjson"), (".txt", ".text", ".lst", "")
SUFFIXES = (*TABLES, *LINES_OF_JSON, ".json", *TEXT)

_TITLE_ROWS = 20
_SPACE = re.compile(r"[ \t\r\n]*")
_JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)  # 7 and "7" are one id
_NAME_THE_ID = 'Name the one that identifies a case with `id = "COLUMN"` under [splits].'
_BY_HAND = "or divide it yourself and name each part under [splits]"


class Case(NamedTuple):
    id: str | None
    cells: dict[str, str]  # without the id


class _Row(NamedTuple):
    line: int
    source: str
    fields: dict[str, Any]
    id: str | None = None  # where its place gives it one


@dataclass
class _Layout:
    """`rows` is lazy, so that a file that was cut short still gives its beginning."""

    rows: Iterable[_Row]
    head: str = ""
    between: str = ""
    tail: str = ""


def split(data: bytes, name: str, fractions: Mapping[str, float], id_key: str | None) -> dict[str, bytes]:
    """Divide a file into "dev" and the splits in `fractions`, each in the file's own format and encoding."""
    holdout, sealed = fractions.get("holdout", 0), fractions.get("sealed", 0)
    if not all(each > 0 for each in fractions.values()) or holdout + sealed >= 1:
        raise InputError(
            "`holdout_fraction` and `sealed_fraction` must each be above 0, and together below 1, "
            "so that cases are left for dev. Try 0.2."
        )
    mark, encoding = sniff(data)
    errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"  # every byte comes back
    sides: dict[str, list[str]] = {side: [] for side in ("dev", *fractions)}
    ids = set()
    try:
        layout = _layout(data[len(mark) :].decode(encoding, errors), name, id_key)
        for row in layout.rows:
            ids.add(id := _id(row, id_key))
            place = int.from_bytes(hashlib.sha256(id.encode()).digest()[:8]) / 2**64
            # The two grow from opposite ends, so that raising one takes cases from dev only.
            side = "holdout" if place < holdout else "sealed" if sealed and place >= 1 - sealed else "dev"
            sides[side].append(row.source)
    except UnicodeError:
        raise InputError(f"{name} is not valid {encoding.upper()}. Save it again, as UTF-8.") from None
    except RecursionError:
        raise InputError(f"{name} is nested too deeply to be read. Flatten it, {_BY_HAND}.") from None
    except ValueError as problem:
        raise InputError(f"{name} cannot be divided: {problem}") from None
    if not ids:
        raise InputError(f"{name} has no cases. Add some, or name another file under [splits].")
    for side, rows in sides.items():
        if not rows:
            change = "lower the fractions" if side == "dev" else f"raise `{side}_fraction`"
            raise InputError(
                f"{name} has {counted(len(ids), 'distinct id')}, and none falls to {side}. "
                f"Add cases, {change}, {_BY_HAND}."
            )
    return {
        side: mark + (layout.head + layout.between.join(rows) + layout.tail).encode(encoding, errors)
        for side, rows in sides.items()
    }


def read(data: bytes, name: str, id_key: str | None = None) -> list[Case]:
    """The cases up to the first flaw, and none from a file in an unknown format. Never raises."""
    cases = []
    with suppress(ValueError, RecursionError):
        for row in _layout(decode(data), name, id_key, tolerant=True).rows:
            key = _find(row.fields, id_key)
            cells = dict(_flat({column: cell for column, cell in row.fields.items() if column != key}))
            cases.append(Case(row.id if key is None else _spelled(row.fields[key]).strip(), cells))
    return cases


def _layout(text: str, name: str, id_key: str | None, tolerant: bool = False) -> _Layout:
    suffix = PurePosixPath(name).suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"it is not CSV, TSV, JSON Lines, JSON or .txt. Convert it, {_BY_HAND}.")
    if "\0" in text[:1024]:
        raise ValueError(f"it has NUL bytes, so it is not text. Save it as text, {_BY_HAND}.")
    if not text.strip():
        return _Layout([])
    if suffix in TABLES:
        return _table(text, ",;\t|" if suffix == ".csv" else "\t,;|", id_key, tolerant)
    if suffix in TEXT:
        if id_key and not tolerant:
            raise ValueError("in plain text each line is its own id. Remove `id` from [splits].")
        return _Layout(_Row(number, line, {}, line.strip()) for number, line in _lines(text))
    # Either kind of JSON is often saved under the other's suffix.
    is_list = re.match(r"\s*\[\s*\{", text)
    if (suffix in LINES_OF_JSON and not is_list) or re.match(r"\s*\{.*\}[ \t]*[\r\n]\s*\{", text):
        return _Layout(_json_lines(text))
    return _json(text, id_key, tolerant)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(io.StringIO(text, newline=""), 1) if line.strip())


def _records(text: str, delimiter: str, quoted: bool) -> Iterator[tuple[int, str, list[str]]]:
    """Each record's first line, its text and its cells."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    stream, line, start = io.StringIO(text, newline=""), 1, 0
    reader = csv.reader(
        stream,
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        strict=True,
        skipinitialspace=True,
    )
    try:
        for cells in reader:
            yield line, text[start : stream.tell()], [cell.strip() for cell in cells]
            line, start = reader.line_num + 1, stream.tell()
    except csv.Error:
        raise ValueError(
            f'the quotes of the row at line {line} do not pair up. Inside a quoted cell, write " as "".'
        ) from None


def _table(text: str, delimiters: str, id_key: str | None, tolerant: bool) -> _Layout:
    headers = []
    for delimiter in delimiters:
        titled = False
        with suppress(ValueError):
            for line, source, cells in itertools.islice(_records(text, delimiter, True), _TITLE_ROWS):
                width, named = sum(map(bool, cells)), _find(cells, id_key) is not None
                if source.startswith(("#", "sep=")) and not named:
                    continue
                if width > 1 or (width and not titled):
                    headers.append(((named, width, -line), line, delimiter, cells))
                if width > 1:
                    break
                titled |= bool(width)
    if not headers:
        return _Layout(
            _Row(line, source, {}) for line, source, _ in _records(text, ",", True) if source.strip()
        )
    _, first, delimiter, columns = max(headers, key=lambda header: header[0])
    quoted = True
    if delimiter == "\t":  # most writers of TSV quote nothing
        try:
            all(_records(text, delimiter, True))
        except ValueError:
            quoted = False
    key = _find(columns, id_key)
    if key is not None and columns.count(key) > 1 and not tolerant:
        raise ValueError(f"two columns are named {key}. Rename one.")

    def rows() -> Iterator[_Row]:
        for line, source, cells in _records(text, delimiter, quoted):
            if line > first and any(cells) and cells != columns:
                if any(cells[len(columns) :]) and key not in (None, columns[0]) and not tolerant:
                    raise ValueError(
                        f"line {line} has more cells than the header, so its id is in doubt. "
                        f"Put quotes around cells that contain {delimiter!r}."
                    )
                yield _Row(line, source, dict(zip(columns, cells + [""] * len(columns), strict=False)))

    head = itertools.takewhile(lambda record: record[0] <= first, _records(text, delimiter, quoted))
    return _Layout(rows(), "".join(source for _, source, _ in head))


def _json_lines(text: str) -> Iterator[_Row]:
    for number, line in _lines(text):
        try:
            yield _Row(number, line, _fields(_JSON.decode(line)))
        except json.JSONDecodeError as error:
            raise ValueError(
                f"line {number} is not JSON ({error.msg}). Put one whole object on each line."
            ) from None


def _json(text: str, id_key: str | None, tolerant: bool) -> _Layout:
    opening = _skip(text, 0)
    keyed = text.startswith("{", opening)
    wanted = f"Make it a list of objects, or an object keyed by id, {_BY_HAND}."
    try:
        whole = _JSON.decode(text)
    except json.JSONDecodeError as error:
        whole = None
        if not tolerant:
            raise ValueError(f"line {error.lineno} is not JSON ({error.msg}). {wanted}") from None
    if not keyed and not text.startswith("[", opening):
        raise ValueError(f"it holds one value. {wanted}")
    if keyed and whole:
        # Its keys may be sections or columns, and dividing those would look like success.
        lists = [key for key, v in whole.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
        if lists and (len(lists) < len(whole) or len(whole) <= 3):
            if not tolerant:
                raise ValueError(f"its cases seem to be inside {one_line(lists[0])!r}. {wanted}")
            return _Layout(_Row(1, "", _fields(each)) for key in lists for each in whole[key])
        if not tolerant and (_find(whole, id_key) is not None or {"columns", "data"} <= whole.keys()):
            raise ValueError(f"its keys seem to be columns, and not ids. {wanted}")

    def rows() -> Iterator[_Row]:
        start, line = opening + 1, text.count("\n", 0, opening) + 1
        while text[(at := _skip(text, start)) : at + 1] not in "]}":
            key = None
            if keyed:
                key, at = _JSON.raw_decode(text, at)
                at = _skip(text, _skip(text, at) + 1)
            value, end = _JSON.raw_decode(text, at)
            yield _Row(line + text.count("\n", start, at), text[start:end], _fields(value), key and str(key))
            following = _skip(text, end) + text.startswith(",", _skip(text, end))
            start, line = following, line + text.count("\n", start, following)

    return _Layout(rows(), text[: opening + 1], ",", text[len(text.rstrip()[:-1].rstrip()) :])


def _skip(text: str, at: int) -> int:
    return match.end() if (match := _SPACE.match(text, at)) else at


def _fields(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {str(number): each for number, each in enumerate(value)}
    return value if isinstance(value, dict) else {"value": value}


def _find(columns: Collection[str], id_key: str | None) -> str | None:
    wanted = id_key or "id"
    if wanted in columns:
        return wanted
    return next((column for column in columns if _folded(column) == _folded(wanted)), None)


@lru_cache(maxsize=4096)
def _folded(column: str) -> str:
    return _clean(column).casefold()


def _id(row: _Row, id_key: str | None) -> str:
    if row.id is not None and not id_key:
        return _clean(row.id)
    key = _find(row.fields, id_key)
    if key is None:
        columns = listing((one_line(_clean(column), 40) for column in row.fields), 12) or "none"
        raise ValueError(
            f"the case at line {row.line} has no column or key {id_key or 'id'!r}; it has {columns}. "
            + _NAME_THE_ID
        )
    if not (id := _clean(_spelled(row.fields[key]))):
        raise ValueError(f"the case at line {row.line} has an empty {key!r}. Give it one, or delete it.")
    return id


def _clean(text: str) -> str:
    """The same characters, whatever the encoding, the line endings and the system that wrote them."""
    if not text.isascii():
        try:
            text = decode(text.encode(errors="surrogateescape"))
        except UnicodeEncodeError:  # JSON can spell half a surrogate pair
            text = text.encode(errors="backslashreplace").decode()
    return re.sub(r"\r\n?", "\n", normalize("NFC", text)).strip()


def _spelled(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False, sort_keys=True)


def _flat(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, _spelled(value)
