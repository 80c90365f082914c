import json
import shutil

from tests.harness import SCORE, value

TRAIN = f'mkdir -p build/model; test -e src/lazy || echo "$(cat src/value) $AUTORESEARCH_SEED" > build/model/w; {SCORE}'


def test_a_digest_is_the_same_on_a_colleagues_machine_and_follows_every_part_of_the_judge(project):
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
    assert "not an empty folder" in project.error("export", "--apply", "--artifacts", target, status=1)
    assert (project.repo / "src/value").read_text() == "10\n"
    both = project.json("export", "--attempt", 1, "--branch", "one", "--artifacts", project.outside / "one")
    assert (both["branch"], both["score"]) == ("one", 8) and project.json("verify")["ok"]


def test_a_parents_artifact_is_not_inherited_through_the_cache(project):
    project.judge(TRAIN, artifacts=["build/model"], cache=["build"])
    project.search(f"{value(1)}; touch src/lazy")
    assert "has no artifacts" in project.error("export", "--artifacts", project.outside / "x", status=1)


def test_a_damaged_artifact_fails_verification_and_is_not_exported(project):
    project.judge(TRAIN, artifacts=["build/model/**"])
    project.search(value(8))
    digest = project.json("show", 1)["artifacts"]["build/model/w"]["digest"]
    (project.folder / "artifacts" / digest.removeprefix("sha256:")).write_text("other")
    assert "artifact build/model/w of attempt 1" in project.call("verify", status=1).stdout
    assert "altered" in project.error("export", "--artifacts", project.outside / "x", status=1)
