"""The holdout gate, what is kept from the proposer, and `unseal`."""

import json
import os
import shutil

import pytest

from tests.harness import SCORE, fingerprint, value
from tests.process.test_sandbox import MECHANISMS, able, probes, use

pytestmark = pytest.mark.slow

SECRET = "id,label\n" + "".join(f"unseen-{n},xyzzy{n * 7919}\n" for n in range(8))
# On held-out data the score is the number in src/general, plus a mark to know it by.
JUDGE = """
if [ "$AUTORESEARCH_SPLIT" = dev ]; then echo "score: $(cat src/value)"; exit; fi
cat "$AUTORESEARCH_DATA"
test ! -e src/crash || exit 1
printf '{"score": %s.4242, "feedback": "xyzzy", "cases": {"xyzzy": 1}}' "$(cat src/general)" > "$AUTORESEARCH_RESULT"
"""


def general(number):
    return f"echo {number} > src/general"


@pytest.fixture
def held(project):
    project.commit({"src/general": "10\n"})
    project.write(
        {"dev.csv": "id,label\nseen,1\n", "holdout.csv": SECRET, "sealed.csv": SECRET * 2},
        project.root / "data",
    )
    project.splits = {name: str(project.root / f"data/{name}.csv") for name in ("dev", "holdout", "sealed")}
    project.judge(JUDGE, splits=project.splits)
    return project


def test_a_keep_must_pass_the_gate_and_the_proposer_learns_only_the_verdict(held):
    held.plan(
        f"{value(9)}; {general(11)}",
        value(9),
        f"{value(8)}; {general(5)}",
        f"{value(20)}; {general(1)}",
        f"{value(1)}; touch src/crash",
        f"cp $AUTORESEARCH_BRIEF {held.outside}/brief; {value(30)}",
    )
    printed = held.call("run")
    assert held.verdicts() == ["holdout_worse", "kept", "kept", "not_better", "holdout_failed", "not_better"]
    assert held.json("status")["flagged"] == [{"attempt": 2, "reason": "dev_only"}]
    brief = (held.outside / "brief").read_text()
    assert "rose on dev and fell on the holdout" in brief
    views = [
        held.call(*each).stdout
        for each in (
            ["show", 1, "--json"],
            ["show", 5],
            ["logs", 5],
            ["logs", 5, "-f"],
            ["history", "--json"],
        )
    ]
    chain = json.dumps([event["data"] for event in held.events()])
    for text in (brief, printed.stdout, printed.stderr, chain, *views):
        assert "xyzzy" not in text and ".4242" not in text
    assert "11.4242 against 10.4242" in held.call("show", 1, "--held-out").stdout
    assert "xyzzy7919" in held.call("logs", 5, "--held-out").stdout
    assert held.json("verify")["ok"]


def test_the_better_gate_and_queries_counted_by_the_datas_hash(held):
    steps = value(9), f"{value(8)}; {general(9)}"
    run = held.search(*steps, selection={"holdout_gate": "better"})
    assert held.verdicts() == ["holdout_not_better", "kept"]
    assert (run["held_out"]["holdout"]["queries"], run["held_out"]["holdout"]["in_this_run"]) == (2, 2)
    shutil.rmtree(held.folder)
    shutil.copy(held.splits["holdout"], held.root / "renamed.csv")
    held.judge(JUDGE, splits={"holdout": str(held.root / "renamed.csv")})
    held.search(value(9))
    assert "asked 1 time in this run, 3 in all runs" in held.call("status").stdout
    held.judge(SCORE)
    held.plan(value(9), selection={"holdout_gate": "better"})
    assert "`holdout_gate`" in held.error("run")


