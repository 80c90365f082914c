"""The requests of one proposal: their retries, deadline, cost and log, and what a server's error means."""

import json
import random
import re
import threading
import time
from collections.abc import Callable
from typing import Any

from autoresearch.config import objective
from autoresearch.proposers import provider_errors
from autoresearch.proposers.llm import completion, server
from autoresearch.proposers.llm.completion import Answer
from autoresearch.proposers.llm.server import Endpoint, HttpResponse, NoAnswer
from autoresearch.proposers.protocol import no_tokens
from autoresearch.util import limits
from autoresearch.util.text import one_line

BACKOFF = (0.5, 1.0, 2.0)
_LONGEST_PAUSE = 10.0  # a longer wait is left to the loop, which records it and shows it


class Chat:
    def __init__(self, settings: objective.Program, endpoint: Endpoint, poll: Callable[[], object]) -> None:
        self._settings, self._endpoint, self._poll = settings, endpoint, poll
        self._deadline = time.monotonic() + settings.timeout
        self._spent: dict[str, float] = {}
        self._may_have_spent = False
        self._notes: list[str] = []

    @property
    def usage(self) -> dict[str, float]:
        return self._spent if self._spent or self._may_have_spent else no_tokens()

    @property
    def log(self) -> bytes:
        log, half = "".join(self._notes).encode(errors="replace"), limits.LOG_BYTES // 2
        if len(log) <= 2 * half:
            return log
        # Cut at the end of a line, so that no secret is split in two and then missed by the redaction.
        return log[:half].rpartition(b"\n")[0] + b"\n[...]\n" + log[-half:].partition(b"\n")[2]

    def note(self, title: str, text: str) -> None:
        self._notes.append(f"--- {title}\n{text}\n")

    def ask(self, messages: list[dict[str, str]]) -> Answer:
        """Raises NoAnswer, after a few retries if the server is only unavailable."""
        options = self._settings.options
        request: dict[str, Any] = {"stream_options": {"include_usage": True}} if options.get("stream") else {}
        request |= options | {"model": self._settings.model, "messages": messages}
        pauses = iter(BACKOFF)
        while True:
            try:
                return self._send(request)
            except NoAnswer as problem:
                self.note("no reply", problem.detail)
                if problem.kind != "unavailable" or (pause := next(pauses, None)) is None:
                    raise
                pause = max(pause * random.uniform(0.75, 1.25), problem.retry_after or 0)
                # A retry with too little time left would turn an outage into a timeout.
                retry_at = time.monotonic() + pause
                if pause > _LONGEST_PAUSE or self._deadline - retry_at < self._settings.timeout / 2:
                    raise
            while time.monotonic() < retry_at:
                self._poll()
                time.sleep(server.TICK)

    def _send(self, request: dict[str, Any]) -> Answer:
        sent = threading.Event()

        def poll() -> None:
            self._poll()
            if time.monotonic() > self._deadline:
                within = f"within the `timeout` of {self._settings.timeout:g} s"
                raise NoAnswer("timeout", f"{self._settings.model} did not answer {within}.")

        try:
            response = server.post(self._endpoint, request, self._settings.timeout, poll, sent)
        except NoAnswer:
            self._may_have_spent |= sent.is_set()
            raise
        parsed = completion.document(response.body)
        body = parsed if isinstance(parsed, dict) else {}
        for name, amount in completion.usage(body).items():
            self._spent[name] = self._spent.get(name, 0) + amount
        answer, error = completion.answer(body), completion.error_in(body)
        self._may_have_spent |= answer is not None
        if error or response.status >= 300 or response.body.lstrip().startswith("<"):
            raise self._explain(response, error or body or response.body)
        if answer is None:
            self._may_have_spent = True
            detail = f"{self._endpoint.url} sent no completion: {one_line(response.body) or 'an empty body'}"
            # Busy gateways send an empty list, or break off. Any other JSON will be the same next time.
            raise NoAnswer("unavailable" if parsed is None or "choices" in body else "error", detail)
        self.note(f"reply ({answer.finish or 'stop'})", answer.raw)
        return answer

    def _explain(self, response: HttpResponse, error: Any) -> NoAnswer:
        """Whether to wait, to halt the run with a remedy, or to fail the attempt."""
        settings, endpoint, status = self._settings, self._endpoint, response.status
        fields = error if isinstance(error, dict) else {}
        if status < 300 and re.fullmatch(r"[45]\d\d", str(fields.get("code")), re.A):
            status = int(fields["code"])
        text = (error if isinstance(error, str) else json.dumps(error))[:4000]
        message = str(fields.get("message") or fields.get("detail") or text)
        if endpoint.key and len(endpoint.key) >= 8:  # the run's redaction would miss a key that is cut short
            message = message.replace(endpoint.key, f"[hidden {endpoint.key_name}]")
        detail = f"{endpoint.url} answered {status}: {one_line(message, 300) or 'no reason given'}"
        # A run keeps the objective that it started with, so `resume` would not see an edit.
        then = f"under [{settings.role}], and start a new run."
        options = [name for name in settings.options if re.search(rf"\b{re.escape(name)}\b", text)]

        cause = provider_errors.classify(text, status if status >= 300 else None)
        if status < 300 and (
            re.search("<html|<!doctype", text, re.I) or (not cause and "endpoint" in text.lower())
        ):
            cause = "not_found"  # some servers answer a wrong path with 200
        match cause:
            case "busy":
                wait = provider_errors.wait_in_headers(response.headers)
                return NoAnswer(
                    "unavailable", detail, provider_errors.wait_in_text(text) if wait is None else wait
                )
            case "too_long":
                return NoAnswer("too_long", detail)
            case "credit":
                remedy = "The account is out of credit. Add some."
            case "model":
                remedy = f"Make {settings.model} available on the server; or correct `model` {then}"
            case "login" if endpoint.key_name:
                remedy = f"Export a key that may use {settings.model} as {endpoint.key_name}."
            case "login":
                remedy = f"No key was sent. Name the variable that holds one in `api_key_env` {then}"
            case "not_found":
                remedy = f"Correct `base_url`, which usually ends in /v1, or `model` {then}"
            case None if 300 <= status < 400:
                remedy = f"It points to {one_line(response.headers.get('location', '?'))}. Correct `base_url` {then}"
            case None if status in (400, 422) and options:
                remedy = f"Correct `options.{options[0]}` {then}"
            case _:
                return NoAnswer("error", detail)
        return NoAnswer("blocked", f"{detail}\n{remedy}")
