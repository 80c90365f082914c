"""Documents as text for people."""

from autoresearch.views.terminal.attempts import attempt, gist, history, merge, verdict
from autoresearch.views.terminal.layout import fields, table
from autoresearch.views.terminal.phrases import (
    about_gain,
    adjusted,
    cause,
    flags,
    gain,
    headline,
    minute,
    plan,
    promotion_step,
    result,
    unconfirmed,
)
from autoresearch.views.terminal.results import comparison, finding, measurement, readiness, unsealing
from autoresearch.views.terminal.standing import facts, next_steps, runs, spending, status, summary

__all__ = [
    "about_gain",
    "adjusted",
    "attempt",
    "cause",
    "comparison",
    "facts",
    "fields",
    "finding",
    "flags",
    "gain",
    "gist",
    "headline",
    "history",
    "measurement",
    "merge",
    "minute",
    "next_steps",
    "plan",
    "promotion_step",
    "readiness",
    "result",
    "runs",
    "spending",
    "status",
    "summary",
    "table",
    "unconfirmed",
    "unsealing",
    "verdict",
]
