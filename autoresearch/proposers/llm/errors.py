"""What a server's error means."""

import json
import re
from typing import Any

from autoresearch.config import objective
from autoresearch.proposers import provider_errors
from autoresearch.proposers.llm import responses
from autoresearch.proposers.llm.server import Endpoint, HttpResponse, NoAnswer
from autoresearch.util.text import one_line


def explain(settings: objective.Program, endpoint: Endpoint, response: HttpResponse, error: Any) -> NoAnswer:
    """Whether to wait, to halt the run with a remedy, or to fail the attempt."""
    status = response.status
    fields = error if isinstance(error, dict) else {}
    if status < 300 and re.fullmatch(r"[45]\d\d", str(fields.get("code")), re.A):
        status = int(fields["code"])
    text = (error if isinstance(error, str) else json.dumps(error))[:4000]
    message = str(fields.get("message") or fields.get("detail") or text)
    if endpoint.key and len(endpoint.key) >= 8:  # the run's redaction would miss a key that is cut short
        message = message.replace(endpoint.key, f"[hidden {endpoint.key_name}]")
    detail = f"{endpoint.url} answered {status}: {one_line(message, 300) or 'no reason given'}"
    # A run keeps the objective that it started with, so `resume` would not see an edit.
    then = f"under {settings.table}, and start a new run."
    options = [
        name
        for name in settings.options
        if re.search(rf"\b({re.escape(name)}|{re.escape(responses.RENAMED.get(name, name))})\b", text)
    ]

    cause = provider_errors.classify(text, status if status >= 300 else None)
    if status < 300 and (
        re.search("<html|<!doctype", text, re.I) or (not cause and "endpoint" in text.lower())
    ):
        cause = "not_found"  # some servers answer a wrong path with 200
    wrong_api = cause == "not_found" or (cause in (None, "model") and responses.may_serve(text, options))
    match cause:
        case "busy":
            if (wait := provider_errors.wait_in_headers(response.headers)) is not None:
                return NoAnswer("unavailable", detail, wait)
            reset = provider_errors.later_reset(text)
            return NoAnswer("unavailable", reset + detail, provider_errors.wait_in_text(text))
        case "too_long":
            return NoAnswer("too_long", detail)
        case "credit":
            remedy = "The account is out of credit. Add some."
        case "disabled":
            remedy = (
                f"Access is disabled for the account of {endpoint.key_name or 'this request'}. "
                "Ask its administrator or the provider, or use another account's key."
            )
        case "model":
            remedy = f"Make {settings.model} available on the server; or correct `model` {then}"
        case "login" if endpoint.key_name:
            remedy = f"Export a key that may use {settings.model} as {endpoint.key_name}."
        case "login":
            remedy = f"No key was sent. Name the variable that holds one in `api_key_env` {then}"
        case "not_found":
            remedy = f"Correct `base_url`, which usually ends in /v1, or `model` {then}"
        case None if 300 <= status < 400:
            remedy = (
                f"It points to {one_line(response.headers.get('location', '?'))}. Correct `base_url` {then}"
            )
        case None if status in (400, 422) and options:
            remedy = f"Correct `options.{options[0]}` {then}"
        case _:
            return NoAnswer("error", detail, wrong_api=wrong_api, cause=cause)
    return NoAnswer("blocked", f"{detail}\n{remedy}", wrong_api=wrong_api, cause=cause)
