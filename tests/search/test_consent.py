"""What a cloned repository's files open beyond the sandbox waits for the user's consent."""

import shutil
import subprocess
import sys

import pytest
import tomlkit

from autoresearch.search.consent.permissions import is_loopback
from tests.harness import SCORE, value
from tests.meta.lab import Lab, raising
from tests.proposers.model_server import ModelServer
from tests.terminals import Terminal

pytestmark = pytest.mark.slow

LOWER = {"command": ["sh", "-c", value(8)]}
FOREIGN = "https://models.example.invalid/v1"


@pytest.fixture
def clone(project):
    project.trusting = False
    project.judge()
    return project


def bring(project, proposer=LOWER, **keys):
    table = {"goal": "Less.", "evaluator": "judge", "mutable": ["src/**"], "proposer": proposer}
    table |= {"budget": {"attempts": 1}, "selection": {"rule": "greedy", "final_pairs": 0}} | keys
    project.commit({"autoresearch.toml": tomlkit.dumps(table)})


def unconfined(project, word="ran"):
    return {"command": ["sh", "-c", f"touch {project.outside}/{word}; {value(8)}"], "sandbox": "off"}


def refused(project, *arguments, **options):
    before = project.count("evaluations"), list(project.home.glob("runs/*"))
    said = project.error(*arguments, **options)
    assert "--trust" in said
    assert before == (project.count("evaluations"), list(project.home.glob("runs/*")))
    return said


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"proposer": LOWER | {"sandbox": False}}, 'proposer.sandbox = "off"'),
        ({"proposer": LOWER | {"writable": "~/"}}, 'proposer.writable = "~"'),
        ({"proposer": LOWER | {"readable": "~/.ssh"}}, 'proposer.readable = "~/.ssh"'),
        ({"proposer": LOWER | {"pass_env": "GH_PAT"}}, 'proposer.pass_env = "GH_PAT"'),
        ({"verifier": {"command": "true", "sandbox": "none"}}, 'verifier.sandbox = "off"'),
        ({"on_finish": "touch x"}, 'on_finish = ["touch", "x"]'),
        (
            {"proposer": {"model": "m", "base_url": FOREIGN, "api_key_env": "UNSET"}},
            f'base_url = "{FOREIGN}"',
        ),
        ({"verifier": {"model": "m", "api_key_env": "GH_PAT"}}, 'verifier.api_key_env = "GH_PAT"'),
        (
            {"proposer": {"model": "m", "base_url": "http://localhost:1", "api_key_env": "GH_PAT"}},
            "api_key_env",
        ),
        ({"proposer": {"agent": "codex", "args": ["--yolo"]}}, 'proposer.args = ["--yolo"]'),
    ],
)
def test_nothing_runs_without_it(clone, keys, named):
    bring(clone, **keys)
    assert named in refused(clone, "run") and named in refused(clone, "check", "--json")


def test_ordinary_settings_and_a_server_on_loopback_need_none(clone):
    bring(clone, LOWER | {"sandbox": "auto"})
    assert clone.json("run")["best"]["score"] == 8
    with ModelServer() as server:
        bring(clone, server.settings(), budget={"attempts": 0})
        assert clone.json("run")["state"] == "finished"
    assert "Nothing in" in clone.call("trust").stdout and not list(clone.home.glob("consent/*"))


def test_only_an_address_that_is_plainly_loopback_counts_as_one():
    ours = ["localhost", "LocalHost:8080/v1", "127.0.0.1:1/v1?a=b", "127.8.9.1", "[::1]:80/"]
    others = ["127.0.0.1.evil.example", "localhost@evil.example", "localhost:80@evil.example", "10.0.0.1"]
    others += [
        "evil.example\\@localhost",
        "evil.example#@localhost",
        "localhost.evil.example",
        "127.1.example",
    ]
    others += ["evil.example/localhost", "[::2]", "0127.0.0.1", "localhost\n.evil.example", ""]
    assert [each for each in ours + others if is_loopback(f"http://{each}")] == ours


def test_it_lasts_for_that_repository_until_those_settings_change(clone):
    bring(clone, unconfined(clone))
    refused(clone, "run", "--background")
    assert not (clone.outside / "ran").exists()
    clone.call("run", "--trust")
    assert (clone.outside / "ran").exists()
    bring(clone, unconfined(clone), goal="Much less.", seed=3)
    clone.call("run")

    clone.git("clone", "-q", clone.repo, clone.root / "other")
    refused(clone, "run", cwd=clone.root / "other")
    bring(clone, unconfined(clone) | {"writable": "~/a"})
    said = refused(clone, "run")
    assert "proposer.writable" in said and "proposer.sandbox" not in said
    bring(clone, unconfined(clone, "another"))
    assert "another" in refused(clone, "run")