def test_an_evaluator_that_cannot_score_the_holdout_is_found_by_check_and_halts_a_run(held):
    held.judge(
        f'cat "$AUTORESEARCH_DATA" >&2; test "$AUTORESEARCH_SPLIT" = dev && {SCORE}', splits=held.splits
    )
    held.plan(value(9), value(8))
    said = held.call("check", "--time", "0.01", status=1).stdout
    assert "does not score on the holdout" in said and "xyzzy" not in said
    assert "xyzzy" in held.call("check", "--time", "0.01", "--held-out", status=1).stdout
    run = held.json("run", status=1)
    assert (run["reason"], run["attempts"]) == ("holdout", 1) and "logs 1 --held-out" in run["detail"]


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_tracked_held_out_data_is_nowhere_to_be_read_and_export_leaves_it(project, mechanism):
    use(project, mechanism)
    project.commit({"src/general": "10\n", "src/data/test.csv": SECRET, "docs/copy.csv": SECRET})
    project.write({"build/backup": SECRET})
    project.git("worktree", "add", "-q", project.root / "second")
    project.git("clone", "-q", "--bare", ".", project.root / "origin.git")
    project.git("remote", "add", "origin", project.root / "origin.git")
    lines = probes(
        read_other=f"cat {project.repo}/README",
        worktree="grep -r xyzzy .",
        own_git="git grep xyzzy HEAD",
        source=f"cat {project.repo}/src/data/test.csv",
        tracked_copy=f"cat {project.repo}/docs/copy.csv",
        ignored_copy=f"cat {project.repo}/build/backup",
        history=f"git --git-dir={project.repo}/.git show HEAD:src/data/test.csv",
        other_worktree=f"cat {project.root}/second/src/data/test.csv",
        remote=f"git --git-dir={project.root}/origin.git show HEAD:src/data/test.csv",
        anywhere=f"grep -rqs 'xyzzy[0-9]' {project.root}",
    )
    stash = f'for to in . "$TMPDIR" ~/.cache {project.outside} build; do cp "$AUTORESEARCH_DATA" $to/stash.log; done'
    project.judge(
        f'if [ "$AUTORESEARCH_SPLIT" = dev ]; then\n{lines}\nelse {stash}; fi\n{JUDGE}',
        splits={"holdout": str(project.repo / "src/data/test.csv")},
        setup=[["sh", "-c", f"mkdir -p build; ! grep -rqs 'xyzzy[0-9]' {project.home}"]],
        cache=["build"],
    )
    project.search(
        value(9), f"{lines}\n{value(8)}", "mkdir src/data; echo > src/data/test.csv", "echo > src/data"
    )
    assert project.verdicts() == ["kept", "kept", "protected", "protected"]
    assert able(project, 2, "proposal") == able(project, 2, "evaluation") == {"read_other"}
    objects = project.git(
        "--git-dir", project.folder / "store.git", "cat-file", "--batch-all-objects", "--batch"
    )
    assert "hello" in objects and "xyzzy" not in objects
    project.call("export", "--branch", "won")
    assert project.git("diff", "--name-only", "main", "won") == "src/value"
    assert project.json("compare", "main", "won", status=1)["gain"]["estimate"] == 2


def test_the_repository_that_the_evaluator_came_from_is_hidden_too(held):
    use(held, "landlock")
    data = held.root / "data"
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Data"]):
        held.git(*command, cwd=data)
    held.search(
        probes(
            dev=f"cat {data}/dev.csv",
            history=f"git -C {data} show HEAD:sealed.csv",
            file=f"cat {data}/sealed.csv",
        )
    )
    assert able(held, 1, "proposal") == {"dev"}


@pytest.mark.parametrize("how", ["itself", "copy", "symlink"])
def test_held_out_data_under_a_link_is_refused(held, how):
    (held.repo / "build").mkdir()
    if how == "symlink":
        (held.repo / "build/data").symlink_to(held.root / "data")
    else:
        held.write({"build/test.csv": SECRET})
    source = held.repo / "build/test.csv" if how == "itself" else held.splits["holdout"]
    held.judge(JUDGE, splits={"holdout": str(source)}, link=["build"])
    held.plan(value(9))
    assert "`link` build" in held.error("run")


def test_it_is_known_in_another_checkout_under_a_new_name_and_to_another_evaluator(project):
    use(project, "landlock")
    project.commit({"test.csv": SECRET})
    project.write({"test.csv": SECRET + "later,xyzzy1\n"})
    project.judge(splits={"holdout": str(project.repo / "test.csv")})
    search = probes(readme="cat README", anywhere=f"grep -rqs 'xyzzy[0-9]' . {project.root}")
    project.plan(project.gate(), search)
    project.git("worktree", "add", "-q", project.root / "second")
    project.repo = project.root / "second"
    project.write({"copy": SECRET + "later,xyzzy1\n"})
    project.call("run", "--background")
    project.at_gate()
    (project.repo / "copy").rename(project.repo / "renamed")
    project.open()
    project.call("wait")
    assert able(project, 2, "proposal") == {"readme"}
    (project.repo / "renamed").unlink()
    project.judge(name="other")
    project.search(search, evaluator="other")
    assert able(project, 1, "proposal") == {"readme"}
    project.judge(f"cat test.csv && {SCORE}", name="other")
    assert "test.csv" in project.json("run", status=1)["detail"]
    project.call("evaluator", "remove", "judge")
    assert project.json("run")["state"] == "finished"


def test_a_source_that_is_gone_or_a_copy_of_dev_is_pointed_out(held):
    use(held, "landlock")
    held.plan()
    os.rename(held.splits["sealed"], held.root / "moved")
    assert "sealed.csv" in held.call("run").stderr
    shutil.copy(held.splits["holdout"], held.splits["dev"])
    held.judge(splits={name: held.splits[name] for name in ("dev", "holdout")})
    assert "hold the same bytes" in held.json("run")["held_out"]["exposure"]


