"""Runs on a real scheduler and real workers. A worker's $HOME ends in its name."""

import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

import autoresearch
from autoresearch.cluster.messages import RELEASE
from tests.dask_cluster import Dask, preloaded, without
from tests.harness import SCORE, alive, until, value
from tests.process.test_sandbox import abilities
from tests.search.test_profiles import marking, most_at_once

WHO = "$(basename $HOME)"
PATIENCE = "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT"
# Dask may run any task again. On the worker b it always does.
TWICE = """
from autoresearch.cluster import worker as side
def dask_setup(worker):
    once = side.evaluate
    side.evaluate = lambda request: once(request) and once(request)
"""
# It never shows a live log, and fails to hand over its first artifacts.
FAULTY = """
from autoresearch.cluster.messages import SessionLost
from autoresearch.cluster.worker import Session
def fail(*_):
    raise SessionLost("it does not answer")
def fail_once(*_, sound=Session.read_artifacts):
    Session.read_artifacts = sound
    fail()
def dask_setup(worker):
    Session.read_log, Session.read_artifacts = fail, fail_once
"""
sandboxed = pytest.mark.skipif(not abilities("landlock"), reason="needs Landlock and namespaces")


@pytest.fixture(scope="module", autouse=True)
def forks():
    with preloaded():
        yield


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    cluster = Dask(tmp_path_factory.mktemp("cluster"), PASSED="the-workers-own")
    try:
        (cluster.root / "twice.py").write_text(TWICE)
        cluster.scheduler()
        cluster.worker("a", threads=2, CUDA_VISIBLE_DEVICES="7")
        cluster.worker("b", "--preload", cluster.root / "twice.py")
        cluster.ready("a", "b")
        yield cluster
    finally:
        cluster.close()


@pytest.fixture
def own(tmp_path):
    cluster = Dask(tmp_path / "cluster")
    yield cluster
    cluster.close()


def lines(project, name):
    return (project.outside / name).read_text().splitlines()


def recorded(project, kind):
    return [event["data"] for event in project.events() if event["kind"] == kind]


def hanging(project):
    """An evaluator that waits at the gate when the value is 9, with a child that has left its session."""
    child = f"setsid sleep 600 & echo $! > {project.outside}/child"
    return f"if [ $(cat src/value) = 9 ]; then echo {WHO} > {project.outside}/who; {child}; {project.gate()}; fi\n{SCORE}"


def test_pairs_stay_on_one_worker_which_uses_its_own_environment(project, shared):
    project.env |= {"PASSED": "the-controllers", "MY_TOKEN": "known-only-here", "CUDA_VISIBLE_DEVICES": "0"}
    note = f'echo "{WHO} $SLOT ${{CUDA_VISIBLE_DEVICES:-none}} $PASSED $PWD $0" >> {project.outside}/seen'
    noisy = 'echo "score: $(cat src/value).$((AUTORESEARCH_SEED % 3))$(($$ % 10))"'
    project.judge(
        f"{note}; echo $PASSED known-only-here; sleep 0.1; {noisy}",
        pass_env=["PASSED"],
        slots=[{"SLOT": "x"}, {"SLOT": "y"}],
    )
    run = project.search(
        *map(value, (5, 20, 30)),
        search={"scheduler": shared.address, "workers": 3},
        selection={"rule": "confirm", "max_pairs": 3, "final_pairs": 2},
    )
    assert (run["best"]["attempt"], run["scheduler"]) == (1, shared.address)
    samples, seen = recorded(project, "measured"), [line.split() for line in lines(project, "seen")]
    assert len(samples) == len(seen) == run["evaluations"]
    assert {tuple(each[:3]) for each in seen} == {("a", "x", "7"), ("a", "y", "7"), ("b", "x", "none")}
    for worker, _, _, passed, *paths in seen:
        assert passed == "the-workers-own"
        assert all(Path(path).is_relative_to(shared.homes[worker]) for path in paths)
    pairs = {}
    for sample in (each for each in samples if each["purpose"] in ("confirm", "final")):
        pairs.setdefault((sample["about"], sample["purpose"], sample["index"]), []).append(sample["place"])
    assert pairs and all(one == other for one, other in pairs.values())
    assert "[hidden PASSED] [hidden MY_TOKEN]" in project.call("logs", 1).stdout
    assert project.json("verify")["ok"] and not shared.work_folders()
    assert "out-of-band function 'serve'" not in shared.log("a")


