"""What is taken for a credential, and what is not."""

import pytest

from autoresearch.config import credentials


@pytest.mark.parametrize(
    "pair",
    [
        "PGPASSWORD=1234",
        "MYSQL_PWD=abc",
        "GH_PAT=abc",
        "SSHPASS=abc",
        "DBPASS=abc",
        "DB_PW=abc",
        "OPENAIKEY=abc",
        "REDISCLI_AUTH=abc",
        "NGROK_AUTHTOKEN=abc",
        "npm_config__authToken=abc",
        "AWS_ACCESS_KEY_ID=abc",
        "SLACK_WEBHOOK_URL=https://a.invalid/b",
        "SSH_AUTH_SOCK=/a/b",
        "CACHE=redis://:abc@a.invalid",
        "DB=Server=a;Password=abc",
        "JAVA_OPTS=-Xmx1g -Ddb.password=abc",
        "ANYTHING=ghp_" + "a1" * 18,
    ],
)
def test_a_credential(pair):
    assert credentials.in_variable(*pair.split("=", 1))


@pytest.mark.parametrize(
    "pair",
    [
        "PWD=/a",
        "OLDPWD=/a",
        "PATH=/a/token:/b",
        "PYTHONPATH=/a/auth:src",
        "TOKENIZERS_PARALLELISM=false",
        "MAX_TOKENS=100",
        "TOKEN_LIMIT=4096",
        "HF_HUB_DISABLE_IMPLICIT_TOKEN=1",
        "AUTH_MODE=required",
        "PASS_RATE=high",
        "KEYBOARD=us",
        "PROXY_BYPASS=a.invalid",
        "HOTKEY=F1",
        "LS_COLORS=*.key=01;31:*.pat=00",
        "REMOTE=ssh://git@a.invalid/b",
        "HTTPS_PROXY=http://a.invalid:8080/x@y",
    ],
)
def test_no_credential(pair):
    assert not credentials.in_variable(*pair.split("=", 1))


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ('token = "abc"\nindex = "https://a.invalid"', 'token = ""\nindex = "https://a.invalid"'),
        ("<password>abc</password>", "<password></password>"),
        ("url = https://me:a@b@a.invalid/x", "url = https://a.invalid/x"),
        ("extraheader = AUTHORIZATION: basic abc=", "extraheader = AUTHORIZATION: basic "),
        ("//a.invalid/:_authToken=${NPM_TOKEN}\nalways-auth=true", None),
        ('[credential]\nhelper = store\n[user]\nsigningkey = ABC\ncredential-provider = "cargo:token"', None),
        ('export GH_TOKEN="$(gh auth token)"', None),
    ],
)
def test_settings_lose_only_their_secrets(text, cleaned):
    assert credentials.without_any(text) == (cleaned or text)
