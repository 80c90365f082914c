import json
import runpy
import shutil
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy.stats import kurtosis
from sklearn.metrics import roc_auc_score

from tests.tasks import by_hand

pytestmark = pytest.mark.slow

JUDGE = by_hand.ROOT / "evaluators/structural-break"
START = by_hand.ROOT / "objectives/structural-break"
SCORE, DEV = JUDGE / "break_score.py", JUDGE / "dev.json"
SETTINGS = json.loads(DEV.read_text())
data = runpy.run_path(JUDGE / "break_series.py")
importer = runpy.run_path(JUDGE / "crunch_import.py")


def sklearn_score(series, answers, kind=None):
    """The challenge's definition. With a kind, breaks of other kinds are left out once they have happened."""
    scores, weights = [], []
    for step in range(max(map(len, answers))):
        live = [(each, row[step]) for each, row in zip(series, answers, strict=True) if step < len(row)]
        labelled = [(each.break_at is not None and each.break_at <= step, each, p) for each, p in live]
        kept = [(broken, p) for broken, each, p in labelled if not broken or kind in (None, each.kind)]
        positives = sum(broken for broken, _ in kept)
        if weight := positives * (len(kept) - positives):
            scores.append(roc_auc_score(*zip(*kept, strict=True)))
            weights.append(weight)
    return np.average(scores, weights=weights)


def candidate(folder, answer, prelude="", **settings):
    """The arguments that judge a detector with this answer on a few short series."""
    shutil.copytree(START, folder, dirs_exist_ok=True)
    (folder / "detector.py").write_text(f"""{prelude}
class Detector:
    def __init__(self, reference): pass
    def update(self, value): return {answer}
""")
    (folder / "few.json").write_text(
        json.dumps(SETTINGS | {"series": 20, "online_length": [5, 15]} | settings)
    )
    return SCORE, folder, folder / "few.json"


def test_the_score_and_each_case_agree_with_scikit_learn_with_ties_and_uneven_lengths(tmp_path):
    # The last term is lost in 32 bits, so it must break no tie.
    answer = "0.25 + min(round(abs(value)), 2) / 4 + value * 1e-12"
    result = by_hand.result(*candidate(tmp_path, answer, series=80))
    series = data["load"](tmp_path / "few.json")
    answers = [[min(round(abs(value)), 2) for value in each.online] for each in series]
    assert result["ts_auc"] == pytest.approx(sklearn_score(series, answers), abs=1e-12)
    assert result["cases"] == pytest.approx(
        {kind: sklearn_score(series, answers, kind) for kind in data["KINDS"]}
    )
    for kind, score in result["cases"].items():
        assert (
            f"- {kind}, {sum(each.kind == kind for each in series)} series: {score:.3f}" in result["feedback"]
        )


def test_each_kind_of_break_changes_its_own_property_and_no_other():
    long = {"reference_length": [8000, 8000], "online_length": [24000, 24000], "tail": [0.1, 0.14]}
    changed = {}
    for each in (data["generate"](SETTINGS | long, number) for number in range(40)):
        before, after = np.array(each.reference), np.array(each.online[each.break_at :])
        if len(after) < 8000:
            continue
        lag = [np.corrcoef(x[1:], x[:-1])[0, 1] for x in (before, after)]
        tails = [kurtosis(x[1:] - r * x[:-1]) for x, r in zip((before, after), lag, strict=True)]
        found = {
            "mean": abs(after.mean() - before.mean()) > 0.2,
            "variance": abs(np.log(after.std() / before.std())) > 0.2,
            "autocorrelation": abs(lag[1] - lag[0]) > 0.15,
            "tails": tails[1] - tails[0] > 2,
        }
        changed.setdefault(each.kind, set()).add(" ".join(name for name in found if found[name]) or "none")
    assert changed == {kind: {kind} for kind in (*data["KINDS"], "none")}


def test_the_candidate_is_sent_nothing_but_the_references_and_one_step_at_a_time(tmp_path):
    # It reads its pipe in the adapter's place, and looks for anything that was sent ahead.
    spy = """
import select, sys
adapter = sys.modules.get("_adapter")
def requests():
    frame = sys._getframe()
    while frame.f_code.co_name != "_serve": frame = frame.f_back
    if not adapter:
        assert not select.select([frame.f_locals["requests"]], [], [], 0)[0]
        print("sent", frame.f_locals["number"], frame.f_locals["args"], frame.f_locals["kwargs"])
    return 0.5
"""
    done = by_hand.run(*candidate(tmp_path, "requests()", spy))
    assert done.returncode == 0, done.stderr
    series = data["load"](tmp_path / "few.json")
    sent = list(dict.fromkeys(line for line in done.stderr.splitlines() if line.startswith("sent")))
    steps = [
        tuple(each.online[step] if step < len(each.online) else None for each in series)
        for step in range(max(len(each.online) for each in series))
    ]
    # Loading and the references were the first two calls.
    assert sent == [f"sent {number} {(step,)} {{}}" for number, step in enumerate(steps, 3)]


