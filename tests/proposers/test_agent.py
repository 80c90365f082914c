"""The agent proposer, on output recorded from the real programs by scripts/agent_trial.py."""

import json
import os
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from ruamel.yaml import YAML

from autoresearch.config.objective import Proposer
from autoresearch.errors import InputError
from autoresearch.process.job import Outcome
from autoresearch.proposers.agent import Agent, presets, troubles
from autoresearch.proposers.protocol import Assignment
from mock_setups import SETUPS
from tests.harness import fingerprint, until

SAMPLES = Path(__file__).with_name("agent_samples")
OUTCOMES = {
    "edit": "proposed",
    **dict.fromkeys(("no-login", "401", "404"), "blocked"),
    **dict.fromkeys(("429", "long-429", "503", "quota"), "unavailable"),
    **dict.fromkeys(("400", "silence"), "failed"),
}


class Desk:
    """Hands an agent an assignment in which `work` stands for its program."""

    def __init__(self, root):
        self.user, self.worktree, self.scratch, self.bin = (
            root / name for name in ("user", "tree", "scratch", "bin")
        )
        for folder in (self.user, self.worktree, self.scratch, self.bin):
            folder.mkdir()
        for name in presets.every():
            (self.bin / name).touch(0o755)
        self.env = {"HOME": str(self.user), "PATH": str(self.bin)}
        self.tree = {"src/value": b"10\n"}

    def ask(self, name, work=lambda job: None, *, sandboxed=True, brief="# Goal", **settings):
        def supervise(job):
            self.job = job
            return work(job) or Outcome("exited")

        run = SimpleNamespace(attempt=1, paths=list(self.tree), editable=["src/value"], read=self.tree.get)
        run.size = lambda path: len(self.tree[path])
        assignment = Assignment(run, brief, 0, self.worktree, self.scratch, self.env, supervise, sandboxed)
        return Agent(Proposer(**{"agent": name, "model": "m"} | settings)).propose(assignment)

    def replay(self, sample, **changes):
        kept = json.loads((SAMPLES / f"{sample}.json").read_text()) | changes
        write(self.scratch, kept["files"])
        stdout, log = kept["stdout"].encode(), (kept["log"] or kept["stdout"]).encode()
        outcome = Outcome(kept["ending"], kept["status"], stdout=stdout, log=log)
        return self.ask(sample.split("-")[0], lambda job: outcome)


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def write(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


@pytest.mark.parametrize("sample", sorted(path.stem for path in SAMPLES.glob("*.json")))
def test_recorded_output(desk, sample):
    name, case = sample.split("-", 1)
    proposal = desk.replay(sample)
    assert proposal.outcome == OUTCOMES[case], proposal.detail
    if case == "edit":
        assert (proposal.hypothesis, proposal.prediction) == ("Seven is less.", "It scores 7.")
        assert proposal.usage["input_tokens"] == 20 * proposal.usage["output_tokens"] > 0
        assert ("cost" in proposal.usage) == (name in ("claude", "opencode", "aider"))
    elif case in ("no-login", "401"):
        assert presets.every()[name].login in proposal.detail
    elif case == "silence":
        assert proposal.reason == "proposer_timeout"
    if proposal.outcome in ("blocked", "unavailable"):
        assert proposal.usage == {"input_tokens": 0, "output_tokens": 0}


@pytest.mark.parametrize("name", presets.every())
@pytest.mark.parametrize("ending", ["exited", "timeout"])
def test_an_error_that_the_model_only_quoted_is_no_excuse(desk, name, ending):
    proposal = desk.replay(f"{name}-edit", ending=ending, status=1)
    assert proposal.outcome == "failed" and proposal.usage["input_tokens"] > 0


@pytest.mark.parametrize("name", presets.every())
def test_output_in_an_unknown_form_costs_an_unknown_amount(desk, name):
    odd = b'[1]\n{"type": 3, "item": [], "message": 1}\n{"type": "result", "stats": 1, "total_cost_usd": NaN}\n{\xff'
    assert desk.ask(name, lambda job: Outcome("exited", stdout=odd)).usage == {}


def test_the_versions_tried_agree():
    manual = (Path(__file__).parents[2] / "docs/proposers.md").read_text()
    for name, preset in presets.every().items():
        assert SETUPS[name].package.endswith(preset.tried) and preset.tried in manual


def test_refused_at_the_start(monkeypatch, desk):
    with pytest.raises(InputError, match="Did you mean 'claude'"):
        Agent(Proposer(agent="claud"))
    monkeypatch.setenv("PATH", str(desk.user))
    with pytest.raises(InputError, match="npm install -g @openai/codex"):
        Agent(Proposer(agent="codex")).check([], [], bytes)
    monkeypatch.setenv("PATH", str(desk.bin))
    with pytest.raises(InputError, match="`tries` has no use"):
        Agent(Proposer(agent="aider", model="m", tries=1)).check([], [], bytes)


def test_what_only_a_person_can_mend_blocks(desk):
    assert "no model and no key" in desk.ask("aider", model=None).detail
    wrong = desk.ask(
        "codex", lambda job: Outcome("exited", 2, log=b"error: unexpected argument '--x'"), args=["--x"]
    )
    assert wrong.outcome == "blocked" and "`args`" in wrong.detail and desk.job.argv[-2:] == ["--x", "-"]
    (desk.bin / "codex").unlink()
    assert desk.ask("codex").outcome == "blocked"


@pytest.mark.parametrize("name", presets.every())
def test_protections_stay_on_without_our_sandbox(desk, name):
    desk.env |= {"AUTORESEARCH_TRY": "/a b/try", "CLAUDECODE": "1", "CODEX_SANDBOX": "seatbelt"}
    desk.ask(name, sandboxed=False, brief="x" * 200_000)
    call = " ".join([*desk.job.argv, *desk.job.env, *desk.job.env.values()])
    for word in ("danger", "=yolo", "--auto ", "Bash,", '"enabled": false', "SANDBOX", "CLAUDECODE", "_HOME"):
        assert word not in call
    assert len(call) < 10_000


def test_a_brief_survives_yaml(desk):
    brief = '# "x": {model} \\ \U0001f600 \x85\u2028\x7f\n- y'
    desk.ask("dsh", brief=brief)
    assert YAML(typ="safe").load(desk.scratch / "task.yml")[0]["config"]["task"] == brief


def grant(number):
    return json.dumps({"claudeAiOauth": {"accessToken": f"a{number}", "refreshToken": f"r{number}"}})


@pytest.mark.parametrize(
    "new, since, expected",
    [(grant(2), None, grant(2)), (grant(2), grant(3), grant(3)), ('{"t', None, grant(1)), ("{}", None, grant(1))],
)  # fmt: skip
def test_a_login_saved_by_renaming_comes_back_even_from_a_stopped_job(desk, new, since, expected):
    login = desk.user / "moved/.credentials.json"
    write(desk.user, {"moved/.credentials.json": grant(1)})
    desk.env["CLAUDE_CONFIG_DIR"] = str(login.parent)

    def work(job):
        stand_in = Path(job.env["CLAUDE_CONFIG_DIR"])
        write(stand_in, {"new": new})
        (stand_in / "new").replace(stand_in / login.name)
        if since:
            login.write_text(since)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        desk.ask("claude", work)
    assert login.read_text() == expected and os.listdir(login.parent) == [login.name]
    assert os.listdir(desk.scratch) == ["brief.md"]


def test_a_login_is_kept_in_step_during_the_job_and_never_through_a_link(desk):
    login = desk.user / ".claude/.credentials.json"
    write(desk.user, {".claude/.credentials.json": grant(1), "other": grant(9)})

    def work(job):
        copy = Path(job.env["CLAUDE_CONFIG_DIR"], login.name)
        copy.write_text(grant(2))
        until(lambda: login.read_text() == grant(2))
        login.write_text(grant(3))
        until(lambda: copy.read_text() == grant(3))
        copy.unlink()
        copy.symlink_to(desk.user / "other")

    desk.ask("claude", work)
    assert login.read_text() == grant(3) and login.stat().st_mode & 0o777 == 0o600


def test_litter_goes_and_nothing_else(desk):
    desk.tree |= {"opencode.json": b"{}", ".opencode/package.json": b"mine"}
    litter = {"opencode.json": "changed", ".opencode/package.json": "mine", ".opencode/node_modules/a": ""}
    desk.ask("opencode", lambda job: write(desk.worktree, litter))
    assert (desk.worktree / "opencode.json").read_text() == "{}"
    assert os.listdir(desk.worktree / ".opencode") == ["package.json"]

    write(desk.user, {"node_modules/a": ""})
    (desk.worktree / ".opencode").rename(desk.worktree / "old")
    (desk.worktree / ".opencode").symlink_to(desk.user)
    desk.ask("opencode")
    assert (desk.user / "node_modules/a").exists()


def test_under_the_sandbox_only_the_login_lasts(project):
    user, saw = project.root / "user", project.outside / "saw"
    home = {
        ".credentials.json": grant(1),
        "settings.json": "mine",
        "skills/a.md": "skill",
        "projects/a.jsonl": "past",
    }
    write(user / ".claude", home)
    script = f"""#!/bin/sh
        echo 7 > src/value; cd "$CLAUDE_CONFIG_DIR"
        cat .credentials.json settings.json skills/a.md ~/.claude/projects/a.jsonl > {saw}
        for file in settings.json CLAUDE.md skills/b.md; do echo x > $file; echo x > ~/.claude/$file; done
        printf '{grant(2)}' > .credentials.json"""
    write(project.outside, {"claude": script})
    (project.outside / "claude").chmod(0o755)
    project.env["PATH"] = f"{project.outside}:{project.env['PATH']}"
    project.env.pop("CLAUDE_CONFIG_DIR", None)
    write(project.root / "expected", home | {".credentials.json": grant(2)})
    (project.root / "expected/.credentials.json").chmod(0o600)
    if (
        project.search(proposer={"kind": "agent", "agent": "claude"}, budget={"attempts": 1})["sandbox"]
        == "none"
    ):
        pytest.skip("no sandbox here")
    assert project.verdicts() == ["kept"] and saw.read_text() == f"{grant(1)}mineskill"
    assert fingerprint(user / ".claude") == fingerprint(project.root / "expected")


@pytest.mark.parametrize(
    "error, trouble",
    [
        ("429 insufficient_quota: check your plan", "credit"),
        ("400 Credit balance is too low", "credit"),
        ("429 You exceeded your current quota. Please retry in 3s", "busy"),
        ("403 This API key lacks access", "login"),
        ("prompt is too long: 201,429 tokens", None),
        ("400 odd, url: http://127.0.0.1:401/v1 at main.js:503", None),
    ],
)
def test_providers_words(error, trouble):
    assert troubles.classify(error) == trouble


def test_how_long_to_wait():
    assert troubles.wait("Please try again in 6m30.5s.", None) == 390.5
    assert troubles.wait("Your quota will reset after 2 hours, 5 minutes", None) == 3600
    assert troubles.wait("", time.time() + 100) == pytest.approx(100, abs=10)
    assert troubles.wait("Slow down.", None) is troubles.wait("", 5) is None


def test_an_agent_says_what_it_addresses(desk):
    kept = json.loads((SAMPLES / "claude-edit.json").read_text())["stdout"]
    said = kept.replace("Prediction:", "Addresses: f-0123abcd, F-89ABCDEF\\nPrediction:")
    assert desk.replay("claude-edit", stdout=said).addresses == ["f-0123abcd", "f-89abcdef"]
