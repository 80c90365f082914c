"""The nightly recipe, with a bare repository as the code host, and a fresh clone for each job."""

import json
import shutil
import subprocess

import pytest
from ruamel.yaml import YAML

from tests.pages import ROOT

pytestmark = pytest.mark.slow

RECIPE = ROOT / "docs/nightly"
EVALUATOR = """
name = "judge"
command = ["sh", "-c", "echo score: $(cat src/value)"]
metric = "score"
exact = true
direction = "minimize"
"""
OBJECTIVE = """
goal = "Lower the score."
evaluator = "judge"
mutable = ["src/**"]
proposer.command = ["sh", "propose.sh"]
proposer.pass_env = "LANG"  # which needs consent
budget.attempts = 1
selection = { max_pairs = 2, final_pairs = 2 }
"""
# It finds the gain only once a brief tells it of the idea that failed.
PROPOSER = """
if grep -q "Raise it" "$AUTORESEARCH_BRIEF"; then number=8 idea=Lower; else number=12 idea=Raise; fi
echo $number > src/value
echo "{\\"hypothesis\\": \\"$idea it\\"}" > "$AUTORESEARCH_REPORT"
"""


@pytest.fixture
def remote(project):
    project.commit(
        {"autoresearch-evaluator.toml": EVALUATOR, "autoresearch.toml": OBJECTIVE, "propose.sh": PROPOSER}
    )
    project.commit({".github/nightly.sh": (RECIPE / "nightly.sh").read_text()})
    project.git("clone", "-q", "--bare", project.repo, project.root / "remote.git")
    (project.root / "user/.gitconfig").unlink()  # a runner has no identity
    return project.root / "remote.git"


def workflow():
    return YAML(typ="safe").load(RECIPE / "nightly.yml")


def night(project, remote, name, status=0):
    """Runs the workflow's own lines, and returns the names of the files that it left."""
    temp = project.root / name
    for job, expected in {"search": status, "publish": 0}.items():
        project.git("clone", "-q", remote, temp / job)
        if job == "search":
            project.git("remote", "set-url", "origin", temp / "out-of-reach", cwd=temp / job)
        lines = [step["run"] for step in workflow()["jobs"][job]["steps"] if "/night" in step.get("run", "")]
        env = project.env | {
            "RUNNER_TEMP": str(temp),
            "TMPDIR": str(temp),
            "GITHUB_STEP_SUMMARY": f"{temp}/summary",
        }
        done = subprocess.run(
            ["sh", "-ec", "\n".join(lines)], cwd=temp / job, env=env, capture_output=True, text=True
        )
        assert done.returncode == expected, done.stdout + done.stderr
    return {path.name for path in (temp / "night").iterdir()}


def branches(project, remote):
    return project.git("for-each-ref", "--format=%(refname:short)", cwd=remote).split()


def test_the_second_night_learns_from_the_first_and_only_its_gain_is_left(project, remote):
    start = project.git("rev-parse", "main", cwd=remote)
    assert night(project, remote, "first") == {"logbook.yaml"}
    assert branches(project, remote) == ["autoresearch/logbook", "main"]

    assert night(project, remote, "second") == {"logbook.yaml", "gain.bundle", "report.md", "report.html"}
    _, gain, _ = branches(project, remote)
    assert project.git("show", f"{gain}:src/value", cwd=remote) == "8"
    assert project.git("rev-parse", "main", f"{gain}^", cwd=remote).split() == [start, start]
    assert "Lower it" in (project.root / "second/summary").read_text()
    assert "Raise it" in project.git("show", "autoresearch/logbook:logbook.yaml", cwd=remote)
    assert not project.home.exists()


def test_a_night_that_halts_fails_and_is_remembered(project, remote):
    halting = OBJECTIVE.replace("budget.attempts = 1", "budget = { attempts = 3, failures = 1 }")
    project.write({"autoresearch.toml": halting, "propose.sh": "echo out of ideas; exit 3"})
    project.git("-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "-qam", "Break it")
    project.git("push", "-q", remote, "main")
    assert night(project, remote, "first", status=1) == {"logbook.yaml"}
    assert "proposer_error" in project.git("show", "autoresearch/logbook:logbook.yaml", cwd=remote)


def test_the_job_that_runs_candidates_has_no_token_that_pushes():
    search = workflow()["jobs"]["search"]
    assert search["permissions"] == {"contents": "read"}
    assert search["steps"][0]["with"]["persist-credentials"] is False
    assert "token" not in json.dumps(search).lower()


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_the_workflow_is_valid():
    done = subprocess.run(["actionlint", RECIPE / "nightly.yml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