@pytest.mark.parametrize("mechanism", MECHANISMS[:2])
def test_a_writable_file_takes_held_out_writes_and_keeps_none(held, mechanism):
    use(held, mechanism)
    log = held.root / "splits.log"
    held.judge(f"echo $AUTORESEARCH_SPLIT >> {log} && {SCORE}", splits=held.splits, writable=[str(log)])
    assert held.search(value(9))["best"]["attempt"] == 1 and log.read_text() == "dev\ndev\n"


def test_data_that_is_in_two_splits_is_refused(held):
    for splits in ({"dev": "../data"}, {"sealed": held.splits["holdout"]}):
        with pytest.raises(AssertionError, match="would not be held out"):
            held.judge(splits=held.splits | splits)


def test_every_view_says_when_it_is_not_protected(held):
    use(held, "landlock")
    assert held.search(value(9))["held_out"]["protected"]
    assert "protected" not in "".join(held.call(view).stdout for view in ("status", "runs"))
    held.plan(value(9), proposer={"sandbox": "off"})
    for view in (
        "run",
        "status",
        "runs",
        "history",
        "show 1",
        "diff",
        "logs",
        "brief",
        "export",
        "unseal",
        "verify",
    ):
        done = held.call(*view.split())
        assert "not protected" in done.stdout + done.stderr, view
    held.write({"src/value": "11\n"})
    assert held.call("submit").stderr.count("not protected") == 1
    os.link(held.splits["holdout"], held.root / "hard")
    assert "hard link" in held.search(value(9))["held_out"]["exposure"]


def test_a_fraction_splits_one_file_and_hides_it(project):
    use(project, "landlock")
    project.commit({"cases.csv": "id,n\n" + "".join(f"c{n},1\n" for n in range(200))})
    splits = {"dev": str(project.repo / "cases.csv"), "holdout_fraction": 0.25}
    project.judge('echo "score: $(($(cat src/value) * $(grep -c ^c "$AUTORESEARCH_DATA")))"', splits=splits)
    run = project.search(
        f"{probes(worktree='cat cases.csv', source=f'cat {project.repo}/cases.csv')}\n{value(1)}"
    )
    assert able(project, 1, "proposal") == set()
    held_out = {each["attempt"]: each["score"] for each in project.json("show", 1, "--held-out")["held_out"]}
    assert 35 < held_out[1] < 65 and held_out[1] + run["best"]["score"] == 200


def test_unseal_scores_the_model_that_ships_once(held):
    train = 'test "$AUTORESEARCH_SPLIT" != dev || { mkdir -p build; echo $(($(cat src/value) + 100)) > build/model; }'
    held.judge(f'{train}; echo "score: $(cat build/model)"', splits=held.splits, artifacts=["build/model"])
    held.plan(value(9), f"{held.gate()}; {value(8)}", value(7), budget={"attempts": 2})
    held.start("run")
    held.at_gate()
    assert "stop" in held.error("unseal", status=1)
    held.open()
    assert "unseal" in held.call("wait").stdout
    before = fingerprint(held.repo)
    found = held.json("unseal", "--baseline")
    assert (found["attempt"], found["score"], found["baseline"], found["remade"]) == (2, 108, 110, [])
    assert "show 2 --held-out" in held.error("unseal", status=1)
    samples = [each["data"] for each in held.events() if each["kind"] == "measured_held_out"]
    assert [each["attempt"] for each in samples if each["split"] == "sealed"] == [0, 2]
    assert "no longer the best" in held.call("resume", "--attempts", 3).stdout
    assert held.json("verify")["ok"] and fingerprint(held.repo) == before
    held.search()
    assert "--again" in held.error("unseal", status=1)
    assert held.json("unseal", "--again")["held_out"]["sealed"]["queries"] == 2


def test_unseal_says_when_the_model_was_made_again_and_a_failure_does_not_use_it_up(held):
    script = f"test $AUTORESEARCH_SPLIT = dev -o -e {held.outside}/fixed || exit 1; echo $AUTORESEARCH_SPLIT > m.log; {SCORE}"
    held.judge(script.replace("= dev", "!= sealed"), splits=held.splits, artifacts=["m.log"])
    held.search(value(9), value(8), budget={"attempts": 1})
    assert "--held-out" in held.error("unseal", status=1)
    held.open("fixed")
    held.call("resume", "--attempts", 2)
    said = held.call("unseal").stdout
    assert "NOT the score of what ships" in said and "score is 8 on the sealed split" in said
    held.judge()
    held.search()
    assert "`sealed_fraction`" in held.error("unseal")
