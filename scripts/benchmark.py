"""Measure what autoresearch itself costs, and print Markdown tables. Needs Linux, and a quiet machine.

    python scripts/benchmark.py all
    python scripts/benchmark.py candidate --files 20,5000 --rounds 1

Everything goes through the real command, with durability and the sandbox on. The two sides of a ratio
take turns within one invocation, and each figure is the median of the rounds.
"""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import median

import click

from benchmark_rivals import PACKAGES, Rivals
from benchmark_toy import Toy

WARM_UP = 2  # attempts that are not timed: they make the worktrees, which a run does once


def rounds_option(default: int) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option("--rounds", default=default, show_default=True, help="Turns that each side takes.")


keeps_option = click.option("--keeps", default=5, show_default=True, help="Percent of candidates that win.")


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="benchmark-") as folder:
        yield Path(folder)


def in_turns(rounds: int, *sides: Callable[[], float]) -> list[float]:
    turns = [[side() for side in sides] for _ in range(rounds)]
    return [median(figures) for figures in zip(*turns, strict=True)]


def table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.1f} ms" if seconds < 0.1 else f"{seconds * 1000:,.0f} ms"


def mb(size: float) -> str:
    return f"{size / 1e6:,.1f} MB"


def fresh_pace(toy: Toy, attempts: int, after: int = WARM_UP) -> float:
    toy.run(after + attempts)
    return toy.pace(attempts)


@click.group(help=__doc__)
@click.option("--command", metavar="PATH", help="Another autoresearch to measure.")
def main(command: str | None) -> None:
    Toy.command = command or Toy.command


@main.command()
@click.option("--files", default="20,5000,50000", show_default=True, help="Sizes of the repository.")
@click.option("--attempts", type=int, help="In each turn. Default: 100, 40 or 20, by the size.")
@keeps_option
@rounds_option(3)
def candidate(files: str, attempts: int | None, keeps: int, rounds: int) -> None:
    """Time per candidate, against a bare shell loop.

    The loop runs the same proposer, `git commit -a`, the same evaluator, `git reset --hard` and
    `git clean -fdx`. Ours is the time from verdict to verdict in the run's log, so it includes the
    repeats and the checks that a keep gets, and leaves out the start and the final measurement.
    """
    table("Time per candidate", "files", "bare loop", "autoresearch", "ratio")
    for size in map(int, files.split(",")):
        count = attempts or (100 if size < 1000 else 40 if size < 20_000 else 20)
        with scratch() as root:
            toy = Toy(root, files=size, keeps=keeps)
            bare, ours = in_turns(rounds, partial(toy.bare_pace, count), partial(fresh_pace, toy, count))
        row(f"{size:,}", ms(bare), ms(ours), f"{ours / bare:.2f}x")


@main.command()
@click.option("--files", default=5000, show_default=True, help="The size of the repository.")
@rounds_option(5)
def start(files: int, rounds: int) -> None:
    """From the command to the first evaluation, against `git worktree add`.

    The evaluator's first act is to make a file, whose time ends the measurement.
    """
    with scratch() as root:
        toy = Toy(root, files=files)

        def add_worktree() -> float:
            began = time.perf_counter()
            toy.git("worktree", "add", "-q", "--detach", tempfile.mkdtemp(dir=root))
            return time.perf_counter() - began

        git, ours = in_turns(rounds, add_worktree, lambda: toy.run(1).to_first_evaluation)
    table("From the command to the first evaluation", "files", "`git worktree add`", "autoresearch", "more")
    row(f"{files:,}", ms(git), ms(ours), ms(ours - git))