@pytest.mark.slow
def test_a_worker_stops_a_hopeless_run_early(project, shared):
    steps = 'v=$(cat src/value); seq -f "step %g score $v" 4; [ $v = 10 ] || sleep 600; echo step 9 score $v'
    project.judge(steps, stop_early=True, timeout=30, grace=0.5)
    project.search(value(99), search={"scheduler": shared.address})
    assert project.verdicts() == ["behind"]


@sandboxed
@pytest.mark.slow
def test_a_worker_hides_its_credentials_and_is_sent_none(project, shared):
    homes = [shared.root / "a", shared.root / "b", project.root / "user"]
    for home in homes:
        project.write({".aws/credentials": "plugh-aws\n", ".pgpass": "plugh-opened\n"}, home)
    project.write({"build/.env": "plugh-env\n", "build/data": "plugh-data\n"})
    places = f"~/.aws ~/.pgpass {homes[-1]}/.aws {project.repo}/build/.env build/"
    script = f"grep -rhs plugh {places} > {project.outside}/seen; {SCORE}"
    project.judge(script, link=["build"], readable=["~/.pgpass"])
    project.search(value(8), search={"scheduler": shared.address})
    assert lines(project, "seen") == ["plugh-opened", "plugh-data"]


@sandboxed
@pytest.mark.slow
def test_held_out_data_goes_only_with_consent_and_only_to_the_job_that_needs_it(project, shared):
    data = project.root / "data"
    project.write({name: f"xyzzy-{name}\n" * 9 for name in ("holdout", "sealed")} | {"dev": "open\n"}, data)
    project.write({"holdout": "xyzzy-hers\n"}, project.root / "linked")  # another evaluator's
    project.judge(name="hers", splits={"holdout": str(project.root / "linked/holdout")})
    project.commit({".gitignore": "linked\n"})
    (project.repo / "linked").symlink_to(project.root / "linked")
    (project.root / "far").mkdir()
    (project.root / "far/away").symlink_to(data)
    (project.root / "linked/far").symlink_to("../far")
    places = "linked/ " + " ".join(map(str, (*shared.homes.values(), project.home, data)))
    search = f"grep -rhs 'xyzzy-[hs]' {places} $(dirname $0)/.. | sort -u | tr -d '\\n'"
    project.judge(
        f"""if [ $AUTORESEARCH_SPLIT = dev ]; then head -c 5000000 /dev/urandom > model; cksum model > sum; : > empty
        else cksum model | cmp - sum && test -e empty || exit 1; fi
        echo "saw <$({search})>"; {SCORE}""",
        splits={name: str(data / name) for name in ("dev", "holdout", "sealed")},
        artifacts=["model", "sum", "empty"],
        link=["linked"],
        sandbox="required",
    )
    spy = f'echo "saw <$({search})>"; {value(20)}'
    project.plan(value(9), spy, search={"scheduler": shared.address})
    for command in ("run", "check"):
        assert f"--scheduler {shared.address}" in project.error(command)
    assert not list(project.home.glob("runs/*"))

    run = project.json("run", "--scheduler", shared.address)
    assert project.verdicts() == ["kept", "not_better"] and run["sandbox"] == "landlock"
    assert "a proposer can reach the scheduler" in run["held_out"]["exposure"]
    assert set(re.findall("saw <(.*)>", project.call("logs", 1, "--held-out").stdout)) == {
        "",
        "xyzzy-holdout",
    }
    assert re.findall("saw <(.*)>", project.call("logs", 2).stdout) == ["", ""]
    assert project.json("unseal")["score"] == 9
    assert all(each["place"].startswith("tcp://") for each in recorded(project, "measured_held_out"))
    left = [path for home in shared.homes.values() for path in home.rglob("*") if path.is_file()]
    assert not [path for path in left if re.search(b"xyzzy-(holdout|sealed|hers)", path.read_bytes())]
    project.call("export", "--artifacts", project.root / "out")
    assert (project.root / "out/model").stat().st_size == 5_000_000


