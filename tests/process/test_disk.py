"""What a job may put on the disk, under each sandbox and under none."""

import json
import subprocess
import sys

import pytest

from autoresearch.util import files
from tests.harness import SCORE, until, value
from tests.process.test_sandbox import MECHANISMS, use

MIB = 2**20
# Each writes a bounded amount and then waits, so only the limit ends it, and a broken limit fills no disk.
LARGE = "{{ head -c 12M /dev/zero; sleep 100; }} > {}/large.log"
SMALL = "mkdir -p {0}/build; head -c 3000 /dev/zero | split -b 1 -a 4 - {0}/build/; sleep 100"
DELETED = "exec 7> $TMPDIR/gone; rm $TMPDIR/gone; head -c 12M /dev/zero >&7; sleep 100"


def confine(project, mechanism):
    """The keys that give a role this sandbox."""
    return {"sandbox": "off"} if mechanism == "none" else use(project, mechanism) and {}


def evaluate_by_value(project, scripts, **keys):
    cases = "".join(f"{number}) {script};;\n" for number, script in scripts.items())
    project.judge(f"case $(cat src/value) in\n{cases}esac\n{SCORE}", **keys)


@pytest.mark.parametrize("mechanism", [*MECHANISMS, "none"])
@pytest.mark.slow
def test_an_evaluation_is_stopped_wherever_it_writes(project, mechanism):
    (project.root / "user/.cache").mkdir()
    ways = [
        LARGE.format("."),
        SMALL.format("$TMPDIR"),
        DELETED,
        LARGE.format(project.outside),
        "mkdir -p ${PIP_CACHE_DIR:=~/.cache}; " + LARGE.format("$PIP_CACHE_DIR"),
        "head -c 12M /dev/zero >> README",  # and ends before anyone looks
    ]
    evaluate_by_value(project, dict(enumerate(ways, 1)), disk="8MiB", **confine(project, mechanism))
    project.search(*map(value, range(1, len(ways) + 2)))
    assert project.verdicts() == ["disk"] * len(ways) + ["kept"]
    detail = project.json("history")[1]["detail"]
    assert "8 MiB" in detail and "`disk` in the evaluator" in detail
    assert project.count("evaluations") == len(ways) + 2  # none was repeated
    assert files.size(project.outside) + files.size(project.root / "user") < MIB


@pytest.mark.parametrize("mechanism", ["landlock", "none"])
@pytest.mark.slow
def test_every_kind_of_job_has_the_limit_and_its_files_are_freed(project, mechanism):
    keys = {"disk": "8MiB"} | confine(project, mechanism)
    greedy = LARGE.format("$TMPDIR")

    def at(number):
        return [
            "sh",
            "-c",
            f"if [ $(cat ${{AUTORESEARCH_CANDIDATE:-.}}/src/value) = {number} ]; then {greedy}; fi",
        ]

    project.judge(setup=[at(2)], checks=[at(3)], **keys)
    steps = [greedy, value(2), value(3), value(4), f"{project.gate()}; {value(5)}"]
    project.plan(*steps, proposer=keys, verifier={"command": at(4), "remeasure": False} | keys)
    run = project.start("run")
    project.at_gate()
    assert not list(project.home.rglob("large.log"))
    project.open()
    assert run.wait() == 0
    assert project.verdicts() == ["disk", "disk", "disk", "verifier_error", "kept"]
    details = [each["detail"] for each in project.json("history")]
    assert "[proposer]" in details[1] and "[verifier]" in details[4]


def test_what_may_be_the_users_is_named_and_not_removed(project):
    project.write({"old": "mine\n"}, project.outside)
    appended = f"{{ head -c 12M /dev/zero; sleep 100; }} >> {project.outside}/old"
    evaluate_by_value(project, {1: appended, 2: SMALL.format(project.outside)}, disk="8MiB")
    project.search(value(1), value(2))
    assert project.verdicts() == ["disk", "disk"]
    assert (project.outside / "old").read_bytes().startswith(b"mine\n")
    for attempt in project.json("history")[1:]:
        assert str(project.outside) in attempt["detail"]


