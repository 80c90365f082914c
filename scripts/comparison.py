"""OpenEvolve, a keep-if-better loop and autoresearch, on the same tasks and edits, for the same wall time.

Each run is added to OUT/comparison.jsonl as it ends, and runs that are there already are not made again.
Then the tables in OUT/comparison.md and the chart are written from that file. It needs Linux.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple, Self

import click

import comparison_page
import mock_models
from benchmark_rivals import PACKAGES
from comparison_page import Run
from comparison_tasks import TASKS, Classifier, Task, load, reply
from comparison_tools import TOOLS, tools_for

ROOT = Path(__file__).resolve().parents[1]
OPENEVOLVE = f"openevolve=={PACKAGES['openevolve']}"


class Turn(NamedTuple):
    task: str
    seed: int
    tool: str


def schedule(tasks: list[str], seeds: range) -> list[Turn]:
    """The order of the tools rotates from seed to seed."""
    turns = []
    for seed in seeds:
        for task in tasks:
            tools = tools_for(task)
            first = seed % len(tools)
            turns += [Turn(task, seed, tool) for tool in tools[first:] + tools[:first]]
    return turns


class Stream(mock_models.Model):
    """Its nth reply is the task's nth edit, whatever it is asked. It gives none after `end`."""

    def __init__(self, task: Task, latency: float) -> None:
        super().__init__()
        self._lines, self._latency, self.end = task.lines(), latency, math.inf

    def __enter__(self) -> Self:
        super().__enter__()
        self._server.handle_error = lambda *_: None  # type: ignore[method-assign]  # tools hang up at their end
        return self

    def turn(self, request: mock_models.Json) -> mock_models.Turn:
        line = next(self._lines)
        time.sleep(self._latency)
        return reply(line) if time.monotonic() < self.end else None


def measure(turn: Turn, root: Path, python: Path, seconds: float, latency: float, commit: str) -> Run:
    task = TASKS[turn.task](turn.seed)
    with Stream(task, latency) as model:
        tool = TOOLS[turn.tool](task, Path(tempfile.mkdtemp(dir=root)) / turn.task, f"{model.url}/v1", python)
        tool.prepare(seconds)
        start = time.monotonic()
        model.end = start + seconds
        tool.search(seconds)
        spent = time.monotonic() - start
    claim = tool.found()._asdict()
    source = claim.pop("source")
    edits, kept, true = model.answered, len(load(source)["CHANGES"]), task.true_gain(source)
    return Run(*turn, seconds, latency, commit, spent, edits, kept, true, **claim)


def install(venv: Path) -> Path:
    python = venv / "bin/python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", OPENEVOLVE], check=True)
    return python


@click.command(help=__doc__)
@click.option("--seeds", type=click.IntRange(1), default=5, show_default=True)
@click.option("--first-seed", type=click.IntRange(0), default=1, show_default=True)
@click.option("--seconds", type=click.FloatRange(5), default=45, show_default=True, help="For each run.")
@click.option("--latency", type=click.FloatRange(0), default=1, show_default=True, help="Of each reply.")
@click.option("--task", "tasks", type=click.Choice(list(TASKS)), multiple=True, help="Default: all.")
@click.option(
    "--cores", type=click.IntRange(1), default=2, show_default=True, help="Each makes one run at a time."
)
@click.option("--venv", type=Path, help="Where to keep OpenEvolve. Default: install it again each time.")
@click.option("--out", type=Path, default=ROOT / "docs", help="Default: docs.")
@click.option("--keep", type=Path, help="A folder to leave each run's files in.")
def main(
    seeds: int,
    first_seed: int,
    seconds: float,
    latency: float,
    tasks: tuple[str, ...],
    cores: int,
    venv: Path | None,
    out: Path,
    keep: Path | None,
) -> None:
    if seconds >= latency * (Classifier.FEATURES - 1):
        raise click.UsageError("The classifier would run out of edits. Raise --latency or lower --seconds.")
    mock_models.INPUT = 50_000  # a count below the prompt's words would look like a prompt that was cut
    out.mkdir(parents=True, exist_ok=True)
    data = out / "comparison.jsonl"
    runs = comparison_page.read(data)
    if any((each.seconds, each.latency) != (seconds, latency) for each in runs):
        raise click.UsageError(
            f"{data} has runs with another --seconds or --latency. Delete it, or set --out."
        )
    made = {Turn(each.task, each.seed, each.tool) for each in runs}
    wanted = schedule(list(tasks or TASKS), range(first_seed, first_seed + seeds))
    if turns := [each for each in wanted if each not in made]:
        commit = subprocess.check_output(
            ["git", "describe", "--always", "--dirty", "--exclude=*"], cwd=ROOT, text=True
        )
        free = sorted(os.sched_getaffinity(0))[:cores]
        with tempfile.TemporaryDirectory() as scratch:
            root = (keep or Path(scratch)).resolve()
            root.mkdir(parents=True, exist_ok=True)
            python, failed = install((venv or root / "venv").absolute()), 0
            # A thread's core is inherited by the programs that it starts.
            pool = ThreadPoolExecutor(len(free), initializer=lambda: os.sched_setaffinity(0, {free.pop()}))
            try:
                jobs = {
                    pool.submit(measure, each, root, python, seconds, latency, commit.strip()): each
                    for each in turns
                }
                for job in as_completed(jobs):
                    if error := job.exception():
                        failed += 1
                        print(f"{jobs[job]}: {type(error).__name__}: {error}", file=sys.stderr, flush=True)
                        continue
                    line = json.dumps(asdict(job.result()))
                    with data.open("a") as file:
                        print(line, file=file)
                    print(line, flush=True)
            finally:
                pool.shutdown(cancel_futures=True)
        if failed:
            raise click.ClickException(f"{failed} runs failed. The same command makes only those again.")
    comparison_page.write(comparison_page.read(data), out)


if __name__ == "__main__":
    main()
