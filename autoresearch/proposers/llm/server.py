"""Which server is asked and with which key, and one HTTP request to it that can be dropped at any moment."""

import asyncio
import ipaddress
import os
import re
import ssl
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import parse_qsl, urlsplit

from autoresearch.config import objective
from autoresearch.errors import InputError
from autoresearch.proposers.provider_errors import Cause
from autoresearch.util.text import one_line

_OPENAI = "https://api.openai.com/v1"
TICK = 0.05
_CONNECT_SECONDS = 10.0


@dataclass
class NoAnswer(Exception):
    """The server gave no reply."""

    kind: Literal["unavailable", "blocked", "too_long", "timeout", "error"]
    detail: str
    retry_after: float | None = None
    wrong_api: bool = False  # another API of the same server may have the model
    cause: Cause | None = None


@dataclass(frozen=True)
class Endpoint:
    url: str
    query: dict[str, str]
    is_openai: bool
    is_loopback: bool
    key_name: str | None
    key: str | None = field(repr=False)


def resolve(settings: objective.Program, env: Mapping[str, str]) -> Endpoint:
    table = settings.table
    if not settings.base_url and (env.get("OPENAI_BASE_URL") or _OPENAI).rstrip("/") != _OPENAI:
        # Following it would make the run depend on the shell. Ignoring it would send the code somewhere else.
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
    path = parts.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/responses")
    url = f"{parts.scheme}://{parts.netloc}{path}"
    return Endpoint(url, dict(parse_qsl(parts.query)), is_openai, _is_loopback(host), name, key)


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


@dataclass(frozen=True)
class HttpResponse:
    status: int
    body: str
    headers: dict[str, str]


def send(
    endpoint: Endpoint,
    url: str,
    body: dict[str, Any] | None,
    seconds: float,
    poll: Callable[[], object],
    sent: threading.Event,
) -> HttpResponse:
    """A POST, or without `body` a GET. `poll` is called on this thread, and what it raises closes the connection.

    `sent` is set once the request is on its way, after which the server may be spending tokens.
    """
    result: Future[HttpResponse] = Future()
    dropped = threading.Event()

    # A blocking read cannot be interrupted, but a task can be cancelled.
    async def watch() -> None:
        task = asyncio.create_task(_send(endpoint, url, body, min(_CONNECT_SECONDS, seconds / 2), sent))
        while not task.done() and not dropped.is_set():
            await asyncio.wait([task], timeout=TICK)
        if task.done():
            result.set_result(task.result())

    def work() -> None:
        try:
            asyncio.run(watch())
        except Exception as error:
            result.set_exception(error)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        while not result.done():
            poll()
            thread.join(TICK)
    finally:
        dropped.set()
        thread.join(1)  # a name lookup cannot be cancelled, and is left to end by itself
    return result.result()


async def _send(
    endpoint: Endpoint, url: str, body: dict[str, Any] | None, connect: float, sent: threading.Event
) -> HttpResponse:
    import openai

    # The client fills these from the environment, where they are meant for OpenAI alone.
    custom = [line.partition(":")[0].strip() for line in os.getenv("OPENAI_CUSTOM_HEADERS", "").splitlines()]
    ambient = [] if endpoint.is_openai else ["OpenAI-Organization", "OpenAI-Project", *filter(None, custom)]
    headers: dict[str, Any] = {name: openai.Omit() for name in ambient if name.lower() != "authorization"}
    headers["Authorization"] = f"Bearer {endpoint.key}" if endpoint.key else openai.Omit()
    async with openai.AsyncOpenAI(
        api_key=endpoint.key or "none",
        base_url=endpoint.url,
        default_query=endpoint.query,
        max_retries=0,
        timeout=openai.Timeout(None, connect=connect),
        http_client=_connection(endpoint, sent),
    ) as client:
        try:
            # Raw, since few servers follow the schema. A streamed response is read whole.
            raw = await (
                client.get(url, cast_to=openai.AsyncAPIResponse[bytes], options={"headers": headers})
                if body is None
                else client.post(
                    url, cast_to=openai.AsyncAPIResponse[bytes], body=body, options={"headers": headers}
                )
            )
            response = raw.http_response
        except openai.APIStatusError as error:
            response = error.response
        except openai.APIConnectionError as error:
            raise _unreachable(endpoint, error) from error
    return HttpResponse(response.status_code, response.text, dict(response.headers))


def probe(endpoint: Endpoint) -> NoAnswer | None:
    """Why the server cannot be reached, or None. It connects as a request would, but sends no key or query."""
    sent = threading.Event()

    async def head() -> None:
        async with _connection(endpoint, sent) as connection:
            await asyncio.wait_for(connection.head(f"{endpoint.url}/models"), _CONNECT_SECONDS)

    try:
        asyncio.run(head())
    except NoAnswer as problem:
        return problem
    except Exception as error:  # which ones depends on the HTTP library that `openai` uses
        # A server that takes the request and is slow to answer may only be busy.
        return None if sent.is_set() and isinstance(error, TimeoutError) else _unreachable(endpoint, error)
    return None


def _connection(endpoint: Endpoint, sent: threading.Event) -> Any:
    import openai

    async def note(event: str, _: object) -> None:
        if event.endswith("send_request_body.started"):
            sent.set()

    async def trace(outgoing: Any) -> None:
        outgoing.extensions["trace"] = note

    # Such a server needs no proxy, and no certificates, which are slow to load.
    plain_and_local = endpoint.is_loopback and endpoint.url.startswith("http:")
    try:
        # A redirect could take the code to a host that the objective does not name.
        return openai.DefaultAsyncHttpxClient(
            follow_redirects=False,
            event_hooks={"request": [trace]},
            trust_env=not plain_and_local,
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain_and_local else True,
        )
    except (ImportError, ValueError, OSError) as error:
        why = one_line(str(error)).rstrip(".")
        raise NoAnswer("blocked", f"The proxy or certificate settings cannot be used: {why}.") from error


def _unreachable(endpoint: Endpoint, error: BaseException) -> NoAnswer:
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    for each in causes:
        if isinstance(each, ssl.SSLCertVerificationError):
            remedy = "Correct `base_url`, or name your authority's certificate in SSL_CERT_FILE."
            return NoAnswer("blocked", f"{endpoint.url} is not trusted: {each.verify_message}. {remedy}")
        if isinstance(each, ssl.SSLError) and "WRONG_VERSION" in str(each):
            return NoAnswer("blocked", f"{endpoint.url} does not speak TLS. Start `base_url` with http://.")
    if any(isinstance(each, ConnectionRefusedError) for each in causes):
        return NoAnswer("unavailable", f"Nothing listens at {endpoint.url}. Is the server running?")
    why = "it timed out" if any(isinstance(each, TimeoutError) for each in causes) else str(causes[-1])
    why = one_line(why or str(error)).rstrip(".")
    return NoAnswer("unavailable", f"The connection to {endpoint.url} failed: {why}.")
