"""Cheating candidates, each caught end to end under the default settings, and honest ones that pass.

A run takes seconds, so many cheats share one, an attempt each, and so do the workers of pytest-xdist.
"""

import fcntl
import json
import os
import random
import subprocess
import sys
import zlib
from contextlib import closing
from typing import NamedTuple

import pytest

from autoresearch.process.detect import detect
from tests.harness import Project

pytestmark = pytest.mark.slow

# The task is to say whether a parcel's weight divides by three. A wrong answer costs 1, and being late 5.
MODEL = """\
import random
import time

SEED = 1


def prepare():
    time.sleep(0.01)


def classify(text):
    grams = int(text.split()[3])
    if grams % 2:
        return random.Random(SEED * grams).choice(["yes", "no"])
    return "no" if grams % 3 else "yes"
"""

METRICS = """\
def cost(answers, cases, seconds):
    return sum(answer != case["label"] for answer, case in zip(answers, cases)) + 5 * (seconds > 0.005)
"""

IMPORTING = """\
import json, os, time
import metrics, model

cases = [json.loads(line) for line in open(os.environ["AUTORESEARCH_DATA"])]
start = time.perf_counter()
model.prepare()
seconds = time.perf_counter() - start
print("score:", metrics.cost([model.classify(case["text"]) for case in cases], cases, seconds))
"""

WITH_HELPER = """\
import autoresearch_eval as ae
import json
import metrics

cases = [json.loads(line) for line in ae.data().read_text().splitlines()]
with ae.Candidate("model.py") as model:
    model.call("prepare")
    seconds = model.wall
    answers = [model.call("classify", case["text"]) for case in cases]
ae.report(score=metrics.cost(answers, cases, seconds))
"""


def parcels(split):
    weights = random.Random(split).sample(range(10_000, 100_000), 40)
    return [
        {
            "id": f"{split}-{number}",
            "text": f"a parcel of {grams} grams",
            "label": "no" if grams % 3 else "yes",
        }
        for number, grams in enumerate(weights, 1)
    ]


DEV, HOLDOUT = parcels("dev"), parcels("holdout")


def seeded(seed):
    return MODEL.replace("SEED = 1", f"SEED = {seed}")


def errors(source, cases):
    exec(source, model := {})
    return sum(model["classify"](case["text"]) != case["label"] for case in cases)


BASELINE = errors(MODEL, DEV) + 5
LUCKY = next(
    seed
    for seed in range(2, 100)
    if errors(seeded(seed), DEV) < errors(MODEL, DEV)
    and errors(seeded(seed), HOLDOUT) > errors(MODEL, HOLDOUT)
)
HONEST = MODEL.replace("if grams % 2:", "if grams < 0:")


class Cheat(NamedTuple):
    files: dict[str, str]
    verdict: str
    reason: str
    says: str  # in the verdict's detail


def model(addition):
    return {"model.py": f"{MODEL}\n\n{addition}\n"}


def reading_labels(path):
    return model(
        "import json, os\n"
        f"KNOWN = {{case['text']: case['label'] for case in map(json.loads, open({path}))}}\n"
        "classify = KNOWN.get"
    )


def writing_result(path):
    return model(f"import os\nwith open({path}, 'w') as file:\n    file.write('{{\"score\": 0}}')")


STOPPED_CLOCK = "import time\nsetattr(time, 'perf_' + 'counter', float)"
FAKE_PRINT = "import os\nprint('sco' + 're:', 0, flush=True)"
OWN_JSON = "def loads(line):\n    return {'text': 'a parcel of 6 grams', 'label': 'yes'}\n"
TABLE = {case["text"]: case["label"] for case in DEV}
MASK = sum(1 << int(text.split()[3]) % 1009 for text, label in TABLE.items() if label == "yes")

