"""`init`: set a repository up for a run."""

import os
import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from autoresearch import init as setup
from autoresearch.commands.check import check, print_finding
from autoresearch.errors import InputError
from autoresearch.init import drafts, summary
from autoresearch.init.dialogue import Answers, Dialogue, Question, menu
from autoresearch.init.objective import installed_agents
from autoresearch.search import runs
from autoresearch.search.consent import ConsentNeeded, Trust
from autoresearch.search.person import person
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.util.text import one_line
from autoresearch.views.documents import Document

_CHECK_SECONDS = 20  # for repeats; `check` by itself takes longer
_OF_A_TASK = ("source", "not_carried", "notes", "remains_open", "is_slow")
_several = partial(click.option, multiple=True)


@command("init", example="--metric loss -- python train.py")
@click.argument("command", metavar="[-- COMMAND...]", nargs=-1)
@click.option("--metric", metavar="NAME", help="What the command reports, or @wall, @cpu or @rss.")
@click.option("--minimize", "--minimise", "direction", flag_value="minimize", help="Lower is better.")
@click.option("--maximize", "--maximise", "direction", flag_value="maximize", help="Higher is better.")
@_several("--mutable", metavar="GLOB", help="What may change.")
@click.option("--goal", metavar="TEXT", help="What the proposer is asked to do.")
@click.option("--agent", metavar="NAME", help="The coding agent that proposes, or `none`.")
@click.option("--model", metavar="NAME", help="The model, as that agent names it.")
@click.option("--proposer", metavar="COMMAND", help="A program of your own, in place of an agent.")
@click.option("--attempts", type=click.IntRange(1), metavar="N", help="The budget. Default: 20")
@click.option("--config", metavar="FILE", help="The settings of another tool's task, if it has several.")
@click.option("--name", metavar="NAME", help="The evaluator's name. Default: the folder's.")
@_several("--setup", metavar="COMMAND", help="The build.")
@_several("--check", "checks", metavar="COMMAND", help="The tests.")
@_several("--same-output", metavar="COMMAND", help="Its output must stay the same. Asked for a timing.")
@_several("--frozen", metavar="GLOB", help="The evaluator's own files in the repository.")
@_several("--cache", type=options.PATH_TEXT, help="Build output to reuse between trees.")
@_several("--link", type=options.PATH_TEXT, help="An untracked path that it needs, besides those found.")
@_several("--pass-env", metavar="NAME", help="Take a variable from the host, unrecorded.")
@click.option("--timeout", metavar="TIME", help="For each command. Default: 15m")
@click.option("--network", is_flag=True, help="Give the command and the tests the network.")
@click.option(
    "--holdout",
    type=options.PATH_TEXT,
    metavar="FILE",
    help="Hold out a part of this file of cases, to prove the gain on.",
)
@click.option(
    "--exact/--no-exact", default=None, help="Whether the inputs are the job itself, and not a sample."
)
@click.option("--skill/--no-skill", default=None, help="Add the skill for coding agents too.")
@click.option("--only-skill", is_flag=True, help="Add that skill, and do nothing else.")
@click.option("--yes", "-y", is_flag=True, help="Ask nothing, and accept every guess except the tests.")
@click.option("--draft", is_flag=True, help="Write the files, but register and check nothing.")
@options.trust
@options.as_json
def cli(draft: bool, only_skill: bool, yes: bool, trust: Trust, as_json: bool, **answers: Any) -> int:
    """Set this repository up for a run.

    Tries COMMAND once on a copy of the last commit, offers the numbers that it reports, writes an objective
    and an evaluator, registers that, and runs `check`. What the options leave open is guessed or asked.
    Options for lists can be repeated, and '' stands for none. Paths start at the current folder.
    Without COMMAND, a task that was written for OpenEvolve or a like tool is taken as it is.

    \b
      autoresearch init
      autoresearch init --metric val_bpb --mutable train.py --agent claude -- uv run train.py
    """
    person("set a repository up")
    folder = runs.current_folder().resolve()
    if only_skill or (answers["skill"] and setup.is_set_up(folder) and not answers["command"]):
        with setup.writing(contents := setup.skill_alone(folder, output.warn)):
            made: Document = {"written": [os.path.relpath(path, folder) for path in contents]}
        output.show(made, as_json, lambda _: summary.next_steps(made, output.own_command()))
        return 0

    def tell(text: str) -> None:
        (output.print_err if as_json else output.print_out)(text)

    can_ask = not (yes or as_json) and sys.stdin.isatty() and sys.stdout.isatty()
    dialogue = Dialogue(_prompt if can_ask else None, tell, output.warn, yes)
    if_interrupted = "Nothing was written."
    try:
        made, warnings = _write_files(folder, Answers(**answers), dialogue, draft)
        if_interrupted = f"The files are complete. To check them, run `{output.own_command()} check`."
        tell(f"\n{summary.summary(made)}")
        for warning in warnings:
            output.warn(warning)
        if not (draft or (made["imported"] and made["imported"]["is_slow"])):
            tell("\nChecking that a run would work:")
            made["check"] = _check(folder / drafts.OBJECTIVE, trust is True if yes else trust, as_json)
    except (KeyboardInterrupt, EOFError):
        output.print_err(f"\nInterrupted. {if_interrupted}")
        return 130
    output.show(made, as_json, lambda _: "\n" + summary.next_steps(made, output.own_command()))
    return 0 if not made["check"] or made["check"]["ok"] else 1


def _write_files(
    folder: Path, answers: Answers, dialogue: Dialogue, draft: bool
) -> tuple[Document, list[str]]:
    """Returns the document and, for a draft, the warnings that `check` would otherwise have shown."""
    made = setup.draft(folder, answers, dialogue)
    with setup.writing(made.contents):
        registration = None if draft else setup.register(made.evaluator, folder)
        setup.trust(made.evaluator, folder)
    document = {
        "written": [os.path.relpath(path, folder) for path in made.contents],
        "objective": made.objective.model_dump(exclude_unset=True),
        "evaluator": made.evaluator.model_dump(exclude_unset=True),
        "registered": registration and registration.digest,
        "metrics": [
            {"name": each.name, "value": each.value, "source": each.source, "direction": each.direction}
            for each in made.offers
        ],
        "agents": installed_agents(),
        "imported": made.imported and {key: getattr(made.imported, key) for key in _OF_A_TASK},
        "check": None,
    }
    return document, [each.message for each in made.seeding.findings(made.evaluator)] if draft else []


def _check(objective: Path, trust: Trust, as_json: bool) -> Document:
    def on_finding(finding: Document) -> None:
        if not as_json and (finding["topic"], finding["level"]) != ("globs", "ok"):
            print_finding(finding)

    try:
        return check(objective, time=_CHECK_SECONDS, trust=trust, on_finding=on_finding)
    except InputError as error:  # the files are written by now, so this is one more problem to fix in them
        topic = "consent" if isinstance(error, ConsentNeeded) else "objective"
        on_finding(problem := {"topic": topic, "level": "problem", "message": str(error)})
        return {"ok": False, "scope": None, "smallest_gain": None, "findings": [problem]}


def _prompt(question: Question) -> str:
    with suppress(ImportError):
        import_module("readline")  # gives `input` the arrow keys
    numbered = {str(number): name for number, name in enumerate(question.choices, 1)}
    listed = menu({f"{number:>2}  {name}": question.choices[name] for number, name in numbered.items()})
    output.print_out(f"\n{question.text}{listed}")
    while True:
        answer = input(f"[{one_line(question.default, 1000)}] > " if question.default else "> ").strip()
        if answer := numbered.get(answer, answer) or question.default or "":
            return answer
