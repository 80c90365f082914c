import json
import stat

import pytest

from tests.harness import SCORE, value


def size(folder):
    return sum(path.lstat().st_size for path in folder.rglob("*"))


@pytest.mark.slow
def test_an_oversized_candidate_costs_one_attempt_and_is_not_stored(project):
    many = "mkdir src/many; cd src/many; seq 100000 | xargs touch"
    several = "for n in 1 2 3 4 5 6; do truncate -s 99M src/$n; done"
    project.search("truncate -s 10G src/big", many, several, f"truncate -s 10G big.log; {value(1)}")
    assert project.verdicts() == ["too_large", "too_large", "too_large", "kept"]
    assert all(each in project.json("show", 1)["detail"] for each in ("src/big", "10 GiB", "100 MiB"))
    assert size(project.home) < 2**20 and project.count("evaluations") == 2


@pytest.mark.slow
def test_a_large_tracked_file_may_be_touched(project):
    project.commit({"src/big": bytes(101 << 20)})
    assert project.search(f"touch src/big; {value(1)}")["best"]["attempt"] == 1


@pytest.mark.slow
def test_endless_output_and_a_huge_result_cost_one_attempt_each(project):
    project.judge(
        f"test -e src/yes && yes; test -e src/huge && truncate -s 10G $AUTORESEARCH_RESULT; {SCORE}"
    )
    project.search("touch src/yes", "touch src/huge", "yes", value(1))
    assert project.verdicts() == ["output_limit", "bad_result", "proposer_error", "kept"]
    assert size(project.home) < 4 * 2**20


def test_the_home_is_private(project):
    project.home.mkdir(mode=0o755)
    project.search(value(1))
    for folder in (project.home, *project.home.iterdir()):
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_control_characters_never_reach_the_terminal(project):
    evil = "\x1b]0;title\x07\x1b[2J\x9b\x08\x7f\u202e"
    project.write(
        {"evil": evil, "report": json.dumps({"hypothesis": evil, "prediction": evil})}, project.outside
    )
    project.judge(f"cat {project.outside}/evil; echo; {SCORE}")
    spoil = f"cat {project.outside}/evil; cp {project.outside}/report $AUTORESEARCH_REPORT"
    project.plan(
        f'{spoil}; {value(1)}; cp {project.outside}/evil "src/$(cat {project.outside}/evil)"',
        f'{spoil}; touch "$(cat {project.outside}/evil)"',
        f"{spoil}; exit 1",
    )
    for command in (
        "run",
        "history",
        "history --json",
        "show 1",
        "show 2",
        "show 3",
        "diff",
        "logs 1",
        "logs 3 -f",
        "brief",
    ):
        done = project.call(*command.split())
        assert not set(done.stdout + done.stderr) & set("\x1b\x07\x9b\x08\x7f\u202e"), command
    assert project.json("show", 1)["hypothesis"] == evil
    assert "\x1b" not in project.git("log", "-1", "--format=%B", project.json("export")["branch"])