@main.command()
@click.option("--attempts", default=10_000, show_default=True, help="The length of the long run.")
@click.option("--short", default=100, show_default=True, help="The length of the short one.")
@keeps_option
@rounds_option(3)
def long(attempts: int, short: int, keeps: int, rounds: int) -> None:
    """A long run against a short one: commands, the time of an attempt, and memory.

    `resume` is timed up to its first evaluation. For the time of an attempt the long run is resumed for
    100 more, in turns with attempts 50 to 150 of a new run. Memory is the controller's peak, over the whole run.
    """
    with scratch() as root:
        toys = {length: Toy(root / str(length), keeps=keeps) for length in (short, attempts)}
        peaks = [toy.run(length).peak_bytes for length, toy in toys.items()]
        sizes = [disk_use(toy.home) for toy in toys.values()]
        few, many = toys.values()
        table("A long run", "what", f"at {short:,} attempts", f"at {attempts:,}", "ratio")

        def compare(what: str, figures: Iterable[float], show: Callable[[float], str] = ms) -> None:
            early, late = figures
            row(what, show(early), show(late), f"{late / early:.2f}x")

        def look(toy: Toy, command: str) -> float:
            return toy.call(*command.split()).seconds

        def resume(toy: Toy, more: int) -> float:
            return toy.call("resume", "--attempts", str(len(toy.verdicts()) - 1 + more)).to_first_evaluation

        def late_pace() -> float:
            resume(many, WARM_UP + short)
            return many.pace(short)

        for command in ("status", "history --last 20"):
            compare(
                f"`{command}`", in_turns(2 * rounds - 1, *(partial(look, t, command) for t in (few, many)))
            )
        compare("start of `resume`", in_turns(rounds, partial(resume, few, 1), partial(resume, many, 1)))
        compare("one attempt", in_turns(rounds, partial(fresh_pace, few, short, short // 2), late_pace))
        compare("the controller's peak memory", peaks, mb)
        compare("the run's folder", sizes, mb)


@main.command()
@click.option("--workers", default=8, show_default=True)
@click.option("--wait", default=1.0, show_default=True, help="Seconds that an evaluation sleeps.")
@click.option("--each", default=20, show_default=True, help="Attempts for each worker; a fifth if all win.")
@keeps_option
@rounds_option(1)
def workers(workers: int, wait: float, each: int, keeps: int, rounds: int) -> None:
    """Many workers against one, on an evaluator that sleeps, from the baseline's verdict to the last.

    Where few win, all edit one line, so two winners in flight conflict and only the better stays.
    Where every candidate wins, each with a file of its own, nearly every one finds that the best has
    moved on, and must be merged and measured again. That is the worst case.
    """

    def pace(toy: Toy, share: int, count: int) -> float:
        toy.run(share * count, count)
        return toy.pace(share * count)

    columns = (
        "task",
        "1 worker, per candidate",
        f"{workers} workers",
        "speed-up",
        f"kept by {workers} workers",
    )
    table("Workers", *columns)
    for task, adding, share in ((f"{keeps}% win", False, each), ("all win", True, max(each // 5, 1))):
        with scratch() as root:
            toy = Toy(root, keeps=keeps, wait=wait, adding=adding)
            one, many = in_turns(rounds, partial(pace, toy, share, 1), partial(pace, toy, share, workers))
            kept = sum(verdict["verdict"] == "kept" for verdict in toy.verdicts())
        row(task, ms(one), ms(many), f"{one / many:.2f}x", f"{kept} of {share * workers}")


@main.command()
@click.option("--megabytes", default=200, show_default=True, help="The size of the large file.")
@click.option("--attempts", default="20,200", show_default=True, help="Lengths of the runs.")
@keeps_option
def disk(megabytes: int, attempts: str, keeps: int) -> None:
    """The size of the home, with a large file of random bytes in the repository.

    It is sampled five times a second while the run goes on, and once after it.
    """
    table(f"Disk, with a {megabytes} MB file", "attempts", "peak", "after the run")
    with scratch() as root:
        toy = Toy(root, keeps=keeps, megabytes=megabytes)
        for count in map(int, attempts.split(",")):
            process, peak = toy.start("run", toy.objective(count)), 0
            while process.poll() is None:
                peak = max(peak, disk_use(toy.home))
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.2)
            toy.require_success(process)
            row(f"{count:,}", mb(peak), mb(disk_use(toy.home)))


def disk_use(folder: Path) -> int:
    blocks = {}
    for parent, folders, names in os.walk(folder):
        for name in folders + names:
            with suppress(FileNotFoundError):
                found = os.lstat(os.path.join(parent, name))
                blocks[found.st_ino] = found.st_blocks
    return 512 * sum(blocks.values())


@main.command()
@click.option("--attempts", default=100, show_default=True, help="In each turn.")
@click.option("--venv", type=Path, help="Where to keep the rivals. Default: install them again each time.")
@rounds_option(3)
def rivals(attempts: int, venv: Path | None, rounds: int) -> None:
    """Time per candidate at 20 files, against Optuna and OpenEvolve from PyPI.

    They run the same evaluator command. Neither starts a proposer: Optuna draws a number, and OpenEvolve
    asks a mock model, while its main process files the last result. Neither has a repository, a sandbox
    or a second look at a winner.
    """
    with scratch() as root:
        toy = Toy(root / "toy")
        theirs = Rivals(toy, (venv or root / "venv").absolute())
        optuna, openevolve = (f"{name} {version}" for name, version in PACKAGES.items())
        sides = {
            "bare loop": partial(toy.bare_pace, attempts),
            "autoresearch": partial(fresh_pace, toy, attempts),
            f"{optuna}, SQLite, random sampler": partial(theirs.optuna_pace, "RandomSampler", attempts),
            f"{optuna}, SQLite, TPE": partial(theirs.optuna_pace, "TPESampler", attempts),
            openevolve: partial(theirs.openevolve_pace, attempts),
        }
        paces = in_turns(rounds, *sides.values())
    table("Rivals", "tool", "per candidate", "against the bare loop")
    for name, pace in zip(sides, paces, strict=True):
        row(name, ms(pace), f"{pace / paces[0]:.2f}x")


@main.command("all")
@click.pass_context
def everything(context: click.Context) -> None:
    """Every table, at its full size."""
    for command in (candidate, start, long, workers, disk, rivals):
        context.invoke(command)


if __name__ == "__main__":
    main()
