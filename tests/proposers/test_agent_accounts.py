"""Which account an agent bills, and which variables and files it needs for that."""

import dataclasses
import json
from fnmatch import fnmatchcase

import pytest

from autoresearch.config.objective import Proposer
from autoresearch.process.access import Access
from autoresearch.process.detect import detect
from autoresearch.process.supervisor import Supervisor
from autoresearch.proposers.agent import Agent, homes, presets
from tests.proposers.agent_support import FakeAgent, write

SECRET = "made-up-secret"
CLAUDE = {".claude/.credentials.json": {"claudeAiOauth": {"accessToken": SECRET, "refreshToken": SECRET}}}
CODEX = {".codex/auth.json": {"OPENAI_API_KEY": None, "tokens": {"access_token": SECRET}}}
OPENCODE = {".local/share/opencode/auth.json": {"openai": {"type": "oauth", "refresh": SECRET}}}
GOOGLE = {".gemini/oauth_creds.json": {"refresh_token": SECRET}}
OWN_PROVIDER = {".codex/config.toml": 'model_provider = "a"\n[model_providers.a]\nenv_key = "ACME_TOKEN"'}
OWN_JSONC = '{// mine\n"model": "a/m", "provider": {"a": {"options": {"apiKey": "{env:ACME_TOKEN}", "baseURL": "http://a"},}}}'
VARIABLES = [
    "ANTHROPIC_API_KEY",
    "OPENAI_API_KEY",
    "CODEX_API_KEY",
    "GEMINI_API_KEY",
    "DEEPSEEK_API_KEY",
    "OPENROUTER_API_KEY",
    "GROQ_API_KEY",
    "AWS_SECRET_ACCESS_KEY",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "ACME_TOKEN",
    "GITHUB_TOKEN",
    "PGPASSWORD",
]


def selected(kind):
    return {".gemini/settings.json": {"security": {"auth": {"selectedType": kind}}}}


def set_up(home, agent, variables, files):
    """`agent` may be followed by a model, and a variable by its value."""
    write(home, {name: each if isinstance(each, str) else json.dumps(each) for name, each in files.items()})
    env = {"HOME": str(home)} | dict([*each.split("="), SECRET][:2] for each in variables.split())
    return Agent(Proposer(**dict(zip(("agent", "model"), agent.split(), strict=False)))), env


