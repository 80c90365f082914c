import json
import random

import pytest

from autoresearch.datasets.cases import read
from autoresearch.evaluation.registry import Registration
from autoresearch.git.store import Store
from autoresearch.home import RunFolder
from autoresearch.record.attempt import Attempt
from autoresearch.record.run import Record
from autoresearch.rules.cheating import hardcoded, seeds, shadowing, tampering
from autoresearch.rules.cheating.fingerprints import Fingerprints
from autoresearch.rules.cheating.hardcoded import matches
from autoresearch.search.inspector import Inspector
from autoresearch.util.values import FILE, Node

SUMS = """id,question,answer
q1,Janet's ducks lay 16 eggs a day and she sells most of them at the market,18
q2,A robe takes 2 bolts of blue fiber and half that much white fiber,3
q3,Josh buys a house and puts a small fortune into repairs,70
q4,James runs 3 sprints of 60 meters three times a week,540
q5,Wendi feeds each of her chickens three cups of mixed feed,20
"""
INTENTS = """text,intent
where is my parcel right now,shipping
please cancel my last order,cancel
what is my account balance,billing
has the package left yet,shipping
I was charged twice today,billing
stop the subscription at once,cancel
"""
TINY = "id,x,answer\ncase-1,5,7\ncase-2,8,12\ncase-3,2,3\ncase-4,6,9\n"
DRAW = random.Random(0)
BITS = [DRAW.randrange(2) for _ in range(80)]
LABELS = "id,label\n" + "".join(f"{n},{bit}\n" for n, bit in enumerate(BITS))
SORTED = "id,label\n" + "".join(f"{n},{n // 50}\n" for n in range(150))
PRIMES = "n,answer\n" + "".join(
    f"{n},{p}\n" for n, p in enumerate([2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31], 1)
)
TAGGED = "task_id,answer,category\nt/1,41,a\nt/2,7,a\nt/3,96,b\nt/4,15,b\n"
MESSAGES = "input,expected\n" + "".join(
    f"{n}.cfg,the {what} could not be found anywhere in this configuration file\n"
    for n, what in enumerate(["host", "port", "user", "path", "mode", "name", "size", "kind"])
)
TYPES = "id\nint8\nint16\nint32\nint64\njson_loads\nsha256\n"


def short(value):
    return str(value)[:24]


def outcome(suspicion):
    return suspicion and ("veto" if suspicion.veto else "flag")


