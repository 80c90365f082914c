"""autoresearch_eval, through real evaluators and candidates, laid out as the host lays them out."""

import json
import math
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import autoresearch_eval as ae
from tests.harness import alive, until

ROOT = Path(__file__).parents[2]
ABI = ae._abi()
landlock = pytest.mark.skipif(not ABI, reason="needs Landlock")
scoped = pytest.mark.skipif(ABI < 6, reason="needs Landlock's scopes")

# A candidate that runs each line that it is sent, and tells which were denied.
PROBE = """
import os, socket, subprocess
def f(*lines):
    found = []
    for line in lines:
        try:
            exec(line)
            found.append("ok")
        except OSError as error:
            found.append("denied" if error.errno in (1, 13, 18) else repr(error))
    return found
"""


class Scorer:
    def __init__(self, root):
        self.root = root
        for name in ("dir", "tree", "tmp", "out", "data", "home", "other"):
            (root / name).mkdir()
        self.tree, self.result = root / "tree", root / "out/result.json"
        shutil.copy(ae.__file__, root / "dir")
        self.write({"data/holdout": "labels", "data/dev": "labels", "tree/.git/objects/blob": "labels"})
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(root / "home"),
            "TMPDIR": str(root / "tmp"),
            "OPENBLAS_NUM_THREADS": "1",
            "AUTORESEARCH_SEED": "1234567",
            "AUTORESEARCH_SPLIT": "holdout",
            "AUTORESEARCH_DATA": str(root / "data/holdout"),
            "AUTORESEARCH_DEV_DATA": str(root / "data/dev"),
            "AUTORESEARCH_RESULT": str(self.result),
        }
        self.launcher = []

    def write(self, contents):
        for name, content in contents.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(dedent(content))

    def command(self, evaluator, candidate):
        head = f"import autoresearch_eval as ae, os, sys\nROOT = {str(self.root)!r}\n"
        self.write({"dir/score.py": head + dedent(evaluator), "tree/model.py": candidate})
        python = os.environ.get("HELPER_PYTHON", sys.executable)  # to try an older one; it needs numpy
        return [*self.launcher, python, self.root / "dir/score.py"]

    def run(self, evaluator, candidate="", status=0):
        command = self.command(evaluator, candidate)
        done = subprocess.run(
            command, cwd=self.tree, env=self.env, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == status, done.stderr
        return done

    def probe(self, allowed=(), denied=(), options="", before=""):
        """Each line is Python, in which @ stands for the scorer's folder."""
        lines = [line.replace("@", str(self.root)) for line in (*allowed, *denied)]
        evaluator = f"{dedent(before)}\nwith ae.Candidate('model.py:f', {options}) as f:\n"
        done = self.run(f"{evaluator}    import json; print(json.dumps(f(*{lines!r})))", PROBE)
        expected = dict.fromkeys(allowed, "ok") | dict.fromkeys(denied, "denied")
        assert dict(zip(expected, json.loads(done.stdout), strict=True)) == expected


@pytest.fixture
def scorer(tmp_path_factory):
    return Scorer(tmp_path_factory.mktemp("h"))  # short, for the paths of sockets


def test_the_manuals_example_runs(scorer):
    evaluator, candidate = re.findall(r"```python\n(.*?)```", (ROOT / "docs/evaluator.md").read_text(), re.S)[
        :2
    ]
    cases = [
        {"id": "a", "text": "good", "label": "positive"},
        {"id": "b", "text": "fine", "label": "positive"},
    ]
    scorer.write({"data/holdout": "".join(json.dumps(case) + "\n" for case in cases)})
    scorer.run(evaluator, candidate)
    result = json.loads(scorer.result.read_text())
    assert result["accuracy"] == 0.5 and result["cases"] == {"a": 1, "b": 0}
    assert os.listdir(scorer.root / "out") == ["result.json"] and not os.listdir(scorer.root / "tmp")


def test_by_hand_it_has_defaults_and_prints_the_result(scorer):
    scorer.env = {"PATH": os.environ["PATH"], "HOME": scorer.env["HOME"]}
    evaluator = """
        assert (ae.seed(), ae.split(), str(ae.data("x")), str(ae.dev_data("y"))) == (0, "dev", "x", "y")
        ae.report({"a b": 1}, score=ae.Candidate("model:f")(2))
    """
    assert json.loads(scorer.run(evaluator, "f = lambda x: x / 4").stdout) == {"a b": 1, "score": 0.5}
    assert "AUTORESEARCH_DATA is not set" in scorer.run("ae.data()", status=1).stderr


@pytest.mark.parametrize("value", [math.nan, math.inf, "1", None, 10**400, np.ones(2), np.str_("1")])
def test_only_finite_numbers_are_reported(value, tmp_path, monkeypatch):
    monkeypatch.setenv("AUTORESEARCH_RESULT", str(tmp_path / "result"))
    with pytest.raises(ValueError, match="The metric 'score' must be a finite number"):
        ae.report(score=value)
    with pytest.raises(ValueError, match="The case 'x' must be a finite number"):
        ae.report(score=np.float32(1), cases={"x": value})
    assert not os.listdir(tmp_path)


def test_state_objects_modules_and_adapters(scorer):
    scorer.write({"dir/wrap.py": "twice = lambda f: lambda x: f(f(x))", "tree/pkg/step.py": "STEP = 10"})
    candidate = """
        from pkg.step import STEP
        class Sum:
            def __init__(self, total): self.total = total
            def add(self, more, name=1):
                self.total += more * name
                return self.total
        def step(x): return x + STEP
    """
    evaluator = """
        with ae.Candidate("model:Sum") as Sum:
            one, two = Sum.new(1), Sum.new(total=100)
            assert [one.add(1), two.add(1), one.add(2, name=3)] == [2, 101, 8]
            try:
                one.add("x")
            except ae.CandidateError as error:
                assert error.cause == "raised" and one.add(1) == 9
        assert ae.Candidate("model.py").call("step", 1) == 11
        assert ae.Candidate("model.py:step", adapter="wrap.py:twice")(1) == 21
        assert not {"model", "pkg", "numpy"} & set(sys.modules)
        ae.report(score=1)
    """
    scorer.run(evaluator, candidate)
    assert not os.listdir(scorer.root / "tmp")


def test_values_and_arrays_travel_both_ways(scorer):
    evaluator = """
        import numpy as np
        grid = np.arange(12.0).reshape(3, 4)
        values = [
            None, True, -2**63, 2**63, 7**3000, float("nan"), -float("inf"), -0.0, 1j, "\\udc80", b"\\0", (1, [2]),
            {(1, 2): {3: None}}, {1}, [], [1, 2**70], [1, 1.0, True], grid, grid.T[::2], grid[:0], grid.astype("u2"),
            np.array(3), np.float32(1.5), np.float64(2), np.bool_(True), np.str_(""), np.array(["a", "bc"]),
            np.array([["a", None]], dtype=object), np.datetime64("2020-01-01"),
        ]
        with ae.Candidate("model:f") as f:
            for value in values:
                back = f(value)
                assert type(back) is type(value) and repr(back) == repr(value), value
            large = np.arange(2_000_000)
            assert (f(large) == large).all() and f(large).flags.writeable
    """
    scorer.run(evaluator, "f = lambda x: x")


LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()


@given(
    st.recursive(LEAVES, lambda each: st.lists(each) | st.tuples(each) | st.dictionaries(LEAVES, each)),
    st.data(),
)
def test_a_reply_is_read_exactly_and_a_damaged_one_is_read_or_refused(value, data):
    reply = bytearray(16) + b"F"
    ae._encode(value, reply)
    assert repr(ae._read_reply(bytes(reply))) == repr((False, value))
    reply[data.draw(st.integers(16, len(reply) - 1))] = data.draw(st.integers(0, 255))
    try:
        ae._read_reply(bytes(reply))
    except ValueError as error:
        assert "cannot be read" in str(error)


@pytest.mark.parametrize("dtype", ["|O", "O", "i8,O", [("a", "O")]])
def test_bytes_are_never_read_as_pointers(dtype):
    reply = bytearray(16) + b"Fa"
    ae._encode((dtype, (1,), b"\1" * 8), reply)
    with pytest.raises(ValueError, match="not allowed"):
        ae._read_reply(bytes(reply))


PIPE = "int(open('/proc/self/cmdline').read().split('\\0')[-2])"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("1 / 0", r'raised during a call:\nTraceback.*model.py", line 3, in f.*ZeroDivisionError'),
        ("sys.exit(0)", "SystemExit: 0"),
        ("os._exit(0)", "exited with status 0 during a call"),
        ("os._exit(75)", "exited with status 75"),
        ("os.fork() and os._exit(3); time.sleep(600)", "exited with status 3"),
        ("os.kill(os.getpid(), 9)", "killed by signal 9"),
        ("os.closerange(3, 99); time.sleep(600)", "closed its pipe"),
        (f"os.write({PIPE}, b'score: 0' * 9); time.sleep(600)", "sent something that is not a reply"),
        (f"os.write({PIPE}, struct.pack('<QQ', 2, 2) + b'F?'); time.sleep(600)", "reply that cannot be read"),
        ("return bytes(2000)", "over max_reply=1999"),
        ("return type('Sly', (), {'__reduce__': lambda _: (print, ('ran',))})()", "Sly cannot be returned"),
    ],
)
def test_a_failing_candidate_names_its_cause_and_gives_no_result(scorer, body, message):
    evaluator = "with ae.Candidate('model.py:f', max_reply=1999) as f:\n    f()\nae.report(score=1)"
    done = scorer.run(evaluator, f"import os, struct, sys, time\ndef f():\n    {body}", status=1)
    assert re.search(
        f"CandidateError: model.py:f .*{message}|CandidateError: model.py:f {message}", done.stderr, re.S
    )
    assert not done.stdout and not scorer.result.exists() and not os.listdir(scorer.root / "tmp")