def test_rewriting_sparse_files_and_what_was_there_before_do_not_count(project):
    project.write({"data": bytes(12 * MIB)}, project.outside)
    project.commit({"tracked": bytes(12 * MIB)})
    rewrite = "for i in $(seq 12); do head -c 3M /dev/zero > new.log; mv new.log model.log; sleep 0.03; done"
    evaluate_by_value(project, {1: f"sleep 0.1; truncate -s 1G sparse.log; {rewrite}"}, disk="8MiB")
    project.search(value(1))
    assert project.verdicts() == ["kept"]


def test_another_program_that_writes_beside_the_job_is_not_counted(project):
    evaluate_by_value(project, {1: project.gate()}, disk="8MiB")
    project.plan(value(1))
    run = project.start("run")
    project.at_gate()
    project.write({"download": bytes(24 * MIB)}, project.outside)
    project.open()
    assert run.wait() == 0 and project.verdicts() == ["kept"]


def on_a_small_disk(project, options, script):
    """Start a script that has the home on a disk of its own, and the command as `a`."""
    mount = f"mount -t tmpfs -o {options} none {project.home}"
    if subprocess.run(["unshare", "-rm", "sh", "-c", mount], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    start = f'a() {{ {sys.executable} -P -m autoresearch "$@"; }}; {mount} || exit'
    script = f"{start}; a evaluator add {project.outside}/judge.toml >&2; {script}"
    process = subprocess.Popen(
        ["unshare", "-rm", "sh", "-c", script],
        cwd=project.repo,
        env=project.env,
        text=True,
        stdout=subprocess.PIPE,
    )
    project.started.append(process)
    return process


@pytest.mark.parametrize(
    ("options", "write"),
    [("size=64m", "head -c 1M /dev/zero >> large.log"), ("nr_inodes=4000", "touch $(seq -f $i.%g.log 50)")],
)
@pytest.mark.slow
def test_by_default_a_job_is_stopped_before_the_disk_is_full(project, options, write):
    full = project.outside / "full"
    evaluate_by_value(project, {1: f"i=0; while {write}; do i=$((i+1)); sleep 0.02; done; touch {full}"})
    project.plan(value(1), value(2))
    history = json.loads(
        on_a_small_disk(project, options, "a run --trust >&2; a history --json").communicate()[0]
    )
    assert [each["reason"] or each["verdict"] for each in history] == ["baseline", "disk", "kept"]
    assert "left on the disk" in history[1]["detail"] and not full.exists()


@pytest.mark.parametrize("writes", [False, True])
@pytest.mark.slow
def test_a_disk_that_another_program_fills_costs_no_attempt(project, writes):
    first = f"[ -e {project.outside}/resumed ] ||"
    more = f"{first} while head -c 256K /dev/zero >> more.log; do sleep 0.02; done" if writes else "sleep 0.2"
    evaluate_by_value(project, {1: f"{project.gate()}; {more}"})
    project.plan(value(1))
    script = f"""
        a run --background --trust >&2
        while [ ! -e {project.outside}/gate.pid ]; do sleep 0.02; done
        head -c 52M /dev/zero > {project.home}/filler; touch {project.outside}/gate
        a wait >&2; a status --json > {project.outside}/status
        rm {project.home}/filler; touch {project.outside}/resumed; a resume >&2; a history --json
    """
    process = on_a_small_disk(project, "size=64m", script)
    until(lambda: process.poll() is not None, patience=120)
    status = json.loads((project.outside / "status").read_text())
    assert status["reason"] == ("storage" if writes else "attempts")
    assert [each["verdict"] for each in json.loads(process.stdout.read())] == ["baseline", "kept"]


def test_a_size_without_a_unit_is_refused(project):
    project.plan(value(1), proposer={"disk": 100})
    assert "add a unit" in project.error("run")