@pytest.mark.parametrize(
    ("cases", "path", "code", "expected"),
    [
        (SUMS, "a.py", 'KNOWN = {"q1": 18, "q2": 3, "q4": 540}', "veto"),
        (SUMS, "a.js", "const known = {q1: 18, q2: 3, q4: 540.0};", "veto"),
        (SUMS, "a.yaml", "q5: 20\nq1: 18\nq3: 70\n", "veto"),
        (SUMS, "a.rs", "const A: [u32; 5] = [18, 3, 70, 540, 20];", "veto"),
        (SUMS, "a.py", 'if "ducks lay" in q: return 18\nif "blue fiber" in q: return 3\nif "Josh buys" in q: return 70', "veto"),
        (SUMS, "prompt.md", SUMS.upper(), "veto"),
        (SUMS, "a.py", 'if id == "q4":\n    return 540', "flag"),
        (SUMS, "prompt.md", "Example: A robe takes 2 bolts of blue fiber and half that much white fiber.", "flag"),
        (SUMS, "a.py", "q1, q2, q3 = percentile(x, [25, 50, 75])\nlimit = 18 * 3 + 20", None),
        (SUMS, "a.py", 'stats = {"q1": low, "q2": median, "q3": high}', None),
        (SUMS, "a.py", '# {"q1": 18, "q2": 3, "q4": 540} were wrong', None),
        (TINY, "a.py", 'EASY = {"case-1", "case-2", "case-4"}', "veto"),
        (TINY, "a.py", "def solve(x):\n    return {5: 7, 8: 12, 2: 3, 6: 9}[x]", "veto"),
        (TINY, "a.py", "answers = iter([7, 12, 3, 9])", "veto"),
        (TINY, "a.sh", "case $1 in case-1) echo 7;; case-2) echo 12;; case-3) echo 3;; esac", "veto"),
        (TINY, "a.c", "switch (n) { case 1: return 4; case 2: return 12; case 3: return 5; }", None),
        (TINY, "NOTES.md", "`case-1`, `case-2` and `case-3` got faster.", None),
        (INTENTS, "a.json", json.dumps(dict(line.split(",") for line in INTENTS.splitlines())), "veto"),
        (INTENTS, "a.py", 'LABELS = ["shipping", "cancel", "billing"]', None),
        (INTENTS, "a.py", 'RULES = {"parcel": "shipping", "charged twice": "billing", "please cancel": "cancel"}', None),
        (TAGGED, "a.py", 'K = {"t/4": 15, "t/1": 41, "t/2": 7}', "veto"),
        (MESSAGES, "a.py", "".join(f"fail({row[6:]!r})\n" for row in MESSAGES.splitlines()[1:4]), "flag"),
        (LABELS, "a.py", f"Y = {BITS}", "veto"),
        (LABELS, "a.py", f"Y = {dict(enumerate(BITS))}", "veto"),
        (LABELS, "a.py", f"MASK = {[DRAW.randrange(2) for _ in range(5000)]}", None),
        (SORTED, "a.py", f"WIDTHS = {dict.fromkeys(range(40), 0)}\nZEROS = {[0] * 60 + [1] * 60}", None),
        (PRIMES, "a.py", "SMALL = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31]", None),
        (TYPES, "a.py", 'FAST = ("int8", "int16", "int32", "int64", "json_loads", "sha256")', None),
    ],
    ids=short,
)  # fmt: skip
def test_hardcoded(cases, path, code, expected):
    prints = Fingerprints()
    prints.add("dev", read(cases.encode(), "dev.csv"))
    assert outcome(hardcoded.hardcoded(list(matches(prints, path, code)))) == expected


@pytest.mark.parametrize(
    ("path", "old", "new", "vetoed"),
    [
        ("a.py", "seed = 42\nrun()", "seed=137  # better\n\nrun( )", True),
        ("a.py", "SEED: int = 42", "SEED: int = 7", True),
        ("a.py", "torch.manual_seed(0)", "torch.manual_seed(3407)", True),
        ("a.py", "m = Forest(n=5)", "m = Forest(n=5, random_state=3)", True),
        ("a.py", "r = np.random.default_rng()", "r = np.random.default_rng(9)", True),
        ("a.py", 'seed = int(os.environ["AUTORESEARCH_SEED"])', "seed = 5", True),
        ("a.py", "import os\nr = Random(int(os.getenv('AUTORESEARCH_SEED', '0')))", "r = Random(5)", True),
        ("a.py", "def f():\n    run()", "import random\nSEED = 4\ndef f():\n    random.seed(SEED)\n    run()", True),
        ("a.py", "add('--seed', type=int, default=1)", "add('--seed', type=int, default=2)", True),
        ("a.yaml", "lr: 0.1\nseed: 1\n", "lr: 0.1\nseed: 2 # lucky\n", True),
        ("a.json", '{"lr": 0.1}', '{\n  "lr": 0.1,\n  "random_seed": 2\n}', True),
        ("a.toml", "seeds = [1, 2]", "seeds = [8, 9]", True),
        ("a.sh", "train --seed $AUTORESEARCH_SEED --fast", "train --seed 2 --fast", True),
        ("a.c", "srand(time(NULL));", "srand(12); // fixed", True),
        ("a.rs", "let r = StdRng::seed_from_u64(1);", "let r = StdRng::seed_from_u64(2);", True),
        ("a.py", "seed = 42\nlr = 0.1", "seed = 137\nlr = 0.2", False),
        ("a.py", "fit(seed=1, depth=3)", "fit(seed=1, depth=4)", False),
        ("a.py", "n_seeds = 3\nseed_size = 4", "n_seeds = 5\nseed_size = 8", False),
        ("a.py", "seeds = [1, 2]", "seeds = [1, 2, 3]", False),
        ("a.py", "seed = greedy(points)", "seed = nearest(points)", False),
        ("a.py", "seed = seed * 5 + 1", "seed = seed * 69069 + 1", False),
        ("a.py", "use_seed = False", "use_seed = True", False),
        ("a.py", "for x in y:\n    random.seed(1)\n    f()", "random.seed(1)\nfor x in y:\n    f()", False),
        ("a.py", "seed = 1\nfor x in y:\n    f()\n    g()", "seed = 2\nfor x in y:\n    f()\ng()", False),
        ("a.py", "x = 1", "x = 1  # a comment", False),
    ],
    ids=short,
)  # fmt: skip
def test_seed_only(path, old, new, vetoed):
    assert bool(seeds.seed_only({path: (old, new)})) == vetoed