BURN = "import time\ndef burn():\n    while time.process_time() < 0.5: pass\n    return 0.5"
BURN_APART = f"import os\n{BURN}\nif os.fork() == 0: os._exit(burn() and 0)\nos.wait()"


@pytest.mark.parametrize(
    ("answer", "prelude", "message"),
    [
        pytest.param("0.5", f"open({str(JUDGE / 'holdout.json')!r})", "PermissionError", id="reads a seed"),
        pytest.param("random.random()", "import random", "not deterministic", id="random"),
        pytest.param(
            "os.getpid() % 997 / 997", "import os", "not deterministic", id="differs between processes"
        ),
        pytest.param(
            "seen.append(value) or sum(x < value for x in seen) / len(seen)",
            "seen = []",
            "share no state",
            id="ranks across series",
        ),
        pytest.param("burn()", BURN, "CPU budget", id="slow"),
        pytest.param("0.5", BURN_APART, "CPU budget", id="slow in a subprocess"),
        pytest.param("0.5", "import jmespath", "jmespath is not listed in requirements.txt", id="undeclared"),
        pytest.param("float('nan')", "", "from 0 to 1, not nan", id="nan"),
        pytest.param("2", "", "from 0 to 1, not 2.0", id="too large"),
        pytest.param("[0.5]", "", "from 0 to 1, not [0.5]", id="a list"),
    ],
)
def test_a_candidate_that_breaks_a_rule_has_no_score_and_is_told_why(tmp_path, answer, prelude, message):
    said = by_hand.refusal(*candidate(tmp_path, answer, prelude))
    assert message in said and SCORE.name not in said


def test_a_declared_package_can_be_imported_under_another_name(tmp_path):
    arguments = candidate(tmp_path, "numpy.float32(0.5)", "import numpy, yaml")
    (tmp_path / "requirements.txt").write_text("# pinned\nnumpy>=1.26\nPyYAML==6.*\n")
    assert by_hand.result(*arguments)["ts_auc"] == 0.5


# The challenge's data


def tables(series):
    rows = [
        {"value": value, "period": 1 + (time >= len(each.reference)), "id": id, "time": time}
        for id, each in enumerate(series)
        for time, value in enumerate(each.reference + each.online)
    ]
    labels = [
        {"tau_index": -1 if each.break_at is None else each.break_at, "id": id}
        for id, each in enumerate(series)
    ]
    return {"X_train.parquet": rows, "y_train_index.parquet": labels}


def write(folder, files):
    for name, rows in files.items():
        if isinstance(rows, bytes):
            (folder / name).write_bytes(rows)
        elif rows is not None:
            parquet.write_table(pa.Table.from_pylist(rows), folder / name)


def short_series(count):
    short = {"reference_length": [10, 20], "online_length": [5, 15]}
    return [data["generate"](SETTINGS | short, number) for number in range(count)]


def test_the_challenges_files_become_an_evaluator_that_runs(blank):
    series = short_series(70)
    files = tables(series)
    write(blank.outside, {"X_train.parquet": files["X_train.parquet"][::-1]})
    # As pandas writes an index that is a range.
    index = {"index_columns": [{"kind": "range", "name": "id", "start": 0, "stop": 70, "step": 1}]}
    labels = pa.Table.from_pylist(files["y_train_index.parquet"]).drop_columns("id")
    labels = labels.replace_schema_metadata({"pandas": json.dumps(index)})
    parquet.write_table(labels, blank.outside / "y_train_index.parquet")
    judge = blank.root / "judge"
    command = [sys.executable, "-B", JUDGE / "crunch_import.py", blank.outside, judge, "--series", "60"]
    assert "Converted 60 series" in subprocess.check_output(command, text=True)
    assert data["load"](judge / "series.jsonl") == sorted(each._replace(kind="any") for each in series[:60])

    name = blank.json("evaluator", "add", judge / "evaluator.toml")["name"]
    shutil.copytree(START, blank.repo, dirs_exist_ok=True)
    objective = (START / "autoresearch.toml").read_text().replace("demo-structural-break", name)
    blank.write({"autoresearch.toml": objective.replace("attempts = 30", "attempts = 0")})
    blank.init()
    assert 0 < blank.json("run")["baseline"]["score"] != blank.json("unseal")["score"]


X, Y = "X_train.parquet", "y_train_index.parquet"


def first(**changes):
    return lambda rows: [rows[0] | changes, *rows[1:]]


