"""Fail the Nth write to the home, for every N of a short run, then repair the disk and go on.

Needs a C compiler, for the library that makes the writes fail.
"""

import argparse
import errno
import json
import mmap
import os
import re
import struct
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import autoresearch
from scenario import Scenario, prepare_to_fork, require, require_no_survivor

FAULTS = {"full": errno.ENOSPC, "io": errno.EIO, "read-only": errno.EROFS}
STEPS = (["run"], ["export", "--branch", "best"], ["gc", "--prune"])
CAUSE = re.compile(
    r"No space left|disk is full|diskspace|Input/output error|I/O error|Read-only file|readonly database"
)
_CONTROL = struct.Struct("lll")
_MENDED = bytes(_CONTROL.size)


def trial(scenario: Scenario, control: mmap.mmap, error: int, nth: int, steps: list[list[str]]) -> str:
    """Do `steps`, of which the last meets the fault. Returns how the fault showed."""
    control[:] = _MENDED
    scenario.reset()
    control[:] = _CONTROL.pack(0, nth, error)
    shown = "harmless"
    for step in steps:
        status, output = scenario.call(step)
        require_no_survivor()
        if status and shown == "harmless":
            require(status == 1 and "Storage failed: " in output, f"{step}: {output}")
            shown, named = "declined", CAUSE.search(output)
            if step == ["run"] and scenario.has_run():
                require(scenario.call(["status"])[0] == 0, "status does not work on the failing disk")
                shown, step = autoresearch.status()["state"], ["resume"]
            shown += "" if named else " (naming the file, not the error)"
            control[:] = _MENDED
            status, output = scenario.call(step)
        require(status == 0 or "holds this export" in output, f"{step}, once repaired: {output}")
    return shown


def sweep(root: Path, fault: str, first: int, stride: int) -> Counter[str]:
    prepare_to_fork()
    with open(root / "control", "r+b") as file:
        control = mmap.mmap(file.fileno(), _CONTROL.size)
    scenario = Scenario(root, "command", attempts=1, pause=0)
    shown: Counter[str] = Counter()
    nth = first
    for steps in (list(STEPS[:count]) for count in range(1, len(STEPS) + 1)):
        trial(scenario, control, FAULTS[fault], 10**9, steps)
        writes = _CONTROL.unpack(control[:])[0]
        require(writes > 100, "the library that fails writes is not at work")
        control[:] = _MENDED
        expected = scenario.outcome()
        while nth <= writes:
            try:
                how = trial(scenario, control, FAULTS[fault], nth, steps)
                control[:] = _MENDED
                require(scenario.outcome() == expected, f"it ended otherwise: {scenario.outcome()}")
            except AssertionError as problem:
                how = "FAILED"
                print(f"{fault}, write {nth}: {problem}", file=sys.stderr)
            shown[how] += 1
            nth += stride
    return shown


def in_parallel(root: Path, fault: str, stride: int, jobs: int) -> Counter[str]:
    """The library must be loaded from a process's start, so each share of the sweep is a new process."""
    shares = []
    for job in range(jobs):
        folder = root / f"{fault}-{job}"
        folder.mkdir()
        (folder / "control").write_bytes(_MENDED)
        env = {"FAIL_CONTROL": f"{folder}/control", "FAIL_UNDER": f"{folder}/trial/home"}
        command = [sys.executable, __file__, fault, str(1 + job * stride), str(stride * jobs)]
        env = os.environ | env | {"LD_PRELOAD": f"{root}/fail.so"}
        shares.append(subprocess.Popen(command, env=env, stdout=subprocess.PIPE))
    return sum(
        (Counter(json.loads(share.communicate()[0] or '{"FAILED": 1}')) for share in shares), Counter()
    )


def main() -> int:
    if control := os.environ.get("FAIL_CONTROL"):
        print(json.dumps(sweep(Path(control).parent, sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))))
        return 0
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", default=list(FAULTS), help=f"any of {', '.join(FAULTS)}")
    parser.add_argument("--stride", type=int, default=1, help="fail only one write in so many")
    parser.add_argument("--jobs", type=int, default=4)
    arguments = parser.parse_args()
    failed = 0
    with tempfile.TemporaryDirectory() as root:
        source = Path(__file__).with_name("fail_writes.c")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", f"{root}/fail.so", source, "-ldl"], check=True)
        for fault in arguments.faults:
            shown = in_parallel(Path(root), fault, arguments.stride, arguments.jobs)
            summary = ", ".join(f"{count} {how}" for how, count in shown.most_common())
            print(f"{fault}: {shown.total()} writes failed in turn: {summary}", flush=True)
            failed += shown["FAILED"]
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
