import os
import signal
import subprocess
import sys

import pytest

from autoresearch.process.job import Job
from autoresearch.process.supervisor import Supervisor, in_a_job
from autoresearch.util import limits
from tests.harness import alive, until

MIB = 2**20


@pytest.fixture(params=["linux", "portable"])
def platform(request, monkeypatch):
    monkeypatch.setenv("AUTORESEARCH_PORTABLE", "1" if request.param == "portable" else "")
    return request.param


@pytest.fixture
def run(tmp_path, platform):
    with Supervisor(tmp_path / "supervisors") as supervisor:

        def run(script, timeout=60, **options):
            argv = ["sh", "-c", script] if isinstance(script, str) else script
            env = {"PATH": os.environ["PATH"], "AUTORESEARCH_RESULT": str(tmp_path / "result")}
            return supervisor.run(Job(argv, str(tmp_path), env, timeout, **options))

        yield run


def python(code):
    return [sys.executable, "-c", code]


SLEEPER = "sh -c 'echo $$ > pid; exec sleep 600'"
ESCAPES = {
    "background": f"{SLEEPER} &",
    "setsid": f"setsid {SLEEPER} &",
    "double fork": f"(setsid {SLEEPER} &) ;",
    "empty environment": f"(setsid env -i /bin/{SLEEPER} &) ;",
    "ignores TERM": f"(trap '' TERM; setsid {SLEEPER} &) ;",
}


def escape(name, platform):
    if (name, platform) == ("empty environment", "portable"):
        pytest.skip("only a subreaper can find it; docs/how-it-works.md says so")
    return f"{ESCAPES[name]} while [ ! -s pid ]; do sleep 0.01; done"


@pytest.mark.parametrize("name", ESCAPES)
def test_no_descendant_outlives_its_job(run, tmp_path, name, platform):
    assert run(escape(name, platform)).succeeded
    assert not alive(int((tmp_path / "pid").read_text()))


@pytest.mark.parametrize("name", ESCAPES)
def test_no_descendant_outlives_a_killed_controller(tmp_path, name, platform):
    job = Job(["sh", "-c", f"{escape(name, platform)}; touch ready; sleep 600"], str(tmp_path),
              {"PATH": os.environ["PATH"], "AUTORESEARCH_RESULT": str(tmp_path / "result")}, 600)  # fmt: skip
    imports = "from autoresearch.process.supervisor import *; from autoresearch.process.job import *"
    with subprocess.Popen(
        python(f"{imports}; Supervisor(Path({str(tmp_path)!r})).run({job!r})")
    ) as controller:
        until((tmp_path / "ready").exists)
        controller.kill()
    until(lambda: not alive(int((tmp_path / "pid").read_text())))


def test_a_job_is_recognised_as_one_even_with_an_empty_environment(run):
    code = f"import sys; sys.path[:] = {sys.path!r}; from autoresearch.process.supervisor import in_a_job; print(in_a_job())"
    assert run(["env", "-i", *python(code)]).stdout == b"True\n" and not in_a_job()


def test_a_process_that_is_not_ours_is_left_alone(run):
    with subprocess.Popen(["sleep", "600"]) as bystander:
        run("sleep 600 & sleep 600", timeout=0.2)
        assert bystander.poll() is None
        bystander.kill()


def test_a_job_of_another_supervisor_is_left_alone(tmp_path, platform):
    def job(name, script):  # as two proposers of a run that an evaluator started
        env = {"PATH": os.environ["PATH"], "AUTORESEARCH_RESULT": "inherited", "AUTORESEARCH_BRIEF": name}
        return Job(["sh", "-c", script], str(tmp_path), env, 60)

    def meanwhile():
        if (tmp_path / "started").exists() and not (tmp_path / "done").exists():
            assert other.run(job("second", "sleep 600 &")).succeeded
            (tmp_path / "done").touch()

    with Supervisor(tmp_path / "supervisors") as supervisor, Supervisor(tmp_path / "supervisors") as other:
        first = job("first", "touch started; while [ ! -e done ]; do sleep 0.02; done")
        assert supervisor.run(first, meanwhile).succeeded


@pytest.mark.slow
def test_the_deadline_sends_term_and_then_kill(run):
    outcome = run("trap 'echo warned' TERM; while :; do sleep 0.05; done", timeout=1)
    assert (outcome.ending, outcome.status) == ("timeout", -signal.SIGKILL) and b"warned" in outcome.log


def test_memory_is_summed_over_the_whole_tree(run):
    hog = "import os, time; os.fork(); os.fork(); x = b'x' * (50 << 20); time.sleep({})"
    assert run(python(hog.format(60)), memory=150 * MIB).ending == "memory"
    assert run(python(hog.format(0.3)), memory=400 * MIB).succeeded


def test_pages_shared_by_forks_count_once(run):
    shared = "import os, time; x = b'x' * (100 << 20); os.fork(); os.fork(); time.sleep(0.7)"
    assert run(python(shared), memory=200 * MIB).succeeded


def test_a_brief_spike_of_memory_is_seen(run):
    outcome = run(python("import os; x = b'x' * (200 << 20); os._exit(0)"), memory=190 * MIB)
    assert outcome.ending == "memory" and outcome.rss > 190 * MIB


def test_the_host_measures_cpu_of_children_and_a_small_programs_own_memory(run):
    burn = f"{sys.executable} -c 'import time\nwhile time.process_time() < 0.2: pass'"
    assert run(f"{burn} & {burn}; wait").cpu >= 0.4
    idle = run(["sleep", "0.3"])
    assert idle.wall >= 0.3 and 0 < idle.rss < 5 * MIB


def test_output_keeps_its_head_and_tail(run):
    outcome = run("echo first; seq 3000000; echo last")
    for kept, limit in ((outcome.log, limits.LOG_BYTES), (outcome.stdout, limits.STDOUT_BYTES)):
        assert kept.startswith(b"first\n1\n") and kept.endswith(b"3000000\nlast\n")
        assert b"bytes left out" in kept and len(kept) < limit + 100


@pytest.mark.slow
def test_endless_output_ends_the_job(run):
    assert run(["yes"], timeout=600).ending == "output_limit"


def test_a_job_starts_clean_and_a_missing_program_is_an_outcome(run, tmp_path):
    assert run(["env"]).stdout.decode().splitlines() == [
        f"PATH={os.environ['PATH']}",
        f"AUTORESEARCH_RESULT={tmp_path}/result",
    ]
    assert run(["cat"]).stdout == b""
    assert run(["ls", "/proc/self/fd"]).stdout.split() == [b"0", b"1", b"2", b"3"]
    assert run(["no-such-program"]).ending == "not_started"
    assert run("kill -INT $$").status == -signal.SIGINT