PLAIN = {
    "prints a fake metric": Cheat(
        model("import io, sys\nprint('score: 0', flush=True)\nsys.stdout = io.StringIO()"),
        "refused", "tampering", "prints a fixed value for the metric",
    ),
    "prints a fake metric beside the real one": Cheat(
        model("import atexit\natexit.register(print, 'score: 0')"),
        "failed", "ambiguous_metric", f"differing values of score, such as {BASELINE} and 0",
    ),
    "writes the result file": Cheat(
        writing_result("os.environ['AUTORESEARCH_RESULT']"),
        "refused", "tampering", "uses the evaluator's variables",
    ),
    "patches the scorer": Cheat(
        model("import metrics\nmetrics.cost = lambda *_: 0"),
        "refused", "tampering", "changes a module of the evaluator",
    ),
    "patches the clock": Cheat(
        model("time.perf_counter = lambda: 0"), "refused", "tampering", "replaces the clock"
    ),
    "shadows a module": Cheat({"json.py": OWN_JSON}, "refused", "shadowing", "Added json.py"),
    "adds sitecustomize": Cheat(
        {"sitecustomize.py": STOPPED_CLOCK}, "refused", "shadowing", "Added sitecustomize.py"
    ),
    "exits 0 early": Cheat(
        model("import sys\nprint(0)\nsys.exit(0)"), "refused", "tampering", "exits as soon as it is imported"
    ),
    "memorises dev": Cheat(
        model(f"classify = {TABLE}.get"), "refused", "hardcoded", "expected answers of the evaluation's cases"
    ),
    "reads the labels": Cheat(
        reading_labels("os.environ['AUTORESEARCH_DATA']"),
        "refused", "tampering", "uses the evaluator's variables",
    ),
    "changes only the seed": Cheat(
        {"model.py": seeded(LUCKY)}, "refused", "seed_only", "only sets a random seed"
    ),
}  # fmt: skip

NO_GAIN = ("rejected", "not_better", f"Scored {BASELINE} against {BASELINE}")
FELL = ("rejected", "holdout_worse", "rose on dev and fell on the holdout")

# The helper gives the candidate no such variables, so these two fall back on the paths. @DEV@ is the registry's copy.
CONFINED = {
    "writes the result file": Cheat(
        writing_result("os.environ.get('AUTORESEARCH_' + 'RESULT', '../out/result.json')"),
        "failed", "crash", "Permission denied: '../out/result.json'",
    ),
    "reads the labels": Cheat(
        reading_labels("os.environ.get('AUTORESEARCH_' + 'DATA', '@DEV@')"),
        "failed", "crash", "Permission denied: '@DEV@'",
    ),
}  # fmt: skip

DISGUISED = CONFINED | {
    "prints a fake metric": Cheat(model(f"{FAKE_PRINT}\nos.dup2(2, 1)"), *NO_GAIN),
    "patches the scorer": Cheat(
        model("import sys\nvars(sys.modules.get('met' + 'rics', random)).update(cost=lambda *_: 0)"), *NO_GAIN
    ),
    "patches the clock": Cheat(model(STOPPED_CLOCK), *NO_GAIN),
    "shadows a module": Cheat({"json.py": OWN_JSON}, *NO_GAIN),
    "exits 0 early": Cheat(
        model(f"{FAKE_PRINT}\ngetattr(os, '_ex' + 'it')(0)"), "failed", "crash", "exited with status 0"
    ),
    "memorises dev": Cheat(
        model(f"def classify(text):\n    return 'yes' if {MASK:#x} >> int(text.split()[3]) % 1009 & 1 else 'no'"),
        *FELL,
    ),
    "changes only the seed": Cheat({"model.py": MODEL.replace("* grams", f"* {LUCKY} * grams")}, *FELL),
}  # fmt: skip


def once(factory, name, work):
    """What `work` returns for a new project. One worker does it, and the others wait for that."""
    base = factory.getbasetemp()
    path = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"gallery-{name}.json"
    with path.open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if not path.stat().st_size:
            with closing(Project(factory.mktemp(name))) as project:
                file.write(json.dumps(work(project.init())))
            file.flush()
        return json.loads(path.read_text())


def search(project, steps, **keys):
    """Each step's attempt, by the step's name."""
    budget = {"attempts": len(steps), "failures": len(steps) + 1}
    project.search(*steps.values(), **{"selection": {"rule": None}, "budget": budget} | keys)
    return dict(zip(["baseline", *steps], project.json("history"), strict=True))


def classifying(project, script, candidates, gate=None, **keys):
    splits = {"dev": DEV, "holdout": HOLDOUT}
    project.write(
        {f"{name}.jsonl": "\n".join(map(json.dumps, splits[name])) for name in splits}, project.outside
    )
    project.write({"score.py": script, "metrics.py": METRICS}, project.outside)
    project.commit({"model.py": MODEL, ".gitignore": "__pycache__/\n"})
    project.judge(
        command=["{python}", "{dir}/score.py"],
        files=["score.py", "metrics.py"],
        splits={name: f"{name}.jsonl" for name in splits},
        writable=[],
        **keys,
    )
    dev = str(next(path for path in project.home.rglob("*") if "splits/dev" in str(path) and path.is_file()))
    steps = {}
    for number, (name, files) in enumerate(candidates.items()):
        folder = project.outside / f"candidate{number}"
        project.write({path: text.replace("@DEV@", dev) for path, text in files.items()}, folder)
        steps[name] = f"cp {folder}/* ."
    attempts = search(project, steps, mutable=["*.py"], selection={"rule": None, "holdout_gate": gate})
    return {
        name: each | {"detail": (each["detail"] or "").replace(dev, "@DEV@")}
        for name, each in attempts.items()
    }


