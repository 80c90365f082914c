"""The credentials here are made up, and are put together so that no scanner takes this file for a leak."""

import hashlib
import random
import string
import subprocess
import sys
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autoresearch.evidence import privacy


def made_up(length, letters=string.ascii_letters + string.digits, seed=0):
    return "".join(random.Random(f"{length}{seed}").choices(letters, k=length))


PRIVATE = [
    ("AWS Access Key", "AKIA" + made_up(16, string.ascii_uppercase)),
    ("GitHub Token", "ghp_" + made_up(36)),
    ("Slack Token", "xoxb-" + "1234567890-" * 2 + made_up(24, string.ascii_lowercase)),
    ("Stripe Access Key", "sk_live_" + made_up(40)),
    ("JSON Web Token", "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxIn0." + made_up(43)),
    ("Private Key", f"BEGIN RSA PRIVATE KEY-----\n{made_up(64)}\nabcd\n-----END RSA PRIVATE KEY"),
    ("API key", "sk-ant-api03-" + made_up(93)),
    ("API key", "sk-" + made_up(32, "0123456789abcdef")),
    ("API key", "hf_" + made_up(34, string.ascii_letters)),
    ("authorization header", "Bearer " + made_up(32, "0123456789abcdef")),
    ("password or key", "password=correcthorse"),
    ("password or key", 'api_key": "open sesame"'),
    ("password or key", "token: hunter22"),
    ("random-looking string", made_up(40)),
    ("e-mail address", "ada.l+ci@example.org"),
    ("e-mail address", "ada@163.com"),
    ("card number", "4111111111111111"),
    ("card number", "4111 1111 1111 1111"),
    ("card number", "3782-822463-10005"),
    ("bank account number", "GB82 WEST 1234 5698 7654 32"),
    ("social security number", "078-05-1120"),
    ("phone number", "+44 20 7946 0958"),
    ("phone number", "+14155550123"),
    ("phone number", "(415) 555-0123"),
    ("phone number", "415-555-0123"),
    ("home folder", "/home/ada"),
    ("home folder", "/Users/ada"),
    ("home folder", r"C:\Users\ada"),
    ("public IP address", "93.184.216.34"),
    ("public IP address", "2606:2800:220:1::1946"),
]


@pytest.mark.parametrize(("kind", "value"), PRIVATE, ids=[kind for kind, _ in PRIVATE])
def test_it_is_found_and_all_of_it_is_hidden(kind, value):
    assert privacy.scan(value) == [kind]
    assert privacy.redact(f"failed with {value} twice") == f"failed with [hidden {kind}] twice"


@pytest.mark.parametrize(
    "text",
    [
        *("claude-sonnet-4-5-20250929", "us.anthropic.claude-3-5-sonnet-20241022-v2:0", "opus[1m]"),
        *("meta-llama/Llama-3.3-70B-Instruct-Turbo", "Qwen/Qwen3-Coder-480B-A35B-Instruct-FP8"),
        *("harness@1.2.3", "harness@v2.beta", "v1.2.3.4", "2.1.0+20260101120000", "django__django-11099"),
        *("tests/test_secret.py::test_password::case", "com.example.HttpClientRetryPolicyTest#testGetUrl"),
        *("task-sk-learn-pipeline-regression-suite", "pages/home/index.html", "max_tokens=200000"),
        *("127.0.0.1:8080", "10.1.2.3", "192.0.2.1", "2026-01-31T09:30:00+01:00", "1767225600000"),
        *("Unexpected token: identifier", "password=${DB_PASSWORD}", "+0.123456789012", "0.4111111111111111"),
    ],
)
def test_an_ordinary_name_passes(text):
    assert privacy.redact(text) == text


def test_digests_and_ids_are_no_false_alarms():
    for number in range(500):
        digest = hashlib.sha256(b"%d" % number).hexdigest()
        session = uuid.UUID(digest[:32], version=4)
        for name in (f"sha256:{digest}", digest[:40], f"run:{digest[:12]}:{number}", f"Fix-Bug-{session}"):
            assert not privacy.scan(name), name


def test_most_keys_of_no_known_form_are_found():
    assert sum(bool(privacy.scan(made_up(32, seed=seed))) for seed in range(500)) >= 475


def test_it_knows_the_environment_s_credentials_and_never_reaches_for_the_network():
    script = f"""
import os, sys
os.environ["DEPLOY_TOKEN"] = "opensesame"
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo", "socket.sendto") and os._exit(9))
from autoresearch.evidence import privacy
assert all(map(privacy.scan, {[value for _, value in PRIVATE]!r}))
print(privacy.redact("say opensesame"))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "say [hidden credential from the environment]\n"), (
        done.stderr
    )


def test_a_long_log_is_searched_throughout():
    """Some of the library's patterns would not finish on these spaces."""
    log, key = "token" + " " * 20_000, "AKIA" + made_up(16, string.ascii_uppercase)
    assert privacy.redact(log + key) == log + "[hidden AWS Access Key]"
    assert privacy.credential(log + key, assigned=False) == "AWS Access Key"
    for place in range(490, 520):
        assert privacy.redact("." * place + key) == "." * place + "[hidden AWS Access Key]"


def test_a_pattern_is_skipped_only_where_it_cannot_match():
    """The library's patterns may change with any release."""
    needs = {kind: needed for needed, kinds in privacy._NEEDS.items() for kind in kinds}
    gated = [each for each in privacy._credentials() if each.kind in needs]
    assert {each.kind for each in gated} == set(needs)
    for detector in gated:

        @settings(max_examples=3, derandomize=True, database=None, deadline=None)  # the first is the shortest
        @given(st.from_regex(detector.pattern, fullmatch=True), st.just(needs[detector.kind]))
        def check(text, needed):
            assert needed.search(text)

        check()
