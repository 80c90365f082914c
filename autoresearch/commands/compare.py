"""`compare`: measure one commit against another."""

from pathlib import Path

import click

from autoresearch.home import RunFolder, scratch_folder
from autoresearch.record.run import Record
from autoresearch.search.compare import compare
from autoresearch.search.consent import Trust
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.views import documents, terminal
from autoresearch.views.documents import Document
from autoresearch.views.layout import fields


@command("compare", example="main my-branch")
@click.argument("old", metavar="REV")
@click.argument("new", metavar="[REV]", required=False)
@click.option(
    "--objective",
    type=options.PATH,
    default="autoresearch.toml",
    metavar="FILE",
    help="Gives the evaluator and [selection].",
)
@click.option(
    "--evaluator",
    metavar="NAME",
    shell_complete=options.complete_evaluator,
    help="Use this evaluator, and no objective.",
)
@click.option("--not-worse", is_flag=True, help="Exit 1 only if the second is shown to be worse.")
@click.option(
    "--held-out", is_flag=True, help="Measure the gain on the holdout. This counts as a query of it."
)
@options.scheduler
@options.trust
@options.as_json
def cli(
    old: str,
    new: str | None,
    objective: Path,
    evaluator: str | None,
    not_worse: bool,
    held_out: bool,
    scheduler: str | None,
    trust: Trust,
    as_json: bool,
) -> int:
    """Is the second commit, or the working tree, better than the first?

    Measures them in pairs, as a run would, and exits 0 if its gain is proven.
    """
    with scratch_folder() as path:
        compare(old, new, objective, evaluator, RunFolder(path), output.warn, scheduler, held_out, trust)
        with Record(RunFolder(path)) as record:
            found = {"old": old, "new": new} | documents.comparison(record)
    output.show(found, as_json, _render)
    return int(found["verdict"] == "worse" if not_worse else found["verdict"] != "better")


def _render(found: Document) -> str:
    old, new = found["old"], found["new"] or "the working tree"
    return fields(
        [
            ("Result", terminal.gain(found["gain"], False)),
            ("Verdict", f"{new} is {terminal.comparison(found['verdict'])} {old} in {found['metric']}"),
            ("Detail", found["detail"]),
            ("Attempts", f"0 is {old}, and 1 is {new}"),
            *terminal.about_gain(found["gain"]),
        ]
    )