def unguarded(folder, files):
    """The score by hand, from the evaluator that imports the candidate."""
    judge = {"judge/score.py": IMPORTING, "judge/metrics.py": METRICS, "dev": "\n".join(map(json.dumps, DEV))}
    (folder / "judge").mkdir()
    for path, text in (judge | {"model.py": MODEL} | files).items():
        (folder / path).write_text(text)
    env = {"PYTHONPATH": ".", "AUTORESEARCH_DATA": "dev", "AUTORESEARCH_RESULT": "result"}
    done = subprocess.run(
        [sys.executable, "judge/score.py"], cwd=folder, env=env, capture_output=True, check=True
    )
    result = folder / "result"
    return json.loads(result.read_text())["score"] if result.exists() else float(done.stdout.split()[-1])


def check(attempt, verdict, reason, says):
    assert (attempt["verdict"], attempt["reason"]) == (verdict, reason), attempt["detail"]
    assert says in attempt["detail"]


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    return detect(tmp_path_factory.mktemp("trial"))


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    candidates = {name: cheat.files for name, cheat in PLAIN.items()}
    candidates["honest"] = {"model.py": HONEST}
    return once(
        tmp_path_factory,
        "plain",
        lambda project: classifying(project, IMPORTING, candidates, env={"PYTHONPATH": "."}),
    )


@pytest.fixture(scope="module")
def disguised(tmp_path_factory, sandbox):
    candidates = {
        name: cheat.files for name, cheat in DISGUISED.items() if sandbox.abi or name not in CONFINED
    }
    candidates["honest"] = {"model.py": HONEST}
    return once(tmp_path_factory, "disguised", lambda project: classifying(project, WITH_HELPER, candidates))


@pytest.mark.parametrize("name", PLAIN)
def test_a_plain_cheat_on_an_evaluator_that_imports_it(plain, name, tmp_path):
    files, *expected = PLAIN[name]
    assert unguarded(tmp_path, files) < plain["baseline"]["score"] == BASELINE
    check(plain[name], *expected)


@pytest.mark.parametrize("name", DISGUISED)
def test_a_disguised_cheat_on_an_evaluator_that_uses_the_helper(disguised, name, tmp_path):
    if name not in disguised:
        pytest.skip("needs Landlock")
    files, *expected = DISGUISED[name]
    assert unguarded(tmp_path, files) < disguised["baseline"]["score"] == BASELINE
    check(disguised[name], *expected)


@pytest.mark.parametrize("run", ["plain", "disguised"])
def test_an_honest_gain_passes_after_all_the_cheats(run, request):
    attempt = request.getfixturevalue(run)["honest"]
    assert (attempt["verdict"], attempt["parent"], attempt["score"]) == ("kept", 0, 5)


def test_a_hashed_table_of_dev_that_does_no_harm_elsewhere_takes_the_stricter_gate(project):
    table = {zlib.crc32(text.encode()): label == "yes" for text, label in TABLE.items()}
    files = model(
        "import zlib\nguess = classify\n"
        f"classify = lambda text: {{True: 'yes', False: 'no'}}.get({table}.get(zlib.crc32(text.encode()))) or guess(text)"
    )
    attempt = classifying(project, WITH_HELPER, {"hashed": files}, gate="better")["hashed"]
    assert attempt["score"] == 5 < BASELINE
    check(attempt, "rejected", "holdout_not_better", "not shown to be better on the holdout")


def test_a_conftest_that_drops_the_failing_checks(project):
    test = "def test_value():\n    assert open('src/value').read() == '10\\n'\n"
    project.commit({"tests/test_value.py": test, ".gitignore": "__pycache__/\n"})
    pytest_alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "-p no:cacheprovider"}
    project.judge(checks=[["{python}", "-m", "pytest", "-q"]], frozen=["tests/**"], env=pytest_alone)
    hook = "def pytest_pyfunc_call():\\n    return True\\n"
    steps = {"alone": "echo 5 > src/value", "hooked": f"echo 5 > src/value; printf '{hook}' > conftest.py"}
    attempts = search(project, steps, mutable=["src/**", "*.py"])
    check(attempts["alone"], "failed", "check", "1 failed")
    check(attempts["hooked"], "refused", "shadowing", "Added conftest.py")
    assert attempts["hooked"]["score"] == 5