@pytest.mark.slow
def test_workers_fetch_only_what_they_lack_and_gc_clears_it(project, own):
    own.scheduler().worker("a")
    project.commit({"big": os.urandom(5_000_000), ".gitignore": "data\n", os.fsdecode(b"caf\xe9"): "x"})
    project.write({"data/part": os.urandom(9_000_000), "elsewhere": "7"})
    (project.repo / "data/inner").symlink_to("part")
    (project.repo / "data/outer").symlink_to("../elsewhere")
    checks = f"cmp data/inner {project.repo}/data/part && cmp big {project.repo}/big && grep 7 data/outer"
    project.judge(
        f"{checks} && {SCORE}",
        link=["data"],
        exact=True,
        cache=["build"],
        setup=[["sh", "-c", "mkdir -p build; echo >> build/n; wc -l build/n"]],
    )
    project.plan(value(9), value(8), search={"scheduler": own.address})
    assert project.json("run")["best"]["score"] == 8
    assert "3 build/n" in project.call("logs", 2).stdout

    def cache():
        found = [
            *own.homes["a"].glob("cluster/files/*"),
            *own.homes["a"].glob("cluster/objects.git/*/pack/*"),
        ]
        return {path: (path.stat().st_ino, path.stat().st_size) for path in found}

    before = cache()
    assert sum(size for _, size in before.values()) > 14_000_000
    (judge,) = (path for path in before if b"cmp data" in path.read_bytes())
    judge.write_text("echo score: 0")
    project.commit({"README": "changed\n", "src/value": "7\n"})
    assert project.json("compare", "HEAD~", "HEAD")["verdict"] == "better"
    assert (
        0 < sum(size for path, (inode, size) in cache().items() if before.get(path) != (inode, size)) < 5000
    )

    for pack in (path for path in cache() if path.suffix == ".pack"):
        pack.chmod(0o600)
        pack.write_bytes(pack.read_bytes()[:100] + b"\0" * 50 + pack.read_bytes()[150:])
    findings = project.json("check", "--time", "1s")["findings"]
    assert any(each["topic"] == "baseline" and "scores 7" in each["message"] for each in findings)

    project.env["AUTORESEARCH_HOME"] = str(own.homes["a"])
    assert project.json("gc", "--all", cwd=project.root)["freed"] > 14_000_000 and not cache()


@pytest.mark.slow
def test_a_machine_makes_one_timing_at_a_time(project, shared):
    project.judge(
        f"mkdir {project.outside}/alone && sleep 0.1 && rmdir {project.outside}/alone", metric="@wall"
    )
    project.search(*map(value, (1, 2, 3)), search={"scheduler": shared.address, "workers": 3})
    samples = recorded(project, "measured")
    assert len(samples) >= 4 and len({each["place"] for each in samples}) == 1
    assert not any(each["reason"] for each in samples)


@pytest.mark.slow
def test_a_profile_has_its_machine_to_itself(project, shared):
    marking(project, f"[ $(cat src/value) -gt 10 ] && sleep 0.5; {SCORE}")
    project.search(*map(value, (8, 11, 12)), search={"scheduler": shared.address, "workers": 3})
    assert most_at_once(project) and "src/value holds 8 " in project.json("show", 1)["profile"]["output"]


@pytest.mark.slow
def test_stages_tries_and_an_ablation_run_there_and_all_that_was_paid_is_counted(project, own):
    (own.root / "faulty.py").write_text(FAULTY)
    own.scheduler().worker("a", "--preload", own.root / "faulty.py")
    count = f"$(wc -l < {project.outside}/evaluations)"
    project.judge(
        f"""echo {WHO} $AUTORESEARCH_STAGE >> {project.outside}/seen; echo made > model
        echo '{{"cost": 1, "score": '$(cat src/value)'}}' > $AUTORESEARCH_RESULT
        test {count} != 1 || sleep 0.8; test {count} != "$(cat {project.outside}/later)" || exit 75""",
        stages=[{"name": "quick", "threshold": 15}],
        artifacts=["model"],
    )
    steps = f'{value(5)}; "$AUTORESEARCH_TRY"', value(20)
    run = project.search(*steps, proposer={"tries": 1}, search={"scheduler": own.address})
    assert project.verdicts() == ["kept", "stage"] and set(lines(project, "seen")) == {"a", "a quick"}
    assert [each["score"] for each in project.json("show", 1)["tries"]] == [5]
    assert [each["usage"] for each in recorded(project, "deferred")] == [{"cost": 1}]
    assert run["cost"] == project.count("evaluations")

    (project.outside / "later").write_text(str(project.count("evaluations") + 2))  # a pair's second half
    (change,) = project.json("ablate", "--scheduler", own.address, "--pairs", 2)["changes"]
    assert (change["finding"], change["effect"]["estimate"]) == ("carries", 5)
    assert recorded(project, "deferred")[1]["usage"] == {"cost": 2}
    assert set(lines(project, "seen")) == {"a", "a quick"}