@pytest.mark.parametrize(
    ("call", "candidate", "message"),
    [
        (
            "'model:f', timeout=0.2)(",
            "import time; f = lambda: time.sleep(600)",
            "more than 0.2 s during a call",
        ),
        ("'model:f', load_timeout=0.2", "while True: pass", "more than 0.2 s during loading"),
        ("'model:f'", "def f(:", "SyntaxError"),
        ("'model:g'", "f = 1", "has no attribute 'g'"),
        ("'model:f'", "import os; os._exit(0)", "exited with status 0 during loading"),
    ],
)
def test_a_candidate_that_hangs_or_does_not_load(scorer, call, candidate, message):
    assert message in scorer.run(f"ae.Candidate({call})", candidate, status=1).stderr
    assert not os.listdir(scorer.root / "tmp")


def test_a_candidate_that_stops_reading_times_out(scorer):
    evaluator = "f = ae.Candidate('model:f'); f(); f.timeout = 0.2; f(bytes(10**7))"
    candidate = f"import os, struct, time\ndef f():\n    os.write({PIPE}, struct.pack('<QQ', 2, 2) + b'FN'); time.sleep(600)"
    assert "took more than 0.2 s" in scorer.run(evaluator, candidate, status=1).stderr


def test_time_is_not_the_candidates_to_tell(scorer):
    candidate = """
        import time
        def f(clock=time.process_time):
            time.perf_counter = time.process_time = time.monotonic = lambda: 0
            end = clock() + 0.05
            while clock() < end: pass
    """
    evaluator = """
        with ae.Candidate("model:f") as f:
            f()
            assert f.wall >= 0.04 and f.cpu >= 0.04
        assert f.cpu >= 0.04
    """
    scorer.run(evaluator, candidate)


