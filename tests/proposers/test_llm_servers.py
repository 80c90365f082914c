"""What servers do besides answering."""

import json
import os
import socket

import pytest

from autoresearch.config import objective
from autoresearch.errors import InputError
from autoresearch.proposers.llm import Llm, troubles
from tests.harness import until
from tests.proposers.model_server import DROP, HANG, USAGE, Raw, completion, error, whole
from tests.proposers.test_llm_support import bench_fixture  # noqa: F401

GOOD = whole("src/new", "1")
NOTHING, ONE_ROUND = {"input_tokens": 0, "output_tokens": 0}, {"input_tokens": 100, "output_tokens": 20}
TOO_LONG = error(400, "request (9000 tokens) exceeds the available context size (512 tokens)", 400)


def stream(*deltas, end=()):
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    events = [*map(json.dumps, chunks), *end]
    return Raw(
        ": busy\n\n" + "".join(f"data: {each}\n\n" for each in events),
        headers={"Content-Type": "text/event-stream"},
    )


@pytest.mark.parametrize(
    ("response", "outcome", "said"),
    [
        (error(401), "blocked", "api_key_env"),
        (Raw([{"error": {"message": "Please pass a valid API key"}}], 400), "blocked", "api_key_env"),
        (error(404, "The model `mock` does not exist"), "blocked", "correct `model`"),
        (error(400, "mock is not a valid model ID"), "blocked", "correct `model`"),
        (error(429, "Over quota.", "insufficient_quota"), "blocked", "out of credit"),
        (error(200, "Pay.", 402), "blocked", "out of credit"),
        (Raw("404 page not found", 404), "blocked", "base_url"),
        (Raw("<!doctype html><html>"), "blocked", "base_url"),
        (Raw("", 307, {"Location": "/elsewhere"}), "blocked", "/elsewhere"),
        (error(400, "Unsupported parameter: 'max_tokens'"), "blocked", "options.max_tokens"),
        (TOO_LONG, "blocked", "does not fit"),
        (error(429, "Request too large for mock on tokens per min"), "blocked", "does not fit"),
        (error(429, "You exceeded your current quota, check your plan"), "unavailable", "429"),
        (Raw("<html>Bad gateway", 502), "unavailable", "Bad gateway"),
        (error(200, "Upstream failed", 503), "unavailable", "Upstream"),
        (Raw({"error": "Overloaded"}), "unavailable", "Overloaded"),
        (error(403, "Your input was flagged"), "failed", "flagged"),
        (error(400, "Something odd"), "failed", "Something odd"),
    ],
)
def test_errors(bench, response, outcome, said):
    bench.settings["options"] = {"max_tokens": 5}
    proposal = bench.propose(response)
    assert (proposal.outcome, proposal.usage) == (outcome, NOTHING) and said in proposal.detail
    assert len(bench.server.requests) == (4 if outcome == "unavailable" else 1)


@pytest.mark.parametrize(
    "response",
    [
        DROP,
        Raw(""),
        Raw('{"choices": [{"mess'),
        Raw("{}", headers={"Content-Length": 100}),
        Raw({"choices": []}),
        Raw({"choices": None}),
        completion(GOOD, "error", usage=None),
        stream({"content": GOOD}),
    ],
)
def test_a_broken_response_is_an_outage_of_unknown_cost(bench, response):
    proposal = bench.propose(response)
    assert (proposal.outcome, proposal.usage) == ("unavailable", {})


def test_a_retry_succeeds(bench):
    proposal = bench.propose(error(503), error(429, retry_after=0), GOOD)
    assert (proposal.outcome, proposal.usage) == ("proposed", ONE_ROUND)


def test_a_long_wait_is_left_to_the_host_also_in_the_repair_round(bench):
    proposal = bench.propose("No edit.", error(429, retry_after=120))
    assert (proposal.outcome, proposal.retry_after, proposal.usage) == ("unavailable", 120, ONE_ROUND)
    assert len(bench.server.requests) == 2


def test_a_repair_that_does_not_fit_fails_only_the_attempt(bench):
    proposal = bench.propose(completion("la " * 9000, "length"), TOO_LONG)
    assert proposal.outcome == "failed" and "cut off" in proposal.detail
    assert len(bench.server.requests[1].body["messages"][1]["content"]) < 3000


def test_a_server_that_is_down(bench):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        bench.settings["base_url"] = f"http://127.0.0.1:{reserved.getsockname()[1]}/v1"
        proposal = bench.propose()
    assert (proposal.outcome, proposal.usage) == ("unavailable", NOTHING) and "running?" in proposal.detail


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "1.5"}, 1.5),
        ({"retry-after": "1", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "Mon, 01 Jan 2024 00:02:00 GMT", "date": "Mon, 01 Jan 2024 00:00:00 GMT"}, 120),
        ({"retry-after": "Mon Jan  1 00:00:00 2001"}, 0),
        ({"retry-after": "Fri, 31 Dec 9999 00:00:00 GMT"}, 86_400),
        ({"retry-after": "nan"}, None),
        ({"retry-after": "soon"}, None),
        ({}, None),
    ],
)
def test_retry_after(headers, seconds):
    assert troubles.retry_after(headers) == seconds


