"""Print docs/commands.md from the commands' own help."""

from collections.abc import Iterator

import click

from autoresearch.cli import SECTIONS, cli
from autoresearch.terminal.help import HelpContext

INTRODUCTION = """\
# Commands

<!-- Made by scripts/command_reference.py. -->

`python -m autoresearch` is the same program. With `--json`, standard output holds one JSON document and
nothing else; [runs.md](runs.md#json) describes the main ones. Warnings and errors go to standard error.

| exit status | meaning |
|---|---|
| 0 | Done. |
| 1 | The answer is no: a run halted or is interrupted, a check or verification failed, or a request was declined. |
| 2 | Wrong usage or input. |
| 3 | A bug in autoresearch. |
| 130 | Interrupted by a signal. |

[terminal.md](terminal.md) covers `status --watch`, shell completion, colour and narrow terminals.
"""


def page(path: str) -> str:
    context = HelpContext(cli, info_name="autoresearch", terminal_width=100)
    for name in path.split():
        assert isinstance(context.command, click.Group)
        context = HelpContext(context.command.commands[name], context, name)
    return context.get_help()


def paths(name: str) -> list[str]:
    command = cli.commands[name]
    return [f"{name} {each}" for each in command.commands] if isinstance(command, click.Group) else [name]


def sections() -> Iterator[str]:
    for title, names in SECTIONS.items():
        yield f"## {title}\n"
        group = [path for name in names for path in paths(name)]
        yield from (f"### {path}\n\n```\n{page(path)}\n```\n" for path in group)


if __name__ == "__main__":
    print(INTRODUCTION, *sections(), sep="\n", end="")