@pytest.mark.parametrize(
    "agent, variables, files, says, warns",
    [
        ("claude", "", CLAUDE, "bills the Claude subscription", False),
        ("claude", "ANTHROPIC_API_KEY= CLAUDE_CODE_USE_BEDROCK=0", CLAUDE, "bills the Claude subscription", False),
        ("claude", "ANTHROPIC_API_KEY", {}, "ANTHROPIC_API_KEY in your environment.", False),
        ("claude", "ANTHROPIC_API_KEY", CLAUDE, "run `unset ANTHROPIC_API_KEY`.", True),
        ("claude", "ANTHROPIC_API_KEY CLAUDE_CODE_OAUTH_TOKEN", {}, "not the Claude subscription", True),
        ("claude", "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN", CLAUDE, "TOKEN` and run `unset ANTHROPIC_API", True),
        ("claude", "ANTHROPIC_API_KEY", {".claude.json": {"oauthAccount": {"a": 1}}}, "keychain", True),
        ("claude", "", CLAUDE | {".claude/settings.json": {"env": {"ANTHROPIC_API_KEY": SECRET}}}, "remove", True),
        ("claude", "", CLAUDE | {".claude/settings.json": {"apiKeyHelper": SECRET}}, "apiKeyHelper", False),
        ("claude", "ANTHROPIC_API_KEY CLAUDE_CODE_USE_BEDROCK=1", CLAUDE, "AWS", False),
        ("codex", "OPENAI_API_KEY", CODEX, "bills the ChatGPT subscription", False),
        ("codex", "CODEX_API_KEY", CODEX, "run `unset CODEX_API_KEY`", True),
        ("codex", "CODEX_API_KEY ACME_TOKEN", CODEX | OWN_PROVIDER, "ACME_TOKEN", False),
        ("opencode openai/m", "OPENAI_API_KEY", OPENCODE, "subscription with openai", False),
        ("opencode anthropic/m", "ANTHROPIC_API_KEY", OPENCODE, "ANTHROPIC_API_KEY", False),
        ("opencode amazon-bedrock/m", "", OPENCODE, "AWS", False),
        ("opencode", "", OPENCODE, "whichever", False),
        ("gemini", "GEMINI_API_KEY", GOOGLE | selected("oauth-personal"), "bills the Google account", False),
        ("gemini", "GEMINI_API_KEY", GOOGLE | selected("gemini-api-key"), "GEMINI_API_KEY", False),
        ("gemini", "GEMINI_API_KEY", GOOGLE, "`/auth`", True),
        ("aider sonnet", "OPENAI_API_KEY ANTHROPIC_API_KEY", {}, "ANTHROPIC_API_KEY in your env", False),
        ("aider gpt-4o", "OPENAI_API_KEY", {".env": f"export OPENAI_API_KEY='{SECRET}'"}, "/.env", False),
        ("mini gpt-4o", "OPENAI_API_KEY", {".config/mini-swe-agent/.env": "OPENAI_API_KEY=x"}, "your env", False),
        ("dsh", "", {".dsh/.credentials.yaml": f"refs:\n  DEEPSEEK_API_KEY: {SECRET}"}, "stored", False),
        ("dsh", "DEEPSEEK_API_KEY", {".dsh/.env": "DEEPSEEK_API_KEY=x"}, "unset DEEPSEEK_API_KEY", True),
    ],
)  # fmt: skip
def test_which_account_pays(tmp_path, agent, variables, files, says, warns):
    program, env = set_up(tmp_path, agent, variables, files)
    words, warning = program.account(env)
    assert says in words and SECRET not in words and warning is warns, words


@pytest.mark.parametrize("name", presets.every())
@pytest.mark.parametrize("content", ["", "[1]", "{", '{"env": 1, "model": [], "provider": 2, "security": 3}'])
def test_files_in_an_unknown_form_say_nothing(tmp_path, name, content):
    program, env = set_up(tmp_path, f"{name} acme/m", "", {})
    preset = presets.every()[name]
    for path in preset.billing.files.values():
        write(tmp_path, {homes.locate(path, preset.home, env): content})
    assert "is not known" in program.account(env)[0]


@pytest.mark.parametrize(
    "agent, variables, files, passed, opened",
    [
        ("claude", "", {}, "ANTHROPIC_API_KEY", []),
        ("claude", "CLAUDE_CODE_USE_BEDROCK=1", {}, "ANTHROPIC_API_KEY AWS_SECRET_ACCESS_KEY", [".aws"]),
        (
            "claude", "GOOGLE_APPLICATION_CREDENTIALS=~/key.json",
            {".claude/settings.json": {"env": {"CLAUDE_CODE_USE_VERTEX": "1"}}, "key.json": ""},
            "ANTHROPIC_API_KEY GOOGLE_APPLICATION_CREDENTIALS", [".config/gcloud", "key.json"],
        ),
        ("codex", "", {}, "CODEX_API_KEY", []),
        ("codex", "", OWN_PROVIDER, "CODEX_API_KEY ACME_TOKEN", []),
        ("opencode openrouter/anthropic/m", "", {}, "OPENROUTER_API_KEY", []),
        ("opencode amazon-bedrock/m", "", {}, "AWS_SECRET_ACCESS_KEY", [".aws"]),
        ("opencode", "", {".config/opencode/opencode.jsonc": OWN_JSONC}, "ACME_TOKEN", []),
        ("opencode a/m", "", {".config/opencode/opencode.json": {"provider": {"a": {"env": ["ACME_TOKEN"]}}}}, "ACME_TOKEN", []),
        ("opencode */m", "", {}, "", []),
        ("gemini", "", {".env": "OTHER=1"}, "GEMINI_API_KEY", []),
        ("gemini", "", {".env": "GEMINI_API_KEY=x"}, "GEMINI_API_KEY", [".env"]),
        ("gemini", "", selected("vertex-ai"), "GEMINI_API_KEY GOOGLE_APPLICATION_CREDENTIALS", [".config/gcloud"]),
        ("aider", "", {".aider.conf.yml": "model: groq/m"}, "GROQ_API_KEY", [".aider.conf.yml"]),
        ("aider", "", {}, "ANTHROPIC_API_KEY OPENAI_API_KEY GEMINI_API_KEY DEEPSEEK_API_KEY OPENROUTER_API_KEY", []),
        ("mini", "", {".config/mini-swe-agent/.env": "MSWEA_MODEL_NAME='claude-x'"}, "ANTHROPIC_API_KEY", []),
        ("dsh", "", {}, "DEEPSEEK_API_KEY", []),
    ],
)  # fmt: skip
def test_its_own_credentials_and_no_other(tmp_path, agent, variables, files, passed, opened):
    program, env = set_up(tmp_path, agent, variables, files | {".aws/config": "", ".config/gcloud/a": ""})
    patterns = program.credentials(env)
    assert [name for name in VARIABLES if any(fnmatchcase(name, each) for each in patterns)] == passed.split()
    assert program.readable(env) == [str(tmp_path / path) for path in opened]