@pytest.mark.parametrize(
    ("given", "usage"),
    [
        (None, {}),
        ({"prompt_tokens": None, "completion_tokens": "3", "cost": -1}, {}),
        (
            {"prompt_tokens": 5, "completion_tokens": 1, "total_tokens": 9},
            {"input_tokens": 5, "output_tokens": 4},
        ),
    ],
)
def test_usage_holds_only_what_is_known(bench, given, usage):
    assert bench.propose(completion(GOOD, usage=given)).usage == usage


def test_a_stream(bench):
    bench.settings["options"] = {"stream": True}
    end = [json.dumps({"choices": [], "usage": USAGE}), "[DONE]"]
    proposal = bench.propose(stream({"content": None}, {"content": GOOD[:5]}, {"content": GOOD[5:]}, end=end))
    assert (proposal.usage, bench.read("src/new")) == (ONE_ROUND, b"1\n")
    assert bench.server.requests[0].body["stream_options"] == {"include_usage": True}


def test_timeout(bench):
    bench.propose(GOOD)  # so that importing the client takes none of the time
    bench.settings["timeout"] = 1
    proposal = bench.propose(HANG)
    assert (proposal.outcome, proposal.reason) == ("failed", "proposer_timeout")


@pytest.mark.parametrize("response", [HANG, error(429, retry_after=9)])
def test_poll_ends_a_request_or_a_pause(bench, response):
    polls = []

    def poll():
        polls.extend(bench.server.requests)
        if len(polls) > 5:
            raise KeyboardInterrupt

    bench.assignment["poll"] = poll
    with pytest.raises(KeyboardInterrupt):
        bench.propose(response)
    assert len(bench.server.requests) == 1
    until(lambda: response is not HANG or bench.server.abandoned.is_set())


def test_the_request_carries_only_the_key_that_is_named(bench, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "authorization: ambient\nX-Token: ambient")
    bench.env = {"OPENAI_API_KEY": "ambient", "MINE": " mine\n"}
    bench.settings = {"base_url": bench.server.url + "/chat/completions?v=2", "options": {"top_k": 3}}
    bench.propose(GOOD)
    (request,) = bench.server.requests
    assert "ambient" not in str(request) and "authorization" not in request.headers
    assert (request.path, request.body["top_k"]) == ("/v1/chat/completions?v=2", 3)
    bench.settings["api_key_env"] = "MINE"
    bench.propose("No.")
    assert bench.server.requests[0].headers["authorization"] == "Bearer mine"
    del bench.env["MINE"]
    assert bench.propose(GOOD).outcome == "blocked" and not bench.server.requests


def test_a_review_sends_only_the_brief_and_edits_nothing(bench):
    bench.write({"src/a": "1\n"})
    bench.assignment["reviewing"] = True
    proposal = bench.propose(GOOD, f"<think>Hm.</think>\n{GOOD}Verdict: pass")
    assert proposal.reply == f"{GOOD}Verdict: pass" and not (bench.tree / "src/new").exists()
    assert bench.server.requests[0].prompt == "The brief."
    for response in ("Fine.", TOO_LONG, completion("Verdict: pass\nOr wait", "length")):
        assert bench.propose(response).outcome == "failed"


LOCAL = {"base_url": "http://127.0.0.1/v1"}


@pytest.mark.parametrize(
    ("keys", "env", "files", "said"),
    [
        ({}, {}, {}, "OPENAI_API_KEY is not set"),
        ({}, {"OPENAI_API_KEY": "“k”"}, {}, "characters that no key has"),
        ({}, {"OPENAI_API_KEY": "k", "OPENAI_BASE_URL": LOCAL["base_url"]}, {}, "Set `base_url`"),
        ({"base_url": "localhost:8080"}, {}, {}, "must be a URL"),
        ({"base_url": "http://localhost:port/v1"}, {}, {}, "must be a URL"),
        ({"base_url": "http://me:pw@localhost/v1"}, {}, {}, "holds a login"),
        (LOCAL | {"options": {"messages": []}}, {}, {}, "Remove it"),
        (LOCAL, {}, {"big": b"x" * 400_001}, "big has 400,001"),
        (LOCAL, {}, {str(n): b"x" for n in range(201)}, "more than 200 text files"),
    ],
)
def test_refused_at_the_start(monkeypatch, keys, env, files, said):
    monkeypatch.setattr(os, "environ", env)
    with pytest.raises(InputError, match=said):
        Llm(objective.Proposer(model="mock", **keys)).check(list(files), list(files), files.get)
