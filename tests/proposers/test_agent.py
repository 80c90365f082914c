"""The agent proposer, on output recorded from the real programs by scripts/agent_trial.py."""

import json
import os
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from autoresearch.config.objective import Proposer
from autoresearch.errors import InputError
from autoresearch.process.job import Outcome
from autoresearch.proposers.agent import Agent, presets
from mock_setups import SETUPS
from tests.harness import fingerprint, until
from tests.proposers.agent_support import SAMPLES, FakeAgent, grant, write

OUTCOMES = {
    "edit": "proposed",
    **dict.fromkeys(("no-login", "401", "404", "credits", "cap", "plan"), "blocked"),
    **dict.fromkeys(("429", "long-429", "503", "quota", "in-flight", "cut", "offline"), "unavailable"),
    **dict.fromkeys(("400", "silence"), "failed"),
}


@pytest.fixture
def fake(tmp_path):
    return FakeAgent(tmp_path)


@pytest.mark.parametrize("sample", sorted(path.stem for path in SAMPLES.glob("*.json")))
def test_recorded_output(fake, sample):
    name, case = sample.split("-", 1)
    proposal = fake.replay(sample)
    assert proposal.outcome == OUTCOMES[case], proposal.detail
    assert proposal.doubts_provider == (case == "400")
    if case == "edit":
        assert (proposal.hypothesis, proposal.prediction) == ("Seven is less.", "It scores 7.")
        assert proposal.usage["input_tokens"] == 20 * proposal.usage["output_tokens"] > 0
        assert ("cost" in proposal.usage) == (name in ("claude", "opencode", "aider"))
        cached = 0 if name == "aider" else 0.4 * proposal.usage["input_tokens"]
        assert proposal.usage.get("cached_input_tokens", 0) == cached
    elif case in ("no-login", "401"):
        assert presets.every()[name].login in proposal.detail
    elif case == "silence":
        assert proposal.reason == "proposer_timeout"
    if sample == "codex-cut":  # its model had begun to answer, and it does not say at what cost
        assert proposal.usage == {}
    elif proposal.outcome in ("blocked", "unavailable"):
        assert proposal.usage == {"input_tokens": 0, "output_tokens": 0}


@pytest.mark.parametrize("name", presets.every())
@pytest.mark.parametrize("ending", ["exited", "timeout"])
def test_an_error_that_the_model_only_quoted_still_fails_the_attempt(fake, name, ending):
    proposal = fake.replay(f"{name}-edit", ending=ending, status=1)
    assert proposal.outcome == "failed" and proposal.usage["input_tokens"] > 0


@pytest.mark.parametrize("name", presets.every())
def test_output_in_an_unknown_form_costs_an_unknown_amount(fake, name):
    odd = b'[1]\n{"type": 3, "item": [], "message": 1}\n{"type": "result", "stats": 1, "total_cost_usd": NaN}\n{\xff'
    assert fake.ask(name, lambda job: Outcome("exited", stdout=odd)).usage == {}


def test_the_versions_tried_agree():
    manual = (Path(__file__).parents[2] / "docs/proposers.md").read_text()
    for name, preset in presets.every().items():
        assert SETUPS[name].package.endswith(preset.tried) and preset.tried in manual


def test_refused_at_the_start(monkeypatch, fake):
    with pytest.raises(InputError, match="'claude'"):
        Agent(Proposer(agent="claud"))
    monkeypatch.setenv("PATH", str(fake.user))
    with pytest.raises(InputError, match="npm install -g @openai/codex"):
        Agent(Proposer(agent="codex")).check([], [], bytes)
    monkeypatch.setenv("PATH", str(fake.bin))
    with pytest.raises(InputError, match="`tries`"):
        Agent(Proposer(agent="aider", model="m", tries=1)).check([], [], bytes)


def test_what_only_a_person_can_fix_blocks(fake):
    unset = fake.ask("aider", model=None)
    assert unset.outcome == "blocked" and presets.every()["aider"].login in unset.detail
    (fake.bin / "codex").unlink()
    assert fake.ask("codex").outcome == "blocked"


def test_an_agent_that_never_began_points_to_its_args(fake):
    wrong = fake.ask(
        "codex", lambda job: Outcome("exited", 2, log=b"error: unexpected argument '--x'"), args=["--x"]
    )
    assert wrong.doubts_provider and "`args`" in wrong.detail and fake.job.argv[-2:] == ["--x", "-"]


def test_the_brief_that_an_agent_echoes_is_not_its_error(fake):
    echo = b'{"type":"message","role":"user","content":"Handle 402 and out of credits faster."}\n'
    assert fake.ask("gemini", lambda job: Outcome("exited", 1, stdout=echo, log=echo)).outcome == "failed"


ANSWER = {"type": "assistant", "message": {"id": "1", "model": "m"}}
ODD = {"type": "result", "is_error": True, "result": "Something odd."}


def claude(fake, *events, ending="exited", status=0, wall=1):
    stdout = "\n".join(map(json.dumps, events)).encode()
    return fake.ask("claude", lambda job: Outcome(ending, status, wall, stdout=stdout))


@pytest.mark.parametrize(
    ("events", "how", "doubts"),
    [
        ([ANSWER, ODD], {}, True),
        ([ANSWER, ODD], {"wall": 600}, False),
        ([ODD], {"wall": 600}, True),
        ([ANSWER], {"status": -9}, True),
        ([ANSWER], {"ending": "timeout"}, False),
        ([], {}, True),
        ([ODD | {"is_error": False}], {}, True),
        ([ANSWER, {"type": "result", "result": ""}], {}, True),
        ([ANSWER, {"type": "result", "result": "I have no idea left."}], {}, False),
    ],
)
def test_when_the_provider_is_doubted(fake, events, how, doubts):
    assert claude(fake, *events, **how).doubts_provider == doubts


