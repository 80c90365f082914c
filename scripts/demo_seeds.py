"""Run the bin-packing demo on several seeds, and report its scores on the sealed split and its time."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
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


def trial(seed: int, folder: Path) -> tuple[float, float]:
    """Prints one run. Returns its excess on unseen Weibull 5k instances, and its seconds."""
    start, before = time.monotonic(), os.times()
    run = autoresearch(folder, "demo", "--seed", str(seed), "--dir", ".")
    seconds, after = time.monotonic() - start, os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    verdicts = [each["reason"] or each["verdict"] for each in autoresearch(folder, "history")]
    stopped = sum(each.startswith("holdout") for each in verdicts)
    sealed = autoresearch(folder, "unseal")
    print(
        f"seed {seed}: {seconds:.0f} s, {cpu:.0f} s of CPU, {run['evaluations']} evaluations, "
        f"{verdicts.count('kept')} kept, {stopped} stopped by the holdout\n"
        f"  holdout: {_gain(run['gain'])}; sealed: {_gain(sealed['gain'])}\n"
        f"  dev {run['baseline']['score']:.2f} to {run['best']['score']:.2f}, "
        f"sealed {sealed['baseline']:.2f} to {sealed['score']:.2f}\n  "
        + ", ".join(f"{case} {excess:.2f}" for case, excess in sealed["cases"].items()),
        flush=True,
    )
    return sealed["cases"]["weibull-5k"], seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="*", default=range(10), help="default: 0 to 9")
    results = []
    for seed in parser.parse_args().seeds:
        with tempfile.TemporaryDirectory() as scratch:
            (folder := Path(scratch, "demo")).mkdir()
            results.append(trial(seed, folder))
    good, quick = sum(excess <= 1 for excess, _ in results), sum(seconds <= 60 for _, seconds in results)
    print(
        f"Of {len(results)} seeds, {good} reached 1.0% or less on Weibull 5k; {quick} took a minute or less."
    )


if __name__ == "__main__":
    main()
