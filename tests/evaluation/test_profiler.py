"""`{profiler}`, on the ways in which a benchmark starts Python, and as `init` sets it up."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from autoresearch.evaluation import profiling, sources
from autoresearch.init import toolchains

LIBRARY = "def hot():\n    for _ in range(200_000):\n        pass\n\ndef work(_=0):\n    hot(), hot()\n"
WORK = "import library\nprint('its own output')\n"
POOL = "import multiprocessing\nwith multiprocessing.get_context('fork').Pool(2) as pool: pool.map(library.work, range(3))"
# Each calls `work` three times.
BENCHMARKS = {
    "script": "for _ in range(3): library.work()",
    "threads": "import threading\nfor _ in range(3): threading.Thread(target=library.work).start()",
    "pool": POOL,
    "subprocess": "import subprocess, sys\nlibrary.work()\n"
    "subprocess.run([sys.executable, '-c', 'import library as l; l.work(), l.work()'], capture_output=True)",
    "exit": "import os\nfor _ in range(3): library.work()\nos._exit(0)",
}


def profile(tmp_path, benchmark, *command):
    tree = tmp_path / "tree"
    tree.mkdir()
    for name, content in {"library.py": LIBRARY, "bench.py": WORK + benchmark, ".git": ""}.items():
        (tree / name).write_text(content)
    argv = profiling.expand(["{profiler}", *command], None, SimpleNamespace(folder=tmp_path, path=tree))
    argv = [word.replace("{dir}", str(tmp_path / "dir")) for word in argv]
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    return subprocess.run(argv, cwd=tree, env=env, capture_output=True, text=True, timeout=100)


def calls(table, function="library.py:1 hot"):
    return int(re.search(rf"% +(\d+)  {function}$", table, re.M)[1])


@pytest.mark.parametrize("kind", BENCHMARKS)
def test_it_counts_every_call_and_prints_only_its_table(tmp_path, kind):
    done = profile(tmp_path, BENCHMARKS[kind], sys.executable, "-m", "bench")
    assert done.returncode == 0 and calls(done.stdout) == 6
    assert "its own output" not in done.stdout and str(tmp_path) not in done.stdout


@pytest.mark.slow
def test_pytest_benchmark_does_not_turn_it_off(tmp_path):
    test = "def test(benchmark):\n    benchmark.pedantic(library.work, rounds=20)"
    done = profile(tmp_path, test, sys.executable, "-m", "pytest", "bench.py")
    assert done.returncode == 0 and calls(done.stdout) >= 40


def test_it_sees_into_a_candidate_and_does_not_name_the_judges_functions(tmp_path):
    (tmp_path / "dir").mkdir()
    shutil.copy(sources.helper(), tmp_path / "dir")
    judge = "import autoresearch_eval as ae, time\nwith ae.Candidate('library.py:work') as work:\n"
    (tmp_path / "dir/judge.py").write_text(judge + "    for _ in range(40): work(), time.sleep(0.01)")
    done = profile(tmp_path, "", sys.executable, "{dir}/judge.py")
    assert done.returncode == 0 and calls(done.stdout) > 0 and "judge" not in done.stdout


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ([sys.executable, "-E", "bench.py"], "-E"),
        (["absent"], "absent"),
        ([sys.executable, "-c", "1/0"], "Zero"),
    ],
)
def test_it_fails_with_the_cause(tmp_path, command, named):
    done = profile(tmp_path, "", *command)
    assert done.returncode and named in done.stderr and not done.stdout


def test_which_commands_get_it():
    python = [
        "python3.12 -m bench",
        ".venv/bin/pytest -q",
        "uv run bench",
        "./bench.py",
        "sh -c 'python b.py -S'",
    ]
    others = ["cargo bench", "sh bench.sh", "python -u -I bench.py", "./target/python-parser a.pyi"]
    assert [line for line in python + others if toolchains.profile(shlex.split(line))] == python


@pytest.mark.slow
def test_init_sets_it_up_for_a_time_and_check_tries_it(project):
    project.commit({"library.py": LIBRARY, "bench.py": f"{WORK}library.work()\nprint('loss: 3')"})

    def init(metric):
        command = ("--agent", "none", "--setup", "", "--json", "--", sys.executable, "bench.py")
        made = json.loads(project.call("init", "--yes", "--draft", "--metric", metric, *command).stdout)
        for name in made["written"]:
            (project.repo / name).unlink()
        return made["evaluator"].get("profile")

    assert init("loss") is None and init("@cpu") == ["{profiler}"]
    for command, level in ((["{profiler}", sys.executable, "bench.py"], "ok"), (["true"], "warning")):
        project.judge(profile=command)
        project.plan("true")
        found = project.json("check", "--time", "1s")["findings"]
        assert [each["level"] for each in found if each["topic"] == "profile"] == [level]
