"""How an entry is spelled and hashed. docs/tracker.md is the specification."""

import hashlib
import json
from typing import Any

from autoresearch.files import canonical
from autoresearch.tracker.events import KINDS, Entry, Event

GENESIS = "0" * 64


def link(previous: str, body: bytes) -> str:
    return hashlib.sha256(previous.encode() + b"\n" + body).hexdigest()


def salted(salt: bytes, content: bytes) -> str:
    return hashlib.sha256(salt + content).hexdigest()


def encode_event(event: Event) -> dict[str, Any]:
    return {"kind": event.kind, "data": vars(event)}


def decode_event(body: dict[str, Any]) -> Event:
    return KINDS[body["kind"]](**body["data"])


def encode(entry: Entry) -> str:
    body = {"seq": entry.seq, "time": entry.time, "elapsed": entry.elapsed, "notes": entry.notes}
    return canonical(body | encode_event(entry.event) | ({"request": entry.request} if entry.request else {}))


def decode(text: bytes) -> Entry:
    body = json.loads(text)
    return Entry(
        body["seq"], decode_event(body), body["time"], body["elapsed"], body["notes"], body.get("request")
    )
