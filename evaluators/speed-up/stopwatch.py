"""Times series.py by the kernel's count of CPU seconds, and checks every answer.

Even CPU time swells on a busy machine. So the score is relative to the evaluator's own work, which swells with it:
making the inputs just before each call, and the right answers just after.

A split has a `secret`, and names its cases. Each has a `function`, a distribution of `values` (a method of
random.Random, then its arguments), a `length`, and a number of `spans` or a `tolerance` if the function takes one.
"""

import json
import os
import random
import sys
from collections.abc import Callable
from time import process_time
from typing import Any

import answers

import autoresearch_eval as ae

# Each case is first asked at these lengths, where a rewrite is most likely to be wrong.
TINY = (0, 1, 2, 9)


class Stopwatch:
    seconds = 0.0

    def time(self, work: Callable[..., Any], *given: object) -> Any:
        start = process_time()
        result = work(*given)
        self.seconds += process_time() - start
        return result


def arguments(case: dict[str, Any], length: int, generator: random.Random) -> list[object]:
    distribution, *parameters = case["values"]
    draw = getattr(generator, distribution)
    values = [max(round(draw(*parameters)), 0) for _ in range(length)]
    if "spans" in case:
        starts = generator.choices(range(length), k=min(case["spans"], length))
        return [values, [(start, length - int(generator.random() * (length - start))) for start in starts]]
    return [values, case["tolerance"]] if "tolerance" in case else [values]


def mistake(answer: object, right: object) -> str | None:
    if isinstance(right, list) and isinstance(answer, list):
        if len(answer) != len(right):
            return f"{len(answer)} numbers, not {len(right)}"
        wrong = (f"{why} at index {i}" for i, why in enumerate(map(mistake, answer, right)) if why)
        return next(wrong, None)
    if type(answer) is not type(right):
        return f"a value of type {type(answer).__name__}, not {type(right).__name__}"
    return None if answer == right else f"{answer}, not {right}"


def main() -> None:
    # One core for the evaluator and the candidate, since cores slow down at different times.
    if sys.platform == "linux":
        os.sched_setaffinity(0, [random.choice(list(os.sched_getaffinity(0)))])
    split = json.loads(ae.data().read_text())
    # New inputs for each seed, so that no memo can win. Without the secret, a candidate could try every seed.
    generator = random.Random(f"{split['secret']} {ae.seed()}")
    seconds, yardstick = {}, Stopwatch()
    with ae.Candidate("series.py") as series:
        for name, case in split["cases"].items():
            function, before = case["function"], series.cpu
            for length in (*TINY, case["length"]):
                given = yardstick.time(arguments, case, length, generator)
                answer = series.call(function, *given)
                if why := mistake(answer, yardstick.time(getattr(answers, function), *given)):
                    raise SystemExit(f"Wrong answer: for {length} values, {function}() gave {why}.")
            seconds[name] = series.cpu - before
    total = series.cpu  # read once the candidate has ended, when its subprocesses are counted too
    shares = (
        f"{name} ({case['length']} values) took {seconds[name] / total:.0%} of the time."
        for name, case in split["cases"].items()
    )
    ae.report(
        relative_time=total / yardstick.seconds,
        cpu_seconds=total,
        cases={name: each / yardstick.seconds for name, each in seconds.items()},
        feedback="\n".join(["Every answer was right.", *shares]),
    )


if __name__ == "__main__":
    main()
