import dataclasses
import json
import shutil
from pathlib import Path

import pytest

from autoresearch.evaluation.registry import Registration
from tests.harness import SCORE, value


def test_add_list_show_remove(project):
    assert project.json("evaluator", "list") == []
    first = project.judge()
    assert (first["version"], first["added"], Path(first["dir"]).is_relative_to(project.home)) == (
        1,
        True,
        True,
    )
    assert (project.judge()["version"], project.judge()["added"]) == (1, False)
    second = project.judge("echo 1")
    assert [(each["name"], each["version"]) for each in project.json("evaluator", "list")] == [("judge", 2)]
    assert project.json("evaluator", "show", f"judge@{first['digest']}")["version"] == 1
    assert second["digest"] in project.call("evaluator", "show", "judge").stdout
    assert "'judge'" in project.error("evaluator", "show", "jugde")
    assert second["digest"] in project.error("evaluator", "show", "judge@sha256:" + "0" * 64)
    project.call("evaluator", "remove", "judge")
    assert project.json("evaluator", "list") == [] and not Path(first["dir"]).exists()


def test_a_one_line_command(project):
    project.judge()
    options = ["--metric", "v", "--maximize", "--check", "test -e README", "--env", "A=3", "--timeout", "1m"]
    project.call("evaluator", "add", "quick", *options, "--", "sh", "-c", "echo v=$A$(cat src/value)")
    assert project.search(value(11), evaluator="quick")["best"] == {"attempt": 1, "score": 311}
    assert "--minimize" in project.error("evaluator", "add", "x", "--metric", "v", "--", "true")
    assert "`--`" in project.error("evaluator", "add", "x", "--metric", "v", "--minimize")
    assert "'../x'" in project.error("evaluator", "add", "../x", "--metric", "v", "--minimize", "--", "true")


def test_a_quoted_command_may_be_longer_than_a_file_name(project):
    project.call("evaluator", "add", "long", "--metric", "v", "--maximize", "--", "echo " + "1" * 300)
    assert project.json("evaluator", "show", "long")["command"] == ["echo", "1" * 300]


def test_the_registered_copy_is_what_runs_and_a_changed_source_is_pointed_out(project):
    project.plan(value(9))
    project.write({"judge.sh": "echo score: 0"}, project.outside)
    done = project.call("run", "--json")
    assert json.loads(done.stdout)["baseline"]["score"] == 10
    assert f"autoresearch evaluator add {project.outside}/judge.toml" in done.stderr


def test_an_objective_can_name_a_version_by_its_digest(project):
    digest = project.judge()["digest"]
    project.judge("echo score: 0")
    assert project.search(evaluator=f"judge@{digest}")["baseline"]["score"] == 10


def test_a_script_named_by_absolute_path_is_pointed_out(project):
    project.plan(value(1), evaluator="loose")
    project.commit({"bench.sh": SCORE})
    added = project.call(
        "evaluator", "add", "loose", "--metric", "score", "--minimize", "--", "sh", project.repo / "bench.sh"
    )
    assert str(project.repo / "bench.sh") in added.stderr
    assert "the evaluator's commands" in project.call("run").stderr


def test_a_missing_file_is_named_and_registers_nothing(project):
    project.write(
        {"e.toml": 'name="e"\ncommand="x"\nmetric="m"\ndirection="min"\nfiles="gone.py"'}, project.outside
    )
    assert "gone.py" in project.error("evaluator", "add", project.outside / "e.toml")
    assert project.json("evaluator", "list") == []


@pytest.mark.slow
def test_a_digest_is_the_same_on_a_colleagues_machine_and_follows_every_part_of_the_evaluator(project):
    project.write({"dev.csv": "1"}, project.outside)
    ours = project.judge(splits={"dev": "dev.csv"})["digest"]
    theirs = shutil.copytree(project.outside, project.root / "theirs")
    (theirs / "judge.toml").write_text("# theirs\r\n" + (theirs / "judge.toml").read_text())
    project.env |= {
        "AUTORESEARCH_HOME": str(project.root / "other"),
        "HOME": "/home/x",
        "LANG": "de_DE.UTF-8",
    }
    digests = [project.json("evaluator", "add", theirs / "judge.toml")["digest"]]
    assert digests == [ours]
    for name, old, new in (
        ("dev.csv", "1", "2"),
        ("judge.sh", "score", "Score"),
        ("judge.toml", "minimize", "maximize"),
    ):
        (theirs / name).write_text((theirs / name).read_text().replace(old, new))
        digests.append(project.json("evaluator", "add", theirs / "judge.toml")["digest"])
    assert len(set(digests)) == 4


def test_a_stored_registration_opens_even_if_this_release_would_refuse_its_settings():
    spec = {"name": "no spaces allowed", "command": ["x"], "gone": 1, "splits": {"dev": "a.csv", "id": "n"}}
    registration = Registration(spec, {}, "sha256:00", 1, {}, None, 0)
    assert (registration.name, registration.evaluator.timeout) == ("no spaces allowed", 900)
    assert registration.data("dev") == registration.folder / "splits/dev/a.csv"
    assert "evaluator" not in dataclasses.asdict(registration)
