"""The renewable parts of a login file. In every agent's, a grant is a JSON object with a refresh token."""

import base64
import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

Json = dict[str, Any]
Place = tuple[str, ...]  # the keys that lead to a grant

_EARLY = 305  # seconds: just before Claude Code and Codex renew
_REFRESH, _ACCESS = (re.compile(f"{kind}(_?token)?", re.I) for kind in ("refresh", "access"))
_EXPIRY = re.compile("expires(_?at)?|expiry_date", re.I)


def parse(content: bytes | None) -> Json | None:
    with suppress(ValueError, RecursionError):
        if isinstance(document := json.loads(content or b""), dict):
            return document
    return None


def find(document: Any, place: Place = ()) -> Iterator[tuple[Place, Json]]:
    """Also those whose token was emptied."""
    if isinstance(document, dict) and len(place) < 8:
        if any(map(_REFRESH.fullmatch, document)):
            yield place, document
        else:
            for key, inner in document.items():
                yield from find(inner, (*place, key))


def _field(grant: Json, name: re.Pattern[str]) -> Any:
    return next((value for key, value in grant.items() if name.fullmatch(key)), None)


def token(grant: Json) -> str:
    return found if isinstance(found := _field(grant, _REFRESH), str) else ""


def both(grant: Json) -> list[str]:
    return [found for name in (_ACCESS, _REFRESH) if isinstance(found := _field(grant, name), str)]


def withhold(grant: Json) -> None:
    grant.update({key: "" for key in grant if _REFRESH.fullmatch(key)})


def due(grant: Json) -> bool:
    """Whether an agent would renew it before its first request."""
    end = _field(grant, _EXPIRY)
    if end is None:  # it may stand in the access token, as a JWT
        with suppress(ValueError, LookupError, TypeError):
            claims = str(_field(grant, _ACCESS)).split(".")[1]
            end = json.loads(base64.urlsafe_b64decode(claims + "=="))["exp"]
    now = time.time() + _EARLY
    return isinstance(end, int | float) and end < (now * 1000 if end > 1e11 else now)


def renews(new: Json, old: Json) -> bool:
    """Whether `new` has both tokens, and a new access token. After a failed renewal, an agent empties them."""
    access = _field(new, _ACCESS)
    whole = bool(token(new) and access and isinstance(access, str))
    return whole and access != _field(old, _ACCESS)


def dates(document: Json) -> Json:
    """Codex notes the time of a renewal beside the grant."""
    return {key: value for key, value in document.items() if key == "last_refresh" and isinstance(value, str)}
