"""Which server is asked, and with which key."""

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

from autoresearch.config import objective
from autoresearch.errors import InputError

_OPENAI = "https://api.openai.com/v1"


@dataclass(frozen=True)
class Endpoint:
    url: str
    query: dict[str, str]
    is_openai: bool
    is_loopback: bool
    key_name: str | None
    key: str | None = field(repr=False)


def resolve(settings: objective.Program, env: Mapping[str, str]) -> Endpoint:
    table = f"[{settings.role}]"
    if not settings.base_url and (env.get("OPENAI_BASE_URL") or _OPENAI).rstrip("/") != _OPENAI:
        # To follow it would make the run depend on the shell. To ignore it would send the code elsewhere.
        raise InputError(
            f"OPENAI_BASE_URL is set, but only the objective says where your code is sent. Set `base_url` "
            f"under {table}, and `api_key_env` if that server needs a key; or unset the variable."
        )
    address = (settings.base_url or _OPENAI).strip()
    try:
        parts = urlsplit(address)
        host = (parts.hostname or "").encode("idna").decode()
        valid = parts.scheme in ("http", "https") and parts.port != 0 and re.fullmatch(r"[\w.:%-]+", host)
    except ValueError:
        valid = False
    if not valid or " " in address or not address.isprintable():
        raise InputError(f"`base_url` under {table} must be a URL, as in http://127.0.0.1:8080/v1.")
    if "@" in parts.netloc:
        raise InputError(
            f"`base_url` under {table} holds a login, which the run would record. "
            "Remove it, and name the variable that holds the key in `api_key_env`."
        )
    is_openai = (parts.scheme, host) == ("https", "api.openai.com")
    name = settings.api_key_env or ("OPENAI_API_KEY" if is_openai else None)
    key = env.get(name, "").strip() if name else None
    if name and not key:
        raise InputError(
            f"{name} is not set, and the model {settings.model} needs it. Export it, or set `api_key_env` "
            f"under {table} to the variable that holds the key. A local server needs only `base_url`."
        )
    if key and not (key.isascii() and key.isprintable()):
        raise InputError(f"{name} holds characters that no key has. Copy the key again.")
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    url = f"{parts.scheme}://{parts.netloc}{path}"
    return Endpoint(url, dict(parse_qsl(parts.query)), is_openai, _is_loopback(host), name, key)


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified
