"""Prompts that exceed a server's context. These servers count a token for every three characters."""

import json
from itertools import takewhile

import pytest

from autoresearch.proposers.llm import cuts
from autoresearch.proposers.llm.completion import Answer
from autoresearch.proposers.llm.server import NoAnswer
from autoresearch.search import preflight
from autoresearch.search.preflight import accounts
from tests.decision.states import Run
from tests.proposers.llm_support import llm_fixture  # noqa: F401
from tests.proposers.model_server import Raw, completion, whole

GOOD = whole("src/new", "1")


def text_of(messages):
    return "".join(each["content"] for each in messages)


def prompt(tokens):
    return [{"role": "user", "content": "word, " * (tokens // 2)}]


class Counter:
    def __init__(self, context=10**6, kept=None, leaves_out_cached=False):
        self.context, self.kept, self.leaves_out_cached = context, kept or context, leaves_out_cached
        self.last, self.requests = "", 0

    def __call__(self, messages):
        text = text_of(messages)
        text = text if len(text) // 3 <= self.context else text[: 3 * self.kept]
        same = takewhile(bool, map(str.__eq__, text, self.last))
        cached = sum(same) if self.leaves_out_cached else 0
        self.last, self.requests = text, self.requests + 1
        return Answer("", "", False, "stop", max((len(text) - cached) // 3, 1))


@pytest.mark.parametrize(
    ("tokens", "server"),
    [
        (4200, {"context": 4096}),
        (4200, {"context": 4096, "kept": 2050}),
        (9000, {"context": 3000}),
        (9000, {"context": 4096, "leaves_out_cached": True}),
        (4200, {"context": 4096, "leaves_out_cached": True}),
    ],
)
def test_a_cut_is_noticed(tokens, server):
    guard, send = cuts.Guard(), Counter(**server)
    guard.ask(prompt(2900), send)
    with pytest.raises(NoAnswer) as raised:
        guard.ask(prompt(tokens), send)
    assert raised.value.kind == "too_long"


@pytest.mark.parametrize(
    ("sizes", "server", "requests"),
    [
        ([3000, 3000, 9000], {}, 3),
        ([4096], {}, 2),
        ([3000, 3100, 3200, 3300], {"leaves_out_cached": True}, 5),
    ],
)
def test_a_whole_prompt_is_seldom_sent_again(sizes, server, requests):
    guard, send = cuts.Guard(), Counter(**server)
    for size in sizes:
        guard.ask(prompt(size), send)
    assert send.requests == requests


def test_a_script_with_vowel_marks_raises_no_alarm():
    hindi = "आप एक सहायक हैं जो ग्राहकों के प्रश्नों का उत्तर हिंदी में देता है। कृपया विनम्र रहें और सही जानकारी दें।\n"
    answer = Answer("", "", False, "stop", 600)  # as o200k_base counts them
    assert cuts.Guard().ask([{"role": "user", "content": hindi * 20}], lambda _: answer) is answer


def counted(reply, tokens):
    return completion(reply, usage={"prompt_tokens": tokens, "completion_tokens": 1})


def test_the_reply_to_a_cut_prompt_is_paid_for_and_not_used(llm):
    llm.assignment["brief"] = "word " * 6000
    proposal = llm.propose(counted(GOOD, 4096))
    assert (proposal.outcome, proposal.usage["input_tokens"]) == (
        "blocked",
        8192,
    ) and "4,096" in proposal.detail


def test_nor_is_a_repair_for_which_the_server_dropped_the_first_message(llm):
    proposal = llm.propose(counted("No edit.", 700), counted(GOOD, 60))
    assert proposal.outcome == "failed" and "no room for a repair" in proposal.detail


class Ollama:
    """Its own API, as version 0.24 answers with `truncate` off."""

    def __init__(self, server, default=4096, largest=131072, token=3):
        self.default, self.largest, self.token, self.loaded, self.chats = default, largest, token, None, []
        self.shown = {"model_info": {"general.architecture": "llama", "llama.context_length": largest}}
        server.routes = {
            "/api/version": lambda _: Raw({"version": "0.24.0"}),
            "/api/show": lambda _: Raw(self.shown),
            "/api/ps": lambda _: Raw(
                {"models": [{"model": "mock:latest", "context_length": self.loaded}] if self.loaded else []}
            ),
            "/api/chat": self.chat,
        }

    def chat(self, body):
        self.loaded = min(body["options"].get("num_ctx", self.default), self.largest)
        if not body["messages"]:
            return Raw({"message": {"content": ""}, "done": True, "done_reason": "load"})
        self.chats.append(body)
        assert body["truncate"] is False and body["shift"] is False
        if (tokens := len(text_of(body["messages"])) // self.token) > self.loaded:
            return Raw({"error": "the input length exceeds the context length"}, 400)
        end = {"done": True, "done_reason": "stop", "prompt_eval_count": tokens, "eval_count": 7}
        if not body["stream"]:
            return Raw({"message": {"content": GOOD}} | end)
        lines = [{"message": {"content": GOOD[:5]}, "done": False}, {"message": {"content": GOOD[5:]}} | end]
        return Raw("".join(json.dumps(line) + "\n" for line in lines))


@pytest.mark.parametrize(
    ("server", "options", "contexts", "outcome"),
    [
        ({}, {}, [16384], "proposed"),
        ({}, {"max_tokens": 100, "stream": True}, [8192], "proposed"),
        ({"default": 50000}, {}, [50000], "proposed"),
        ({"token": 1}, {}, [16384, 32768], "proposed"),
        ({"largest": 7000}, {}, [7000], "proposed"),
        ({"largest": 5000}, {}, [5000], "blocked"),
        ({}, {"num_ctx": 4096}, [4096], "blocked"),
    ],
)
def test_ollama_gets_a_context_that_fits(llm, server, options, contexts, outcome):
    ollama = Ollama(llm.server, **server)
    llm.assignment["brief"], llm.settings["options"] = text_of(prompt(6000)), options
    proposal = llm.propose("Not this API.")
    assert ([each["options"]["num_ctx"] for each in ollama.chats], proposal.outcome) == (contexts, outcome)
    assert str(contexts[-1]) in (proposal.log.decode() if outcome == "proposed" else proposal.detail)
    assert outcome == "blocked" or (llm.read("src/new"), proposal.usage["output_tokens"]) == (b"1\n", 7)


def test_options_keep_their_meaning_with_ollama(llm):
    ollama = Ollama(llm.server)
    llm.settings["options"] = {"max_tokens": 9, "stop": "END", "reasoning_effort": "none", "seed": 1}
    llm.propose()
    assert ollama.chats[0]["options"] == {"num_predict": 9, "stop": ["END"], "seed": 1, "num_ctx": 4096}
    assert ollama.chats[0]["think"] is False


def test_a_model_that_ollama_only_passes_on_is_asked_as_usual(llm):
    ollama = Ollama(llm.server)
    ollama.shown["remote_host"] = "elsewhere"
    assert llm.propose(GOOD).outcome == "proposed" and not ollama.chats


def test_the_start_of_a_run_says_that_the_context_is_raised(llm):
    config = Run(proposer=llm.server.settings()).state.config
    assert not list(accounts.findings(config))
    Ollama(llm.server)
    [said] = preflight.warnings(accounts.findings(config))
    assert "Ollama" in said and "131,072" in said and "num_ctx" in said
