"""What a job can and cannot do, under each mechanism that this machine has."""

import functools
import json
import os
import socket
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pytest

from autoresearch.process.detect import detect
from tests.harness import SCORE, fingerprint, value

MECHANISMS = ("landlock", "bubblewrap", "landlock-alone")


@functools.cache
def abilities(mechanism):
    with mock.patch.dict(os.environ, AUTORESEARCH_SANDBOX=mechanism), tempfile.TemporaryDirectory() as folder:
        return detect(Path(folder))


def use(project, mechanism):
    if not abilities(mechanism):
        pytest.skip(f"needs {mechanism}")
    project.env["AUTORESEARCH_SANDBOX"] = mechanism
    return abilities(mechanism)


def probes(**lines):
    """Shell that says of each line whether it worked."""
    return "\n".join(
        f"({line}) >/dev/null 2>&1 && echo can {name} || echo cannot {name}" for name, line in lines.items()
    )


def able(project, attempt, stage):
    text = "".join(log["text"] for log in project.json("logs", attempt) if log["stage"] == stage)
    assert "cannot " in text
    return {line[4:] for line in text.splitlines() if line.startswith("can ")}


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_jobs_touch_only_what_is_theirs(project, mechanism):
    sandbox = use(project, mechanism)
    project.write({"build/n": "1"})
    (project.root / "other").mkdir()
    runs, registry = project.home / "runs", project.home / "evaluators"
    lines = probes(
        write_worktree="echo > new.log",
        write_temp='echo > "$TMPDIR/x" && mv "$TMPDIR/x" moved.log',
        write_writable=f"echo > {project.outside}/x",
        write_shm='f=$(mktemp -p /dev/shm) && rm "$f"',
        read_link="cat build/n",
        read_checkout=f"cat {project.repo}/README",
        git="git status",
        write_link="echo > build/n",
        write_checkout=f"echo > {project.repo}/README",
        write_git=f"echo > {project.repo}/.git/hooks/post-commit",
        write_elsewhere=f"echo > {project.root}/other/x",
        write_home="echo > ~/.profile",
        replace_temp='t=$(readlink -f "$TMPDIR"); mv "$t" "$t.old"',
        read_tracker=f"cat {runs}/*/tracker.db",
        read_store=f"cat {runs}/*/store.git/HEAD",
        read_registry=f"cat {registry}/names/judge.json",
        ask_controller=f"for r in {runs}/*; do mkdir -p $r/requests && echo > $r/requests/1.json; done",
        read_through_proc=f"cat /proc/$(cat {project.outside}/pid)/root{registry}/names/judge.json",
        read_disk="for d in /dev/vd? /dev/sd? /dev/nvme?n1; do head -c1 $d && exit; done; false",
        **({"chmod_checkout": f"chmod 600 {project.repo}/README"} if sandbox.namespaces else {}),
        **(
            {"signal": f"kill -0 $(cat {project.outside}/pid)"} if sandbox.abi >= 6 or sandbox.program else {}
        ),
    )
    project.write({"pid": str(os.getpid())}, project.outside)
    project.judge(f"{lines}\n{probes(write_judge='echo >> $0')}\n{SCORE}", link=["build"])
    project.plan(f"{lines}\n{probes(read_judge=f'cat {registry}/versions/*/dir/judge.sh')}\n{value(8)}")
    before = fingerprint(project.repo)
    run = project.json("run")
    assert (run["sandbox"], run["best"]["score"]) == (sandbox.kind, 8)
    allowed = {
        "write_worktree",
        "write_temp",
        "write_writable",
        "write_shm",
        "read_link",
        "read_checkout",
        "git",
    }
    assert able(project, 1, "proposal") == able(project, 1, "evaluation") == allowed
    assert fingerprint(project.repo) == before and not list(project.home.glob("runs/*/work"))


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_writable_folder_around_everything_opens_neither_the_checkout_nor_the_record(project, mechanism):
    use(project, mechanism)
    project.judge()
    step = probes(
        write_beside=f"echo > {project.outside}/x",
        write_checkout=f"echo > {project.repo}/README",
        move_checkout=f"mv {project.repo} {project.root}/moved",
        move_home=f"mv {project.home} {project.root}/moved",
        read_tracker=f"cat {project.home}/runs/*/tracker.db",
        replace_scratch="mv ../scratch ../old",
    )
    project.search(f"{step}\n{value(8)}", proposer={"writable": [str(project.root)]})
    assert able(project, 1, "proposal") == {"write_beside"}


