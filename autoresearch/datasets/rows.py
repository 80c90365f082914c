"""A file of cases as its rows, in any of the formats, with the text that each row has there."""

import csv
import io
import itertools
import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from unicodedata import normalize

from autoresearch.util.text import decode, one_line

TABLES, LINES_OF_JSON, TEXT = (".csv", ".tsv", ".tab"), (".jsonl", ".ndjson"), (".txt", ".text", ".lst", "")
SUFFIXES = (*TABLES, *LINES_OF_JSON, ".json", *TEXT)

_TITLE_ROWS = 20
_SPACE = re.compile(r"[ \t\r\n]*")
_JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)  # 7 and "7" are one id
BY_HAND = "or divide it yourself and name each part under [splits]"


class Row(NamedTuple):
    line: int
    source: str
    fields: dict[str, Any]
    id: str | None = None  # where its place gives it one


@dataclass
class Layout:
    """`rows` is lazy, so that a file that was cut short still gives its beginning."""

    rows: Iterable[Row]
    head: str = ""
    between: str = ""
    tail: str = ""


def take_apart(text: str, name: str, id_key: str | None, tolerant: bool = False) -> Layout:
    suffix = PurePosixPath(name).suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"it is not CSV, TSV, JSON Lines, JSON or .txt. Convert it, {BY_HAND}.")
    if "\0" in text[:1024]:
        raise ValueError(f"it has NUL bytes, so it is not text. Save it as text, {BY_HAND}.")
    if not text.strip():
        return Layout([])
    if suffix in TABLES:
        return _table(text, ",;\t|" if suffix == ".csv" else "\t,;|", id_key, tolerant)
    if suffix in TEXT:
        if id_key and not tolerant:
            raise ValueError("in plain text each line is its own id. Remove `id` from [splits].")
        return Layout(Row(number, line, {}, line.strip()) for number, line in _lines(text))
    # Either kind of JSON is often saved under the other's suffix.
    is_list = re.match(r"\s*\[\s*\{", text)
    if (suffix in LINES_OF_JSON and not is_list) or re.match(r"\s*\{.*\}[ \t]*[\r\n]\s*\{", text):
        return Layout(_json_lines(text))
    return _json(text, id_key, tolerant)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(io.StringIO(text, newline=""), 1) if line.strip())


def records(text: str, delimiter: str, quoted: bool) -> Iterator[tuple[int, str, list[str]]]:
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


def _table(text: str, delimiters: str, id_key: str | None, tolerant: bool) -> Layout:
    headers = []
    for delimiter in delimiters:
        titled = False
        with suppress(ValueError):
            for line, source, cells in itertools.islice(records(text, delimiter, True), _TITLE_ROWS):
                width, named = sum(map(bool, cells)), id_column(cells, id_key) is not None
                if source.startswith(("#", "sep=")) and not named:
                    continue
                if width > 1 or (width and not titled):
                    headers.append(((named, width, -line), line, delimiter, cells))
                if width > 1:
                    break
                titled |= bool(width)
    if not headers:
        return Layout(Row(line, source, {}) for line, source, _ in records(text, ",", True) if source.strip())
    _, first, delimiter, columns = max(headers, key=lambda header: header[0])
    quoted = True
    if delimiter == "\t":  # most writers of TSV quote nothing
        try:
            all(records(text, delimiter, True))
        except ValueError:
            quoted = False
    key = id_column(columns, id_key)
    if key is not None and columns.count(key) > 1 and not tolerant:
        raise ValueError(f"two columns are named {key}. Rename one.")

    def rows() -> Iterator[Row]:
        for line, source, cells in records(text, delimiter, quoted):
            if line > first and any(cells) and cells != columns:
                if any(cells[len(columns) :]) and key not in (None, columns[0]) and not tolerant:
                    raise ValueError(
                        f"line {line} has more cells than the header, so its id is in doubt. "
                        f"Put quotes around cells that contain {delimiter!r}."
                    )
                yield Row(line, source, dict(zip(columns, cells + [""] * len(columns), strict=False)))

    head = itertools.takewhile(lambda record: record[0] <= first, records(text, delimiter, quoted))
    return Layout(rows(), "".join(source for _, source, _ in head))


def _json_lines(text: str) -> Iterator[Row]:
    for number, line in _lines(text):
        try:
            yield Row(number, line, _fields(_JSON.decode(line)))
        except json.JSONDecodeError as error:
            raise ValueError(
                f"line {number} is not JSON ({error.msg}). Put one whole object on each line."
            ) from None


def _json(text: str, id_key: str | None, tolerant: bool) -> Layout:
    opening = _skip(text, 0)
    keyed = text.startswith("{", opening)
    wanted = f"Make it a list of objects, or an object keyed by id, {BY_HAND}."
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
            return Layout(Row(1, "", _fields(each)) for key in lists for each in whole[key])
        if not tolerant and (id_column(whole, id_key) is not None or {"columns", "data"} <= whole.keys()):
            raise ValueError(f"its keys seem to be columns, and not ids. {wanted}")

    def rows() -> Iterator[Row]:
        start, line = opening + 1, text.count("\n", 0, opening) + 1
        while text[(at := _skip(text, start)) : at + 1] not in "]}":
            key = None
            if keyed:
                key, at = _JSON.raw_decode(text, at)
                at = _skip(text, _skip(text, at) + 1)
            value, end = _JSON.raw_decode(text, at)
            yield Row(line + text.count("\n", start, at), text[start:end], _fields(value), key and str(key))
            following = _skip(text, end) + text.startswith(",", _skip(text, end))
            start, line = following, line + text.count("\n", start, following)

    return Layout(rows(), text[: opening + 1], ",", text[len(text.rstrip()[:-1].rstrip()) :])


def _skip(text: str, at: int) -> int:
    return match.end() if (match := _SPACE.match(text, at)) else at


def _fields(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {str(number): each for number, each in enumerate(value)}
    return value if isinstance(value, dict) else {"value": value}


def id_column(columns: Collection[str], id_key: str | None) -> str | None:
    wanted = id_key or "id"
    if wanted in columns:
        return wanted
    return next((column for column in columns if _folded(column) == _folded(wanted)), None)


@lru_cache(maxsize=4096)
def _folded(column: str) -> str:
    return clean(column).casefold()


def clean(text: str) -> str:
    """The same characters, whatever the encoding, the line endings and the system that wrote them."""
    if not text.isascii():
        try:
            text = decode(text.encode(errors="surrogateescape"))
        except UnicodeEncodeError:  # JSON can spell half a surrogate pair
            text = text.encode(errors="backslashreplace").decode()
    return re.sub(r"\r\n?", "\n", normalize("NFC", text)).strip()
