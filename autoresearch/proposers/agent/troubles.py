"""What an agent's error calls for: a wait, a person, or neither. Agents pass on their providers' words."""

import re
import time
from datetime import datetime, timedelta
from typing import Literal

Trouble = Literal["busy", "login", "credit", "model"]

# A quota can be raised, and a time can be misread, so it is asked again at least this often.
_LONGEST_WAIT = 3600.0

# The first that fits decides.
_SIGNS: list[tuple[Trouble | None, str]] = [
    (None, r"context.?(window|length)|prompt is too long|request too large|content.?policy"),
    ("credit", r"\b402\b|insufficient.(quota|balance|credit|funds)|credit balance|billing_error"),
    ("credit", r"^quota exceeded\. check your plan"),
    ("login", r"\b40[13]\b"),
    (
        "busy",
        r"\b(408|429|50[0234]|529)\b|rate.?limit|too many requests|quota|usage.limit|resource.exhausted",
    ),
    ("busy", r"hit your .{0,20}limit|overloaded|high demand|at capacity|service.?unavailable|bad.?gateway"),
    (
        "login",
        r"authenticat|unauthori[sz]ed|not logged in|\b(log|sign) ?in again|/login|auth.?(method|error)",
    ),
    ("login", r"api.?key|credential|permission.?denied.?error|refresh.token|manual authorization"),
    (
        "model",
        r"\b404\b|not.?found.?error|model.{0,80}(not.?found|not exist|not supported)|provider not provided",
    ),
    ("model", r"(unknown|invalid|no( default)?) (model|provider)"),
    (
        "busy",
        r"server.?error|connection.?(error|refused|reset|failed)|(unable to|cannot) connect|fetch failed",
    ),
    ("busy", r"stream disconnected|error sending request|E(CONN|NOTFOUND|AI_AGAIN|TIMEDOUT)|timed out"),
    ("busy", r"^reconnecting|still retrying|\btransport\b"),
]
_UNITS = {"d": 86400.0, "h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
_SPAN = r"(\d+(?:\.\d+)?) ?(ms|d|h|m|s)[a-z]*[ ,]*"


def classify(error: str) -> Trouble | None:
    error = re.sub(r"\w+://\S+|\d+[.,]\d+|(?<=line )\d+|(?<=\w):\d+", "", error)  # numbers that are no status
    return next((trouble for trouble, sign in _SIGNS if re.search(sign, error, re.I)), None)


def wait(error: str, resets_at: float | None) -> float | None:
    """Seconds, if the error says."""
    seconds = 0.0
    if resets_at:
        seconds = resets_at - time.time()
    elif span := re.search(rf"(?:again|retry|resets?) (?:in|after) ((?:{_SPAN})+)", error, re.I):
        seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_SPAN, span[1].lower()))
    elif clock := re.search(r"again at (\w+ \d+\w*, \d{4} )?(\d\d?):(\d\d) ?([AP])M", error):
        now = datetime.now()
        then = now.replace(
            hour=int(clock[2]) % 12 + 12 * (clock[4] == "P"), minute=int(clock[3]) % 60, second=59
        )
        seconds = (then + timedelta(days=bool(clock[1])) - now).total_seconds()
    return min(max(seconds, 1.0), _LONGEST_WAIT) if seconds > 0 else None
