"""Uses the product until its home holds every kind of event."""

import json
import tempfile
from pathlib import Path

import tomlkit

from tests.crashes import KILLED, crash
from tests.dask_cluster import Dask
from tests.harness import until
from tests.meta.lab import Lab, raising
from tests.releases.fixture import logged
from tests.search.test_second_look_end_to_end import CLOSE, PATIENT, PATTERNED

# What is to be resumed elsewhere names no path, and needs only sh and cat.
JUDGE = """
total=$(($(cat src/a) + $(cat src/b) + $(cat data/offset) + $(cat "$AUTORESEARCH_DATA")))
echo $total > model
echo "{\\"score\\": $total, \\"cases\\": {\\"a\\": $(cat src/a)}, \\"feedback\\": \\"b is $(cat src/b)\\"}" > "$AUTORESEARCH_RESULT"
"""
EVALUATOR = {
    "name": "sum",
    "command": "sh {dir}/judge.sh",
    "files": ["judge.sh"],
    "metric": "score",
    "direction": "minimize",
    "link": ["data"],
    "artifacts": ["model"],
    "stages": [{"name": "quick", "threshold": 200}],
    "splits": {"dev": "dev", "holdout": "holdout", "sealed": "sealed"},
}
GREEDY = {"rule": "greedy", "final_pairs": 2}
RECORD = {"task_class": "bugfix", "model": "m", "harness": "h", "evaluator": "e", "observed": "task_failure"}
# Where the interrupted run must end, by the judge's arithmetic.
END = {
    "status": {"state": "finished", "best": {"score": 108}, "gain": {"estimate": 13, "proven": False}},
    "history": [
        {"verdict": verdict, "score": score}
        for verdict, score in (("baseline", 121), ("kept", 115), ("rejected", 117), ("kept", 108))
    ],
}


def tell(project):
    project.init()
    project.commit({"src/a": "10\n", "src/b": "10\n", ".gitignore": "data\nmodel\n"})
    project.write({"data/offset": "1\n"})
    splits = {"dev": "100\n", "holdout": "7000\n", "sealed": "9000\n"}
    project.write({"judge.sh": JUDGE, "sum.toml": tomlkit.dumps(EVALUATOR), **splits}, project.outside)
    project.call("evaluator", "add", project.outside / "sum.toml")
    chapters = (steered, promoted, journal, side_by_side, mixed, close_calls, off_a_cluster, interrupted)
    for chapter in (*chapters, outer):
        chapter(project)


def plan(project, *steps, attempts=None, proposer=None, **keys):
    cases = "".join(f"{number}) {step};; " for number, step in enumerate(steps, 1))
    objective = {"goal": "Lower the sum.", "evaluator": "sum", "mutable": ["src/**"]}
    objective["proposer"] = {"command": ["sh", "-c", f"case $AUTORESEARCH_ATTEMPT in {cases}esac"]}
    objective["proposer"] |= proposer or {}
    objective["budget"] = {"attempts": attempts or len(steps)}
    project.commit({"autoresearch.toml": tomlkit.dumps(objective | keys)})


def latest(project):
    return logged(project.home / "runs" / project.json("status")["run"] / "tracker.db")[-1]


def killed_after(project, kind, *command):
    with tempfile.TemporaryDirectory() as marks:
        assert crash(project, command, [kind], "after", Path(marks)) == KILLED


def steered(project):
    report = json.dumps({"hypothesis": "A smaller a helps.", "prediction": "119", "cost": 0.25})
    plan(
        project,
        f"echo 8 > src/a; $AUTORESEARCH_TRY; echo '{report}' > $AUTORESEARCH_REPORT",
        "echo changed > README",
        "echo ')' > src/b",
        "grep -q Patience $AUTORESEARCH_BRIEF || exit 75; echo 7 > src/b",
        "echo 9 > src/a",
        attempts=4,
        proposer={"tries": 1},
    )
    controller = project.start("run")
    until(lambda: project.json("runs") and latest(project)["kind"] == "deferred")
    project.call("stop", "--after")
    controller.communicate()
    project.call("steer", "Patience.")
    project.call("resume", "--attempts", 5)
    project.write({"src/c": "idle\n", "src/a": "3\n"})
    project.call("submit", "--as-is", "-m", "Smaller still.", "--note", "There is no limit.")
    project.call("notes", "--remove", project.json("notes")[0]["id"])
    project.git("checkout", "src")
    project.git("clean", "-f", "src")


