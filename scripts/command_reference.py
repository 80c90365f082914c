"""Print docs/commands.md from the commands' own help."""

from collections.abc import Iterator

import click

from autoresearch.cli import cli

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
"""


def sections(group: click.Group, parent: click.Context) -> Iterator[str]:
    for name in group.list_commands(parent):
        command = group.commands[name]
        context = click.Context(command, parent, name, terminal_width=100, max_content_width=100)
        if isinstance(command, click.Group):
            yield from sections(command, context)
        else:
            title = context.command_path.removeprefix("autoresearch ")
            yield f"## {title}\n\n```\n{command.get_help(context)}\n```\n"


if __name__ == "__main__":
    print(INTRODUCTION, *sections(cli, click.Context(cli, info_name="autoresearch")), sep="\n", end="")
