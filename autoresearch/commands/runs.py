"""`runs`: list the runs."""

import click

from autoresearch.errors import Error
from autoresearch.home import RunFolder
from autoresearch.search.runs import everywhere as all_runs
from autoresearch.search.runs import here
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.util.text import one_line
from autoresearch.util.units import show_score
from autoresearch.views import documents, phrases
from autoresearch.views.documents import Document
from autoresearch.views.layout import table


def runs(*, everywhere: bool = False) -> list[Document]:
    return [_status(folder) for folder in (all_runs() if everywhere else here())]


def _status(folder: RunFolder) -> Document:
    try:
        return documents.status(folder)
    except Error as error:
        return {"run": folder.id, "state": "unreadable", "detail": str(error)}


@command("runs", example="--all")
@click.option("--all", "everywhere", is_flag=True, help="The runs of every repository on this host.")
@options.as_json
def cli(everywhere: bool, as_json: bool) -> None:
    """List this repository's runs, oldest first."""
    found = runs(everywhere=everywhere)
    last = "CHECKOUT" if everywhere else "GOAL"
    header = "RUN", "STARTED (UTC)", "STATE", "ATTEMPTS", "GAIN", "BASELINE", "BEST", last
    rows = (_row(run, everywhere) for run in found)
    none = "No runs yet. Start one with `autoresearch run`."
    output.show(found, as_json, lambda _: table(header, rows) if found else none)


def _row(run: Document, with_checkout: bool) -> list[object]:
    if run["state"] == "unreadable":
        return [run["run"], None, run["state"], None, None, None, None, one_line(run["detail"])]
    result = "no proven gain"
    if run["gain"] and run["gain"]["proven"]:
        result = f"{show_score(run['gain']['estimate'])} ({run['gain']['scope']})"
    scores = [show_score(run[key]["score"]) for key in ("baseline", "best")]
    about = run["checkout"] if with_checkout else one_line(run["goal"], 50)
    if run["held_out"] and run["held_out"]["exposure"]:
        about += " (held-out data not protected)"
    return [
        run["run"],
        phrases.minute(run["started"]),
        run["state"],
        run["attempts"],
        result,
        *scores,
        about,
    ]
