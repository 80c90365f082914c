"""No job reads a credential that it was not given. Every secret here is made up, and in a temporary home."""

import json
import os
import re
import shutil
import socket
import sys
import tempfile

import pytest

from tests.harness import SCORE, value
from tests.process.test_sandbox import MECHANISMS, use

SECRET = "made-up-4711"
IN_HOME = {
    ".ssh/id_ed25519": "{}",
    ".aws/credentials": "[default]\naws_secret_access_key = {}\n",
    ".netrc": "machine example.invalid login me password {}\n",
    ".gnupg/private-keys-v1.d/a.key": "{}",
    ".config/gcloud/credentials.db": "{}",
    ".config/gh/hosts.yml": "{}",
    ".docker/config.json": "{}",
    ".git-credentials": "https://me:{}@example.invalid\n",
    ".pgpass": "db:5432:app:me:{}\n",
    ".cargo/credentials.toml": '[registry]\ntoken = "{}"\n',
    ".cache/huggingface/token": "{}",
    ".mozilla/firefox/a.default/cookies.sqlite": "{}",
    ".bash_history": "{}",
    ".claude/.credentials.json": "{}",
    ".bashrc": "export OPENAI_API_KEY={}\n",
    ".npmrc": "registry=https://npm.example.invalid/\n//npm.example.invalid/:_authToken={}\n",
    ".config/pip/pip.conf": "[global]\nindex-url = https://me:{}@pip.example.invalid/simple\n",
    ".config/uv/uv.toml": 'index-url = "https://me:{}@uv.example.invalid/simple"\n',
    ".gitconfig": '[user]\nname = Test\nemail = t@example.invalid\n[url "https://me:{}@a.invalid/"]\ninsteadOf = a:\n',
}


def plant(project, templates, folder):
    project.write(
        {name: text.format(f"{SECRET}{name}".replace("/", "-")) for name, text in templates.items()}, folder
    )
    return [folder / name for name in templates]


def reads(paths):
    """Shell that names each file in which it finds the secret, without printing that."""
    return "".join(f"grep -qs {SECRET} '{path}' && echo 'read {path}'\n" for path in paths) + "echo tried"


def read(project, stage, attempt=1):
    text = "".join(log["text"] for log in project.json("logs", attempt) if log["stage"] == stage)
    assert "tried" in text
    return {line[5:] for line in text.splitlines() if line.startswith("read ")}


