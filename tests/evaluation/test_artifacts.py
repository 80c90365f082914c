import json

import pytest

from tests.harness import SCORE, value

TRAIN = f'mkdir -p build/model; test -e src/lazy || echo "$(cat src/value) $AUTORESEARCH_SEED" > build/model/w; {SCORE}'


def test_artifacts_are_kept_for_keeps_and_come_back_with_their_seed_and_score(project):
    project.judge(TRAIN, artifacts=["build/model/**"])
    project.search(value(8), value(9), value(5))
    assert len(list(project.folder.glob("artifacts/*"))) == 3
    project.call("gc", "--prune")
    target = project.outside / "best"
    exported = project.json("export", "--artifacts", target)
    assert (target / "build/model/w").read_text() == f"5 {exported['seed']}\n" and exported["score"] == 5
    about = json.loads((target / "autoresearch-artifacts.json").read_text())
    assert (about["attempt"], about["seed"], about["score"]) == (3, exported["seed"], 5)
    assert project.git("branch", "--list", "autoresearch/*") == ""
    assert str(target) in project.error("export", "--apply", "--artifacts", target, status=1)
    assert (project.repo / "src/value").read_text() == "10\n"
    both = project.json("export", "--attempt", 1, "--branch", "one", "--artifacts", project.outside / "one")
    assert (both["branch"], both["score"]) == ("one", 8) and project.json("verify")["ok"]


@pytest.mark.slow
def test_a_parents_artifact_is_not_inherited_through_the_cache(project):
    project.judge(TRAIN, artifacts=["build/model"], cache=["build"])
    project.search(f"{value(1)}; touch src/lazy")
    assert project.verdicts() == ["kept"] and not project.json("show", 1).get("artifacts")
    project.error("export", "--artifacts", project.outside / "x", status=1)


@pytest.mark.slow
def test_a_damaged_artifact_fails_verification_and_is_not_exported(project):
    project.judge(TRAIN, artifacts=["build/model/**"])
    project.search(value(8))
    digest = project.json("show", 1)["artifacts"]["build/model/w"]["digest"]
    (project.folder / "artifacts" / digest.removeprefix("sha256:")).write_text("other")
    assert "build/model/w" in project.call("verify", status=1).stdout
    assert "build/model/w" in project.error("export", "--artifacts", project.outside / "x", status=1)
    assert not (project.outside / "x").exists()