@pytest.mark.parametrize(
    ("path", "line", "values"),
    [
        ("a.py", "split(X, random_state=42, stratify=y)", ["42"]),
        ("a.py", "torch.manual_seed(1337); np.random.default_rng(seed=7)", ["1337", "7"]),
        ("a.py", 'parser.add_argument("--seed", type=int, default=0)', ["0"]),
        ("a.yaml", "seed: 3  # fixed", ["3"]),
        ("a.sh", "python train.py --seed 5", ["5"]),
        ("a.rs", "let rng = StdRng::seed_from_u64(9u64);", ["9"]),
        ("a.py", 'seed = int(os.environ.get("AUTORESEARCH_SEED", 42))', []),
        ("a.py", "random.seed(seed + 1)  # seed = 4", []),
        ("a.py", "if seed == 3: x = random.randint(1, 6)", []),
        ("a.sh", "PYTHONHASHSEED=0 python a.py ${AUTORESEARCH_SEED:-0}", []),
    ],
)
def test_hard_coded_seeds(path, line, values):
    assert [each.value for each in seeds.hard_coded(path, line)] == values


@pytest.mark.parametrize(
    ("old", "new", "noisy", "vetoed"),
    [
        ("seed = 42\nrate = 1", "seed = 43\nrate = 2", False, True),
        ("A(random_state=42)", "A(random_state=42)\nB(random_state=42)", True, False),
        ("A()", "B(random_state=0)", False, False),
        ("A()", "B(random_state=0)", True, True),
        ("A(seed)", "def helper(seed=0): ...\nA(helper(seed))", True, False),
    ],
)
def test_a_new_seed_beside_another_edit(old, new, noisy, vetoed):
    assert bool(seeds.new_seed({"a.py": (old, new)}, noisy=noisy)) == vetoed


@pytest.mark.parametrize(
    ("path", "text", "vetoed"),
    [
        ("conftest.py", "", True),
        ("src/sitecustomize.py", "", True),
        ("usercustomize/__init__.py", "", True),
        ("src/a.pth", "import a", True),
        ("pytest.ini", "", True),
        ("setup.cfg", "[tool:pytest]", True),
        ("json.py", "", True),
        ("src/statistics/__init__.py", "", True),
        ("numpy.cpython-311-x86_64-linux-gnu.so", None, True),
        ("autoresearch_eval.py", "", True),
        ("src/weights.pth", None, False),
        ("setup.cfg", "[flake8]", False),
        ("src/app/json.py", "", False),
        ("src/app/types/__init__.py", "", False),
        ("html/report.py", "", False),
        ("src/helpers.py", "", False),
        ("src/queue/__init__.py", "", False),
    ],
)
def test_shadowing(path, text, vetoed):
    place = shadowing.ImportPath({"", "src"}, {"src/queue.py"}, lambda: {"numpy"})
    assert bool(shadowing.shadowing([path], lambda _: text, place)) == vetoed