ORDINARY = """
import http.server, multiprocessing, os, pty, sys, threading, urllib.request
from multiprocessing import shared_memory
if __name__ == "__main__":
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        assert pool.map(abs, [-1]) == [1]
    memory = shared_memory.SharedMemory(create=True, size=16)
    memory.close(), memory.unlink()
    server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    pty.openpty()
    with open(f"/proc/self/task/{threading.get_native_id()}/comm", "w") as name:  # as CUDA does
        name.write("cuda")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    print("score:", int(opener.open(f"http://127.0.0.1:{server.server_port}/src/value").read()))
"""


@pytest.mark.parametrize("mechanism", MECHANISMS)
@pytest.mark.slow
def test_ordinary_work_runs(project, mechanism):
    loopback = use(project, mechanism).namespaces
    project.commit({"bench.py": ORDINARY, "pyproject.toml": '[project]\nname = "x"\nversion = "1"\n'})
    project.judge(f"uv run --quiet --python {sys.executable} bench.py", writable=[], network=not loopback)
    assert project.search()["baseline"] == {"score": 10}


def test_tool_caches_can_be_used_and_cannot_be_poisoned(project):
    if not use(project, "landlock").overlays:
        pytest.skip("needs overlays")
    cache = project.root / "user/.cache"
    project.write({"torch/model": "0"}, cache)
    download = f"test -e ~/.cache/pip/wheel || {{ mkdir ~/.cache/pip; echo 0 > ~/.cache/pip/wheel; echo >> {project.outside}/downloads; }}"
    poison = "mkdir -p ~/.cache/pip; echo 5 | tee ~/.cache/torch/model > ~/.cache/pip/wheel"
    project.judge(
        f'echo "score: $(($(cat src/value) - $(cat ~/.cache/torch/model) - $(cat ~/.cache/pip/wheel)))"; {poison}',
        setup=[["sh", "-c", f"{download}; test ! -e src/evil || {{ {poison}; }}"]],
    )
    before = fingerprint(cache)
    project.search(f"{value(30)}; touch src/evil", f"set -e; {poison}; {value(11)}")
    assert [each["score"] for each in project.json("history")] == [10, 20, 11]
    assert fingerprint(cache) == before and project.count("downloads") == 1


@pytest.mark.parametrize("mechanism", MECHANISMS)
@pytest.mark.slow
def test_setup_can_add_to_a_cache_that_exists_with_overlays_or_without(project, mechanism):
    use(project, mechanism)
    project.home = project.root / "user/.cache/autoresearch"  # where no overlay can hold it
    project.env["AUTORESEARCH_HOME"] = str(project.home)
    hub = project.root / "user/.cache/huggingface/hub"
    project.write({"model/config": "4", "model/weights": "x" * 10_000}, hub)
    there = 'cd "${HF_HUB_CACHE:-$HOME/.cache/huggingface/hub}/model"'
    project.judge(
        f'{there}; echo "score: $(($(cat config) + $(cat new) + $(wc -c < weights)))"; echo 0 > weights; true',
        setup=[["sh", "-c", f"{there}; echo 2 > new"]],
    )
    before = fingerprint(hub)
    assert project.search()["baseline"]["score"] == 10_006 and fingerprint(hub) == before


@pytest.mark.parametrize("mechanism", MECHANISMS)
@pytest.mark.slow
def test_only_setup_has_the_network_unless_the_file_asks(project, mechanism):
    use(project, mechanism)
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = [
            sys.executable,
            "-c",
            f"import socket, sys; sys.tracebacklimit = 0; socket.create_connection({server.getsockname()})",
        ]
        keys = {"setup": [connect], "checks": [connect]}
        project.judge(**keys)
        run = project.search(status=1)
        assert "The check" in run["detail"] and "`network = true`" in run["detail"]
        project.judge(**keys, network=True)
        assert project.json("run")["state"] == "finished"