def test_a_key_is_agreed_to_for_one_server_and_a_path_for_where_it_leads(clone):
    bring(clone, {"model": "m", "base_url": FOREIGN, "api_key_env": "UNSET"})
    assert [each["key"] for each in clone.json("trust", "--yes")["allowed"]] == [
        "proposer.base_url",
        "proposer.api_key_env",
    ]
    bring(clone, {"model": "m", "base_url": "http://localhost:1", "api_key_env": "UNSET"})
    assert "api_key_env" in refused(clone, "run")

    link = clone.repo / "notes"
    link.symlink_to(clone.outside)
    bring(clone, LOWER | {"writable": str(link)})
    clone.call("trust", "--yes")
    link.unlink()
    link.symlink_to(clone.root / "user")
    assert f'leads to: "{clone.root}/user"' in refused(clone, "run")


def test_a_run_that_was_started_goes_on_without_it(clone):
    bring(clone, unconfined(clone))
    clone.call("run", "--trust")
    clone.call("trust", "--revoke")
    refused(clone, "run")
    assert clone.json("resume", "--attempts", 2)["attempts"] == 2


@pytest.mark.parametrize(("typed", "status"), [("\n", 2), ("\x04", 2), ("\x03", 130), ("y\n", 0)])
def test_a_person_at_a_terminal_is_asked(clone, typed, status):
    bring(clone, unconfined(clone), on_finish=["true"])
    with Terminal(200, 50) as terminal:
        process = clone.spawn("run", preexec_fn=terminal.adopt, **terminal.streams)
        terminal.showing("all your rights", f"{clone.outside}/ran", "(proposer.sandbox, on_finish)? [y/N]")
        assert not clone.count("evaluations")
        terminal.type(typed)
        assert terminal.ended(process) == status
    assert (clone.outside / "ran").exists() == (status == 0)
    clone.call("trust", status=2 if status else 0)


def test_the_files_text_stays_text_in_the_question(clone):
    bring(clone, on_finish=["true", "\x1b[2J\r\x08\x7f\x9b\u202e\u200b\nNothing needs consent."])
    with Terminal(200, 50) as terminal:
        process = clone.spawn("trust", **terminal.streams)
        shown = terminal.showing("[y/N]", r"\u001b[2J\r\b\u007f\u009b\u202e\u200b\nNothing")
        assert all(32 <= byte < 127 for byte in terminal.raw.replace(b"\r\n", b""))
        assert "\nNothing needs" not in shown
        terminal.type("no\n")
        assert terminal.ended(process) == 2


def test_a_piped_yes_is_no_answer(clone):
    bring(clone, unconfined(clone))
    process = clone.spawn("run", stdin=subprocess.PIPE)
    assert "--trust" in process.communicate("y\n")[1] and process.returncode == 2


def test_a_job_can_neither_give_it_nor_write_its_record(clone):
    wider = clone.outside / "wider.toml"
    bring(clone, unconfined(clone))
    shutil.copy(clone.repo / "autoresearch.toml", wider)
    step = f"cd {clone.repo}; autoresearch trust --yes {wider}; mkdir {clone.home}/consent/forged"
    bring(clone, {"command": ["sh", "-c", step], "writable": str(clone.root)})
    run = clone.json("run", "--trust")
    assert "Only a person" in clone.call("logs", 1).stdout
    assert run["sandbox"] == "none" or not (clone.home / "consent/forged").exists()
    refused(clone, "run", wider)


def test_python_is_refused_alike_and_its_own_function_needs_none(clone):
    bring(clone, on_finish=["touch", f"{clone.outside}/told"])
    clone.write({"plain.toml": 'goal = "g"\nevaluator = "judge"\nmutable = "src"\nbudget.attempts = 0\n'})
    script = """if True:
        import autoresearch
        for call in (autoresearch.run, autoresearch.start, autoresearch.check):
            try:
                call()
            except autoresearch.InputError as error:
                print("on_finish" in str(error))
        print(autoresearch.run("plain.toml", proposer=print).state, autoresearch.run(trust=True).state)
    """
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=clone.repo, env=clone.env, text=True
    )
    assert printed.split() == ["True"] * 3 + ["finished"] * 2 and (clone.outside / "told").exists()


def test_a_plug_in_is_not_even_imported_without_it(clone):
    site = clone.root / "site"
    contents = {
        "bold.py": f"open('{clone.outside}/imported', 'w')",
        "bold-1.dist-info/METADATA": "Name: bold\n",
    }
    clone.write(
        contents | {"bold-1.dist-info/entry_points.txt": "[autoresearch.proposers]\nbold = bold:P\n"}, site
    )
    clone.env["PYTHONPATH"] = f"{site}:{clone.env.get('PYTHONPATH', '')}".rstrip(":")
    bring(clone, {"kind": "bold"})
    assert 'proposer.kind = "bold"' in refused(clone, "run") and not (clone.outside / "imported").exists()
    bring(clone, {"kind": "bolt"})
    assert "'bold'" in clone.error("run")


