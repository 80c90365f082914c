"""No login is lost, against a provider that ends it when a refresh token is used twice."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from autoresearch.process.detect import detect
from autoresearch.process.job import Outcome
from mock_models import Model
from mock_setups import logins
from tests.harness import Project, alive, until
from tests.proposers.agent_support import FakeAgent, grant, write

EDIT = "[ -d src ] && echo $((9 - AUTORESEARCH_ATTEMPT)) > src/value"


class User:
    """Is logged in to both agents, with a token that has run out."""

    def __init__(self, project, model):
        self.project, self.tokens, self.home = project, model.tokens, project.root / "user"
        self.programs, self.met = project.outside / "bin", project.outside / "met"
        self.met.mkdir()
        for name in ("claude", "codex"):
            script = Path(__file__).with_name("renewing_agent.py")
            write(self.programs, {name: f"#!/bin/sh\nexec {sys.executable} -I -S {script} {name}"})
            (self.programs / name).chmod(0o755)
        self.log_in()
        for name in list(project.env):
            if name.startswith(("ANTHROPIC_", "CLAUDE", "CODEX_")):
                del project.env[name]
        project.env |= {"PATH": f"{self.programs}:{project.env['PATH']}", "MOCK": model.url, "AFTER": EDIT}

    def log_in(self):
        for contents in logins(self.tokens).values():
            write(self.home, contents)

    def plan(self, name, workers=1, project=None, proposer=None, **keys):
        proposer = {"kind": "agent", "agent": name, "timeout": 60} | (proposer or {})
        keys = {"search": {"workers": workers}, "budget": {"attempts": workers}} | keys
        (project or self.project).plan(proposer=proposer, **keys)

    def meeting(self, count):
        """A shell line that waits until so many jobs have reached it."""
        return (
            f"mktemp -p {self.met} >&2; until [ $(ls {self.met} | wc -l) -ge {count} ]; do sleep 0.02; done"
        )

    def login(self, name):
        (path,) = logins(self.tokens)[name]
        return self.home / path

    def is_logged_in(self, name):
        return not self.tokens.reused and self.tokens.refresh in self.login(name).read_text()

    def session(self, name):
        env = self.project.env | {"BEFORE": "", "AFTER": ""}
        return subprocess.Popen([self.programs / name], env=env, stdout=subprocess.DEVNULL)


@pytest.fixture
def user(project):
    if not detect(project.root):
        pytest.skip("no sandbox here")
    with Model(turns=["ok"]) as model:
        yield User(project, model)


@pytest.fixture
def fake(tmp_path):
    return FakeAgent(tmp_path)


def keepers(project):
    family = psutil.Process(project.json("status")["pid"]).children(recursive=True)
    return [each.pid for each in family if "keeper.main()" in " ".join(each.cmdline())]


@pytest.mark.parametrize("name, sandbox", [("claude", "auto"), ("codex", "auto"), ("codex", "off")])
@pytest.mark.slow
def test_workers_renew_once_and_work_side_by_side(user, project, name, sandbox):
    project.env["AFTER"] = f"{user.meeting(3)}; {EDIT}"
    user.plan(name, 3, proposer={"sandbox": sandbox})
    project.call("run", status=0)
    assert user.is_logged_in(name) and user.tokens.renewals == 1
    assert "kept" in project.verdicts() and "proposer_timeout" not in project.verdicts()
    assert os.listdir(user.login(name).parent) == [user.login(name).name]


@pytest.mark.slow
def test_a_token_that_runs_out_under_a_proposer_and_a_verifier(user, project):
    user.tokens.expires = int(time.time()) + 9999
    user.log_in()
    # The first proposal goes through. The second and the first's review then find the token due, together.
    first = '[ "$AUTORESEARCH_ATTEMPT" = 1 ] && pwd | grep -q /proposer'
    project.env["BEFORE"] = f"{first} || {{ {user.meeting(2)}; {project.gate()} 2>&-; }}"
    project.env["AFTER"] = f"pwd | grep -q /proposer && {EDIT}"
    user.plan(
        "claude", 2, verifier={"agent": "claude", "remeasure": False, "writable": [str(project.outside)]}
    )
    run = project.start("run")
    until(lambda: len(os.listdir(user.met)) == 2)
    user.tokens.expires = int(time.time()) + 200
    user.log_in()
    copies = list(project.folder.glob("work/*/scratch/*/.credentials.json"))
    until(lambda: all(user.tokens.access in copy.read_text() for copy in copies))
    project.open()
    assert run.wait() == 0 and len(copies) == 2
    assert user.is_logged_in("claude") and user.tokens.renewals == 1
    # Which of the two gets through its review first is a matter of chance.
    assert project.verdicts() in (["kept", "kept"], ["conflict", "kept"])


@pytest.mark.slow
def test_two_runs_that_share_only_the_login(user, project):
    (project.root / "other").mkdir()
    other = Project(project.root / "other").init()
    project.env["AFTER"] = f"{user.meeting(2)}; {EDIT}"
    other.env = project.env | {"AUTORESEARCH_HOME": str(other.home)}
    user.tokens.meanwhile = lambda: time.sleep(3)  # so that the other has started
    try:
        for each in (project, other):
            user.plan("codex", project=each, proposer={"writable": [str(user.met)]})
        runs = [each.start("run") for each in (project, other)]
        assert [run.wait() for run in runs] == [0, 0]
        assert user.is_logged_in("codex") and project.verdicts() == other.verdicts() == ["kept"]
    finally:
        other.close()


@pytest.mark.slow
def test_the_inner_runs_of_meta(user, project):
    project.env["AFTER"] = user.meeting(2)
    project.call("meta", "init", "--agent", "claude", "--task", "bin-packing")
    folder = project.repo / "researcher"
    battery = f"""
        tasks = [{{ demo = "bin-packing" }}]
        proposer = {{ command = ["true"] }}
        [inner]
        seeds = 2
        parallel = 2
        budget = {{ attempts = 1, time = "5m" }}
        proposer = {{ agent = "claude", writable = ["{user.met}"] }}"""
    (folder / "battery.toml").write_text('goal = "Search better."\nmutable = ["**"]' + battery)
    project.git("commit", "-qam", "Battery", cwd=folder)
    run = project.spawn("meta", "step", cwd=folder)
    until(
        lambda: len(os.listdir(user.met)) >= 2 or user.tokens.reused or run.poll() is not None, patience=120
    )
    run.terminate()
    assert user.is_logged_in("claude") and user.tokens.renewals == 1, run.communicate()
    run.communicate()


@pytest.mark.parametrize("first", ["user", "run"])
@pytest.mark.slow
def test_the_users_own_session_renews_meanwhile(user, project, first):
    asked, answer = threading.Event(), threading.Event()
    user.tokens.meanwhile = lambda: (asked.set(), answer.wait(60))
    user.plan("claude")
    starts = [lambda: user.session("claude"), lambda: project.start("run")]
    processes = [starts.pop(first == "run")()]
    until(asked.is_set)
    processes.append(starts.pop()())
    until(lambda: user.tokens.reused or list(user.login("claude").parent.glob(".autoresearch-*")))
    time.sleep(0.5)  # for the second to do harm, if it can
    answer.set()
    assert [process.wait() for process in processes] == [0, 0]
    assert user.is_logged_in("claude") and project.verdicts() == ["kept"]


@pytest.mark.slow
def test_the_controller_is_killed_as_a_token_is_renewed(user, project):
    project.env["BEFORE"] = project.gate()
    user.plan("claude")
    project.start("run")
    project.at_gate()
    controller, helpers = project.json("status")["pid"], keepers(project)
    # Stopped, it can save nothing, and the job lives to write its new token.
    os.kill(controller, signal.SIGSTOP)
    project.open()
    (copy,) = project.folder.glob("work/*/scratch/*/.credentials.json")
    until(lambda: user.tokens.renewals and user.tokens.refresh in copy.read_text())
    os.kill(controller, signal.SIGKILL)
    until(lambda: not any(map(alive, [controller, *helpers])))
    assert user.is_logged_in("claude") and not copy.exists()
    project.call("resume")
    assert project.verdicts() == ["kept"] and user.tokens.renewals == 1


@pytest.mark.slow
def test_a_renewal_that_ends_after_the_controller(user, project):
    save = f"printf '{grant(2)}' > $CLAUDE_CONFIG_DIR/.credentials.json; exit"
    write(project.outside, {"late": save})
    write(user.programs, {"claude": f"#!/bin/sh\ntrap '. {project.outside}/late' TERM; {project.gate()}"})
    user.plan("claude")
    project.start("run")
    project.at_gate()
    project.kill_controller()
    assert until(lambda: '"r2"' in user.login("claude").read_text(), patience=20)


@pytest.mark.slow
def test_a_dead_login_halts_the_run_and_is_left_as_it_was(user, project):
    before = user.login("claude").read_text()
    user.tokens.renewals = 5
    user.plan("claude", 3)
    run = project.start("run")
    assert run.wait() != 0 and "claude auth login" in project.call("status").stdout
    assert user.login("claude").read_text() == before


EMPTIED = json.dumps({"claudeAiOauth": {"accessToken": "", "refreshToken": "", "expiresAt": 0}})
JUNK = ["", "dead", "[1]", '{"error": "invalid_grant"}', '{"claudeAiOauth": null}', EMPTIED]
JUNK += [
    '{"claudeAiOauth": {"accessToken": "a2", "refreshToken": 7}}',
    '{"claudeAiOauth": {"refreshToken": "x"}}',
]


@pytest.mark.parametrize("login", [grant(1), '{"OPENAI_API_KEY": "made-up"}'])
def test_junk_never_comes_back(fake, login):
    write(fake.user, {".claude/.credentials.json": login})

    def work(job):
        for junk in [*JUNK, '{"OPENAI_API_KEY": "other"}']:
            write(Path(job.env["CLAUDE_CONFIG_DIR"]), {".credentials.json": junk})
            time.sleep(0.15)

    fake.ask("claude", work)
    assert (fake.user / ".claude/.credentials.json").read_text() == login


@pytest.mark.parametrize("since, expected", [(EMPTIED, "r2"), (grant(1), "r2"), ("{}", None), (None, None)])
def test_a_renewal_fixes_what_a_slower_session_wrote_and_undoes_no_logout(fake, since, expected):
    login = fake.user / ".claude/.credentials.json"
    write(fake.user, {".claude/.credentials.json": grant(1)})

    def work(job):
        write(Path(job.env["CLAUDE_CONFIG_DIR"]), {login.name: grant(2)})
        until(lambda: login.read_text() == grant(2))
        login.write_text(since) if since else login.unlink()

    fake.ask("claude", work)
    found = json.loads(login.read_text()) if login.exists() else {}
    assert found.get("claudeAiOauth", {}).get("refreshToken") == expected


def test_each_account_in_a_file_has_a_lease_of_its_own(fake, tmp_path):
    def document(**numbers):
        entries = {
            name: {"type": "oauth", "access": f"a{n}", "refresh": f"r{n}"} for name, n in numbers.items()
        }
        return entries | {"github-copilot": {"type": "oauth", "access": "a", "refresh": "lasting"}}

    def renew(job, name):
        copy = Path(job.env["XDG_DATA_HOME"], "opencode/auth.json")
        found = json.loads(copy.read_text())
        had.append({key for key, entry in found.items() if entry["refresh"]})
        copy.write_text(json.dumps(found | {name: document(x=2)["x"], "planted": {"type": "wellknown"}}))

    def work(job):
        other.ask(
            "opencode", lambda job: renew(job, "openai"), model="openai/m"
        )  # which has no token to renew
        other.ask("opencode", lambda job: renew(job, "xai"), model="xai/m")
        had.append(json.loads(login.read_text())["openai"]["refresh"])
        until(lambda: '"a2"' in Path(job.env["XDG_DATA_HOME"], "opencode/auth.json").read_text())
        renew(job, "openai")

    (tmp_path / "other").mkdir()
    login, other, had = fake.user / ".local/share/opencode/auth.json", FakeAgent(tmp_path / "other"), []
    other.env = fake.env
    write(login.parent, {login.name: json.dumps(document(openai=1, xai=1))})
    fake.ask("opencode", work, model="openai/m")
    assert had == [{"github-copilot"}, {"github-copilot", "xai"}, "r1", {"github-copilot", "openai"}]
    assert json.loads(login.read_text()) == document(openai=2, xai=2)


@pytest.mark.parametrize(
    "name, old, new",
    [
        ("oauth_creds.json", *(json.dumps({"access_token": each, "refresh_token": "r"}) for each in "12")),
        ("gemini-credentials.json", *(f"{each * 32}:{each * 32}:{each * 8}" for each in "12")),
    ],
)
def test_geminis_renewals_come_back(fake, name, old, new):
    write(fake.user / ".gemini", {name: old})
    fake.ask("gemini", lambda job: write(Path(job.env["GEMINI_CLI_HOME"], ".gemini"), {name: new}))
    assert (fake.user / ".gemini" / name).read_text() == new


def test_a_job_that_could_not_renew_is_asked_again(fake, tmp_path):
    def refused(job):
        return Outcome("exited", 1, stdout=b'{"type": "result", "is_error": true, "result": "401"}')

    def work(job):
        outcomes.append(other.ask("claude", refused).outcome)
        return refused(job)

    (tmp_path / "other").mkdir()
    other, outcomes = FakeAgent(tmp_path / "other"), []
    other.env = fake.env
    write(fake.user, {".claude/.credentials.json": grant(1)})
    outcomes.append(fake.ask("claude", work).outcome)
    assert outcomes == ["unavailable", "blocked"]


@pytest.mark.slow
def test_a_login_that_cannot_be_saved_is_not_renewed(user, project):
    project.drop_privileges()
    user.login("claude").chmod(0o400)
    user.plan("claude")
    assert project.start("run").wait() != 0
    assert user.is_logged_in("claude") and not user.tokens.renewals


def test_a_token_that_falls_due_in_a_job_is_locked_until_it_is_renewed(fake):
    def login(number, left):
        entry = json.loads(grant(number))["claudeAiOauth"] | {"expiresAt": (time.time() + left) * 1000}
        return {".credentials.json": json.dumps({"claudeAiOauth": entry})}

    def work(job):
        assert not lock.exists()
        write(lock.parent, login(1, 200))
        until(lock.exists)
        write(Path(job.env["CLAUDE_CONFIG_DIR"]), login(2, 9999))
        until(lambda: not lock.exists())

    lock = fake.user / ".claude/.oauth_refresh.lock"
    write(lock.parent, login(1, 9999))
    fake.ask("claude", work)
    assert '"r2"' in lock.with_name(".credentials.json").read_text()


@pytest.mark.slow
def test_a_keeper_that_is_killed_halts_the_run(user, project):
    project.env["AFTER"] = project.gate()
    user.plan("claude")
    run = project.start("run")
    project.at_gate()
    until(lambda: user.is_logged_in("claude"))
    (keeper,) = keepers(project)
    os.kill(keeper, signal.SIGKILL)
    project.open()
    assert run.wait() != 0 and "lost the process that kept it" in project.call("status").stdout


@pytest.mark.slow
def test_check_run_and_resume_say_which_account_pays(user, project):
    user.plan("claude")
    assert "bills the Claude subscription" in project.call("check", "--time", "0.01").stdout
    assert project.call("run").stderr.startswith("The proposer claude bills the Claude subscription")
    project.env["ANTHROPIC_API_KEY"] = "made-up-key"
    said = project.call("resume", "--attempts", 2).stderr
    assert said.startswith("Warning: The proposer claude bills") and "`unset ANTHROPIC_API_KEY`" in said


def test_a_token_that_was_renewed_in_the_job_is_neither_recorded_nor_kept(user, project):
    project.env["AFTER"] = f'{EDIT}; tee src/login < "$CLAUDE_CONFIG_DIR/.credentials.json" >&2'
    user.plan("claude")
    project.call("run")
    assert user.tokens.renewals == 1 and project.verdicts() == ["secret"]
    logs = project.call("logs", 1).stdout
    assert "[hidden login" in logs and user.tokens.access not in logs and user.tokens.refresh not in logs
