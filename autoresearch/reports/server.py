"""Serve the report to this machine's user, and to nobody else.

A proposer can reach loopback, list processes and read the run's folder. So the token exists only in this
process's memory and in what it prints once: in no argument, variable, file or log. For that reason no browser
is started either.
"""

import asyncio
import hashlib
import re
import secrets
import signal
import traceback
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from tornado import httpserver, netutil, web

from autoresearch.errors import Error, InputError
from autoresearch.reports import comparison, page
from autoresearch.reports.live import LiveRun, Runs
from autoresearch.views.documents import Document

_LOOPBACK = "127.0.0.1"
# Any other name may be a web site's that resolves to loopback. Any port will do, for the near end of a tunnel.
_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.I)
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def serve(runs: Runs, first: str | None, port: int, announce: Callable[[Document], None]) -> None:
    """Until Ctrl-C. Requests are answered one at a time, so that the records need no locks."""
    try:
        sockets = netutil.bind_sockets(port, _LOOPBACK)
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another --port, or leave it out."
        ) from None
    port, token = sockets[0].getsockname()[1], secrets.token_urlsafe(24)
    address = f"http://{_LOOPBACK}:{port}/{token}/" + (f"run?id={first}" if first else "")

    async def listen() -> None:
        ended = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, ended.set)
        routes = [web.url(".*", _Handler, {"runs": runs, "token": token})]
        application = web.Application(list(routes), log_function=lambda _: None)
        server = httpserver.HTTPServer(application, max_body_size=1024)
        server.add_sockets(sockets)
        announce({"address": address, "port": port, "run": first})
        await ended.wait()
        server.stop()
        await server.close_all_connections()

    asyncio.run(listen())


class _Handler(web.RequestHandler):
    SUPPORTED_METHODS = ("GET",)

    def initialize(self, runs: Runs, token: str) -> None:
        self._runs, self._token = runs, token

    def set_default_headers(self) -> None:
        self.clear_header("Server")
        for name, value in _HEADERS.items():
            self.set_header(name, value)
        self.set_header("Content-Security-Policy", f"{page.policy(served=True)}; frame-ancestors 'none'")

    def compute_etag(self) -> None:
        return None

    def log_exception(self, typ: object, value: BaseException | None, tb: object) -> None:
        """Tornado's own would print the address, with the token."""
        if not isinstance(value, web.HTTPError):
            traceback.print_exception(value)

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        bug = "This is a bug in autoresearch. Please report what the server printed."
        self._refuse(
            status_code, bug if status_code == 500 else "This server answers only its own page's requests."
        )

    def _refuse(self, status: int, words: str) -> None:
        self.set_status(status)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.write(words.encode(errors="replace"))

    def get(self) -> None:
        token, slash, name = self.request.path.removeprefix("/").partition("/")
        known = secrets.compare_digest(token.encode(), self._token.encode())
        if not (known and _HOST.fullmatch(self.request.headers.get("Host", ""))):
            self._refuse(403, "Open the whole address that `autoresearch report --serve` printed.")
        elif not slash:
            self.redirect(f"/{token}/")
        else:
            try:
                answer = self._answer(name, self.get_argument("since", None))
            except (Error, OSError) as error:
                self._refuse(404 if isinstance(error, InputError) else 503, str(error))
                return
            finally:
                self._runs.release()
            if isinstance(answer, dict):
                self.set_header("Content-Type", "application/json")
                answer = page.packed(answer)
            self.write(answer.encode(errors="backslashreplace"))

    def _answer(self, name: str, since: str | None) -> str | Document:
        """A page or, for one that is open and has the stamp `since`, the news."""
        match name:
            case "run":
                run = self._run("id")
                return run.page() if since is None else run.news(since)
            case "attempt" if re.fullmatch("[0-9]{1,9}", number := self.get_argument("number")):
                return self._run("id").attempt(int(number))
            case "compare":
                first, second = self._run("first"), self._run("second")
                return _overview(
                    "comparison", _compared(first, second, first.revision, second.revision), since
                )
            case "":
                return _overview("runs", {"runs": self._runs.summaries()}, since)
        raise InputError("There is no such page.")

    def _run(self, argument: str) -> LiveRun:
        return self._runs.get(self.get_argument(argument))


@lru_cache(2)
def _compared(first: LiveRun, second: LiveRun, *revisions: int) -> Document:
    return comparison.document(first, second)


def _overview(name: str, context: Document, since: str | None) -> str | Document:
    """A page about several runs. It is small, so its stamp is simply a digest of it."""
    template = f"{name}.html.jinja"
    markup = page.framed(template, context, "unknown", whole=False)
    stamp = hashlib.sha256(markup.encode(errors="replace")).hexdigest()[:16]
    if since is None:
        return page.framed(template, context, stamp, whole=True)
    return {"stamp": stamp} | ({} if since == stamp else {"markup": markup})