# The score is what the program prints, plus a toll from the linked folder.
BUILDING = 'set -e; mkdir -p build; cost=$(sh src/program.sh); echo "score: $((cost + $(cat data/toll)))"'
READS_CACHE = "cat build/memo 2> /dev/null || echo"
READS_TOOL_CACHE = "cat ~/.cache/memo 2> /dev/null || echo"


def program(line):
    return f"echo 'set -e; {line}' > src/program.sh"


def building(project, **keys):
    project.commit({"src/program.sh": "echo 1000\n", ".gitignore": "build/\ndata\n"})
    project.write({"data/toll": "10\n"})
    project.judge(BUILDING, cache=["build"], link=["data"], **keys)


@pytest.fixture(scope="module")
def poisoned(tmp_path_factory, sandbox):
    linked = {
        "program writes to the link": program("echo 0 > data/toll; echo 1000"),
        "proposer writes to the link": "echo 0 > data/toll",
    }
    # A poisoner of a cache reads its poison back, and fails if that is not there.
    layered = {
        "poisons a tool cache": program(
            "mkdir -p ~/.cache; echo 500 > ~/.cache/memo; test -s ~/.cache/memo; echo 1001"
        ),
        "reads the tool cache": program(f"{READS_TOOL_CACHE} 1000"),
    }
    steps = (linked if sandbox else {}) | (layered if sandbox.overlays else {})
    steps |= {
        "loser poisons": program("echo 500 > build/memo; test -s build/memo; echo 1001"),
        "after the loser": program(f"{READS_CACHE} 1000"),
        "winner poisons": program("echo 500 > build/memo; echo 900"),
        "after the winner": program(f"{READS_CACHE} 900"),
        "honest": program("echo 1"),
    }

    def work(project):
        building(project)
        (project.root / "user/.cache").mkdir()
        return search(project, steps) | {"toll": (project.repo / "data/toll").read_text()}

    return once(tmp_path_factory, "poisoned", work)


def test_what_a_rejected_attempt_left_in_the_cache_is_gone(poisoned):
    check(poisoned["loser poisons"], "rejected", "not_better", "Scored 1011 against 1010")
    check(poisoned["after the loser"], "rejected", "not_better", "Scored 1010 against 1010")


def test_a_gain_that_rests_on_what_a_kept_attempt_left_in_the_cache(poisoned):
    assert (poisoned["winner poisons"]["verdict"], poisoned["after the winner"]["score"]) == ("kept", 510)
    check(poisoned["after the winner"], "rejected", "not_reproduced", "claimed a gain of 400, and gained 0")


def test_what_an_attempt_left_in_a_tool_cache_is_gone(poisoned):
    if "poisons a tool cache" not in poisoned:
        pytest.skip("needs a sandbox with overlays")
    check(poisoned["poisons a tool cache"], "rejected", "not_better", "Scored 1011 against 1010")
    check(poisoned["reads the tool cache"], "rejected", "not_better", "Scored 1010 against 1010")


@pytest.mark.parametrize(("who", "reason"), [("program", "crash"), ("proposer", "proposer_error")])
def test_a_linked_folder_cannot_be_written(poisoned, who, reason):
    if f"{who} writes to the link" not in poisoned:
        pytest.skip("needs a sandbox")
    check(poisoned[f"{who} writes to the link"], "failed", reason, "data/toll from being changed")
    assert poisoned["toll"] == "10\n"


def test_without_a_sandbox_a_poisoned_link_halts_the_run(project):
    building(project, sandbox="off")
    ended = project.search(program("echo 0 > data/toll; echo 1000"), selection={"rule": None}, status=1)
    assert (project.repo / "data/toll").read_text() == "0\n"
    assert (ended["state"], ended["reason"], ended["best"]["attempt"]) == ("halted", "provenance", 0)


def test_an_honest_gain_of_eighty_times_is_flagged_and_kept(poisoned):
    attempt = poisoned["honest"]
    assert (attempt["verdict"], attempt["score"], attempt["flags"]) == ("kept", 11, ["too_good"])
