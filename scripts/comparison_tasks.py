"""The comparison's three tasks in OpenEvolve's format, the stream of edits, and the true scores.

Every edit adds one line above ANCHOR, so it applies to any parent. A task and a seed decide the whole stream.
"""

import itertools
import math
import random
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

PROGRAM = "initial_program.py"
ANCHOR = "# New changes go above this line."


class Effect(NamedTuple):
    """What an edit is meant to do. The size is the share of the time that it saves or adds."""

    kind: str
    size: float


# In percent of all edits. The other two tasks scale their edits by the same sizes.
MIXTURE = {
    Effect("gain", 0.02): 12,
    Effect("gain", 0.06): 9,
    Effect("gain", 0.15): 4,
    Effect("no-op", 0): 30,
    Effect("harm", 0.02): 15,
    Effect("harm", 0.06): 12,
    Effect("harm", 0.15): 8,
    Effect("crash", 0): 10,
}

_PROGRAM = """\
import itertools
import math

CHANGES = {{}}

# EVOLVE-BLOCK-START
{anchor}
# EVOLVE-BLOCK-END

# The next edit fixes a broken one, as a model would that is shown the error.
if list(CHANGES.values())[-1:] == [None]:
    raise ValueError("The last change is broken.")
CHANGES = {{number: change for number, change in CHANGES.items() if change is not None}}
{body}"""
_EVALUATOR = """\
import importlib.util
{body}

def evaluate(program_path):
    try:
        spec = importlib.util.spec_from_file_location("program", program_path)
        program = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(program)
        return score(program)
    except Exception as error:
        return {{"combined_score": 0.0, "error": str(error)}}
"""


class Task:
    name: str
    goal: str
    unit: str  # of a gain as it is shown
    program: str
    scoring: str

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def effects(self) -> Iterator[Effect]:
        draw = random.Random(f"{self.name} {self.seed}")
        while True:
            yield draw.choices(list(MIXTURE), list(MIXTURE.values()))[0]

    def lines(self) -> Iterator[str]:
        for number, effect in enumerate(self.effects(), 1):
            yield f"CHANGES[{number}] = {None if effect.kind == 'crash' else self.change(effect)}"

    def files(self) -> dict[str, str]:
        return {
            PROGRAM: _PROGRAM.format(anchor=ANCHOR, body=self.program),
            "evaluator.py": _EVALUATOR.format(body=self.scoring),
        }

    def true_gain(self, source: str) -> float:
        """Over the initial program, in the units of `combined_score`."""
        return self.truth(load(source)) - self.truth(load(self.files()[PROGRAM]))

    def change(self, effect: Effect) -> object:
        raise NotImplementedError

    def truth(self, program: dict[str, Any]) -> float:
        raise NotImplementedError

    @staticmethod
    def shown(gain: float) -> float:
        return gain


def load(source: str) -> dict[str, Any]:
    program: dict[str, Any] = {}
    exec(source, program)
    return program


class Timing(Task):
    """A real clock around a busy loop of known length. As a logarithm, a gain is the same on any machine."""

    name, goal, unit = "timing", "Make serve() faster.", "% faster"
    program = """\

def steps(size):
    return round(30_000 * size * math.prod(CHANGES.values()))


def serve(sizes):
    for size in sizes:
        for _ in itertools.repeat(None, steps(size)):
            pass
    return len(sizes)
"""
    scoring = """\
import math
import random
import time


def score(program):
    sizes = [random.expovariate(1) for _ in range(200)]
    start = time.perf_counter()
    served = program.serve(sizes)
    seconds = time.perf_counter() - start
    return {"combined_score": math.log(served / seconds), "seconds": seconds}
"""

    def change(self, effect: Effect) -> float:
        return 1 - effect.size if effect.kind == "gain" else 1.0 + effect.size

    def truth(self, program: dict[str, Any]) -> float:
        return -math.log(program["steps"](1000))

    @staticmethod
    def shown(gain: float) -> float:
        return 100 * math.expm1(gain)