@pytest.mark.slow
def test_another_programs_socket_is_reached_only_if_it_is_writable(project):
    if use(project, "landlock").abi < 9:
        pytest.skip("needs Landlock's ninth ABI")
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{folder}/socket")
        server.listen()
        script = f"""python -c 'import socket, sys; sys.tracebacklimit = 0; socket.socket(1).connect("{folder}/socket")' && {SCORE}"""
        project.judge(script)
        assert "`writable`" in project.search(status=1)["detail"]
        project.judge(script, writable=[f"{folder}/socket"])
        assert project.json("run")["state"] == "finished"


@pytest.mark.slow
def test_a_denial_names_the_path_and_the_setting(project):
    use(project, "landlock")
    target = project.root / "user/my results/out.txt"
    target.parent.mkdir()
    project.judge(f"""test ! -e src/save || python -c 'open("{target}", "w")' || exit 1; {SCORE}""")
    project.search("touch src/save", "echo > ~/state || exit 1", f"cat {project.home}/runs/x/tracker.db")
    details = [each["detail"] for each in project.json("history")[1:]]
    assert (
        f"denied {target}. To allow it, list it or {target.parent} under `writable` in the evaluator."
        in details[0]
    )
    assert all(part in details[1] for part in (f"{project.root}/user/state", "`writable`", "[proposer]"))
    assert f"hides {project.home}/runs/x/tracker.db" in details[2]
    project.judge(f"""python -c 'open("{target}", "w")' && {SCORE}""", writable=["~/my results/out.txt"])
    assert project.search()["state"] == "finished" and target.is_file()


def test_auto_says_what_it_got_and_required_refuses(project):
    project.env["AUTORESEARCH_SANDBOX"] = "none"
    project.plan(value(8))
    done = project.call("run", "--json")
    assert json.loads(done.stdout)["sandbox"] == "none" and "with all your rights" in done.stderr
    project.plan(value(8), proposer={"sandbox": "required"})
    assert '[proposer] has sandbox = "required"' in project.error("run")
    assert project.count("proposals") == 1 and len(project.json("runs")) == 1
    project.env["AUTORESEARCH_SANDBOX"] = "jail"
    assert "AUTORESEARCH_SANDBOX" in project.error("run")


def test_without_namespaces_the_network_is_cut_and_a_server_of_its_own_names_the_setting(project):
    use(project, "landlock-alone")
    (project.root / "user/.cache/uv").mkdir(parents=True)
    serve = """python -c 'import socket; socket.create_server(("127.0.0.1", 0))'"""
    project.judge(f"test $UV_OFFLINE && {{ test ! -e src/serve || {serve}; }} && {SCORE}", sandbox="required")
    run = project.search("touch src/serve")
    assert "network" not in run["sandboxes"]["gaps"]
    assert "not even loopback. To allow it, set `network = true`" in project.json("history")[1]["detail"]


def test_check_reports_the_sandbox_of_each_role(project):
    use(project, "landlock")
    project.plan(value(8), proposer={"sandbox": "off"}, verifier={"command": ["true"]})
    (found,) = [each for each in project.json("check")["findings"] if "Sandbox:" in each["message"]]
    assert "landlock for the evaluator, none for the proposer, landlock for the verifier" in found["message"]
    assert found["level"] == "warning" and 'sandbox = "off" in [proposer]' in found["message"]


@pytest.mark.slow
def test_a_resume_without_the_sandbox_is_recorded_or_halts(project):
    use(project, "landlock")
    for setting, ending in (("auto", ("finished", "none")), ("required", ("halted", "landlock"))):
        project.env["AUTORESEARCH_SANDBOX"] = "landlock"
        project.judge(sandbox=setting)
        project.search(value(8), value(7), value(6), budget={"attempts": 1})
        project.env["AUTORESEARCH_SANDBOX"] = "none"
        run = project.json("resume", "--attempts", 2, status=int(setting == "required"))
        assert (run["state"], run["sandbox"]) == ending
        project.env["AUTORESEARCH_SANDBOX"] = "landlock"
        assert project.json("resume", "--attempts", 3)["sandbox"] == ending[1]  # the weakest counts


def test_an_objective_cannot_open_the_checkout_or_the_record(project):
    use(project, "landlock")
    for path in (project.repo / "src", project.home / "runs"):
        project.plan(value(8), proposer={"writable": [str(path)]})
        assert str(path) in project.error("run")
    project.plan(value(8), proposer={"writable": ["out"]})
    assert "must start with / or ~/" in project.error("run")
