"""Parses a CSV, TSV, JSON, JSON Lines or text file into rows. Each keeps its text, to be written back unchanged."""

import csv
import io
import itertools
import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from unicodedata import normalize

from autoresearch.util.text import one_line

TABLES, LINES_OF_JSON, TEXT = (".csv", ".tsv", ".tab"), (".jsonl", ".ndjson"), (".txt", ".text", ".lst", "")
SUFFIXES = (*TABLES, *LINES_OF_JSON, ".json", *TEXT)
SEPARATORS = ",\t;|"

_TITLE_ROWS = 20
_SPACE = re.compile(r"[ \t\r\n]*")
_JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)  # 7 and "7" are one id
BY_HAND = "or divide it yourself and name each part under [splits]"


class FileRow(NamedTuple):
    line: int
    source: str
    fields: dict[str, Any]
    id: str | None = None  # a line of plain text, or its key in a JSON object


@dataclass
class Layout:
    """The rows of a file, and the text before, between and after them.

    `rows` is lazy, so that a file that was cut short still gives its beginning.
    """

    rows: Iterable[FileRow]
    head: str = ""
    between: str = ""
    tail: str = ""


def parse(text: str, name: str, id_key: str | None, tolerant: bool = False) -> Layout:
    """Raises ValueError. `tolerant` accepts a file that can be read, although it could not be divided."""
    suffix = PurePosixPath(name).suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"it is not CSV, TSV, JSON Lines, JSON or .txt. Convert it, {BY_HAND}.")
    if "\0" in text[:1024]:
        raise ValueError(f"it has NUL bytes, so it is not text. Save it as UTF-8, {BY_HAND}.")
    if not text.strip():
        return Layout([])
    if suffix in TABLES:
        return _table(text, ",;\t|" if suffix == ".csv" else "\t,;|", id_key, tolerant)
    if suffix in TEXT:
        if id_key and not tolerant:
            raise ValueError("in plain text each line is its own id. Remove `id` from [splits].")
        return Layout(FileRow(number, line, {}, line.strip()) for number, line in _lines(text))
    # Either kind of JSON is often saved under the other's suffix.
    is_list = re.match(r"\s*\[\s*\{", text)
    if (suffix in LINES_OF_JSON and not is_list) or re.match(r"\s*\{.*\}[ \t]*[\r\n]\s*\{", text):
        return Layout(_json_lines(text))
    return _json(text, id_key, tolerant)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(io.StringIO(text, newline=""), 1) if line.strip())


def records(text: str, separator: str, quoted: bool = True) -> Iterator[tuple[int, str, list[str]]]:
    """Each row of a table: the number of its first line, its text and its cells."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    stream, line, start = io.StringIO(text, newline=""), 1, 0
    reader = csv.reader(
        stream,
        delimiter=separator,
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


def split_line(line: str, separator: str) -> list[str]:
    """The cells of a line that may not belong to a table at all, so its quotes need not pair up."""
    with suppress(csv.Error):
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    return []


def _header(text: str, separators: str, id_key: str | None) -> tuple[int, str, list[str]] | None:
    """The likeliest header's line, separator and cells: one with an id column, then the widest, then the first."""
    headers = []
    for separator in separators:
        titled = False
        with suppress(ValueError):
            for line, source, cells in itertools.islice(records(text, separator), _TITLE_ROWS):
                width, named = sum(map(bool, cells)), id_column(cells, id_key) is not None
                if source.startswith(("#", "sep=")) and not named:
                    continue
                if width > 1 or (width and not titled):
                    headers.append(((named, width, -line), line, separator, cells))
                if width > 1:
                    break
                titled |= bool(width)
    return max(headers, key=lambda header: header[0])[1:] if headers else None


def _table(text: str, separators: str, id_key: str | None, tolerant: bool) -> Layout:
    if not (header := _header(text, separators, id_key)):
        return Layout(FileRow(line, source, {}) for line, source, _ in records(text, ",") if source.strip())
    first, separator, columns = header
    quoted = True
    if separator == "\t":  # most writers of TSV quote nothing
        try:
            all(records(text, separator))
        except ValueError:
            quoted = False
    key = id_column(columns, id_key)
    if key is not None and columns.count(key) > 1 and not tolerant:
        raise ValueError(f"two columns are named {key}. Rename one.")

    def rows() -> Iterator[FileRow]:
        for line, source, cells in records(text, separator, quoted):
            if line > first and any(cells) and cells != columns:
                if any(cells[len(columns) :]) and key not in (None, columns[0]) and not tolerant:
                    raise ValueError(
                        f"line {line} has more cells than the header, so its id is in doubt. "
                        f"Put quotes around cells that contain {separator!r}."
                    )
                yield FileRow(line, source, dict(zip(columns, cells + [""] * len(columns), strict=False)))

    head = itertools.takewhile(lambda record: record[0] <= first, records(text, separator, quoted))
    return Layout(rows(), "".join(source for _, source, _ in head))


def _json_lines(text: str) -> Iterator[FileRow]:
    for number, line in _lines(text):
        try:
            yield FileRow(number, line, _fields(_JSON.decode(line)))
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
            return Layout(FileRow(1, "", _fields(each)) for key in lists for each in whole[key])
        if not tolerant and (id_column(whole, id_key) is not None or {"columns", "data"} <= whole.keys()):
            raise ValueError(f"its keys seem to be columns, and not ids. {wanted}")

    def rows() -> Iterator[FileRow]:
        start, line = opening + 1, text.count("\n", 0, opening) + 1
        while text[(at := _skip(text, start)) : at + 1] not in "]}":
            key = None
            if keyed:
                key, at = _JSON.raw_decode(text, at)
                at = _skip(text, _skip(text, at) + 1)
            value, end = _JSON.raw_decode(text, at)
            yield FileRow(
                line + text.count("\n", start, at), text[start:end], _fields(value), key and str(key)
            )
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
    """The column that identifies a case. An exact match comes before one in another letter case."""
    wanted = id_key or "id"
    if wanted in columns:
        return wanted
    folded = normalized(wanted).casefold()
    return next((column for column in columns if normalized(column).casefold() == folded), None)


def normalized(text: str) -> str:
    """The same characters, whatever the line endings and the way that accents were composed."""
    text = text.encode(errors="backslashreplace").decode()  # JSON can spell half a surrogate pair
    return re.sub(r"\r\n?", "\n", normalize("NFC", text)).strip()
