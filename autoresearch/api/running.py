"""Starting, following and ending a run."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from autoresearch.api.common import OnProgress, Place, Warn, drive, ignore, log, to_measure
from autoresearch.api.looking import logs, show
from autoresearch.api.results import Attempt, Status
from autoresearch.errors import InputError
from autoresearch.launch import controller as make_controller
from autoresearch.record.run import Record
from autoresearch.search import runs as finder
from autoresearch.search.adjusting import Adjustments
from autoresearch.search.consent import Trust
from autoresearch.views import documents
from autoresearch.views.documents import Document

if TYPE_CHECKING:
    from autoresearch.proposers.protocol import Propose


def check(
    objective: Place = "autoresearch.toml",
    *,
    time: float = 60,
    held_out: bool = False,
    scheduler: str | None = None,
    trust: Trust = False,
    on_finding: Callable[[Document], None] = ignore,
) -> Document:
    """`time` bounds, in seconds, the evaluations that are not essential."""
    from autoresearch.check import check

    findings = []
    for finding in check(Path(objective), time, held_out, scheduler, trust):
        findings.append(dataclasses.asdict(finding))
        on_finding(findings[-1])
    outlook = next((each for each in findings if "scope" in each), {})
    return {
        "ok": all(each["level"] != "problem" for each in findings),
        "scope": outlook.get("scope"),
        "smallest_gain": outlook.get("smallest_gain"),
        "findings": findings,
    }


def run(
    objective: Place = "autoresearch.toml",
    *,
    proposer: "Propose | None" = None,
    mutable: Sequence[str] = (),
    protected: Sequence[str] = (),
    max_edits: int | None = None,
    scheduler: str | None = None,
    trust: Trust = False,
    background: bool = False,
    warn: Warn = log,
    on_progress: OnProgress = ignore,
) -> Status:
    """Search from the last commit, until the run ends or, with `background`, until it is safely started.

    For this run `proposer`, `mutable` and `max_edits` replace the objective's, and `protected` adds to its.
    `trust=True` agrees to the settings that reach outside the sandbox.
    """
    from autoresearch.launch import start

    # First, since git works while the rest is imported.
    adjustments = Adjustments(mutable, protected, max_edits)
    started = start(Path(objective), warn, scheduler, adjustments, proposer, trust)

    return drive(make_controller(started, warn=warn, on_progress=on_progress, function=proposer), background)


def start(
    objective: Place = "autoresearch.toml",
    *,
    proposer: "Propose | None" = None,
    trust: Trust = False,
    warn: Warn = log,
) -> Status:
    """`run`, in the background. That is a process of its own, or with a `proposer` a thread of this one."""
    return run(objective, proposer=proposer, trust=trust, background=True, warn=warn)


def resume(
    run: str | None = None,
    *,
    proposer: "Propose | None" = None,
    limits: dict[str, float] | None = None,
    finish: bool = False,
    scheduler: str | None = None,
    background: bool = False,
    warn: Warn = log,
    on_progress: OnProgress = ignore,
) -> Status:
    """`limits` raises the totals of `attempts`, `time` (in seconds), `tokens`, `cost` or `plateau`.

    `finish` asks for no more proposals, and measures the gain.
    """
    from autoresearch.search import preflight
    from autoresearch.search.preflight import accounts

    if finish and (limits or background):
        raise InputError("--finish ends the search here and now. Leave out the other options.")
    folder = to_measure(run, scheduler)
    with Record(folder) as record:
        config = record.state.config
    if proposer and config.proposer.kind != "function":
        raise InputError(
            "The run did not start with a function, and keeps its proposer. Leave out `proposer`."
        )
    for said in () if finish else preflight.warnings(accounts.findings(config)):
        warn(said)
    controller = make_controller(folder, True, limits or {}, warn, on_progress=on_progress, function=proposer)
    controller.purpose = "finish" if finish else "search"
    return drive(controller, background)


def demo(
    name: str = "bin-packing",
    *,
    folder: Path | None = None,
    seed: int | None = None,
    attempts: int | None = None,
    warn: Warn = log,
    on_progress: OnProgress = ignore,
) -> Status:
    from autoresearch import demo
    from autoresearch.launch import start

    started = start(demo.set_up(name, folder, seed, attempts), warn, trust=True)
    return drive(make_controller(started, warn=warn, on_progress=on_progress), background=False)


def wait(run: str | None = None, *, timeout: float | None = None, on_progress: OnProgress = ignore) -> Status:
    """Until the run ends. After `timeout` seconds it returns all the same, with the state `running`."""
    from autoresearch.search import requests

    folder = finder.find(run)
    requests.wait(folder, on_progress, timeout)
    return Status(documents.status(folder))


def stop(run: str | None = None, *, after: bool = False, on_progress: OnProgress = ignore) -> Status:
    """With `after`, the attempts in flight get their verdicts first."""
    from autoresearch.search import requests

    folder = finder.find(run)
    if after:
        requests.stop_after(folder, on_progress)
    requests.stop(folder)
    return Status(documents.status(folder))


def steer(text: str, run: str | None = None) -> Status:
    """Add guidance to every later brief. `queued` is true if the run has not answered, and so lacks it as yet."""
    from autoresearch.search import requests

    folder = finder.find(run)
    recorded = requests.steer(folder, text)
    return Status(documents.status(folder) | {"queued": not recorded})


def submit(
    source: str | None = None,
    run: str | None = None,
    *,
    hypothesis: str = "",
    prediction: str = "",
    as_is: bool = False,
    override: str | None = None,
    warn: Warn = log,
    on_progress: OnProgress = ignore,
) -> Attempt:
    """Have a commit, a patch or the working tree's changes judged. Returns what `show` does for its attempt."""
    from autoresearch.commands import submit

    folder = finder.find(run)
    words = {"hypothesis": hypothesis, "prediction": prediction}
    request = submit.submit(folder, source, as_is, words, warn, override)
    number = submit.verdict(folder, request, warn, on_progress)
    *_, taken = (each["text"] for each in logs(number, folder.id, warn=ignore) if each["stage"] == "proposal")
    for line in taken.splitlines()[1:]:  # how it was merged
        warn(line)
    return show(number, folder.id, warn=warn)