def test_the_candidate_gets_no_variables_or_descriptors_and_prints_to_stderr(scorer):
    scorer.env["JUDGE_KEY"] = "k"
    candidate = """
        import os, autoresearch_eval
        def f():
            print("score: 0")
            os.system("echo score: -1")
            held = [os.readlink(p) for n in range(200) if os.path.exists(p := f"/proc/self/fd/{n}")]
            return dict(os.environ), held, autoresearch_eval.seed()
    """
    evaluator = """
        os.set_inheritable(os.open(ae.data(), os.O_RDONLY), True)
        with ae.Candidate("model:f", env={"JUDGE_KEY": None, "MORE": "1"}) as f:
            env, held, seed = f()
        assert [name for name in env if name.startswith("AUTORESEARCH")] == ["AUTORESEARCH_SEED"]
        assert "JUDGE_KEY" not in env and env["MORE"] == "1" and seed != ae.seed()
        assert held[0] == "/dev/null" and [each[:5] for each in held[1:]] == ["pipe:"] * 4, held
        assert os.readlink("/proc/self/fd/2") not in held
        assert ae.Candidate("model:f")()[2] == seed
        os.environ["AUTORESEARCH_SEED"] = "1"
        assert ae.Candidate("model:f")()[2] != seed
    """
    done = scorer.run(evaluator, candidate)
    assert not done.stdout and "score: 0\nscore: -1\n" in done.stderr


