"""Print the table of docs/scaling.md: `archive` against `best`, in real runs on smooth and deceptive tasks.

A candidate is a row of bits, all 0 at first, and the proposer flips one of them at random. The row is cut
into traps of equal width. A full trap scores its width. Any other scores its width less one, and less one
more for each bit that is set. So at a width of 1 every flip to 1 is a gain. At a greater width the start
is a local optimum, and a gain lies behind width - 1 losses.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

import autoresearch

TASKS = {"smooth": (1, 24), "narrow traps": (2, 8), "traps": (3, 6), "wide traps": (4, 12)}  # width, bits
JUDGE = """{ for (i = 1; i <= NF; i += width) {
    set = 0; for (j = i; j < i + width; j++) set += $j
    score += set == width ? width : width - 1 - set
}; print "score:", score }"""
# Each attempt's bit follows from the seed alone, so the two strategies get the same flips.
PROPOSER = """\
bit=$(echo "$1 $AUTORESEARCH_ATTEMPT" | sha256sum | cut -c1-7)
awk -v bit=$((0x$bit)) '{ i = bit % NF + 1; $i = 1 - $i; print }' bits > next && mv next bits
"""
OBJECTIVE = """\
goal = "Fill the traps."
evaluator = "traps-{width}"
mutable = ["bits"]
seed = {seed}
proposer.command = ["sh", "propose.sh", "{seed}"]
search.strategy = "{strategy}"
budget.attempts = {attempts}
policy.allow_repeats = true
"""


def prepare(folder: Path, width: int, bits: int) -> None:
    folder.mkdir()
    (folder / "bits").write_text(" ".join("0" * bits) + "\n")
    (folder / "propose.sh").write_text(PROPOSER)
    for command in ("init -q", "add -A", "-c user.name=A -c user.email=a@b.invalid commit -qm Start"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)
    judge = ["awk", "-v", f"width={width}", JUDGE, "bits"]
    autoresearch.add_evaluator(
        {"name": f"traps-{width}", "command": judge, "metric": "score", "direction": "maximize"}
    )


def gain(folder: Path, **settings: object) -> float:
    (folder / "autoresearch.toml").write_text(OBJECTIVE.format(**settings))
    return float(autoresearch.run(folder / "autoresearch.toml")["gain"]["estimate"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=100)  # the method's constants were chosen below 100
    parser.add_argument("--attempts", type=int, default=100)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    print("| task | width | bits | possible gain | `best` | `archive` | `archive` wins, ties, loses |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as root:
        os.environ["AUTORESEARCH_HOME"] = f"{root}/home"
        for name, (width, bits) in TASKS.items():
            prepare(folder := Path(root, str(width)), width, bits)
            best, archive = (
                [
                    gain(folder, width=width, seed=seed, strategy=each, attempts=arguments.attempts)
                    for seed in seeds
                ]
                for each in ("best", "archive")
            )
            means = (f"{statistics.fmean(each):.2f}" for each in (best, archive))
            signs = [(one > other) - (one < other) for one, other in zip(archive, best, strict=True)]
            tally = ", ".join(str(signs.count(sign)) for sign in (1, 0, -1))
            print(
                "|", " | ".join(map(str, (name, width, bits, bits // width, *means, tally))), "|", flush=True
            )


if __name__ == "__main__":
    main()
