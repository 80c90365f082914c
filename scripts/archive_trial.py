"""Print the table of search strategies in docs/measurements.md, from runs on smooth and deceptive tasks.

A candidate is a row of bits, and the proposer flips one of them at random. The row is cut into traps of equal
width. A full trap scores its width. Any other scores its width less one, and less one more for each bit that is
set. So at a width of 1 every flip to 1 is a gain. At a greater width an empty row is a local optimum, and a gain
lies behind width - 1 losses.
"""

import argparse
import hashlib
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

import autoresearch
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from simulation import Simulation

# The width of a trap, and the row at the start.
TASKS = {
    "smooth": (1, "0" * 24),
    "rare gains": (1, "0" * 20 + "1" * 180),
    "narrow traps": (2, "0" * 8),
    "traps": (3, "0" * 6),
    "wide traps": (4, "0" * 12),
}
JUDGE = """{ for (i = 1; i <= NF; i += width) {
    set = 0; for (j = i; j < i + width; j++) set += $j
    score += set == width ? width : width - 1 - set
}; print "score:", score }"""
# Each attempt's bit follows from the seed alone, so all strategies get the same flips.
PROPOSER = """\
bit=$(echo "$1 $AUTORESEARCH_ATTEMPT" | sha256sum | cut -c1-7)
awk -v bit=$((0x$bit)) '{ i = bit % NF + 1; $i = 1 - $i; print }' bits > next && mv next bits
"""
OBJECTIVE = """\
goal = "Fill the traps."
evaluator = "traps"
mutable = ["bits"]
seed = {seed}
proposer.command = ["sh", "propose.sh", "{seed}"]
search.strategy = "{strategy}"
budget.attempts = {attempts}
policy.allow_repeats = true
"""


def real(width: int, row: str, seed: int, strategy: str, attempts: int) -> float:
    with tempfile.TemporaryDirectory() as root:
        os.environ["AUTORESEARCH_HOME"] = f"{root}/home"
        (folder := Path(root, "task")).mkdir()
        (folder / "bits").write_text(" ".join(row) + "\n")
        (folder / "propose.sh").write_text(PROPOSER)
        for command in ("init -q", "add -A", "-c user.name=A -c user.email=a@b.invalid commit -qm Start"):
            subprocess.run(["git", *command.split()], cwd=folder, check=True)
        judge = ["awk", "-v", f"width={width}", JUDGE, "bits"]
        autoresearch.add_evaluator(
            {"name": "traps", "command": judge, "metric": "score", "direction": "maximize"}
        )
        objective = folder / "autoresearch.toml"
        objective.write_text(OBJECTIVE.format(seed=seed, strategy=strategy, attempts=attempts))
        return float(autoresearch.run(objective)["gain"]["estimate"])


def simulated(width: int, row: str, seed: int, strategy: str, attempts: int) -> float:
    """The same flips and the same decisions, without processes."""
    rows = [row]

    def score(row: str) -> int:
        counts = (row[start : start + width].count("1") for start in range(0, len(row), width))
        return sum(width if count == width else width - 1 - count for count in counts)

    def flip(number: int) -> float:
        before = rows[run.state.attempts[number].parent or 0]
        bit = int(hashlib.sha256(f"{seed} {number}\n".encode()).hexdigest()[:7], 16) % len(row)
        rows.append(f"{before[:bit]}{1 - int(before[bit])}{before[bit + 1 :]}")
        return score(rows[-1]) - score(before)

    class Traps(Simulation):
        def _propose(self, attempt: Attempt) -> None:
            self._apply(events.Proposed(attempt.number, rows[attempt.number]))

    settings = {"budget": {"attempts": attempts}, "selection": {"rule": "greedy", "final_pairs": 0}}
    run = Traps(lambda *_: 0, flip, seed, settings, strategy=strategy)
    run.run()
    return run.true_gain


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=100)  # no constant was chosen on 100 to 199,999
    parser.add_argument("--attempts", type=int, default=100)
    parser.add_argument("--strategies", nargs="+", default=["best", "archive", "adaptive"])
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--simulate", action="store_true", help="without processes, for many seeds")
    arguments = parser.parse_args()
    gain = simulated if arguments.simulate else real
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    print("| task, mean gain and its standard error |", " | ".join(arguments.strategies), "|")
    print("|---" * (1 + len(arguments.strategies)) + "|")
    for name in arguments.tasks:
        cells = [name]
        for strategy in arguments.strategies:
            gains = [gain(*TASKS[name], seed, strategy, arguments.attempts) for seed in seeds]
            cells.append(f"{statistics.fmean(gains):.2f} ± {statistics.stdev(gains) / len(gains) ** 0.5:.2f}")
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
