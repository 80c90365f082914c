"""Parse JSON or JSON Lines into records. No error message repeats a value, since it could be a secret."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import ValidationError

from autoresearch import shipped
from autoresearch.config.fields import nearest
from autoresearch.errors import InputError
from autoresearch.evidence import privacy
from autoresearch.evidence.schema import Feedback, Receipt, Work, model_for
from autoresearch.util import limits, text
from autoresearch.util.units import show_bytes

_MAX_PROBLEMS = 10  # that an error lists
_SCANNED_LENGTH = 1000  # of a value; a longer one is refused anyway
_BLANKS = re.compile(r"[\s\ufeff\x1a]*")  # concatenated files may each have a byte order mark

KeyPath = Sequence[str | int]


class JsonStream:
    """JSON documents that follow each other, each on one line or on several."""

    def __init__(self, source: str, decoder: json.JSONDecoder) -> None:
        self._source, self._decoder = source, decoder
        self.line = 1  # on which the latest document starts, even if it could not be parsed

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        """Yields each document's position and the document. A list yields its items."""
        source, counted, end = self._source, 0, 0
        while (blanks := _BLANKS.match(source, end)) and (start := blanks.end()) < len(source):
            self.line, counted = self.line + source.count("\n", counted, start), start
            document, end = self._decoder.raw_decode(source, start)
            if isinstance(document, list):
                yield from ((f"line {self.line}, item {n}", each) for n, each in enumerate(document, 1))
            else:
                yield f"line {self.line}", document


def read(data: bytes, label: str) -> list[tuple[str, Work | Feedback]]:
    """Each record, with its position in the file. One invalid record refuses the whole file."""
    if len(data) > limits.RESULT_BYTES:
        raise InputError(
            f"{label} is over {show_bytes(limits.RESULT_BYTES)}. Split it, and record each part."
        )
    records, problems = [], []
    for where, given in _parse(text.decode_file(data, label), label):
        record, wrong = _validate(given)
        problems += [f"{where}: {each}" for each in wrong]
        if record:
            records.append((where, record))
        if len(problems) > _MAX_PROBLEMS:
            break
    if problems:
        raise refusal(label, problems)
    if not records:
        raise InputError(f"{label} holds no record. {shipped.page('evidence')} shows one.")
    return records


def refusal(label: str, problems: list[str]) -> InputError:
    lines = [f"Nothing from {label} was recorded. Fix this, and try again:", *problems[:_MAX_PROBLEMS]]
    if len(problems) > _MAX_PROBLEMS:
        lines.append("and more")
    return InputError("\n  ".join(lines))


def _parse(source: str, label: str) -> Iterator[tuple[str, Any]]:
    stream = JsonStream(source, json.JSONDecoder(object_pairs_hook=_reject_duplicates))
    try:
        yield from stream
    except json.JSONDecodeError as error:
        problem = f"line {error.lineno}, column {error.colno}: not JSON ({error.msg.removesuffix(' at')})."
        raise refusal(label, [problem]) from None
    except _DuplicateKey as key:
        raise refusal(label, [f"line {stream.line}: {key} is given twice. Keep one."]) from None
    except (RecursionError, ValueError):
        problem = f"line {stream.line}: it nests too deeply, or has too long a number."
        raise refusal(label, [problem]) from None


class _DuplicateKey(Exception):
    pass


def _reject_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise _DuplicateKey(_show_path([key]))
        table[key] = value
    return table


def _validate(given: Any) -> tuple[Work | Feedback | None, list[str]]:
    if not isinstance(given, dict):
        return None, [f"a record is a JSON object; {shipped.page('evidence')} shows one."]
    model, record, problems = model_for(given), None, {}
    try:
        record = model.model_validate(given).with_id()
    except ValidationError as error:
        problems = field_problems(error, model)
    for path, value in _strings({key: given[key] for key in given.keys() & model.model_fields}):
        if kinds := privacy.scan(value[:_SCANNED_LENGTH]):
            advice = "Remove it, or put its SHA-256 in its place"
            if privacy.IP_ADDRESS in kinds:
                advice += "; write a version as v1.2.3.4"
            problems[_show_path(path)] = f"looks private ({', '.join(kinds)}). {advice}."
    return record, [f"{path}: {problem}" if path else problem for path, problem in sorted(problems.items())]


def field_problems(error: ValidationError, model: type[Work | Feedback]) -> dict[str, str]:
    """A message for each invalid field."""
    problems = {}
    for problem in error.errors(include_input=False):
        path = [part for part in problem["loc"] if part != "[key]"]
        message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if problem["type"] == "missing":
            message = "this key is required; add it"
        elif problem["type"] == "model_type":
            message = "should be an object"
        elif path == ["kind"]:
            message = "should be work or feedback"
        elif problem["type"] == "extra_forbidden":
            message = f"unknown key. {_suggestion(str(path[-1]), Receipt if len(path) > 1 else model)}"
        problems[_show_path(path)] = message if message.endswith("?") else f"{message}."
    return problems


def _suggestion(key: str, model: type[Work | Feedback | Receipt]) -> str:
    if model is Work and key in Feedback.model_fields:
        return 'It belongs to feedback, which has "kind": "feedback"'
    if re.search(r"prompt|message|tool|arg|result|reasoning|thinking|transcript|(in|out)put$", key.lower()):
        return "A record cannot hold prompts, messages, tool arguments or results. Put a digest in `digests`"
    if match := nearest({"outcome": "observed"}.get(key, key[:40]), model.model_fields):
        return f"Did you mean `{match}`?"
    return f"The keys here are {', '.join(model.model_fields)}"


def _strings(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    """Each key, string and whole number, down to a receipt's fields, which are the deepest that a record has."""
    if isinstance(value, str | int):
        yield path, str(value)
    elif isinstance(value, dict | list) and len(path) < 3:
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if path and isinstance(key, str):
                yield [*path, key], key
            yield from _strings(inner, [*path, key])


def _show_path(path: KeyPath) -> str:
    """A key could be a secret too, so it is shown only if it looks like the name of a field."""

    def shown(key: str) -> bool:
        return bool(re.fullmatch(r"[A-Za-z]{1,16}(?:[_-][a-z]{1,16}){0,2}", key)) and not privacy.scan(key)

    parts = (
        f"[{part}]" if isinstance(part, int) else f".{part if shown(part) else '(a key)'}" for part in path
    )
    return "".join(parts).removeprefix(".")