@pytest.mark.parametrize("is_error", [True, False])
@pytest.mark.parametrize(
    "words",
    [
        "API Error: Connection closed mid-response. The response above may be incomplete.",
        "API Error: Stream idle timeout - partial response received",
        "API Error: The response stalled before a response was produced. Try again.",
    ],
)
def test_a_stream_that_breaks_off_is_retried_and_charged(fake, words, is_error):
    message = {"model": "<synthetic>", "content": [{"type": "text", "text": words}]}
    error = {"type": "assistant", "message": message, "error": "server_error"}
    result = {"type": "result", "is_error": is_error, "result": words, "total_cost_usd": 2}
    proposal = claude(fake, ANSWER, error, result, wall=600)
    assert (proposal.outcome, proposal.usage) == ("unavailable", {"cost": 2}) and words in proposal.detail


@pytest.mark.parametrize(
    ("name", "old", "new", "adds"),
    [
        ("claude", '"cacheCreationInputTokens":0', '"cacheCreationInputTokens":70', True),
        ("codex", '"cache_write_input_tokens":0', '"cache_write_input_tokens":70', False),
        ("opencode", '"write":0', '"write":35', True),
    ],
)
def test_tokens_written_to_a_cache_are_a_part_of_the_input(fake, name, old, new, adds):
    before = fake.replay(f"{name}-edit").usage["input_tokens"]
    printed = json.loads((SAMPLES / f"{name}-edit.json").read_text())["stdout"].replace(old, new)
    usage = fake.replay(f"{name}-edit", stdout=printed).usage
    assert (usage["cache_write_tokens"], usage["input_tokens"]) == (70, before + 70 * adds)


@pytest.mark.parametrize("name", presets.every())
def test_protections_stay_on_without_our_sandbox(fake, name):
    fake.env |= {"AUTORESEARCH_TRY": "/a b/try", "CLAUDECODE": "1", "CODEX_SANDBOX": "seatbelt"}
    fake.ask(name, sandboxed=False, brief="x" * 200_000)
    call = " ".join([*fake.job.argv, *fake.job.env, *fake.job.env.values()])
    for word in ("danger", "=yolo", "--auto ", "Bash,", '"enabled": false', "SANDBOX", "CLAUDECODE", "_HOME"):
        assert word not in call
    assert len(call) < 10_000


def test_a_brief_survives_yaml(fake):
    brief = '# "x": {model} \\ \U0001f600 \x85\u2028\x7f\n- y'
    fake.ask("dsh", brief=brief)
    assert YAML(typ="safe").load(fake.scratch / "task.yml")[0]["config"]["task"] == brief


@pytest.mark.parametrize(
    "new, since, expected",
    [(grant(2), None, grant(2)), (grant(2), grant(3), grant(3)), ('{"t', None, grant(1)), ("{}", None, grant(1))],
)  # fmt: skip
def test_a_login_saved_by_renaming_comes_back_even_from_a_stopped_job(fake, new, since, expected):
    login = fake.user / "moved/.credentials.json"
    write(fake.user, {"moved/.credentials.json": grant(1)})
    fake.env["CLAUDE_CONFIG_DIR"] = str(login.parent)

    def work(job):
        temporary = Path(job.env["CLAUDE_CONFIG_DIR"])
        write(temporary, {"new": new})
        (temporary / "new").replace(temporary / login.name)
        if since:
            login.write_text(since)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fake.ask("claude", work)
    assert login.read_text() == expected and os.listdir(login.parent) == [login.name]
    assert os.listdir(fake.scratch) == ["brief.md"]


def test_a_login_is_kept_in_step_during_the_job_and_never_through_a_link(fake):
    login = fake.user / ".claude/.credentials.json"
    write(fake.user, {".claude/.credentials.json": grant(1), "other": grant(9)})

    def work(job):
        copy = Path(job.env["CLAUDE_CONFIG_DIR"], login.name)
        copy.write_text(grant(2))
        until(lambda: login.read_text() == grant(2))
        login.write_text(grant(3))
        until(lambda: copy.read_text() == grant(3))
        copy.unlink()
        copy.symlink_to(fake.user / "other")

    fake.ask("claude", work)
    assert login.read_text() == grant(3) and login.stat().st_mode & 0o777 == 0o600


def test_only_the_agents_leftovers_are_removed(fake):
    fake.tree |= {"opencode.json": b"{}", ".opencode/package.json": b"mine"}
    leftovers = {"opencode.json": "changed", ".opencode/package.json": "mine", ".opencode/node_modules/a": ""}
    fake.ask("opencode", lambda job: write(fake.worktree, leftovers))
    assert (fake.worktree / "opencode.json").read_text() == "{}"
    assert os.listdir(fake.worktree / ".opencode") == ["package.json"]

    write(fake.user, {"node_modules/a": ""})
    (fake.worktree / ".opencode").rename(fake.worktree / "old")
    (fake.worktree / ".opencode").symlink_to(fake.user)
    fake.ask("opencode")
    assert (fake.user / "node_modules/a").exists()


@pytest.mark.slow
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


def test_an_agent_says_what_it_addresses_and_leaves_a_note(fake):
    kept = json.loads((SAMPLES / "claude-edit.json").read_text())["stdout"]
    printed = kept.replace("Prediction:", "Addresses: f-0123abcd, F-89ABCDEF\\nNote: Go low.\\nPrediction:")
    proposal = fake.replay("claude-edit", stdout=printed)
    assert (proposal.addresses, proposal.notes) == (["f-0123abcd", "f-89abcdef"], "Go low.")
