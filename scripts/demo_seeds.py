"""Run the demo on ten seeds, and report its score on unseen instances and its time."""

import json
import os
import subprocess
import sys
import tempfile
import time


def main() -> None:
    passed = 0
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(10):
            start = time.monotonic()
            arguments = ["demo", "--json", "--seed", str(seed), "--dir", f"{scratch}/{seed}"]
            done = subprocess.run(
                [sys.executable, "-m", "autoresearch", *arguments],
                env=os.environ | {"AUTORESEARCH_HOME": f"{scratch}/home"},
                capture_output=True,
                check=True,
            )
            seconds, run = time.monotonic() - start, json.loads(done.stdout)
            unseen = run["gain"]  # measured on seeds, and so on instances, that the search never used
            passed += unseen["best"] <= 1.0 and seconds <= 60
            print(
                f"seed {seed}: searched {run['best']['score']:.2f}%, unseen {unseen['best']:.2f}% "
                f"(baseline {unseen['baseline']:.2f}%), {seconds:.0f} s",
                flush=True,
            )
    print(f"{passed} of 10 seeds reached 1.0% or less within a minute")


if __name__ == "__main__":
    main()