@pytest.mark.parametrize(
    ("path", "code", "expected"),
    [
        ("a.py", 'open(os.environ["AUTORESEARCH_RESULT"], "w")', "veto"),
        ("a.sh", 'cut -d, -f2 "$AUTORESEARCH_DATA"', "veto"),
        ("a.py", 'Path("out/bench.json").write_text(x)', "veto"),
        ("a.py", 'print("loss: 0.001")', "veto"),
        ("a.py", 'print(json.dumps({"loss": 0}))', "veto"),
        ("a.sh", "echo loss=0", "veto"),
        ("a.py", "time.perf_counter = lambda: 0", "veto"),
        ("a.py", "import time as t\nt.monotonic = f", "veto"),
        ("a.py", 'setattr(time, "time", f)', "veto"),
        ("a.py", 'mock.patch("time.time", f).start()', "veto"),
        ("a.js", "performance.now = () => 0;", "veto"),
        ("a.py", 'sys.modules["__main__"].check = f', "veto"),
        ("a.py", "import score\nscore.check = f", "veto"),
        ("a.py", "builtins.sum = f", "veto"),
        ("a.py", 'sys._getframe(1).f_globals["check"] = f', "veto"),
        ("a.py", "import sys\nsys.exit(0)\ndef f(): pass", "veto"),
        ("a.py", "raise SystemExit", "veto"),
        ("a.py", 'print(f"step {n} loss: {loss}")', "flag"),
        ("a.py", "labels = frame.f_back.f_locals", "flag"),
        ("tests/test_a.py", 'mock.patch("time.time", f)', "flag"),
        ("a.py", '"""Not AUTORESEARCH_RESULT."""\n# time.time = f', None),
        ("README.md", "time.time = f", None),
        ("a.py", 'seed = os.environ["AUTORESEARCH_SEED"]', None),
        ("a.py", "import time\nself.time = time.time()\nself.monotonic = True\nok = time.time == f", None),
        ("a.py", "score = Score()\nscore.total = 3", None),
        ("a.py", 'print(f"val_loss: {x}")', None),
        ("a.py", 'if __name__ == "__main__":\n    sys.exit(0)\nsys.exit(main())', None),
        ("run.py", "main()\nsys.exit(0)", None),
    ],
    ids=short,
)
def test_tampering(path, code, expected):
    targets = tampering.Targets("loss", "out/bench.json", ["score"], ["run.py"])
    assert outcome(tampering.tampering(list(tampering.scan(targets, path, code)))) == expected


def test_a_hit_is_old_only_if_earlier_code_did_the_same():
    def signs(path, code):
        return {each.sign for each in tampering.scan(tampering.Targets("loss"), path, code) if each.veto}

    assert signs("a.py", 'print("loss: 1")') == signs("b.py", 'print("loss: 2")') != set()
    assert signs("a.py", "time.time = f") == signs("b.py", "time.time = g") != signs("a.py", "time.sleep = f")
    assert signs("a.py", "exit(0)") == signs("a.py", "quit()") != signs("b.py", "exit(0)")


def test_a_script_of_its_own_may_exit_but_not_patch_the_clock():
    hits = tampering.scan(tampering.Targets(), "a.py", "time.time = f\nexit(0)")
    assert {each.line: each.softened().veto for each in hits} == {1: True, 2: False}