def promoted(project):
    project.call("ablate", "--pairs", 2)
    project.call("unseal", "--baseline")
    project.call("export", "--attempt", 2, "--override", "To look at.", "--branch", "refused")
    project.call("approve", "--comment", "Read the diff.")
    project.call("export", "--branch", "better")
    project.git("merge", "better")
    project.call("measure", status=1)  # its fixed cases prove nothing
    project.call("rollback", "--reason", "Not yet.")
    project.call("report", "--bundle", project.outside / "bundle.zip")


def journal(project):
    records = [RECORD | {"id": f"t{n}", "failure_category": kind} for n, kind in enumerate("xxy")]
    project.write({"records.json": json.dumps(records)}, project.outside)
    project.call("evidence", "record", project.outside / "records.json")
    project.call("logbook", "update")
    project.call("logbook", "prune", "--min-count", 2)
    project.write({"src/a": "5\n"})
    project.call("audit", "--record")
    project.git("checkout", "src")


def side_by_side(project):
    steps = ("sleep 1; echo 6 > src/a", "sleep 1; echo 5 > src/b", "echo 20 > src/a")
    plan(project, *steps, search={"workers": 2}, selection=GREEDY)
    project.call("run")
    project.call("gc", "--prune")


def mixed(project):
    """One of two proposers hands a constant to the other, which is the tuner."""
    report = json.dumps({"tune": {"src/rate.toml#rate": {"low": 1, "high": 9}}, "notes": "Rates matter."})
    script = f"echo rate = 5 > src/rate.toml; echo '{report}' > $AUTORESEARCH_REPORT"
    proposers = [{"name": "model", "command": ["sh", "-c", script]}, {"name": "tuner", "kind": "tune"}]
    objective = {"goal": "Lower the sum.", "evaluator": "sum", "mutable": ["src/**"], "proposers": proposers}
    project.commit({"autoresearch.toml": tomlkit.dumps(objective | {"budget": {"attempts": 2}})})
    project.call("run")
    assert [each["proposer"] for each in project.json("history")[1:]] == ["model", "tuner"]


def close_calls(project):
    """A timing with checks, in which two small gains are kept together."""
    project.judge(
        PATTERNED.format(outside=project.outside).replace("score:", "seconds:"),
        metric="seconds",
        checks=[["true"]],
        same_output=[["echo", "hello"]],
        profile=["echo", "90% in src/c"],
    )
    project.git("rm", "-q", "src/a", "src/b")
    plan(project, CLOSE.format("c"), CLOSE.format("d"), evaluator="judge", selection=PATIENT)
    project.call("run")
    project.git("checkout", "HEAD~", "--", "src")


def off_a_cluster(project):
    """It is killed between the halves of a pair, and goes on without the worker that made the first."""
    cluster = Dask(project.root / "cluster")
    (cluster.root / "nameless.py").write_text("import socket\nsocket.gethostname = lambda: 'worker'\n")
    try:
        cluster.scheduler().worker("a", "--preload", cluster.root / "nameless.py", PATH=project.env["PATH"])
        cluster.ready("a")
        plan(project, "echo 2 > src/a", selection=GREEDY)
        killed_after(project, "measured_held_out", "run", "--scheduler", cluster.address)
    finally:
        cluster.close()
    project.call("resume", "--scheduler", "none")


def interrupted(project):
    plan(project, "echo 4 > src/a", "echo 6 > src/a", "echo 3 > src/b")
    killed_after(project, "measured_held_out", "run")


def outer(project):
    lab = Lab(project).task(evaluator={"writable": []})
    project.repo = project.root / "researcher"
    project.repo.mkdir()
    project.git("init", "-q", "-b", "main")
    proposer = {"command": ["sh", "-c", f"echo '{raising('skill', 4)}' >> propose.sh"]}
    lab.battery(raising("skill", 1), inner={"proposer": {"kind": "command"}}, proposer=proposer)
    project.call("meta", "run", "--max-steps", 0)
    project.call("meta", "run", "--max-steps", 1)
