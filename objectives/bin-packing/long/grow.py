"""Stands in for a model: adds one term to the heuristic, guesses its numbers, and hands them to the tuner.

It reads no scores, and knows nothing of which terms help.
"""

import json
import os
import random
import re
from pathlib import Path

# What a term may depend on, and how large that gets.
FEATURES = {
    "the room left": ("left", 100),
    "the room before": ("bins", 100),
    "how many bins have the same room": ("np.bincount(bins)[bins]", 10),
}
SHAPES = {"ramp": "np.minimum(x, 1)", "step": "(x > 1)", "bump": "x * np.exp(1 - x)"}


def main() -> None:
    path, attempt = Path("heuristic.py"), os.environ["AUTORESEARCH_ATTEMPT"]
    source = path.read_text()
    draw = random.Random(Path("autoresearch.toml").read_text() + attempt)  # that file holds the run's seed
    # Features that the heuristic lacks come first.
    feature = min(draw.sample(list(FEATURES), len(FEATURES)), key=lambda each: source.count(f"of {each}."))
    shape, (value, most) = draw.choice(list(SHAPES)), FEATURES[feature]
    weight, scale = f"WEIGHT_{attempt}", f"SCALE_{attempt}"
    guesses = f"{weight} = {draw.uniform(-20, 20):.1f}\n{scale} = {draw.uniform(1, most):.1f}\n"
    term = f"    x = {value} / {scale}  # A {shape} of {feature}.\n    score += {weight} * {SHAPES[shape]}\n"
    source = re.sub(r"    return (-left.*)", r"    score = \1\n    return score", source)
    source = source.replace("\n\ndef ", f"{guesses}\n\ndef ").replace("    return", f"{term}    return")
    path.write_text(source)
    ranges = {"PENALTY": (0, 500), "GAP": (1, 30), weight: (-100, 100), scale: (1, most)}
    report = {
        "hypothesis": f"A {shape} of {feature} helps.",
        "tune": {f"{path}#{name}": {"low": low, "high": high} for name, (low, high) in ranges.items()},
    }
    Path(os.environ["AUTORESEARCH_REPORT"]).write_text(json.dumps(report))


if __name__ == "__main__":
    main()