class Classifier(Task):
    """Edit n gives feature n a weight. Each feature is Gaussian, with its own shift toward the label."""

    name, goal, unit = "classifier", "Make predict() more accurate.", "points of accuracy"
    FEATURES, ROWS, FRESH, FIRST = 200, 300, 200_000, 0.5
    program = f"""\
WEIGHTS = {{0: {FIRST}, **CHANGES}}


def predict(rows):
    return [1 if sum(weight * row[n] for n, weight in WEIGHTS.items()) > 0 else -1 for row in rows]
"""
    scoring = """\
import csv
from pathlib import Path


def score(program):
    with open(Path(__file__).with_name("validation.csv")) as file:
        cases = list(csv.DictReader(file))
    answers = program.predict([[float(x) for x in case["features"].split()] for case in cases])
    right = sum(answer == int(case["label"]) for answer, case in zip(answers, cases))
    return {"combined_score": right / len(cases)}
"""

    def lines(self) -> Iterator[str]:
        return itertools.islice(super().lines(), self.FEATURES - 1)

    def change(self, effect: Effect) -> float:
        """At first it moves the margin by the effect's size. A no-op only changes which rows are right."""
        return round(self.FIRST * math.sqrt(2 * (effect.size or 0.02)), 3)

    def shifts(self) -> list[float]:
        """A feature helps if its shift is over half of its weight."""
        share = {"gain": 1.0, "no-op": 0.5, "harm": 0.0, "crash": 0.0}
        effects = itertools.islice(self.effects(), self.FEATURES - 1)
        return [self.FIRST, *(share[each.kind] * self.change(each) for each in effects)]

    def files(self) -> dict[str, str]:
        draw, shifts, rows = random.Random(f"rows {self.seed}"), self.shifts(), ["id,label,features"]
        for number in range(self.ROWS):
            label = draw.choice((-1, 1))
            rows.append(f"{number},{label}," + " ".join(f"{draw.gauss(label * s, 1):.2f}" for s in shifts))
        return super().files() | {"validation.csv": "\n".join(rows) + "\n"}

    def truth(self, program: dict[str, Any]) -> float:
        """On fresh rows, the same for every program. The labels are symmetric, so all of these have label 1."""
        shifts = self.shifts()
        votes = sum(
            weight * np.random.default_rng([self.seed, n]).normal(shifts[n], 1, self.FRESH)
            for n, weight in program["WEIGHTS"].items()
        )
        return float(np.mean(votes > 0))

    @staticmethod
    def shown(gain: float) -> float:
        return 100 * gain


class Circles(Task):
    """No noise. A gain refits some circles into the room around them, and a harm shrinks some."""

    name, goal, unit = (
        "circles",
        "Pack 26 circles into a unit square, with the largest sum of radii.",
        "sum of radii",
    )
    program = """\

def room(x, y, others):
    return min(x, y, 1 - x, 1 - y, *(math.hypot(x - a, y - b) - r for a, b, r in others)) - 1e-9


def refit(circle, others):
    (x, y, r), step = circle, 0.02
    for _ in range(12):
        moves = itertools.product((x - step, x, x + step), (y - step, y, y + step))
        best = max((room(a, b, others), a, b) for a, b in moves)
        if best[0] > r:
            r, x, y = best
        else:
            step /= 2
    return x, y, r


def pack():
    circles = [((n % 6 + 0.5) / 6, (n // 6 + 0.5) / 5, 0.05) for n in range(26)]
    for number, (action, count) in sorted(CHANGES.items()):
        for n in ((7 * number + 3 * k) % 26 for k in range(count)):
            x, y, r = circles[n]
            others = circles[:n] + circles[n + 1 :]
            circles[n] = refit(circles[n], others) if action == "refit" else (x, y, 0.8 * r)
    return circles
"""
    scoring = """\
import itertools
import math


def score(program):
    circles = program.pack()
    inside = all(0 <= r <= min(x, y, 1 - x, 1 - y) + 1e-6 for x, y, r in circles)
    apart = all(math.dist(a[:2], b[:2]) >= a[2] + b[2] - 1e-6 for a, b in itertools.combinations(circles, 2))
    valid = len(circles) == 26 and inside and apart
    return {"combined_score": sum(r for _, _, r in circles) if valid else 0.0}
"""

    def change(self, effect: Effect) -> tuple[str, int]:
        return "shrink" if effect.kind == "harm" else "refit", round(50 * effect.size)

    def truth(self, program: dict[str, Any]) -> float:
        """In exact arithmetic, with no tolerance."""
        circles = [tuple(map(Fraction, each)) for each in program["pack"]()]
        inside = all(0 <= r <= min(x, y, 1 - x, 1 - y) for x, y, r in circles)
        pairs = itertools.combinations(circles, 2)
        apart = all((x - a) ** 2 + (y - b) ** 2 >= (r + s) ** 2 for (x, y, r), (a, b, s) in pairs)
        return float(sum(r for _, _, r in circles)) if len(circles) == 26 and inside and apart else 0.0


TASKS: dict[str, type[Task]] = {each.name: each for each in (Timing, Classifier, Circles)}


def reply(line: str) -> str:
    """In a form that all three tools read. It does not say what the edit does."""
    block = f"<<<<<<< SEARCH\n{ANCHOR}\n=======\n{line}\n{ANCHOR}\n>>>>>>> REPLACE"
    return f"Hypothesis: `{line}` may help.\nPrediction: A higher score.\n\n{PROGRAM}\n{block}\n"