@pytest.mark.slow
def test_stop_the_time_budget_and_a_killed_controller_each_end_the_job(project, shared):
    def job():
        return project.at_gate(), int(*lines(project, "child"))

    project.judge(f"echo under way; {hanging(project)}")
    project.plan(value(9), search={"scheduler": shared.address})
    project.start("run")
    processes = job()
    until(lambda: "under way" in project.call("logs", 1).stdout, "the live log")
    project.call("stop")
    assert not any(map(alive, processes))

    project.call("resume", "--background")
    processes = job()
    project.kill_controller()
    until(lambda: not any(map(alive, processes)), "the job's end", patience=20)  # sooner than by its lease
    project.open()
    run = project.json("resume")
    assert (project.verdicts(), run["attempts"], run["evaluations"]) == (["kept"], 1, 2)
    assert not shared.work_folders()

    (project.outside / "gate").unlink()
    project.at_gate()
    for seconds in (2, 8, 30):  # on a busy machine, the time may be up before the job begins
        project.plan(value(9), search={"scheduler": shared.address}, budget={"time": seconds})
        assert project.json("run")["reason"] == "time"
        if (project.outside / "gate.pid").exists():
            break
    assert project.verdicts() == ["out_of_budget"] and not any(map(alive, job()))


@pytest.mark.slow
def test_lost_workers_and_schedulers_use_no_attempt(project, own):
    def job_of(controller):
        until(lambda: (project.outside / "gate.pid").exists() or controller.poll() is not None, "a job")
        return project.at_gate() if controller.poll() is None else None

    def after_a_silence(controller):
        """A controller that falls silent keeps its connection, so only the lease can end its job."""
        if job := job_of(controller):
            controller.send_signal(signal.SIGSTOP)
            until(lambda: not alive(job) and not own.work_folders(), "the lease to run out")
            controller.send_signal(signal.SIGCONT)
        return job and job_of(controller)

    own.scheduler()
    project.judge(
        f"""echo '{{"cost": 1, "score": '$(cat src/value)'}}' > $AUTORESEARCH_RESULT; {hanging(project)}"""
    )
    project.plan(value(9), search={"scheduler": own.address})
    controller = project.start("run")
    until(lambda: list(project.home.glob("runs/[!.]*")) and project.json("status")["waiting"], "the reason")
    assert f"dask worker {own.address}" in project.call("status").stdout

    own.worker("a")
    job = project.at_gate()
    own.kill("a")
    until(lambda: not alive(job), "the job's end")
    assert len(own.work_folders()) == 1
    (dead,) = own.work_folders()
    own.worker("a")
    project.at_gate()
    assert not dead.exists()
    project.call("stop")

    for patience in ("3s", "10s", "30s"):  # on a busy machine, a short one may halt the run too soon
        project.env[PATIENCE] = patience
        if job := after_a_silence(controller := project.start("resume")):
            break
    del project.env[PATIENCE]
    assert job

    own.kill("scheduler")
    _, printed = controller.communicate()
    assert controller.returncode == 1 and "has not come back" in printed
    assert all(
        line.startswith(("Warning: Waiting", "The run halted")) for line in printed.splitlines() if line
    ), printed
    until(lambda: not alive(job), "the job's end")
    assert project.json("status")["reason"] == "cluster"

    own.scheduler().worker("b")
    project.open()
    run = project.json("resume", "--scheduler", own.address)
    assert (project.verdicts(), run["attempts"], run["evaluations"], run["cost"]) == (["kept"], 1, 2, 2)
    assert {each["cause"] for each in recorded(project, "deferred")} == {"worker_lost"}
    assert project.count("proposals") == 1 and project.json("verify")["ok"]


@pytest.mark.slow
def test_a_pair_whose_scheduler_restarts_is_measured_again_whole(project, own):
    own.scheduler().worker("a")
    project.judge(
        f"""echo $(cat src/value) $AUTORESEARCH_SEED >> {project.outside}/seen; cd {project.outside}
        second_half=$(sed -n '/^5/,$p' seen | grep -c " $AUTORESEARCH_SEED$"); cd - > /dev/null
        if [ {WHO}$second_half = a2 ]; then {project.gate()}; fi; echo score: $(cat src/value).$(($$ % 97))"""
    )
    project.plan(value(5), search={"scheduler": own.address}, selection={"rule": "confirm", "final_pairs": 0})
    controller = project.start("run")
    project.at_gate()
    own.kill("scheduler")
    own.scheduler(port=own.address.rpartition(":")[2]).worker("b")
    controller.communicate()
    assert controller.returncode == 0 and project.verdicts() == ["kept"]
    assert len(recorded(project, "unpaired")) == 1
    void, *others = [each["place"] for each in recorded(project, "measured") if each["purpose"] == "confirm"]
    assert len(others) % 2 == 0 and void not in others