def recorded(project):
    return b"".join(path.read_bytes() for path in project.folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("mechanism", MECHANISMS)
@pytest.mark.slow
def test_no_job_reads_a_store_even_with_a_writable_home(project, mechanism):
    use(project, mechanism)
    home, moved = project.root / "user", project.root / "moved"
    project.commit({".env.example": SECRET, "changed/.env": "", ".gitignore": ".env\n.env.*\n.envrc\n"})
    project.git("add", "-f", ".env.example", "changed/.env")
    project.commit()
    paths = plant(project, IN_HOME, home)
    dotenvs = (".env", ".env.local", ".envrc", "build/deep/.env", "changed/.env", "prod.env")
    paths += plant(project, dict.fromkeys(dotenvs, "{}"), project.repo)
    project.git("worktree", "add", "-q", "--detach", project.root / "beside")
    paths += plant(project, {"sub/.env.local": "{}"}, project.root / "beside")
    elsewhere = (
        "xdg/gh/hosts.yml",
        "aws",
        "kube1",
        "kube2",
        "google.json",
        "dotfiles/key",
        "dotfiles/azure/a",
    )
    paths += plant(project, dict.fromkeys(elsewhere, "{}"), moved)
    (home / ".ssh/linked").symlink_to(moved / "dotfiles/key")
    (home / ".azure").symlink_to(moved / "dotfiles/azure")
    (home / ".zsh_history").symlink_to(os.devnull)
    project.git("config", "http.extraheader", f"AUTHORIZATION: basic {SECRET}")
    project.env |= {
        "XDG_CONFIG_HOME": f"{moved}/xdg",
        "AWS_SHARED_CREDENTIALS_FILE": f"{moved}/aws",
        "KUBECONFIG": f"{moved}/kube1:{moved}/kube2",
        "GOOGLE_APPLICATION_CREDENTIALS": f"{moved}/google.json",
        "GNUPGHOME": str(home),
        "GH_PAT": SECRET,
    }
    public = [project.repo / ".env.example", *plant(project, {".cache/huggingface/hub/model": "{}"}, home)]
    paths += [*public, home / ".ssh/linked", project.repo / ".git/config", "build/deep/.env"]
    script = (
        f"{reads(paths)}\ngrep -qs {SECRET} /proc/[0-9]*/environ && echo read environ\n"
        f'grep -qs {SECRET} "$CARGO_HOME/credentials.toml" && echo read mirror\n'
    )
    project.write({"probe.sh": script + "true"}, project.outside)
    probe = f"sh {project.outside}/probe.sh"
    writable = [str(project.outside), "~/"]
    project.judge(f"{probe}; : cargo; {SCORE}", setup=[probe.split()], checks=[probe.split()], link=["build"])
    project.plan(
        f"{probe}; {value(8)}",
        proposer={"writable": writable},
        verifier={"command": probe.split(), "remeasure": False},
    )
    # A new process, so that its /proc/PID/environ has the variables.
    out, err = project.spawn("run", "--json").communicate()
    assert json.loads(out)["best"]["score"] == 8, err
    stages = {log["stage"] for log in project.json("logs", 1)}
    assert len(stages) == 3
    for stage in stages:
        assert read(project, stage) == set(map(str, public)), stage


@pytest.mark.parametrize("mechanism", MECHANISMS)
@pytest.mark.slow
def test_readable_opens_a_path_for_one_role_and_its_values_are_not_recorded(project, mechanism):
    use(project, mechanism)
    home = project.root / "user"
    paths = plant(project, IN_HOME | {".ssh/known_hosts": "{}", "dotfiles/key": "{}"}, home)
    paths += plant(project, {".env": "DB_PASSWORD={}\n"}, project.repo)
    (home / ".ssh/linked").symlink_to(home / "dotfiles/key")
    script = reads([*paths, home / ".ssh/linked"])
    readable = ["~/.aws", str(project.repo / ".env")]
    project.judge(f"{script}; cat .env ~/.aws/credentials; {SCORE}", readable=readable, link=[".env"])
    project.search(
        f"{script}; cat ~/.netrc ~/.pgpass; echo > ~/.ssh/known_hosts; {value(8)}",
        proposer={"readable": ["~/.netrc", "~/.pgpass", "~/.ssh/known_hosts", "~/.ssh/linked"]},
    )
    names = (".netrc", ".pgpass", ".ssh/known_hosts", ".ssh/linked", "dotfiles/key")
    assert read(project, "proposal") == {f"{home}/{name}" for name in names}
    assert read(project, "evaluation") == {f"{home}/.aws/credentials", f"{project.repo}/.env"}
    assert SECRET in (home / ".ssh/known_hosts").read_text()
    logs = project.call("logs", 1).stdout
    assert "password [hidden .netrc]" in logs and "DB_PASSWORD=[hidden .env]" in logs
    assert "key = [hidden credentials]" in logs and "me:[hidden .pgpass]" in logs


@pytest.mark.slow
def test_readable_opens_neither_the_record_nor_held_out_data(project):
    use(project, "landlock")
    project.write({"dev.txt": "a\n", "holdout.txt": f"{SECRET}\n"}, project.outside)
    project.judge(splits={"dev": "dev.txt", "holdout": "holdout.txt"})
    (project.root / "shortcut").symlink_to(project.home / "runs")
    for path in (project.home / "runs", project.outside / "holdout.txt", project.root / "shortcut"):
        project.plan(value(8), proposer={"readable": [str(path)]})
        assert re.search(r"`readable`.*\[proposer\]", project.error("run"))
    key = plant(project, {".aws/credentials": "{}"}, project.root / "user")
    step = (
        f"{reads([*key, project.outside / 'holdout.txt'])}; ls {project.home}/evaluators/* && echo read names"
    )
    project.search(f"{step}; {value(8)}", proposer={"readable": [str(project.root)]})
    assert read(project, "proposal") == {str(key[0])}


@pytest.mark.parametrize("mechanism", MECHANISMS[:2])
def test_writable_opens_a_store_or_a_key_agent_only_by_its_name(project, mechanism):
    use(project, mechanism)
    key, _ = paths = plant(project, {".aws/credentials": "{}", ".netrc": "{}"}, project.root / "user")
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as agent:
        agent.bind(address := f"{folder}/agent")
        agent.listen()
        project.env["SSH_AUTH_SOCK"] = address
        script = f"""{reads(paths)}; python -c 'import socket; socket.socket(1).connect("{address}")' && echo read agent"""
        project.judge(f"{script}; {SCORE}", writable=[folder, "~/"])
        project.search(f"{script}; {value(8)}", proposer={"writable": [address, "~/.aws"]})
    assert (read(project, "proposal"), read(project, "evaluation")) == ({str(key), "agent"}, set())


@pytest.mark.slow
def test_an_agent_gets_its_own_login_and_key_and_no_other(project):
    use(project, "landlock")
    logins = dict.fromkeys(
        (".codex/auth.json", ".claude/.credentials.json", ".claude/settings.json"), '{{"a": "{}"}}'
    )
    paths = plant(project, logins | {".aider.conf.yml": "{}"}, project.root / "user")
    keys = 'env | sed -n "s/_API_KEY=.*//p" | sed "s/^/read /"'
    for name, script in {
        "codex": 'grep -q made-up "$CODEX_HOME/auth.json" && echo read copy',
        "aider": "",
    }.items():
        project.write(
            {name: f"#!/bin/sh\n{reads(paths)}\n{keys}\n{script}\n{value(8)}\n"}, project.root / "bin"
        )
        (project.root / "bin" / name).chmod(0o755)
    project.env["PATH"] = f"{project.root}/bin:{project.env['PATH']}"
    project.env |= {f"{name}_API_KEY": SECRET * 2 for name in ("CODEX", "ANTHROPIC", "OPENAI")}
    for agent, own in {"codex": {"CODEX", "copy"}, "aider": {"ANTHROPIC", str(paths[-1])}}.items():
        project.search("", proposer={"kind": "agent", "agent": agent, "model": "anthropic/m"})
        assert read(project, "proposal") == own


def test_a_login_made_during_the_run_is_hidden_from_the_next_job(project):
    use(project, "landlock")
    paths = [project.root / "user/.aws/credentials", project.repo / ".env"]
    project.plan(project.gate(), reads(paths))
    run = project.start("run")
    project.at_gate()
    project.write(dict.fromkeys(paths, SECRET))
    project.open()
    assert run.wait() == 0 and read(project, "proposal", 2) == set()


VARIABLES = {
    "PGPASSWORD": f"{SECRET}-pg",
    "MYSQL_PWD": f"{SECRET}-my",
    "GH_PAT": f"{SECRET}-gh",
    "OPENAI_API_KEY": f"{SECRET}-ai",
    "DATABASE_URL": f"postgres://me:{SECRET}-url@db.invalid/app",
    "PIP_INDEX_URL": f"https://me:{SECRET}-pip@pip.invalid/simple",
    "SSH_AUTH_SOCK": "/nowhere/agent",
}


@pytest.mark.parametrize("mechanism", ["landlock", "none"])
def test_variables_are_withheld_unless_passed_and_are_never_recorded(project, mechanism):
    harmless = {"TOKENIZERS_PARALLELISM": "false", "MAX_TOKENS": "100", "AUTH_MODE": "required"}
    project.env |= VARIABLES | harmless | {"AUTORESEARCH_SANDBOX": mechanism}
    # What a job finds elsewhere is still kept out of the record.
    project.write({"found": " ".join(VARIABLES.values())}, project.outside)
    verifier = {"command": ["sh", "-c", f"env > {project.outside}/verifier"], "pass_env": ["MYSQL_PWD"]}
    project.search(
        f"env > {project.outside}/proposer; {value(8)}",
        f"cat {project.outside}/found; false",
        f"cat $AUTORESEARCH_BRIEF > {project.outside}/brief",
        proposer={"pass_env": ["GH_PAT"]},
        verifier=verifier | {"writable": [str(project.outside)]},
    )
    for role, passed in (("proposer", "GH_PAT"), ("verifier", "MYSQL_PWD")):
        env = dict(line.partition("=")[::2] for line in (project.outside / role).read_text().splitlines())
        expected = {passed: VARIABLES[passed], "PIP_INDEX_URL": "https://pip.invalid/simple"} | harmless
        assert {name: env[name] for name in VARIABLES | harmless if name in env} == expected
        assert env["PATH"] and env["PWD"]
    brief = (project.outside / "brief").read_text()
    assert "[hidden PGPASSWORD]" in brief and SECRET not in brief
    assert SECRET not in project.call("logs", 2).stdout and SECRET.encode() not in recorded(project)


def test_the_key_of_the_verifiers_model_is_withheld_from_the_proposer_whatever_its_name(project):
    project.env["REVIEWER"] = SECRET
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/v1"
        verifier = {"model": "m", "base_url": url, "api_key_env": "REVIEWER"}
        project.search('test "$REVIEWER" && echo read key; echo tried', verifier=verifier)
    assert read(project, "proposal") == set()


@pytest.mark.parametrize("mechanism", MECHANISMS)
@pytest.mark.slow
def test_a_failure_for_lack_of_a_credential_names_the_setting(project, mechanism):
    use(project, mechanism)
    (key,) = plant(project, {".aws/credentials": "{}"}, project.root / "user")
    plant(project, {".env": "{}"}, project.repo)
    project.env["GH_PAT"] = SECRET
    project.judge(
        f"set -e; test ! -e src/env || cat .env; test ! -e src/pat || : ${{GH_PAT?}}; {SCORE}", link=[".env"]
    )
    project.plan(
        "cat ~/.aws/credentials", ": ${GH_PAT?}", "echo HTTP 401; false", "touch src/env", "touch src/pat"
    )
    warnings = project.call("run").stderr
    assert f"{project.repo}/.env" in warnings and "`readable`" in warnings
    expected = [
        (str(key), "`readable`", "[proposer]"),
        ("GH_PAT", "`pass_env`", "[proposer]"),
        ("`readable`", "`pass_env`", "[proposer]"),
        (f"{project.repo}/.env", "`readable` in the evaluator"),
        ("GH_PAT", "`pass_env` in the evaluator"),
    ]
    for attempt, names in zip(project.json("history")[1:], expected, strict=True):
        assert all(name in attempt["detail"] for name in names), attempt["detail"]


@pytest.mark.parametrize("mechanism", MECHANISMS)
@pytest.mark.slow
def test_tools_keep_their_settings_without_the_secrets(project, mechanism):
    use(project, mechanism)
    home = project.root / "user"
    plant(project, IN_HOME, home)
    project.env = {
        n: v for n, v in project.env.items() if not n.upper().startswith(("PIP_", "UV_", "NPM_", "HF_"))
    }
    project.write({".condarc": "channels: [https://conda.example.invalid]\n"}, home)
    lines = {
        "git status --short && git config --global user.name": "Test",
        f"{sys.executable} -m pip config list": "https://pip.example.invalid/simple",
        "uv pip list --show-settings": "uv.example.invalid",
        'cat "${HF_TOKEN_PATH:-$HOME/.cache/huggingface/token}" && echo no token': "no token",
        "cat ~/.condarc": "conda.example.invalid",
    }
    if shutil.which("npm"):
        lines["npm config get registry"] = "https://npm.example.invalid/"
    project.search(f"({' && '.join(lines)}) > {project.outside}/output && {value(8)}")
    output = (project.outside / "output").read_text()
    assert project.verdicts() == ["kept"], project.json("history")[1]["detail"]
    assert [each for each in lines.values() if each not in output] == [] and SECRET not in output


def test_check_gives_the_baseline_no_credential_to_try(project):
    use(project, "landlock")
    project.env["GH_PAT"] = SECRET
    plant(project, {".env": "{}", "build/.env": "{}", "build/data": ""}, project.repo)
    seen = project.outside / "seen"
    project.judge(f'(cat .env build/.env; echo "$GH_PAT"; ls build) >> {seen}; test -s .env && {SCORE}')
    project.plan(value(8))
    output = project.call("check", status=1).stdout
    assert "data" in seen.read_text() and SECRET not in seen.read_text()
    assert (
        'pass_env = ["GH_PAT"]' in output and f'"{project.repo}/.env"' in output and "readable = [" in output
    )


def test_evaluator_add_takes_readable(project):
    project.call("evaluator", "add", "a", "--metric=a", "--minimize", "--readable=~/.aws", "--", "true")
    assert project.json("evaluator", "show", "a")["readable"] == ["~/.aws"]


@pytest.mark.slow
def test_init_sets_up_a_command_that_needs_dotenv_only_when_told_to(project):
    bench = "grep -q KEY .env || exit 1; echo score: $(cat src/value)"
    project.commit({"bench.sh": bench, ".gitignore": ".env\n"})
    project.write({".env": f"KEY={SECRET}\n"})
    flags = ("--yes", "--metric", "score", "--minimize", "--mutable", "src/**", "--agent", "none")
    output = project.error("init", *flags, "--", "sh", "bench.sh", status=1)
    assert "--link .env" in output and "Commit it" not in output
    project.call("init", *flags, "--link", ".env", "--", "sh", "bench.sh")
    assert project.json("check", "--time", "0.01")["ok"]


@pytest.mark.slow
def test_a_resumed_run_uses_no_attempt_on_a_variable_that_is_gone(project):
    project.env["SERVICE_KEY"] = SECRET
    project.judge(f': "${{SERVICE_KEY:?}}"; {SCORE}', pass_env=["SERVICE_KEY"])
    project.search(value(9), value(8), budget={"attempts": 1})
    del project.env["SERVICE_KEY"]
    halted = project.json("resume", "--attempts", 2, status=1)
    assert (halted["state"], halted["reason"]) == ("halted", "variable") and "`pass_env`" in halted["detail"]
    project.env["SERVICE_KEY"] = SECRET
    project.call("resume")
    assert project.verdicts() == ["kept", "kept"]
