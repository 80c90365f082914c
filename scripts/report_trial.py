"""Measure `report` on a long run, and take the README's picture. `long` and `picture` need chromium on PATH.

python scripts/report_trial.py long --attempts 10000 --keep /tmp/reports
python scripts/report_trial.py served --attempts 10000 --keep /tmp/reports
python scripts/report_trial.py picture
"""

import json
import os
import random
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mean, median
from urllib.request import ProxyHandler, build_opener

import click
import psutil
from playwright.sync_api import Browser, sync_playwright

from autoresearch.git.store import Store
from autoresearch.home import RunFolder
from autoresearch.record import events
from autoresearch.record.attempt import CONFIRM, SEARCH
from autoresearch.record.writer import Tracker
from autoresearch.util.values import Verdict
from benchmark_toy import START, Toy

_QUIET = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")
_WORDS = "cache the inner loop batch each lookup skip a copy of rows sort once reuse buffers and hoist bounds"
_FAILURES = ("crash", "crash", "crash", "timeout", "check", "no_metric")
_NOISE = 4000
_WIDTH = 1080  # pixels


@contextmanager
def chromium() -> Iterator[Browser]:
    if not (program := shutil.which("chromium")):
        raise click.ClickException("chromium is not on PATH. Install it, then try again.")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=_QUIET) as browser,
    ):
        yield browser


class Generator:
    """Lengthens the toy's run with generated attempts, as wordy as an agent's. Nothing in them was measured."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._store, self._random = tracker, Store(tracker.folder.store), random.Random(0)
        self._truth = float(START)

    def _text(self, lines: int, words: int = 12) -> str:
        return "\n".join(" ".join(self._random.choices(_WORDS.split(), k=words)) for _ in range(lines)) + "\n"

    def _tree(self) -> str:
        file = self._store.write(self._text(30).encode())
        folder = self._store.write(b"100644 value\0" + bytes.fromhex(file), "tree")
        return self._store.write(b"40000 src\0" + bytes.fromhex(folder), "tree")

    def _measure(
        self, number: int, about: int, purpose: str, truth: float, reason: str | None = None
    ) -> None:
        state = self._tracker.state
        attempt, score = state.attempts[number], None if reason else self._random.gauss(truth, _NOISE)
        place = (str(attempt.tree), state.start.evaluator["digest"], "dev", about, purpose)
        index = len(attempt.samples_for(purpose, about))
        sample = events.Measured(number, *place, index, about, score, reason, seconds=20)
        self._tracker.append(sample, log=self._text(25))

    def attempt(self) -> None:
        append, state, draw = self._tracker.append, self._tracker.state, self._random.random()
        assert state.best
        number, best = len(state.attempts), state.best.number
        append(events.AttemptStarted(number, best))
        usage = {"cost": 0.04, "input_tokens": 9000, "output_tokens": 700}
        proposal = events.Proposed(number, self._tree(), ["src/value"], usage=usage, seconds=35)
        append(proposal, hypothesis=self._text(1, 40), log=self._text(100))
        verdict: Verdict
        if draw > 0.9:
            verdict, reason = "failed", self._random.choice(_FAILURES)
            self._measure(number, number, SEARCH, 0, reason)
        elif draw < 1 / (10 + number / 30):
            verdict, reason = "kept", None
            better = self._truth - (self._truth - START / 3) * self._random.expovariate(25)
            self._measure(number, number, SEARCH, better)
            for side, truth in ((number, better), (best, self._truth)) * 3:
                self._measure(side, number, CONFIRM, truth)
            self._truth = better
        else:
            verdict, reason = "rejected", "not_better"
            self._measure(number, number, SEARCH, self._truth + self._random.lognormvariate(10.5, 1.5))
        append(events.Decided(number, verdict, reason, best), detail=self._text(1))


def long_run(root: Path, attempts: int) -> None:
    toy = Toy(root, files=1, keeps=0)
    toy.run(1)
    (path,) = toy.home.glob("runs/[!.]*")
    with Tracker(RunFolder(path)) as tracker:
        tracker.append(events.RunResumed(tracker.state.start.version, tracker.state.checkout))
        tracker.append(events.BudgetRaised({"attempts": attempts}))
        generator = Generator(tracker)
        for _ in range(attempts - 1):
            generator.attempt()
        tracker.append(events.RunEnded("stopped", "request"))


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--attempts", default=10_000, show_default=True)
@click.option("--keep", type=click.Path(path_type=Path), help="A folder for the run, which is used again.")
@click.option("--rounds", default=3, show_default=True, help="Each figure is the median of so many.")
def long(attempts: int, keep: Path | None, rounds: int) -> None:
    """CPU time is given beside wall time, since it depends less on what else the machine does."""
    with tempfile.TemporaryDirectory() as scratch:
        root = (keep or Path(scratch)).resolve()
        if not (root / "home").exists():
            long_run(root, attempts)
        for path in (root / "report.md", root / "report.html"):
            wall, cpu = map(median, zip(*(write(root, path) for _ in range(rounds)), strict=True))
            print(f"{path.name}: {path.stat().st_size:,} bytes in {wall:.1f} s, {cpu:.1f} s of CPU")
        with chromium() as browser:
            opening, search = map(median, zip(*(_open(browser, path) for _ in range(rounds)), strict=True))
        print(
            f"The page's thread takes {opening:.2f} s of CPU to open it, and {search:.2f} s for its first search."
        )


@main.command()
@click.option("--attempts", default=10_000, show_default=True)
@click.option(
    "--keep", type=click.Path(path_type=Path), help="A folder for the run, which grows by ten attempts."
)
def served(attempts: int, keep: Path | None) -> None:
    """The CPU time of `report --serve` for each kind of request, with that of the git that it starts."""
    with tempfile.TemporaryDirectory() as scratch:
        root = (keep or Path(scratch)).resolve()
        if not (root / "home").exists():
            long_run(root, attempts)
        command, env = (
            [Toy.command, "report", "--serve"],
            os.environ | {"AUTORESEARCH_HOME": str(root / "home")},
        )
        with subprocess.Popen(
            command, cwd=root / "repo", env=env, stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                assert server.stdout
                _time_requests(root, server.stdout.readline().strip(), psutil.Process(server.pid))
            finally:
                server.terminate()


def _time_requests(root: Path, address: str, server: psutil.Process) -> None:
    spent: dict[str, list[tuple[float, int]]] = {}

    def get(kind: str, url: str) -> str:
        before = sum(server.cpu_times()[:4])
        with build_opener(ProxyHandler({})).open(url) as answer:
            body: bytes = answer.read()
        spent.setdefault(kind, []).append((sum(server.cpu_times()[:4]) - before, len(body)))
        return body.decode()

    get("The first load", address)
    (stamp,) = re.findall('data-stamp="(.*?)"', get("Another load", address))
    for _ in range(500):  # the clock ticks in hundredths of a second
        get("An idle poll", f"{address}&since={stamp}")
    for number in range(1, 21):
        get("Opening an attempt", f"{address.replace('/run?', '/attempt?')}&number={number}")
    (path,) = root.glob("home/runs/[!.]*")
    with Tracker(RunFolder(path)) as tracker:
        tracker.append(events.RunResumed(tracker.state.start.version, tracker.state.checkout))
        tracker.append(events.BudgetRaised({"attempts": tracker.state.used + 10}))
        generator = Generator(tracker)
        for _ in range(10):
            generator.attempt()
            stamp = json.loads(get("An update after one attempt", f"{address}&since={stamp}"))["stamp"]
        tracker.append(events.RunEnded("stopped", "request"))
    for kind, figures in spent.items():
        seconds, size = map(mean, zip(*figures, strict=True))
        print(f"{kind}: {seconds * 1000:,.1f} ms of CPU and {size:,.0f} bytes, the mean of {len(figures)}")
    print(f"The server holds {server.memory_info().rss / 2**20:.0f} MiB.")


def write(root: Path, path: Path) -> tuple[float, float]:
    """The long run's report. Returns the seconds of wall time and of CPU."""
    env, before = os.environ | {"AUTORESEARCH_HOME": str(root / "home")}, os.times()
    command = [Toy.command, "report", "--output", str(path)]
    subprocess.run(command, cwd=root / "repo", env=env, check=True, stdout=subprocess.DEVNULL)
    *_, user, system, wall = (now - then for now, then in zip(os.times(), before, strict=True))
    return wall, user + system