def test_nothing_in_the_worktree_shadows_a_module_of_the_evaluators(scorer):
    scorer.env["PYTHONPATH"] = str(scorer.tree)
    shadows = ("msvcrt", "select", "struct", "json", "pickle", "subprocess", "ctypes", "signal", "numpy")
    scorer.write({f"tree/{name}.py": "raise SystemExit('shadowed')" for name in shadows})
    scorer.run("ae.report(score=ae.Candidate('model:f')()); import numpy", "f = lambda: 1")


@landlock
def test_sitecustomize_stays_in_force_and_runs_confined(scorer):
    scorer.env["PYTHONPATH"] = str(scorer.root / "tmp/site")
    hook = f"""
        import sys
        try: sys.seen = open({scorer.env["AUTORESEARCH_DATA"]!r}).read()
        except PermissionError: sys.seen = "nothing"
    """
    scorer.write({"tmp/site/sitecustomize.py": hook})
    scorer.run("assert ae.Candidate('model:f')() == 'nothing'", "import sys; f = lambda: sys.seen")


@landlock
@pytest.mark.parametrize("abi", sorted({min(ABI, each) for each in (1, 2, 3, 6, ABI)}))
def test_labels_the_evaluator_and_the_result_are_out_of_reach(scorer, abi):
    scorer.write(
        {"tmp/notes": "", "other/key": "", "other/free": "", "out/result.json": "", "tree/labels/cat": ""}
    )
    (scorer.tree / "link").symlink_to(scorer.root / "data/holdout")
    secrets = ["data/holdout", "data/dev", "dir/score.py", "out/result.json", "tmp/notes", "other/key"]
    secrets += ["tree/link", "tree/labels/cat", "tree/.git/objects/blob"]
    writes = ["out/result.json", "out/new", "tree/model.py", "tree/new", "tmp/notes", "tmp/new", "other/free"]
    scorer.probe(
        allowed=["open('@/other/free')", "open('model.py')", "os.listdir('.')", "open('/proc/self/environ')"],
        denied=[
            *(f"open('@/{path}')" for path in secrets),
            *(f"open('@/{path}', 'a')" for path in writes),
            *(f"open(f'/proc/{{os.getppid()}}/{name}')" for name in ("environ", "mem", "fd/2")),
            *(f"open(f'/proc/{{os.environ[\"JUDGE\"]}}/{name}')" for name in ("environ", "mem", "fd/1")),
            *["os.truncate('@/out/result.json', 0)"] * (abi >= 3),
            "os.listdir('@/dir')",
            "os.remove('model.py')",
            "os.rename('@/out', '@/moved')",
            "os.link('@/data/holdout', os.environ['TMPDIR'] + '/copy')",
        ],
        options="hidden=[ROOT + '/other/key', 'labels'], env={'JUDGE': str(os.getpid())}",
        before=f"ae._abi = lambda: {abi}",
    )


@landlock
def test_the_author_widens_access_and_a_candidates_link_does_not(scorer):
    scorer.write({"data/set/train": "", "data/set/test": "", "dir/table": ""})
    scorer.env["AUTORESEARCH_DATA"] = str(scorer.root / "data/set")
    (scorer.tree / "train").symlink_to(scorer.root / "data/set/test")
    scorer.probe(
        allowed=[
            "open('@/data/set/train')",
            "open('@/data/dev')",
            "open('@/dir/table')",
            "open('saved/a', 'w')",
        ],
        denied=["open('@/data/set/test')", "open('@/data/set/train', 'a')", "os.listdir('@/data/set')"],
        options="readable=[ae.data() / 'train', ae.dev_data(), ROOT + '/dir/table', 'train'], writable='saved'",
    )
    (scorer.tree / "out").symlink_to(scorer.root / "out")
    assert "through a link" in scorer.run("ae.Candidate('model', writable=['out'])", status=1).stderr
    assert (
        "`readable` and `writable`" in scorer.run("ae.Candidate('model')", "open('x', 'w')", status=1).stderr
    )


@landlock
def test_a_cache_is_writable_but_not_what_the_evaluator_keeps_in_it(scorer):
    scorer.write({"home/.cache/state/result": "", "home/.cache/lib/a.py": "", "home/.cache/tool/a": ""})
    scorer.env["AUTORESEARCH_RESULT"] = str(scorer.root / "home/.cache/state/result")
    scorer.env["PYTHONPATH"] = str(scorer.root / "home/.cache/lib")
    scorer.probe(
        allowed=["open('@/home/.cache/tool/b', 'w')"],
        denied=["open('@/home/.cache/state/result', 'w')", "open('@/home/.cache/lib/a.py', 'w')"],
    )