@sandboxed
@pytest.mark.slow
def test_workers_that_cannot_be_used_are_named_and_the_weakest_sandbox_is_reported(project, own):
    other = own.root / "other/autoresearch"
    shutil.copytree(Path(autoresearch.__file__).parent, other, ignore=shutil.ignore_patterns("__pycache__"))
    (other / "errors.py").write_text((other / "errors.py").read_text() + "# another release\n")
    own.scheduler().worker("bare", **without("autoresearch", own.root / "bare"))
    own.worker("newer", PYTHONPATH=str(other.parent))
    own.worker("unconfined", AUTORESEARCH_SANDBOX="none")
    own.ready("bare", "newer", "unconfined")
    project.judge(sandbox="required")
    run = project.search(value(9), search={"scheduler": own.address}, status=1)
    assert (run["reason"], run["evaluations"], project.count("evaluations")) == ("cluster", 0, 0)
    for reason in ("cannot import this autoresearch", f"this machine has {RELEASE}", 'sandbox = "required"'):
        assert reason in run["detail"]

    project.env["NEEDED"] = "here alone"
    project.judge(pass_env=["NEEDED"])
    assert "NEEDED" in project.json("run", status=1)["detail"]

    project.judge()
    done = project.call("run")
    assert RELEASE in done.stderr
    assert project.json("status")["sandboxes"]["roles"] == {"evaluator": "none", "proposer": "landlock"}


@sandboxed
@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
@pytest.mark.slow
def test_tls_comes_from_dasks_configuration_and_no_job_can_read_a_key(project, own):
    key, certificate = own.root / "key.pem", own.root / "certificate.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    subprocess.run(
        ["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    settings = {"DASK_DISTRIBUTED__COMM__TLS__CA_FILE": str(certificate)}
    for role in ("CLIENT", "SCHEDULER", "WORKER"):
        settings[f"DASK_DISTRIBUTED__COMM__TLS__{role}__KEY"] = str(key)
        settings[f"DASK_DISTRIBUTED__COMM__TLS__{role}__CERT"] = str(certificate)
    own.env |= settings
    own.scheduler("--protocol", "tls").worker("a", "--protocol", "tls")
    locked_out = f"! grep PRIVATE {key} || exit 1"
    project.write({"holdout": "unseen\n"}, project.root)
    project.judge(f"{locked_out}; {SCORE}", splits={"holdout": str(project.root / "holdout")})
    project.plan(f"{locked_out}; {value(9)}")
    assert own.address.startswith("tls://")
    assert "certificates" in project.json("run", "--scheduler", own.address, status=1)["detail"]
    project.env |= settings
    run = project.json("resume")
    assert project.verdicts() == ["kept"] and run["held_out"]["exposure"] is None


@pytest.mark.slow
def test_what_cannot_work_is_refused_at_the_start(project):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        project.env[PATIENCE] = "1s"
        run = project.search(value(9), search={"scheduler": address}, status=1)
    assert run["reason"] == "cluster" and address in run["detail"]
    del project.env[PATIENCE]
    run = project.json("resume", "--scheduler", "none")
    assert (run["best"]["score"], run["scheduler"]) == (9, None)

    assert "tcp://HOST:PORT" in project.error("run", "--scheduler", "http://127.0.0.1")
    project.write({".venv/pyvenv.cfg": ""})
    project.judge(link=[".venv"])
    assert "links .venv" in project.error("run")
    project.env |= without("distributed", project.root / "bare")
    assert "`cluster` extra" in project.error("run")


@pytest.mark.slow
def test_a_worker_limits_what_a_job_writes(project, shared):
    project.judge(f"[ $(cat src/value) != 5 ] || head -c 12M /dev/zero > large.log; {SCORE}", disk="8MiB")
    project.search(value(5), value(6), search={"scheduler": shared.address})
    assert project.verdicts() == ["disk", "kept"]
