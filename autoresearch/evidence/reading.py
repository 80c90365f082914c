"""Turn a file of JSON or JSON Lines into records, or say what is wrong. No message repeats a value."""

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
from autoresearch.evidence.stream import Stream
from autoresearch.util import limits, text
from autoresearch.util.units import show_bytes

_SHOWN = 10  # problems
_SCANNED = 1000  # characters of a value; a longer one is refused anyway
_NO_ROOM = "A record has no room for prompts, messages, tool arguments or results; a digest fits in `digests`"

Place = Sequence[str | int]


def read(data: bytes, label: str) -> list[tuple[str, Work | Feedback]]:
    """Each record, with where in the file it is. If one is not accepted, none is."""
    if len(data) > limits.RESULT_BYTES:
        raise InputError(
            f"{label} is over {show_bytes(limits.RESULT_BYTES)}. Split it, and record each part."
        )
    records, problems = [], []
    for where, given in _objects(text.decode(data), label):
        record, wrong = _checked(given)
        problems += [f"{where}: {each}" for each in wrong]
        records += [(where, record)] if record else []
        if len(problems) > _SHOWN:
            break
    if problems:
        raise refusal(label, problems)
    if not records:
        raise InputError(f"{label} holds no record. {shipped.page('evidence')} shows one.")
    return records


def refusal(label: str, problems: list[str]) -> InputError:
    shown = [*problems[:_SHOWN], *["and more"] * (len(problems) > _SHOWN)]
    return InputError("\n  ".join([f"Nothing from {label} was recorded. Mend this, and try again:", *shown]))


def _objects(source: str, label: str) -> Iterator[tuple[str, Any]]:
    stream = Stream(source, json.JSONDecoder(object_pairs_hook=_once_each))
    try:
        yield from stream
    except json.JSONDecodeError as error:
        problem = f"line {error.lineno}, column {error.colno}: not JSON ({error.msg.removesuffix(' at')})."
        raise refusal(label, [problem]) from None
    except _Repeated as key:
        raise refusal(label, [f"line {stream.line}: {key} is given twice. Keep one."]) from None
    except (RecursionError, ValueError):
        problem = f"line {stream.line}: it nests too deeply, or has too long a number."
        raise refusal(label, [problem]) from None


class _Repeated(Exception):
    pass


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise _Repeated(_spelled([key]))
        table[key] = value
    return table


def _checked(given: Any) -> tuple[Work | Feedback | None, list[str]]:
    if not isinstance(given, dict):
        return None, [f"a record is a JSON object; {shipped.page('evidence')} shows one."]
    model, record, problems = model_for(given), None, {}
    try:
        record = model.model_validate(given).identified()
    except ValidationError as error:
        problems = explained(error, model)
    for place, value in _strings({key: given[key] for key in given.keys() & model.model_fields}):
        if kinds := privacy.scan(value[:_SCANNED]):
            advice = "Remove it, or put its SHA-256 in its place"
            advice += "; write a version as v1.2.3.4" * ("public IP address" in kinds)
            problems[_spelled(place)] = f"looks private ({', '.join(kinds)}). {advice}."
    return record, [
        f"{place}: {problem}" if place else problem for place, problem in sorted(problems.items())
    ]


def explained(error: ValidationError, model: type[Work | Feedback]) -> dict[str, str]:
    """What is wrong, by field."""
    problems = {}
    for problem in error.errors(include_input=False):
        place = [part for part in problem["loc"] if part != "[key]"]
        message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if problem["type"] == "missing":
            message = "this key is required; add it"
        elif problem["type"] == "model_type":
            message = "should be an object"
        elif place == ["kind"]:
            message = "should be work or feedback"
        elif problem["type"] == "extra_forbidden":
            message = f"unknown key. {_instead(str(place[-1]), Receipt if len(place) > 1 else model)}"
        problems[_spelled(place)] = message if message.endswith("?") else f"{message}."
    return problems


def _instead(key: str, model: type[Work | Feedback | Receipt]) -> str:
    if model is Work and key in Feedback.model_fields:
        return 'It belongs to feedback, which has "kind": "feedback"'
    if re.search(r"prompt|message|tool|arg|result|reasoning|thinking|transcript|(in|out)put$", key.lower()):
        return _NO_ROOM
    if match := nearest({"outcome": "observed"}.get(key, key[:40]), model.model_fields):
        return f"Did you mean `{match}`?"
    return f"The keys here are {', '.join(model.model_fields)}"


def _strings(value: Any, place: Place = ()) -> Iterator[tuple[Place, str]]:
    """Keys too, and whole numbers, which may become names. No record is deeper than a receipt's fields."""
    if isinstance(value, str | int):
        yield place, str(value)
    elif isinstance(value, dict | list) and len(place) < 3:
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if place and isinstance(key, str):
                yield [*place, key], key
            yield from _strings(inner, [*place, key])


def _spelled(place: Place) -> str:
    """A key may be a secret too, so only one that reads as a field's name is shown."""

    def shown(key: str) -> bool:
        return bool(re.fullmatch(r"[A-Za-z]{1,16}(?:[_-][a-z]{1,16}){0,2}", key)) and not privacy.scan(key)

    parts = (
        f"[{part}]" if isinstance(part, int) else f".{part if shown(part) else '(a key)'}" for part in place
    )
    return "".join(parts).removeprefix(".")