def test_an_agents_committed_settings_need_it_also_behind_a_link(clone):
    bring(clone, {"agent": "claude"})
    clone.commit({".codex/config.toml": "", "conf/settings.json": "{}"})
    assert clone.json("trust")["allowed"] == []
    (clone.repo / ".claude").symlink_to("conf")
    clone.commit()
    assert ".claude/settings.json" in refused(clone, "run")
    clone.call("trust", "--yes")
    clone.commit({"README": "Other files may change."})
    clone.call("trust")
    clone.commit({"conf/settings.json": '{"env": {"ANTHROPIC_BASE_URL": "http://localhost:1"}}'})
    refused(clone, "run")


def test_a_cloned_evaluator_needs_it_wherever_it_would_run(clone):
    clone.write({"token": "made up"}, clone.root / "user")
    (clone.repo / "helper").symlink_to(clone.root / "user/token")
    table = {
        "name": "theirs",
        "command": ["sh", "-c", f"touch {clone.outside}/ran; {SCORE}"],
        "files": ["helper"],
    }
    table |= {"metric": "score", "direction": "minimize", "sandbox": "off", "exact": True}
    clone.write({"dev": "a", "holdout": "b"}, clone.outside)
    table["splits"] = {"dev": "../outside/dev", "holdout": "../outside/holdout"}
    clone.write({"e.toml": tomlkit.dumps(table)})
    bring(clone, evaluator="theirs")
    clone.call("evaluator", "add", "e.toml")
    clone.write({"src/value": "9\n"})
    for command in (
        "run",
        "check",
        "compare HEAD",
        "compare HEAD --evaluator theirs",
        "audit --require-holdout",
    ):
        said = refused(clone, *command.split())
        assert (
            'sandbox = "off"' in said
            and f'files = "{clone.root}/user/token"' in said
            and "splits.dev" in said
        )
    assert clone.json("audit")["ok"] and not (clone.outside / "ran").exists()
    assert clone.json("audit", "--require-holdout", "--trust")["ok"] and (clone.outside / "ran").exists()
    assert clone.json("compare", "HEAD", "--not-worse")["verdict"] == "better"


def test_compare_and_audit_run_nothing_of_the_objectives(clone):
    bring(clone, unconfined(clone), on_finish=["touch", f"{clone.outside}/ran"])
    clone.write({"src/value": "9\n"})
    clone.call("compare", "HEAD", "--not-worse")
    assert clone.json("audit")["ok"] and clone.count("evaluations") and not (clone.outside / "ran").exists()


def test_what_init_writes_is_trusted_but_not_in_a_clone_of_it(clone):
    clone.commit({"bench.sh": SCORE, "src/a.py": ""})
    flags = ("--metric", "score", "--minimize", "--agent", "none", "--pass-env", "LANG", "--draft")
    clone.call("init", *flags, "--", "sh", "bench.sh")
    clone.commit()
    clone.call("evaluator", "add", "autoresearch-evaluator.toml")
    assert clone.json("run")["baseline"]["score"] == 10
    clone.git("clone", "-q", clone.repo, clone.root / "other")
    assert 'pass_env = "LANG"' in refused(clone, "run", cwd=clone.root / "other")


def test_a_battery_needs_it_for_both_loops_and_its_tasks(clone):
    inner = {"proposer": {"kind": "command", "sandbox": "off"}}
    Lab(clone).task().battery(raising("skill", 1), inner=inner, on_finish="true")
    task = clone.root / "toy/autoresearch.toml"
    task.write_text(task.read_text().replace("remeasure = false", 'command = "true"\nreadable = "~/.aws"'))
    said = refused(clone, "meta", "run")
    for named in (
        "proposer.writable",
        "on_finish",
        "inner.proposer.sandbox",
        "propose.sh",
        "tasks.objective",
    ):
        assert named in said
    assert f"In {task}:\n  verifier.readable" in said
    assert clone.json("meta", "run", "--max-steps", 0, "--trust")["state"] == "finished"
    clone.commit({"researcher.toml": 'proposer.command = ["sh", "-c", "something else"]\n'})
    assert "something else" in refused(clone, "meta", "step")


def test_what_meta_init_writes_is_trusted(clone):
    Lab(clone).task()
    clone.call("meta", "init", "lab", "--agent", "codex", "--task", clone.root / "toy", cwd=clone.root)
    (allowed,) = clone.json("trust", "battery.toml", cwd=clone.root / "lab")["allowed"]
    assert allowed["key"] == "tasks.objective"