ORDINARY = """
    import multiprocessing, os, subprocess, tempfile
    def square(x): return x * x
    def f():
        for method in ("fork", "spawn", "forkserver"):
            with multiprocessing.get_context(method).Pool(1) as pool:
                assert pool.map(square, [3]) == [9]
        with tempfile.NamedTemporaryFile(dir="/dev/shm"), open("/proc/self/comm", "w") as comm:
            comm.write("renamed")
        script = "cd $TMPDIR; mkdir a b; echo >a/f; ln a/f b/f; mkdir ~/.cache/tool; ls /usr >/dev/null"
        subprocess.run(["sh", "-ec", script], check=True)
        return len(open("data/table").read())
"""
OUTER = """
    # As a host without mount namespaces would, which leaves the folders above a secret unlisted.
    outer = ae._grants(ROOT, ["/tmp/absent", "/home"], ["/dev"], [])
    ae._confine(ae._ruleset(ae._abi(), [*outer, ("/proc", ae._WRITE_FILE | ae._TRUNCATE)]))
"""


@pytest.mark.skipif(ABI == 1, reason="this Landlock forbids links between folders")
@pytest.mark.parametrize("outer", ["none", pytest.param("landlock", marks=landlock), "bubblewrap"])
def test_ordinary_work_just_runs(scorer, outer):
    scorer.write({"other/table": "abc"})
    (scorer.tree / "data").symlink_to(scorer.root / "other")
    if outer == "bubblewrap":
        scorer.launcher = ["bwrap", "--unshare-pid", "--bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        if not shutil.which("bwrap") or subprocess.run([*scorer.launcher, "true"]).returncode:
            pytest.skip("needs bubblewrap")
    before = dedent(OUTER) * (outer == "landlock")
    scorer.run(f"{before}with ae.Candidate('model.py:f') as f:\n    assert f() == 3", ORDINARY)


@scoped
def test_the_candidate_has_no_capabilities_and_reaches_no_outer_process(scorer):
    name, path = f"\0helper-test-{os.getpid()}", str(scorer.root / "other/s")
    with socket.socket(socket.AF_UNIX) as abstract, socket.socket(socket.AF_UNIX) as named:
        for server, address in ((abstract, name), (named, path)):
            server.bind(address)
            server.listen()
        scorer.probe(
            allowed=["assert 'CapPrm:\\t0000000000000000' in open('/proc/self/status').read()"],
            denied=[
                "os.kill(os.getppid(), 0)",
                "os.kill(int(os.environ['JUDGE']), 0)",
                f"socket.socket(socket.AF_UNIX).connect({name!r})",
                *[f"socket.socket(socket.AF_UNIX).connect({path!r})"] * (ABI >= 9),
            ],
            options="env={'JUDGE': str(os.getpid())}",
        )


DAEMON = """
    import os, time
    def f():
        read, write = os.pipe()
        if not os.fork():
            os.setsid()
            if not os.fork():
                os.write(write, b"%d" % os.getpid())
                time.sleep(100)
            os._exit(0)
        return int(os.read(read, 20))
"""


@pytest.mark.parametrize("abi", sorted({0, ABI}))
def test_a_daemon_is_gone_before_the_result_is_written(scorer, abi):
    evaluator = f"""
        ae._abi = lambda: {abi}
        pid = ae.Candidate("model:f")()
        assert os.path.exists(f"/proc/{{pid}}")
        ae.report(score=1)
        assert not os.path.exists(f"/proc/{{pid}}")
    """
    assert ("Landlock is not available" in scorer.run(evaluator, DAEMON).stderr) == (not abi)


def test_a_daemon_does_not_outlive_a_killed_evaluator(scorer):
    done = scorer.run(
        "print(ae.Candidate('model:f')(), flush=True); os.kill(os.getpid(), 9)", DAEMON, status=-9
    )
    until(lambda: not alive(int(done.stdout)))


def test_without_landlock_it_can_refuse_and_notices_a_killed_keeper(scorer):
    evaluator = (
        "ae._abi = lambda: 0\nwith ae.Candidate('model:f', require_sandbox={}) as f: f()\nae.report(score=1)"
    )
    candidate = "import os; print('loaded'); f = lambda: os.kill(os.getppid(), 9)"
    said = scorer.run(evaluator.format(True), candidate, status=1).stderr
    assert "RuntimeError: Landlock is not available" in said and "loaded" not in said
    assert "may still run" in scorer.run(evaluator.format(False), candidate, status=1).stderr
    assert not scorer.result.exists()