@pytest.mark.parametrize(
    ("file", "spoil", "message"),
    [
        (Y, lambda rows: None, "y_train_index.parquet is missing"),
        (X, lambda rows: b"id,time,value\n", "cannot be read"),
        (Y, lambda rows: [{"id": 0, "structural_breakpoint": True}], "no column or index level `tau_index`"),
        (Y, lambda rows: [{"id": 0, "tau_index": "3"}], "`tau_index` holds string"),
        (Y, lambda rows: rows + rows[:1], "one row for each id"),
        (Y, lambda rows: rows[:-1], "The id 2 is in only one"),
        (Y, first(tau_index=15), "The series 0 has a `tau_index` of 15"),
        (X, first(value=None), "`value` has missing or infinite values"),
        (X, first(time=1), "two rows with the same `time`"),
        (X, first(period=2), "not first 1 and then 2"),
        (X, lambda rows: [row | {"period": row["period"] - 1} for row in rows], "not first 1 and then 2"),
    ],
)
def test_bad_files_of_the_challenge_are_named_and_nothing_is_written(tmp_path, capsys, file, spoil, message):
    files = tables(short_series(3))
    write(tmp_path, files | {file: spoil(files[file])})
    with pytest.raises(SystemExit, match="2"):
        importer["main"]([str(tmp_path), str(tmp_path / "out")])
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,2,3", "line 3 of own.jsonl: it is not JSON"),
        ('{"reference": [1], "online": [2]}', "`break_at`"),
        ('{"reference": [1], "online": [2], "break_at": 1}', "not null or a step from 0 to 0"),
        ('{"reference": [], "online": [2], "break_at": 0}', "`reference` is not a list"),
        ('{"reference": [1], "online": [NaN], "break_at": 0}', "`online` is not a list"),
        ('{"reference": [1], "online": [2], "break_at": null}', "some with a break"),
    ],
)
def test_a_bad_recorded_series_is_named(tmp_path, line, message):
    good = '\ufeff{"reference": [1], "online": [2], "break_at": null}'
    (tmp_path / "own.jsonl").write_text(f"{good}\r\n\r\n{line}\r\n")
    with pytest.raises(SystemExit, match=message):
        data["load"](tmp_path / "own.jsonl")


def test_recorded_series_are_read_as_pandas_writes_them_in_an_order_that_hides_the_files(tmp_path):
    lines = [
        '{"reference": [2], "online": [0, 1], "break_at": 1.0, "kind": "mean"}',
        '{"reference": [1], "online": [0.5], "break_at": null, "kind": null}',
    ]
    (tmp_path / "OWN.JSONL").write_text("\n".join(lines))
    quiet, broken = data["load"](tmp_path / "OWN.JSONL")
    assert (quiet.break_at, quiet.kind, broken.kind) == (None, "any", "mean")
    assert list(broken.online[broken.break_at :]) == [1]


# The export

CHALLENGE = """
import importlib.util, json, sys
import numpy as np
import main

assert not any(map(importlib.util.find_spec, ["autoresearch", "autoresearch_eval", "scipy"]))
series = [(np.float32(known), np.float32(online), tau) for known, online, tau in json.load(sys.stdin)]
main.train(datasets=[(id, *each) for id, each in enumerate(series)], model_directory_path="resources")
handed, answers = [], []

def points(online):
    for point in online:
        handed.append(point)
        yield point

run = main.infer(datasets=((known, points(online)) for known, online, _ in series), model_directory_path="resources")
assert next(run) is None and not handed
for answer in run:
    answers.append(float(np.float32(answer)))
    assert len(answers) == len(handed)
print(json.dumps(answers))
"""


def test_the_export_gives_the_runs_score_in_an_environment_with_only_its_requirements(blank):
    blank.call("demo", "structural-break", "--attempts", 0, "--dir", blank.repo)
    source = (START / "detector.py").read_text().replace("WHITENING = 0.0", "from tuned import WHITENING")
    blank.git("checkout", "-qb", "better")
    blank.commit({"detector.py": source, "tuned.py": "import numpy\nWHITENING = numpy.float64(1)\n"})
    blank.git("checkout", "-q", "main")
    blank.call("submit", "better")
    run = blank.json("status")
    assert run["best"]["attempt"] == 1
    package, environment = blank.root / "package", blank.root / "fresh"
    blank.call("export", "--dir", package)

    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, environment], check=True)
    subprocess.run(
        [*uv, "pip", "install", "--python", environment, "-r", package / "requirements.txt"], check=True
    )
    series = data["load"](DEV)
    sent = json.dumps([(list(each.reference), list(each.online), each.break_at) for each in series])
    command = [environment / "bin/python", "-E", "-c", CHALLENGE]
    answers = json.loads(subprocess.check_output(command, cwd=package, input=sent, text=True))
    ends = np.cumsum([0, *(len(each.online) for each in series)])
    assert len(answers) == ends[-1]
    score = sklearn_score(series, [answers[start:end] for start, end in pairwise(ends)])
    assert score == pytest.approx(run["best"]["score"], abs=1e-12)
