"""One proposal's requests: their retries, their deadline, their cost and their log."""

import random
import threading
import time
from collections.abc import Callable
from typing import Any

from autoresearch.config import objective
from autoresearch.proposers.llm import answers, transport, troubles
from autoresearch.proposers.llm.answers import Answer
from autoresearch.proposers.llm.endpoint import Endpoint
from autoresearch.proposers.llm.problems import NoAnswer
from autoresearch.proposers.protocol import no_tokens
from autoresearch.util import limits
from autoresearch.util.text import one_line

BACKOFF = (0.5, 1.0, 2.0)
_LONGEST_PAUSE = 10.0  # a longer wait is left to the host, which records it and shows it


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
        # At the end of a line, so that no secret is cut in two and then missed.
        return log[:half].rpartition(b"\n")[0] + b"\n[...]\n" + log[-half:].partition(b"\n")[2]

    def note(self, title: str, text: str) -> None:
        self._notes.append(f"--- {title}\n{text}\n")

    def ask(self, messages: list[dict[str, str]]) -> Answer:
        options = self._settings.options
        request: dict[str, Any] = {"stream_options": {"include_usage": True}} if options.get("stream") else {}
        request |= options | {"model": self._settings.model, "messages": messages}
        pauses = iter(BACKOFF)
        while True:
            try:
                return self._once(request)
            except NoAnswer as problem:
                self.note("no reply", problem.detail)
                if problem.kind != "unavailable" or (pause := next(pauses, None)) is None:
                    raise
                pause = max(pause * random.uniform(0.75, 1.25), problem.retry_after or 0)
                # A retry that is left too little time would turn an outage into a timeout.
                left = self._deadline - time.monotonic() - pause
                if pause > _LONGEST_PAUSE or left < self._settings.timeout / 2:
                    raise
                self._pause(pause)

    def _once(self, request: dict[str, Any]) -> Answer:
        sent = threading.Event()

        def poll() -> None:
            self._poll()
            if time.monotonic() > self._deadline:
                within = f"within the `timeout` of {self._settings.timeout:g} s"
                raise NoAnswer("timeout", f"{self._settings.model} did not answer {within}.")

        try:
            response = transport.post(self._endpoint, request, self._settings.timeout, poll, sent)
        except NoAnswer:
            self._may_have_spent |= sent.is_set()
            raise
        found = answers.document(response.body)
        completion = found if isinstance(found, dict) else {}
        for name, amount in answers.usage(completion).items():
            self._spent[name] = self._spent.get(name, 0) + amount
        answer, error = answers.answer(completion), answers.error_in(completion)
        self._may_have_spent |= answer is not None
        if error or response.status >= 300 or response.body.lstrip().startswith("<"):
            raise troubles.classify(
                response, {"error": error} if error else found, self._endpoint, self._settings
            )
        if answer is None:
            self._may_have_spent = True
            said = f"{self._endpoint.url} sent no completion: {one_line(response.body) or 'an empty body'}"
            # Busy gateways send an empty list, or break off. Other JSON will be no different later.
            raise NoAnswer("unavailable" if found is None or "choices" in completion else "error", said)
        self.note(f"reply ({answer.finish or 'stop'})", answer.raw)
        return answer

    def _pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._poll()
            time.sleep(min(left, transport.TICK))