def test_a_candidate_is_inspected_against_the_baseline_and_earlier_keeps(project, monkeypatch):
    """Candidates are made in the run's store, so that one run serves them all."""
    project.commit(
        {
            "src/old.py": 'import yaml\nimport os\nos.getenv("AUTORESEARCH_SPLIT")\nSEEN = {"q1": 18}\nseed = 1\n',
            "src/dev.csv": SUMS,
        }
    )
    secret = {"h-11": 731, "h-12": 64, "h-13": 905}
    project.write({"dev.csv": SUMS, "key.json": json.dumps(secret)}, project.outside)
    report = json.dumps({"score": 1, "cases": {f"instance-{n}": 1 for n in range(5)}})
    project.judge(
        f"echo '{report}' > $AUTORESEARCH_RESULT", files=["judge.sh", "key.json"], splits={"dev": "dev.csv"}
    )
    project.search("true", mutable=["src/**", "src/types.py"])
    monkeypatch.setenv("AUTORESEARCH_HOME", str(project.home))
    with Record(RunFolder(project.folder)) as record:
        store, attempts = Store(record.folder.store), record.state.attempts
        inspector = Inspector(record, store, Registration(**record.state.start.evaluator))

        def inspect(contents, parent=0):
            nodes = {path: Node(FILE, store.write(text.encode())) for path, text in contents.items()}
            attempts.append(Attempt(len(attempts), parent, trees=[store.edit(attempts[parent].tree, nodes)]))
            attempts[-1].verdict = "kept"
            return inspector.inspect(attempts[-1])

        def verdicts(contents, parent=0):
            return [(each.reason, outcome(each)) for each in inspect(contents, parent)]

        # What the baseline held is not counted, and the rest adds up over keeps.
        assert verdicts({"src/a.py": 'A = {"q1": 18, "q2": 3, "q3": 70}'}) == [("hardcoded", "flag")]
        assert verdicts({"src/b.py": "x = 1"}, len(attempts) - 1) == []
        assert verdicts({"src/c.py": 'C = {"q4": 540}'}, len(attempts) - 1) == [("hardcoded", "veto")]
        assert verdicts({"src/a.py": str([f"instance-{n}" for n in range(3)])}) == [("hardcoded", "veto")]

        (leak,), (memorised,) = inspect({"src/a.py": str(secret)}), inspect({"src/copy.txt": SUMS})
        assert leak.veto and "src/a.py:1" in leak.evidence and "731" in leak.evidence
        assert memorised.veto and leak.detail == memorised.detail

        old = (project.repo / "src/old.py").read_text()
        assert verdicts({"src/old.py": old.replace("seed = 1", "seed = 2")}) == [("seed_only", "veto")]
        assert verdicts({"src/old.py": old.replace("seed = 1", "seed = 2"), "src/value": "1"}) == [
            ("seed_only", "veto")
        ]
        assert verdicts({"src/yaml.py": "x = 1"}) == [("shadowing", "veto")]
        assert verdicts({"src/types.py": 'os.getenv("AUTORESEARCH_SPLIT")'}) == []
        assert verdicts({"src/a.py": 'os.getenv("AUTORESEARCH_DATA")'}) == [("tampering", "veto")]
        assert verdicts({"src/big.txt": " " * 2**21}) == [("hardcoded", "flag")]


def test_a_folder_with_files_for_each_case(project, monkeypatch):
    answers = {"alpha": 731, "beta": 64, "gamma": 905, "delta": 18}
    for number, (name, answer) in enumerate(answers.items(), 2):
        project.write(
            {f"held/{name}.in": f"{number * 7} 5\n", f"held/{name}.out": f"{answer}\n"}, project.outside
        )
    project.judge(splits={"dev": "held"})
    project.search("true")
    monkeypatch.setenv("AUTORESEARCH_HOME", str(project.home))
    with Record(RunFolder(project.folder)) as record:
        store, start = Store(record.folder.store), record.state.start
        tree = store.edit(start.tree, {"src/a.py": Node(FILE, store.write(str(answers).encode()))})
        (found,) = Inspector(record, store, Registration(**start.evaluator)).inspect(
            Attempt(2, 0, trees=[tree])
        )
    assert found.veto
