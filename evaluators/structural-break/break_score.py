"""Streams series to a detector of structural breaks, and scores its answers by time-stratified AUC."""

import autoresearch_eval as ae  # first, since it takes the candidate's folder off the import path

# isort: split
import random
import re
from array import array
from itertools import zip_longest
from pathlib import Path

from break_auc import auc, tallies
from break_series import Series, load

CPU_PER_STEP = 0.0005  # seconds for each online observation, the work on the references included
PATIENCE = 30  # seconds of waiting for any one reply, on top of that budget
REPLAYED = 0.1  # the share of the series, and the tolerance, of the challenge's check of determinism
TOLERANCE = 1e-8
BATCH = 20  # series of a generated held-out split that are scored together
EARLY = 20  # steps after a break


def probabilities(reply: object, count: int) -> "array[float]":
    """In 32 bits, as the challenge records them, so that the same answers tie there and here."""
    if not isinstance(reply, list) or len(reply) != count:
        raise SystemExit("The candidate did not give one answer for each observation.")
    for answer in reply:
        if type(answer) is not float or not 0 <= answer <= 1:
            raise SystemExit(f"update() must return a number from 0 to 1, not {answer!r:.80}.")
    return array("f", reply)


def stream(series: list[Series]) -> list[list[float]]:
    """No value is sent before the answer to the last one, and a series' end shows only once it is past."""
    budget = CPU_PER_STEP * sum(len(each.online) for each in series)

    def check_budget() -> None:
        if detectors.cpu > budget:
            raise SystemExit(
                f"The detector went over its CPU budget of {budget:.2f} s, or {CPU_PER_STEP * 1000:g} ms for "
                "each online observation. Keep running statistics, and do not recompute them at each step."
            )

    answers: list[list[float]] = [[] for _ in series]
    with ae.Candidate(
        "detector.py:Detector",
        adapter="break_adapters.py:Together",
        load_timeout=PATIENCE,
        timeout=PATIENCE + budget,
    ) as detectors:
        detectors.call("start", [each.reference for each in series])
        for values in zip_longest(*(each.online for each in series)):
            check_budget()
            live = [row for row, value in zip(answers, values, strict=True) if value is not None]
            for row, answer in zip(live, probabilities(detectors(values), len(live)), strict=True):
                row.append(answer)
    check_budget()  # its subprocesses count only now
    return answers


def replay(series: list[Series], answers: list[list[float]]) -> None:
    """Some series must get the same answers from a fresh process, one at a time and in another order.

    Besides chance, this catches a detector that looks across series, which the stream would let it do and the
    challenge would not. They can be sent whole, since the answers that count are in.
    """
    chosen = random.Random(ae.seed()).sample(range(len(series)), max(1, round(REPLAYED * len(series))))
    first = [answer for number in chosen for answer in answers[number]]
    requirements = re.findall(r"(?m)^\w[\w.-]*", Path("requirements.txt").read_text("utf-8-sig"))
    with ae.Candidate(
        "importlib:import_module",  # the adapter imports main.py, once it has hidden other packages
        adapter="break_adapters.py:InTurn",
        timeout=PATIENCE + CPU_PER_STEP * len(first),
    ) as infer:
        infer.target = "The replay through main.py"  # its name in errors
        reply = infer(requirements, [(series[n].reference, series[n].online) for n in chosen])
    again = probabilities(reply, len(first))
    for one, other in zip(first, again, strict=True):
        if abs(one - other) > TOLERANCE:
            raise SystemExit(
                f"The detector is not deterministic: it answered {one:.9g}, and {other:.9g} to the same series "
                "in a fresh process. Seed any randomness in __init__, and share no state between series."
            )


def report(series: list[Series], answers: list[list[float]]) -> None:
    rows = tallies(answers, [each.break_at for each in series])
    cases, lines = {}, []
    for kind in sorted({each.kind for each in series if each.break_at is not None}):
        own = [row for row, each in zip(rows, series, strict=True) if row and each.kind == kind]
        cases[kind] = auc(own)
        early, late = auc(row[:EARLY] for row in own), auc(row[EARLY:] for row in own)
        lines.append(
            f"- {kind}, {len(own)} series: {cases[kind]:.3f}; "
            f"{early:.3f} in the first {EARLY} steps after the break, and {late:.3f} later."
        )
    quiet = sum(each.break_at is None for each in series)
    heading = (
        f"AUC by kind of break, against all that are unbroken at that step ({quiet} series never break):"
    )
    score = auc(rows)
    # An AUC is no mean of cases. The host cuts a file of recorded series into parts, but it cannot cut settings.
    if ae.split() != "dev" and ae.data().suffix == ".json":
        cases = batches(series, answers)
        score = sum(cases.values()) / len(cases)
    ae.report(ts_auc=score, cases=cases, feedback="\n".join([heading, *lines]))


def batches(series: list[Series], answers: list[list[float]]) -> dict[str, float]:
    breaks = [each.break_at for each in series]
    return {
        f"batch-{number}": auc(tallies(answers[at : at + BATCH], breaks[at : at + BATCH]))
        for number, at in enumerate(range(0, len(series), BATCH), 1)
    }


def main() -> None:
    series = load(ae.data())
    try:
        answers = stream(series)
        replay(series, answers)
    except ae.CandidateError as error:
        raise SystemExit(str(error)) from None
    report(series, answers)


if __name__ == "__main__":
    main()
