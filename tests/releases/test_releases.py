"""Every later release must open, verify and resume what an earlier one stored."""

from contextlib import closing
from dataclasses import replace

import pytest

import autoresearch
from autoresearch.config.objective import Objective
from autoresearch.home import RunFolder
from autoresearch.record import config
from autoresearch.record.run import Record
from autoresearch.search import objective_file
from autoresearch.util import files
from tests.harness import Project
from tests.releases import fixture

RELEASES = sorted(path.stem for path in fixture.FOLDER.glob("*.json"))
each_release = pytest.mark.parametrize("release", RELEASES)


def opened(release, root):
    project = Project(root)
    fixture.unpack(fixture.archive_of(release), root)
    return closing(project)


def stored(release):
    return files.read_json(fixture.answers_of(release))


def as_far_as(expected, actual):
    """`actual`, less the keys that a later release has added."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return {key: as_far_as(expected[key], actual[key]) for key in expected if key in actual}
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return list(map(as_far_as, expected, actual))
    # The last digits of an interval depend on the machine and on scipy.
    return pytest.approx(actual) if isinstance(actual, float) else actual


def without_claims(answer):
    """Whether a gain is proven, and on which data, follows today's rule. A test below says what that gives."""
    if isinstance(answer, dict):
        claims = (
            ("gain", "result") if isinstance(gain := answer.get("gain"), dict) and "proven" in gain else ()
        )
        claims += ("summary",) if answer.get("step") == "measured" else ()
        return {key: without_claims(each) for key, each in answer.items() if key not in claims}
    return list(map(without_claims, answer)) if isinstance(answer, list) else answer


def test_this_release_has_a_fixture_and_every_kind_of_event_is_in_one(tmp_path):
    version = autoresearch.__version__
    assert ".dev" in version or version in RELEASES, "run `python -m tests.releases.make`"
    for release in RELEASES:
        fixture.unpack(fixture.archive_of(release), tmp_path / release)
    assert fixture.kinds_in(tmp_path) == fixture.KINDS


@pytest.mark.slow
@each_release
def test_it_opens_and_verifies_with_the_answers_that_it_gave_then(release, tmp_path):
    with opened(release, tmp_path) as project:
        for repository, answers in stored(release)["answers"].items():
            for command, expected in answers.items():
                expected = without_claims(expected)
                assert as_far_as(expected, fixture.ask(project, repository, command)) == expected, command


@pytest.mark.slow
def test_the_gains_of_the_first_release_keep_their_figures_and_are_judged_by_todays_rule(tmp_path):
    """Its evaluator has fixed cases, and its first run has opened the sealed split."""
    with opened("0.1.0", tmp_path) as project:
        then = [each for each in stored("0.1.0")["answers"]["repo"]["runs"] if each["gain"]]
        assert len(then) == 3 and all(each["gain"]["proven"] for each in then)
        for run in then:
            gain = project.json("status", "--run", run["run"])["gain"]
            unsealed = run["held_out"]["sealed"]["attempt"] is not None
            assert (gain["split"], gain["scope"]) == (
                ("sealed", "held_out") if unsealed else ("dev", "searched")
            )
            expected = run["gain"] | {"low": None, "high": None, "proven": False}
            assert as_far_as(expected, gain["dev"] or gain) == expected and not gain["proven"]
            project.call("export", "--run", run["run"], "--if-proven", status=1)
        assert not project.json("verify", "../outside/bundle.zip")["shows"]["gain"]["proven"]


@pytest.mark.slow
@each_release
def test_each_of_its_runs_can_be_shown_and_reported(release, tmp_path):
    with opened(release, tmp_path) as project:
        for run in (each["run"] for each in project.json("runs", "--all")):
            page = tmp_path / f"{run}.html"
            project.call("report", "--run", run, "--output", page)
            assert run in page.read_text() and run in project.call("status", "--run", run).stdout
        assert "This is attempt 2" in project.call("brief").stdout


def test_a_default_that_has_changed_is_no_change_to_the_objective(tmp_path):
    with opened("0.1.0", tmp_path) as project:
        with Record(RunFolder(project.home / "runs" / project.json("status")["run"])) as record:
            start = replace(record.state.start, objective_path=str(project.repo / "autoresearch.toml"))
        assert objective_file.as_today(start) == config.stored(Objective, start.objective)


@each_release
def test_its_interrupted_run_goes_on_to_its_known_end(release, tmp_path):
    with opened(release, tmp_path) as project:
        assert project.json("status")["state"] == "interrupted"
        project.call("resume")
        for command, expected in stored(release)["end"].items():
            assert as_far_as(without_claims(expected), project.json(command)) == without_claims(expected)
        assert (
            project.json("status")["gain"]["estimate"] == stored(release)["end"]["status"]["gain"]["estimate"]
        )
        project.call("export", "--apply")
        assert (project.repo / "src/b").read_text() == "3\n"
        assert project.json("verify")["ok"]
        project.call("audit", "--record", "--base", "HEAD~")
        assert project.json("verify", "--journal")["ok"]


@pytest.mark.slow
@each_release
def test_its_outer_run_makes_another_step(release, tmp_path):
    with opened(release, tmp_path) as project:
        project.repo = tmp_path / "researcher"
        run = project.json("status")["run"]
        project.call("meta", "step")
        assert project.json("status")["run"] == run and project.verdicts() == ["kept", "kept"]
        assert project.json("verify")["ok"]
