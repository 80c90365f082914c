"""Accuracy: on dev by stratified cross-validation, and on a held-out split after fitting on all of dev."""

import autoresearch_eval as ae  # first: it keeps the candidate's files from being imported here

# isort: split
import math
import tomllib
from collections import Counter
from statistics import fmean

import customers
from customers import CLASSES, REGIONS, Row

FOLDS = 5
Trials = dict[str, tuple[list[Row], list[Row]]]  # by case: the rows to fit on, and the rows to predict
Results = list[tuple[Row, int]]  # each row with its prediction


def folds(rows: list[Row]) -> Trials:
    """Each class is dealt to the folds in turn. Rows keep their random order, which says nothing of a label."""
    dealt = sorted(range(len(rows)), key=lambda n: rows[n].label)
    tested = [set(dealt[fold::FOLDS]) for fold in range(FOLDS)]
    return {
        f"fold-{fold}": ([row for n, row in enumerate(rows) if n not in its], [rows[n] for n in sorted(its)])
        for fold, its in enumerate(tested, 1)
    }


def trials() -> Trials:
    dev = tomllib.loads(ae.dev_data().read_text())
    rows = customers.generate(**dev)
    if ae.split() == "dev":
        return folds(rows)
    return {"test": (rows, customers.generate(rule=dev["rule"], **tomllib.loads(ae.data().read_text())))}


def predict(fit: ae.Candidate, train: list[Row], test: list[Row]) -> Results:
    reply = fit([row.features for row in train], [row.label for row in train], [row.features for row in test])
    if isinstance(reply, str):
        raise SystemExit(f"classifier.py gave no predictions. {reply}")
    if not isinstance(reply, list) or len(reply) != len(test):
        raise SystemExit(f"predict() must return one label for each of {len(test)} rows, not {reply!r:.80}.")
    if wrong := [label for label in reply if label not in CLASSES]:
        raise SystemExit(f"predict() must return a flat array of 0, 1 and 2, but gave {wrong[0]!r:.80}.")
    return list(zip(test, map(int, reply), strict=True))


def accuracy(results: Results) -> float:
    return fmean(row.label == predicted for row, predicted in results)


def feedback(results: Results) -> str:
    counts = Counter((row.label, predicted) for row, predicted in results)
    lines = [
        f"Class {label} was predicted as 0, 1, 2: {[counts[label, each] for each in CLASSES]}"
        for label in CLASSES
    ]
    regions = ([each for each in results if each[0].features[-1] == region] for region in range(REGIONS))
    lines.append("Accuracy by region: " + ", ".join(f"{accuracy(each):.2f}" for each in regions))
    lines.append("Each column's minimum, median and maximum; accuracy in its low, middle and high third:")
    lines += [describe(column, results) for column in range(len(results[0][0].features) - 1)]
    return "\n".join(lines)


def describe(column: int, results: Results) -> str:
    def value(result: tuple[Row, int]) -> float:
        return result[0].features[column]

    missing = [each for each in results if math.isnan(value(each))]
    known = sorted((each for each in results if not math.isnan(value(each))), key=value)
    size = len(known)
    spread = ", ".join(f"{value(known[at]):g}" for at in (0, size // 2, -1))
    thirds = ", ".join(f"{accuracy(known[n * size // 3 : (n + 1) * size // 3]):.2f}" for n in range(3))
    gaps = f"; {accuracy(missing):.2f} in the {len(missing)} rows that lack it" if missing else ""
    return f"{column}: {spread}; {thirds}{gaps}"


def main() -> None:
    try:
        # The target is only a loader of files: fitting.py runs the candidate with it, once in each fork.
        with ae.Candidate("runpy:run_path", adapter="fitting.py:Forks", timeout=30, load_timeout=60) as fit:
            results = {case: predict(fit, train, test) for case, (train, test) in trials().items()}
    except ae.CandidateError as error:
        raise SystemExit(str(error).replace("runpy:run_path", "classifier.py")) from None
    cases = {case: accuracy(each) for case, each in results.items()}
    everything = [result for each in results.values() for result in each]
    if (
        ae.split() != "dev"
    ):  # there is one fit, and each row is a case: their spread gives the gain its interval
        cases = {f"row-{n}": row.label == predicted for n, (row, predicted) in enumerate(everything, 1)}
    ae.report(accuracy=accuracy(everything), cases=cases, feedback=feedback(everything))


if __name__ == "__main__":
    main()
