"""The series of a split: synthetic ones from a file of settings, or recorded ones from JSON Lines."""

import json
import math
import random
from array import array
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

KINDS = ("mean", "variance", "autocorrelation", "tails")


class Series(NamedTuple):
    """Values have 32 bits, as the challenge sends them."""

    reference: "array[float]"
    online: "array[float]"
    break_at: int | None  # the first online step after the change
    kind: str


class Process(NamedTuple):
    """An AR(1) process. Each field changes one property and leaves the others as they are."""

    mean: float
    scale: float
    autocorrelation: float
    tail: float  # Tukey's lambda: 0.14 is nearly normal, 0 is logistic, and below that tails are heavy

    def sample(self, length: int, last: float, generator: random.Random) -> list[float]:
        """Values that follow `last`, before `mean` and `scale` apply."""
        memory, tail, draw = self.autocorrelation, self.tail, generator.random
        spread = 2 / (1 + 2 * tail) - 2 * math.gamma(tail + 1) ** 2 / math.gamma(2 * tail + 2)
        size = math.sqrt((1 - memory**2) / spread)
        return [
            last := memory * last + size * ((u := draw()) ** tail - (1 - u) ** tail) for _ in range(length)
        ]

    def broken(self, kind: str, settings: dict[str, Any], generator: random.Random) -> "Process":
        sign = generator.choice((-1, 1))
        if kind == "mean":
            return self._replace(mean=sign * generator.uniform(*settings["mean_shift"]))
        if kind == "variance":
            return self._replace(scale=generator.uniform(*settings["scale_factor"]) ** sign)
        if kind == "autocorrelation":
            shift = sign * generator.uniform(*settings["autocorrelation_shift"])
            stationary = abs(self.autocorrelation + shift) < 0.9
            return self._replace(autocorrelation=self.autocorrelation + (shift if stationary else -shift))
        return self._replace(tail=self.tail - generator.uniform(*settings["tail_shift"]))


def generate(settings: dict[str, Any], number: int) -> Series:
    # The seed is too long to guess, and each series has a generator of its own: neither its place, nor its
    # reference, nor any other series tells of its length or its break.
    generator = random.Random(f"{settings['seed']}/{number}")
    known = generator.randint(*settings["reference_length"])
    length = generator.randint(*settings["online_length"])
    before = Process(
        0, 1, generator.uniform(*settings["autocorrelation"]), generator.uniform(*settings["tail"])
    )
    kind = generator.choice(KINDS) if generator.random() < 0.5 else "none"
    break_at = None if kind == "none" else generator.randrange(length)

    values = before.sample(known + (length if break_at is None else break_at), generator.gauss(), generator)
    if break_at is not None:
        after = before.broken(kind, settings, generator)
        values += [
            after.mean + after.scale * x for x in after.sample(length - break_at, values[-1], generator)
        ]
    return Series(array("f", values[:known]), array("f", values[known:]), break_at, kind)


def recorded(line: str) -> Series:
    fields = json.loads(line)
    if not isinstance(fields, dict) or not fields.keys() >= {"reference", "online", "break_at"}:
        raise ValueError("it is not an object with the keys `reference`, `online` and `break_at`")
    reference, online, break_at = _values(fields, "reference"), _values(fields, "online"), fields["break_at"]
    if break_at is not None and (isinstance(break_at, bool) or break_at not in range(len(online))):
        raise ValueError(f"`break_at` is {break_at!r}, and not null or a step from 0 to {len(online) - 1}")
    step = None if break_at is None else int(break_at)  # beside nulls, pandas writes 3 as 3.0
    return Series(reference, online, step, str(fields.get("kind") or "any"))


def _values(fields: dict[str, Any], key: str) -> "array[float]":
    with suppress(TypeError, OverflowError):
        if (values := array("f", fields[key])) and math.isfinite(sum(values)):
            return values
    raise ValueError(f"`{key}` is not a list of one or more finite numbers")


def load(path: Path) -> list[Series]:
    suffix = path.suffix.lower()
    if suffix not in (".json", ".jsonl"):
        raise SystemExit(
            f"{path.name} is neither settings (.json) nor recorded series (.jsonl). "
            "To use the challenge's files, convert them with crunch_import.py."
        )
    series = []
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        if suffix == ".json":
            settings = json.load(file)
            return [generate(settings, number) for number in range(settings["series"])]
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    series.append(recorded(line))
            except ValueError as problem:
                reason = "it is not JSON in UTF-8" if isinstance(problem, json.JSONDecodeError) else problem
                raise SystemExit(f"Fix line {number} of {path.name}: {reason}.") from None
    if len(series) < 2 or all(each.break_at is None for each in series):
        raise SystemExit(f"{path.name} cannot be scored. It needs several series, and some with a break.")
    # A file's order may follow its labels, and the candidate sees the order. This one tells it nothing new.
    return sorted(series, key=lambda each: each.reference)
