"""Commands for a first use."""

import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from autoresearch import api
from autoresearch.cli.output import complain, json_option, own_command, say, show, warn
from autoresearch.cli.trusting import trust_option
from autoresearch.views import terminal
from autoresearch.views.documents import Document

if TYPE_CHECKING:
    from autoresearch.init.dialogue import Question

_several = partial(click.option, multiple=True)


@click.command()
@click.argument("command", metavar="[-- COMMAND...]", nargs=-1)
@click.option("--metric", metavar="NAME", help="What the command reports, or @wall, @cpu or @rss.")
@click.option("--minimize", "--minimise", "direction", flag_value="minimize", help="Lower is better.")
@click.option("--maximize", "--maximise", "direction", flag_value="maximize", help="Higher is better.")
@_several("--mutable", metavar="GLOB", help="What may change.")
@click.option("--goal", metavar="TEXT", help="What the proposer is asked to do.")
@click.option("--agent", metavar="NAME", help="The coding agent that proposes, or `none`.")
@click.option("--model", metavar="NAME", help="As that agent names it.")
@click.option("--proposer", metavar="COMMAND", help="A program of your own, in place of an agent.")
@click.option("--attempts", type=click.IntRange(1), metavar="N", help="The budget. Default: 20")
@click.option("--name", metavar="NAME", help="Of the evaluator. Default: the folder's.")
@_several("--setup", metavar="COMMAND", help="The build.")
@_several("--check", "checks", metavar="COMMAND", help="The tests.")
@_several("--frozen", metavar="GLOB", help="Repository files that are the judge's.")
@_several("--cache", metavar="PATH", help="Build output to carry from tree to tree.")
@_several("--link", metavar="PATH", help="An untracked path that it needs, beside those found.")
@_several("--pass-env", metavar="NAME", help="Take a variable from the host, unrecorded.")
@click.option("--timeout", metavar="TIME", help="For each command. Default: 15m")
@click.option("--network", is_flag=True, help="Give the command and the tests the network.")
@click.option(
    "--holdout", metavar="FILE", help="Hold out a part of this file of cases, to prove the gain on."
)
@click.option(
    "--exact/--no-exact", default=None, help="Whether the inputs are the job itself, and not a sample."
)
@click.option("--skill/--no-skill", default=None, help="Add the skill for coding agents too.")
@click.option("--only-skill", is_flag=True, help="Add that skill, and do nothing else.")
@click.option("--yes", "-y", is_flag=True, help="Ask nothing, and take every guess but the tests.")
@click.option("--draft", is_flag=True, help="Write the files, but register and check nothing.")
@trust_option
@json_option
def init(as_json: bool, **options: Any) -> int:
    """Set this repository up for a run.

    Tries COMMAND once on a copy of the last commit, offers the numbers that it reports, writes an objective
    and an evaluator, registers that, and runs `check`. What the options leave open is guessed or asked.
    Those for lists can be repeated, and '' stands for none. Paths start at the current folder.

    \b
      autoresearch init
      autoresearch init --metric val_bpb --mutable train.py --agent claude -- uv run train.py
    """
    from autoresearch.init import summary

    state = "Nothing was written."

    def tell(text: str) -> None:
        (complain if as_json else say)(text)

    def written(made: Document) -> None:
        nonlocal state
        state = f"The files are complete. To check them, run `{own_command()} check`."
        tell(f"\n{summary.summary(made)}" + "\n\nChecking that a run would work:" * bool(made["registered"]))

    def found(finding: Document) -> None:
        if not as_json and (finding["topic"], finding["level"]) != ("globs", "ok"):
            show(finding, False, terminal.finding)

    asking = not as_json and sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()
    try:
        made = api.init(
            **options,
            prompt=_prompt if asking else None,
            tell=tell,
            warn=warn,
            on_written=written,
            on_finding=found,
        )
    except (KeyboardInterrupt, EOFError):
        complain(f"\nInterrupted. {state}")
        return 130
    show(made, as_json, lambda _: "\n" * ("check" in made) + summary.next_steps(made, own_command()))
    return int(bool(made.get("check")) and not made["check"]["ok"])


@click.command()
@click.argument("kind", type=click.Choice(["objective", "evaluator"]))
@json_option
def schema(kind: str, as_json: bool) -> None:
    """Print the JSON Schema of a file, for editors.

    \b
      autoresearch schema objective > .autoresearch/objective.schema.json
    """
    show(api.schema(kind), True, str)


def _prompt(question: "Question") -> str:
    from autoresearch.init.dialogue import menu
    from autoresearch.util.text import one_line

    with suppress(ImportError):
        import_module("readline")  # gives `input` the arrow keys
    numbered = {str(number): name for number, name in enumerate(question.choices, 1)}
    listed = menu({f"{number:>2}  {name}": question.choices[name] for number, name in numbered.items()})
    say(f"\n{question.text}{listed}")
    while True:
        answer = input(f"[{one_line(question.default, 1000)}] > " if question.default else "> ").strip()
        if answer := numbered.get(answer, answer) or question.default or "":
            return answer
