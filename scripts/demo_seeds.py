"""Run the bin-packing demo on several seeds, and report its scores on the sealed split and its time."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean, stdev
from typing import Any


def autoresearch(folder: Path, *arguments: str) -> Any:
    command = [sys.executable, "-m", "autoresearch", *arguments, "--json"]
    env = os.environ | {"AUTORESEARCH_HOME": str(folder.parent / "home")}
    return json.loads(subprocess.run(command, cwd=folder, env=env, capture_output=True, check=True).stdout)


def _gain(gain: Any) -> str:
    figures = "{baseline:.2f} to {best:.2f}, a gain of {estimate:.2f} ({low:.2f} to {high:.2f})".format(
        **gain
    )
    return f"{figures}, {'proven' if gain['proven'] else 'not proven'}"


def trial(seed: int, folder: Path, long: bool) -> tuple[float, float]:
    """Prints one run. Returns its excess on unseen Weibull 5k instances, and its seconds."""
    start, before = time.monotonic(), os.times()
    run = autoresearch(folder, "demo", "--seed", str(seed), "--dir", ".", *["--long"] * long)
    seconds, after = time.monotonic() - start, os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    verdicts = [each["reason"] or each["verdict"] for each in autoresearch(folder, "history")]
    stopped = sum(each.startswith("holdout") for each in verdicts)
    sealed = autoresearch(folder, "unseal")
    streams = [excess for case, excess in sealed["cases"].items() if case.startswith("weibull-5k")]
    by_case = ", ".join(f"{case} {excess:.2f}" for case, excess in sealed["cases"].items())
    if long:
        by_case = f"weibull-5k {mean(streams):.3f}, standard error {stdev(streams) / len(streams) ** 0.5:.3f}"
    print(
        f"seed {seed}: {seconds:.0f} s, {cpu:.0f} s of CPU, {run['evaluations']} evaluations, "
        f"{verdicts.count('kept')} kept, {stopped} stopped by the holdout\n"
        f"  holdout: {_gain(run['gain'])}; sealed: {_gain(sealed['gain'])}\n"
        f"  dev {run['baseline']['score']:.2f} to {run['best']['score']:.2f}, "
        f"sealed {sealed['baseline']:.2f} to {sealed['score']:.2f}\n  {by_case}",
        flush=True,
    )
    return mean(streams), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="*", default=range(10), help="default: 0 to 9")
    parser.add_argument("--long", action="store_true", help="run `demo --long`")
    arguments, results = parser.parse_args(), []
    for seed in arguments.seeds:
        with tempfile.TemporaryDirectory() as scratch:
            (folder := Path(scratch, "demo")).mkdir()
            results.append(trial(seed, folder, arguments.long))
    good, quick = sum(excess <= 1 for excess, _ in results), sum(seconds <= 60 for _, seconds in results)
    print(
        f"Of {len(results)} seeds, {good} reached 1.0% or less on Weibull 5k; {quick} took a minute or less."
    )


if __name__ == "__main__":
    main()
