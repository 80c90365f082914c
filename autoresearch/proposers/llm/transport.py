"""One HTTP request that can be dropped at any moment."""

import asyncio
import os
import ssl
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from autoresearch.proposers.llm.endpoint import Endpoint
from autoresearch.proposers.llm.problems import NoAnswer
from autoresearch.util.text import one_line

TICK = 0.05
_CONNECT_SECONDS = 10.0


@dataclass(frozen=True)
class Response:
    status: int
    body: str
    headers: dict[str, str] = field(default_factory=dict)


def post(
    endpoint: Endpoint,
    request: dict[str, Any],
    seconds: float,
    poll: Callable[[], object],
    sent: threading.Event,
) -> Response:
    """`poll` is called on this thread, and what it raises closes the connection.

    `sent` is set once the request is on its way, after which the server may be spending tokens.
    """
    result: Future[Response] = Future()
    dropped = threading.Event()

    # A blocking read cannot be interrupted, but a task can be cancelled.
    async def watch() -> None:
        task = asyncio.create_task(_post(endpoint, request, min(_CONNECT_SECONDS, seconds / 2), sent))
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


async def _post(
    endpoint: Endpoint, request: dict[str, Any], connect: float, sent: threading.Event
) -> Response:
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
            # Raw, since few servers keep to the schema. `stream` rides in the body, which is read whole.
            raw = await client.chat.completions.with_raw_response.create(
                model=request["model"], messages=[], extra_body=request, extra_headers=headers
            )
            response = raw.http_response
        except openai.APIStatusError as error:
            response = error.response
        except openai.APIConnectionError as error:
            raise _unreachable(endpoint, error) from error
    return Response(response.status_code, response.text, dict(response.headers))


def probe(endpoint: Endpoint) -> NoAnswer | None:
    """Why nothing can be sent there, if so. It takes a request's route, with no key and no query."""
    sent = threading.Event()

    async def knock() -> None:
        async with _connection(endpoint, sent) as connection:
            await asyncio.wait_for(connection.head(f"{endpoint.url}/models"), _CONNECT_SECONDS)

    try:
        asyncio.run(knock())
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
        detail = (
            f"The proxy or certificate settings of the environment cannot be used: {one_line(str(error))}"
        )
        raise NoAnswer("blocked", detail) from error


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
    said = "it timed out" if any(isinstance(each, TimeoutError) for each in causes) else str(causes[-1])
    return NoAnswer("unavailable", f"The connection to {endpoint.url} failed: {one_line(said or str(error))}")