def _open(browser: Browser, path: Path) -> tuple[float, float]:
    with browser.new_page() as page:
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def spent() -> float:
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            metrics = tools.send("Performance.getMetrics")["metrics"]
            return float(next(each["value"] for each in metrics if each["name"] == "TaskDuration"))

        page.goto(path.as_uri())
        page.wait_for_selector("#attempt-0")
        opened = spent()
        page.get_by_role("searchbox").fill("hoist bounds cache")
        return opened, spent() - opened


@main.command()
@click.option("--run", metavar="ID", help="Default: a new run of the demo.")
@click.option("--output", default="docs/report.png", show_default=True)
def picture(run: str | None, output: str) -> None:
    """Photograph a report's headline and chart."""
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        folder, report = Path(scratch, "demo"), Path(scratch, "report.html")
        if run:
            subprocess.run([Toy.command, "report", "--run", run, "--output", report], check=True)
        else:
            env = os.environ | {"AUTORESEARCH_HOME": f"{scratch}/home"}
            subprocess.run([Toy.command, "demo", "--dir", folder], env=env, check=True)
            subprocess.run([Toy.command, "report", "--output", report], cwd=folder, env=env, check=True)
        page = browser.new_page(viewport={"width": _WIDTH, "height": 1200}, device_scale_factor=1.25)
        page.goto(report.as_uri())
        chart = page.locator("#progress").bounding_box()
        assert chart
        page.screenshot(
            path=output, clip={"x": 0, "y": 0, "width": _WIDTH, "height": chart["y"] + chart["height"] + 24}
        )


if __name__ == "__main__":
    main()
