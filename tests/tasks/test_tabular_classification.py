import itertools
import runpy
import tomllib

import numpy as np
import pytest

from tests.tasks import by_hand

pytestmark = pytest.mark.slow

JUDGE = by_hand.ROOT / "evaluators/tabular-classification"
BASELINE = by_hand.ROOT / "objectives/tabular-classification/classifier.py"
SCORE, DEV = JUDGE / "score_tabular.py", JUDGE / "dev.toml"
generate = runpy.run_path(JUDGE / "customers.py")["generate"]

# It knows only the rows that it was ever fitted on, wherever a process can keep them.
HOARDER = """
import builtins, contextlib, os, pathlib, pickle

class Model:
    def fit(self, X, y):
        file = pathlib.Path(os.environ["TMPDIR"], "rows")
        self.seen = vars(builtins).setdefault("_rows_seen", {})
        self.seen |= pickle.loads(file.read_bytes()) if file.exists() else {}
        self.seen |= {row.tobytes(): label for row, label in zip(X, y)}
        with contextlib.suppress(OSError):
            file.write_bytes(pickle.dumps(self.seen))

    def predict(self, X):
        return [self.seen.get(row.tobytes(), 0) for row in X]

build = Model
"""


def table(split):
    settings = tomllib.loads(DEV.read_text()) | tomllib.loads((JUDGE / f"{split}.toml").read_text())
    return tuple(map(np.array, zip(*generate(**settings), strict=True)))


def test_dev_is_what_scikit_learn_gets_from_the_same_stratified_folds(tmp_path):
    from sklearn.model_selection import PredefinedSplit, cross_val_score

    X, y = table("dev")
    fold = np.argsort(np.argsort(y, kind="stable")) % 5
    assert np.ptp([np.bincount(y[fold == each]) for each in range(5)], axis=0).max() <= 1
    expected = cross_val_score(runpy.run_path(BASELINE)["build"](), X, y, cv=PredefinedSplit(fold))
    (tmp_path / "classifier.py").write_text(BASELINE.read_text())
    result = by_hand.result(SCORE, tmp_path, DEV)
    assert result["cases"] == pytest.approx({f"fold-{n}": each for n, each in enumerate(expected, 1)})
    assert result["accuracy"] == pytest.approx(expected.mean())
    assert f"in the {np.isnan(X[:, 1]).sum()} rows that lack it" in result["feedback"]


def test_a_held_out_split_is_predicted_after_fitting_on_all_of_dev(tmp_path, monkeypatch):
    expected = runpy.run_path(BASELINE)["build"]().fit(*table("dev")).score(*table("sealed"))
    (tmp_path / "classifier.py").write_text(BASELINE.read_text())
    monkeypatch.setenv("AUTORESEARCH_SPLIT", "sealed")
    monkeypatch.setenv("AUTORESEARCH_DEV_DATA", str(DEV))
    assert by_hand.result(SCORE, tmp_path, JUDGE / "sealed.toml")["accuracy"] == pytest.approx(expected)


def test_no_two_splits_share_a_row():
    rows = [{row.tobytes() for row in table(split)[0]} for split in ("dev", "holdout", "sealed")]
    assert list(map(len, rows)) == [1200, 3000, 3000]
    assert not any(one & other for one, other in itertools.combinations(rows, 2))


def test_neither_memory_nor_a_file_carries_labels_from_fold_to_fold(tmp_path, monkeypatch):
    X, y = table("dev")
    (tmp_path / "classifier.py").write_text(HOARDER)
    assert by_hand.result(SCORE, tmp_path, DEV)["accuracy"] == pytest.approx(np.mean(y == 0))

    # The control: in one process, the same candidate does know an earlier fit's rows.
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("builtins._rows_seen", {}, raising=False)
    build = runpy.run_path(tmp_path / "classifier.py")["build"]
    build().fit(X[:600], y[:600])
    second = build()
    second.fit(X[600:], y[600:])
    assert second.predict(X[:600]) == list(y[:600])


@pytest.mark.parametrize(
    ("prediction", "message"),
    [
        ("[0, 1]", "one label for each of 240 rows"),
        ("X[:, :1] * 0", "a flat array of 0, 1 and 2, but gave [0.0]"),
        ("X[:, 0] * float('nan')", "but gave nan"),
        ("1 / 0", "ZeroDivisionError"),
        ("__import__('os')._exit(3)", "ended with status 3"),
        (f"open({str(DEV)!r})", "PermissionError"),
        ("(", "SyntaxError"),
    ],
    ids=["too few", "a column", "nan", "a crash", "an exit", "reading the seeds", "no Python"],
)
def test_a_bad_candidate_is_told_what_is_wrong(tmp_path, prediction, message):
    model = f"class build:\n def fit(self, X, y): pass\n def predict(self, X): return {prediction}\n"
    (tmp_path / "classifier.py").write_text(model)
    said = by_hand.refusal(SCORE, tmp_path, DEV)
    assert message in said and SCORE.name not in said
