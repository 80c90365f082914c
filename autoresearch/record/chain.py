"""How an entry is encoded and hashed. docs/how-it-works.md is the specification."""

import hashlib
import json
from typing import Any

from autoresearch.record.events import KINDS, Entry, Event, Kinds
from autoresearch.util.files import canonical

GENESIS = "0" * 64
SALT_BYTES = 16


def link(previous: str, body: bytes) -> str:
    return hashlib.sha256(previous.encode() + b"\n" + body).hexdigest()


def salted(salt: bytes, content: bytes) -> str:
    return hashlib.sha256(salt + content).hexdigest()


def encode_event(event: Event) -> dict[str, Any]:
    return {"kind": event.kind, "data": vars(event)}


def decode_event(body: dict[str, Any], kinds: Kinds = KINDS) -> Event:
    return kinds[body["kind"]](**body["data"])


def encode(entry: Entry) -> str:
    body = {"seq": entry.seq, "time": entry.time, "elapsed": entry.elapsed, "notes": entry.notes}
    return canonical(body | encode_event(entry.event) | ({"request": entry.request} if entry.request else {}))


def decode(text: bytes, kinds: Kinds = KINDS) -> Entry:
    body = json.loads(text)
    event = decode_event(body, kinds)
    return Entry(body["seq"], event, body["time"], body["elapsed"], body["notes"], body.get("request"))
