"""What a model provider's error means, and how long to wait. The agent and llm proposers both ask here."""

import math
import re
import time
from collections.abc import Container, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Literal

# "not_found" is a wrong model or a wrong URL, where the error does not say which.
Cause = Literal["busy", "credit", "login", "model", "not_found", "too_long", "moderated"]

# A cause, its HTTP statuses, and words that mean it under any status, since providers agree on few of those.
# The first row that matches decides.
_RULES: list[tuple[Cause, Container[int], list[str]]] = [
    # Not "quota" alone: Gemini reports a limit per minute in the words that OpenAI uses for an empty account.
    ("credit", {402}, ["insufficient.(quota|balance|credit|funds)", "credit.balance"]),
    ("credit", (), ["billing_(error|hard_limit)", r"^quota exceeded\. check your plan"]),
    # Before 429: OpenAI sends that for a request that exceeds a whole minute's tokens, and so never fits.
    ("too_long", {413}, ["context.?(length|size|window)", "(prompt|input) is too long", "request.too.large"]),
    ("too_long", (), ["maximum (context|model length|prompt length)", "input token count"]),
    ("login", {401}, []),
    ("busy", {408, 409, 425, 429, 500, *range(502, 600)}, []),
    # Before 403: OpenRouter sends that for a flagged prompt, and OpenAI for a model that a project lacks.
    ("moderated", (), ["moderation", "flagged", "content.?(filter|policy)"]),
    ("model", (), ["(unknown|invalid|no such|not a valid).model", r"model (\S+ )?is not supported"]),
    ("model", (), ["model_not_found", r"model\b.{0,120}(not found|not exist|decommissioned)"]),
    ("login", {403, 407}, ["(incorrect|valid|missing).api.?key", "api.?key.(not valid|invalid|expired)"]),
    ("busy", (), ["too many requests", "usage.limit", "rate.?limit.?(error|exceeded|reached)"]),
    ("busy", (), ["resource.exhausted", "overloaded.error"]),
    # A renewal that is refused comes with 400.
    ("login", (), ["refresh.token", "not logged in", r"\b(log|sign) ?in again", "unauthori[sz]ed"]),
    ("login", (), ["authentication.?(error|failed)", "failed to authenticate"]),
    ("not_found", {404, 405, 410, 501}, []),
]
# Vaguer words, which count only in an error that has no status.
_HINTS: list[tuple[Cause, list[str]]] = [
    ("busy", ["rate.?limit", "quota", "hit your .{0,20}limit", "overloaded", "high demand", "at capacity"]),
    ("busy", ["(service|server|model|provider|temporarily|currently).{0,20}unavailable", "bad.?gateway"]),
    ("login", ["authenticat", "/login", "auth.?(method|error)", "api.?key", "credential"]),
    ("login", ["permission.?denied.?error", "manual authorization"]),
    ("model", ["model.{0,80}(not.?found|not supported)", "provider not provided"]),
    ("model", ["(unknown|invalid|no( default)?) (model|provider)"]),
    ("not_found", ["not.?found.?error"]),
    ("busy", ["server.?error", "connection.?(error|refused|reset|failed)", "(unable to|cannot) connect"]),
    ("busy", ["fetch failed", "stream disconnected", "error sending request", r"\btransport\b"]),
    ("busy", ["E(CONN|NOTFOUND|AI_AGAIN)", "timed.?out", r"(request|gateway|upstream|read).?timeout"]),
    ("busy", ["timeout.?error", "please try again", "try again (later|in )", '"unavailable"']),
    ("busy", ["^reconnecting", "still retrying"]),
]
_STATUS = re.compile(r"\b(40\d|41[03]|42[259]|50[0-4]|52\d)\b")
_OTHER_NUMBERS = re.compile(r"\w+://\S+|\d+[.,]\d+|(?<=line )\d+|(?<=\w):\d+|\d+ tokens")

_LONGEST_HEADER_WAIT = 86_400.0
_LONGEST_TEXT_WAIT = 3600.0  # a quota can be raised, and a time can be misread
_UNITS = {"d": 86400.0, "h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
_DURATION = r"(\d+(?:\.\d+)?) ?(ms|d|h|m|s)[a-z]*[ ,]*"


def classify(error: str, status: int | None = None) -> Cause | None:
    """None if the cause is not known. Without `status`, the first one in the text counts."""
    error = _OTHER_NUMBERS.sub("", error)
    if status is None and (found := _STATUS.search(error)):
        status = int(found[0])

    def mentions(patterns: list[str]) -> bool:
        return any(re.search(pattern, error, re.I) for pattern in patterns)

    for cause, statuses, patterns in _RULES:
        if status in statuses or mentions(patterns):
            return cause
    return None if status else next((cause for cause, patterns in _HINTS if mentions(patterns)), None)


def wait_in_text(error: str, resets_at: float | None = None) -> float | None:
    """The seconds to wait, if the error gives them. `resets_at` is in seconds since 1970."""
    seconds = 0.0
    if resets_at:
        seconds = resets_at - time.time()
    elif span := re.search(rf"(?:again|retry|resets?) (?:in|after) ((?:{_DURATION})+)", error, re.I):
        seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_DURATION, span[1].lower()))
    elif clock := re.search(r"again at (\w+ \d+\w*, \d{4} )?(\d\d?):(\d\d) ?([AP])M", error):
        now, hour = datetime.now(), int(clock[2]) % 12 + (12 if clock[4] == "P" else 0)
        then = now.replace(hour=hour, minute=int(clock[3]) % 60, second=59)
        seconds = (then + timedelta(days=1 if clock[1] else 0) - now).total_seconds()
    return min(max(seconds, 1.0), _LONGEST_TEXT_WAIT) if seconds > 0 else None


def wait_in_headers(headers: Mapping[str, str]) -> float | None:
    value, seconds = headers.get("retry-after", ""), math.nan
    with suppress(ValueError, OverflowError):
        # By the server's own clock, since ours may be off.
        now = _date(headers["date"]) if "date" in headers else datetime.now(UTC)
        seconds = (_date(value) - now).total_seconds()
    with suppress(ValueError):
        seconds = float(value)
    with suppress(ValueError):
        seconds = float(headers.get("retry-after-ms", "")) / 1000
    return min(max(seconds, 0), _LONGEST_HEADER_WAIT) if math.isfinite(seconds) else None


def _date(value: str) -> datetime:
    date = parsedate_to_datetime(value)
    return date if date.tzinfo else date.replace(tzinfo=UTC)
