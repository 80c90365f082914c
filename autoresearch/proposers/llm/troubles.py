"""What a server's error means for the run: wait, halt, or fail the attempt."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from autoresearch.config import objective
from autoresearch.proposers.llm.endpoint import Endpoint
from autoresearch.proposers.llm.problems import NoAnswer
from autoresearch.proposers.llm.transport import Response
from autoresearch.util.text import one_line

_LONGEST_WAIT = 86_400.0
# Servers agree on few status codes, so their words count too.
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum context|(prompt|input) is too long|request too large"
    r"|input token count|maximum (model|prompt) length",
    re.I,
)
# Not "quota" alone, which is also said of limits that reset within a minute.
_NO_CREDIT = re.compile(
    r"insufficient[ _](quota|credit|balance|funds)|credit balance|billing_hard_limit", re.I
)
_BAD_KEY = re.compile(
    r"(invalid|incorrect|valid|missing)[ _]api[ _-]?key|api[ _-]?key[ _](not valid|invalid)", re.I
)
_NO_MODEL = re.compile(
    r"model_not_found|(unknown|invalid|no such|not a valid)[ _]model"
    r"|model\b.{0,120}(not found|not exist|decommissioned)",
    re.I,
)
_BUSY = re.compile(r"rate[ _]?limit|overloaded|server_error|unavailable|try again|timed? ?out", re.I)
_MODERATED = re.compile(r"moderation|flagged|content[ _](filter|policy)", re.I)


def classify(response: Response, document: Any, endpoint: Endpoint, settings: objective.Program) -> NoAnswer:
    error = (document.get("error") or document) if isinstance(document, dict) else response.body
    details = error if isinstance(error, dict) else {}
    status = response.status
    if status < 300 and re.fullmatch(r"[45]\d\d", str(details.get("code")), re.A):
        status = int(details["code"])
    words = (error if isinstance(error, str) else json.dumps(error))[:4000]
    message = str(details.get("message") or details.get("detail") or words)
    if endpoint.key and len(endpoint.key) >= 8:  # once cut short, it would slip past the host's redaction
        message = message.replace(endpoint.key, f"[hidden {endpoint.key_name}]")
    said = f"{endpoint.url} answered {status}: {one_line(message, 300) or 'no reason given'}"
    # A run keeps the objective that it started with, so `resume` would not see an edit.
    edit = f"under [{settings.role}], and start a new run."

    def blocked(remedy: str) -> NoAnswer:
        return NoAnswer("blocked", f"{said}\n{remedy}")

    if status == 402 or _NO_CREDIT.search(words):
        return blocked("The account is out of credit. Add some.")
    if status == 413 or _TOO_LONG.search(words):
        return NoAnswer("too_long", said)
    if status in (408, 409, 425, 429) or (status >= 500 and status != 501):
        return NoAnswer("unavailable", said, retry_after(response.headers))
    if status != 401 and _MODERATED.search(words):
        return NoAnswer("error", said)
    if status != 401 and _NO_MODEL.search(words):
        return blocked(f"Make {settings.model} available on the server; or correct `model` {edit}")
    if status in (401, 403, 407) or _BAD_KEY.search(words):
        if endpoint.key_name:
            return blocked(f"Export a key that may use {settings.model} as {endpoint.key_name}.")
        return blocked(f"No key was sent. Name the variable that holds one in `api_key_env` {edit}")
    if 300 <= status < 400:
        return blocked(
            f"It points to {one_line(response.headers.get('location', '?'))}. Correct `base_url` {edit}"
        )
    if status in (404, 405, 410, 501) or (
        status < 300 and re.search(r"<html|<!doctype|endpoint", words, re.I)
    ):
        return blocked(f"Correct `base_url`, which usually ends in /v1, or `model` {edit}")
    if status < 300 and _BUSY.search(words):
        return NoAnswer("unavailable", said, retry_after(response.headers))
    for option in settings.options:
        if status in (400, 422) and re.search(rf"\b{re.escape(option)}\b", words):
            return blocked(f"Correct `options.{option}` {edit}")
    return NoAnswer("error", said)


def retry_after(headers: Mapping[str, str]) -> float | None:
    value, seconds = headers.get("retry-after", ""), math.nan
    with suppress(ValueError, OverflowError):
        # By the server's own clock, since ours may be off.
        now = _date(headers["date"]) if "date" in headers else datetime.now(UTC)
        seconds = (_date(value) - now).total_seconds()
    with suppress(ValueError):
        seconds = float(value)
    with suppress(ValueError):
        seconds = float(headers.get("retry-after-ms", "")) / 1000
    return min(max(seconds, 0), _LONGEST_WAIT) if math.isfinite(seconds) else None


def _date(value: str) -> datetime:
    date = parsedate_to_datetime(value)
    return date if date.tzinfo else date.replace(tzinfo=UTC)