def test_a_model_in_args_wins(tmp_path):
    agent = Agent(Proposer(agent="mini", model="gpt-4o", args=["-m", "groq/m"]))
    assert agent.credentials({"HOME": str(tmp_path)}) == ["MSWEA_*", "GROQ_API_KEY"]


STORES = {
    "claude": [".claude/.credentials.json", ".claude/settings.json", ".claude.json"],
    "codex": [".codex/auth.json", ".codex/config.toml", ".codex/.env"],
    "opencode": [".local/share/opencode/auth.json", ".config/opencode/opencode.json"],
    "gemini": [".gemini/oauth_creds.json", ".gemini/settings.json", ".gemini/.env"],
    "aider": [".aider.conf.yml", ".aider/oauth-keys.env", ".env"],
    "mini": [".config/mini-swe-agent/.env"],
    "dsh": [".dsh/.credentials.yaml"],
}


def test_stores_are_found_where_they_were_moved_and_where_they_lead(tmp_path):
    write(
        tmp_path,
        dict.fromkeys(["moved/auth.json", "safe/.credentials.json", "dotfiles/a", ".codex/auth.json"], ""),
    )
    (tmp_path / "moved/config.toml").symlink_to(tmp_path / "dotfiles/a")
    env = {"HOME": str(tmp_path), "CODEX_HOME": "~/moved", "CLAUDE_SECURESTORAGE_CONFIG_DIR": "~/safe"}
    found = [".codex/auth.json", "dotfiles/a", "moved/auth.json", "safe/.credentials.json"]
    assert homes.stores(env) == [str(tmp_path / path) for path in found]


@pytest.mark.parametrize("name", presets.every())
def test_with_the_stores_hidden_an_agent_reads_its_own_and_no_other(tmp_path, name):
    fake, sandbox = FakeAgent(tmp_path), detect(tmp_path)
    if not sandbox:
        pytest.skip("no sandbox here")
    write(fake.user, {path: json.dumps({"holds": path}) + "\n" for each in STORES.values() for path in each})
    opened = Agent(Proposer(agent=name)).readable(fake.env)
    hidden = [path for path in homes.stores(fake.env) if path not in opened]
    # Through the stand-in's symlinks too.
    argv = ["find", "-L", str(fake.scratch), str(fake.user), "-type", "f", "-exec", "cat", "{}", ";"]
    seen = []

    def work(job):
        access = Access(write=[str(fake.scratch)], hidden=hidden)
        job = dataclasses.replace(
            job, argv=argv, env={"PATH": "/usr/bin:/bin"}, sandbox=sandbox, access=access
        )
        with Supervisor(tmp_path / "supervisors") as supervisor:
            seen.append(supervisor.run(job).stdout.decode())

    fake.ask(name, work)
    assert [path for each in STORES.values() for path in each if f'"{path}"' in seen[0]] == STORES[name]
