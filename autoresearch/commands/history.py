"""`history`: a run's attempts, as a table, as a tree, or as a file for other programs."""

import csv
import io
import json
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import click

from autoresearch.commands.common import log, open_record, result_heading
from autoresearch.errors import InputError, Warn
from autoresearch.logbook.recall import Recall
from autoresearch.proposers import run_view
from autoresearch.record.run import Record
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.util import files
from autoresearch.util.text import one_line
from autoresearch.util.units import show_score
from autoresearch.views import documents, escaping, lineage, phrases
from autoresearch.views.documents import Document
from autoresearch.views.layout import table
from autoresearch.views.proposers import at_work
from autoresearch.views.results import Attempt

_FORMATS = {".md": "markdown", ".markdown": "markdown", ".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_CSV_COLUMNS = (
    "attempt",
    "parent",
    "verdict",
    "reason",
    "score",
    "paths",
    "hypothesis",
    "detail",
    "flags",
    "submitted",
    "tree",
    "confirmed",
    "proposer",
)


def history(
    run: str | None = None, *, last: int | None = None, search: str = "", warn: Warn = log
) -> list[Attempt]:
    """The attempts from number 0, the baseline, or only the `last` of those that hold every word of `search`."""
    if last is not None and last < 1:
        raise InputError(f"`last` counts attempts, so it cannot be {last}. Give 1 or more, or leave it out.")
    with open_record(run, warn) as record:
        return _attempts(record, last, search, warn)


def _attempts(record: Record, last: int | None, search: str, warn: Warn) -> list[Attempt]:
    found, recall = record.state.attempts, cache(Recall(record, warn))

    def words(number: int, name: str) -> str:
        return run_view.public_text(record, recall, number, name)

    if search.strip():
        rows = (run_view.row(each, words) for each in run_view.past(record))
        found = [found[each["attempt"]] for each in run_view.matching(rows, search)]
    return [
        Attempt(documents.summary(record, each) | {"notes": words(each.number, "notes") or None})
        for each in found[-(last or 0) :]
    ]


@command("history", example="--last 20")
@options.run
@click.option("--last", type=click.IntRange(1), metavar="N", help="Only the last N attempts.")
@click.option("--search", default="", metavar="WORDS", help="Only the attempts that mention all these words.")
@click.option("--tree", is_flag=True, help="Draw which attempt came from which.")
@click.option(
    "--format", "form", type=click.Choice(["markdown", "csv", "jsonl"]), help="Export in this format."
)
@click.option(
    "--output",
    "file",
    type=options.PATH,
    metavar="FILE",
    help="Export to this new file. Its suffix, .md, .csv or .jsonl, picks the format.",
)
@options.as_json
def cli(
    run: str | None,
    last: int | None,
    search: str,
    tree: bool,
    form: str | None,
    file: Path | None,
    as_json: bool,
) -> None:
    """List the attempts, from the baseline on."""
    if (form or file) and (tree or as_json):
        raise click.UsageError("--format and --output go with neither --tree nor --json. Choose one.")
    if search and tree:
        raise click.UsageError("--search does not go with --tree. Choose one.")
    if file and not (form := form or _FORMATS.get(file.suffix.lower())):
        raise InputError(
            "The format is not known. End the file's name in .md, .csv or .jsonl, or add --format."
        )
    with open_record(run, output.warn) as record:
        attempts = _attempts(record, last, search, output.warn)
        several = len(at_work(record.state)) > 1
        if not form:
            render = lineage.draw if tree else _matches if search else partial(_table, several=several)
            output.show(attempts, as_json, lambda found: f"{result_heading(record)}\n\n{render(found)}")
            return
        if form == "markdown":
            text = f"Result of the run: {phrases.result(record)}\n\n{_markdown(attempts, several)}"
        else:
            text = _csv(attempts) if form == "csv" else _json_lines(attempts)
    if file:
        with files.new_file(file) as draft:
            draft.write_bytes(text.encode())
    output.print_out(f"Wrote {file}.\n" if file else text, end="")


def _table(attempts: list[Document], several: bool) -> str:
    rows = (
        (
            a["attempt"],
            a["parent"],
            *[a["proposer"]] * several,
            phrases.verdict(a),
            show_score(a["score"]),
            phrases.gist(a),
        )
        for a in attempts
    )
    return table(("ATTEMPT", "PARENT", *["PROPOSER"] * several, "VERDICT", "SCORE", "WHAT"), rows)


def _matches(attempts: list[Document]) -> str:
    """With the texts that the table would cut short."""
    names = ("hypothesis", "notes", "detail")
    blocks = (
        f"Attempt {each['attempt']}: {phrases.verdict(each)}, score {show_score(each['score'])}\n"
        + "".join(f"  {name.capitalize()}: {one_line(each[name], 600)}\n" for name in names if each[name])
        for each in attempts
    )
    return "\n".join(blocks).rstrip() or "No attempt mentions all these words."


def _markdown(attempts: Sequence[Document], several: bool) -> str:
    def row(each: Document) -> tuple[object, ...]:
        prose = (
            ", ".join(each["paths"]),
            each["hypothesis"] or "",
            each["detail"] or "",
            *[each["proposer"] or ""] * several,
        )
        parent = "" if each["parent"] is None else each["parent"]
        score = "" if each["score"] is None else show_score(each["score"])
        return each["attempt"], parent, phrases.verdict(each), score, *map(escaping.markdown, prose)

    header = (
        "attempt",
        "parent",
        "verdict",
        "score",
        "paths",
        "hypothesis",
        "detail",
        *["proposer"] * several,
    )
    rule = ("---:", "---:", "---", "---:", "---", "---", "---", *["---"] * several)
    return "".join(f"| {' | '.join(map(str, cells))} |\n" for cells in (header, rule, *map(row, attempts)))


def _csv(attempts: Sequence[Document]) -> str:
    def cell(value: object) -> object:
        value = "\n".join(value) if isinstance(value, list) else value
        return escaping.spreadsheet(value) if isinstance(value, str) else value

    rows = [[cell(each[key]) for key in _CSV_COLUMNS] for each in attempts]
    csv.writer(text := io.StringIO()).writerows([_CSV_COLUMNS, *rows])
    return text.getvalue()


def _json_lines(attempts: Sequence[Document]) -> str:
    return "".join(json.dumps(each).replace("\x7f", "\\u007f") + "\n" for each in attempts)
