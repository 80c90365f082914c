"""The `command` and `group` decorators, whose help pages show examples and fit a narrow terminal."""

import sys
from collections.abc import Callable, Iterable
from typing import Any

import click

from autoresearch.views import layout

_WIDEST, _NARROW = 100, 70


class _HelpFormatter(click.HelpFormatter):
    def write_dl(self, rows: Iterable[tuple[str, str]], col_max: int = 30, col_spacing: int = 2) -> None:
        """In a narrow terminal an option's help goes under it."""
        super().write_dl(list(rows), 2 if self.width < _NARROW else col_max, col_spacing)


class HelpContext(click.Context):
    def make_formatter(self) -> click.HelpFormatter:
        columns = layout.width_of(sys.stdout)  # click itself never goes below 50
        width = self.terminal_width or (columns and min(columns, _WIDEST) - 2)
        return _HelpFormatter(width=width, max_width=_WIDEST)


class CliCommand(click.Command):
    context_class = HelpContext

    def __init__(self, *arguments: Any, example: str = "", **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.example = example

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Example"):
            formatter.write(f"  {example_of(self, ctx.command_path)}\n")
        super().format_epilog(ctx, formatter)


class CliGroup(click.Group):
    context_class = HelpContext
    command_class = CliCommand

    def __init__(
        self, *arguments: Any, sections: dict[str, list[str]] | None = None, **settings: Any
    ) -> None:
        super().__init__(*arguments, **settings)
        self.sections = sections

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in (self.sections or {"Commands": list(self.commands)}).items():
            with formatter.section(title), layout.fitting(formatter.width):
                for name in names:
                    label = f"  {name:<12}"
                    summary = layout.hanging(label, self.commands[name].get_short_help_str(200))
                    call = "$ " + example_of(self.commands[name], f"{ctx.command_path} {name}")
                    indent = " " * (len(label) if layout.fits(label + call) else 4)
                    formatter.write(f"{summary}\n{indent}{call}\n")


def command(name: str, example: str = "", **settings: Any) -> Callable[[Callable[..., Any]], CliCommand]:
    """`example` is the arguments of a typical call. The function may return an exit status."""
    return click.command(name, cls=CliCommand, example=example, **settings)


def group(name: str) -> Callable[[Callable[..., Any]], CliGroup]:
    """Add to the group with `@cli.command(name, example=...)`."""
    return click.group(name, cls=CliGroup)


def example_of(found: click.Command, path: str) -> str:
    """The whole command line. A group shows the example of its first command."""
    if isinstance(found, click.Group):
        name, first = next(iter(found.commands.items()))
        return example_of(first, f"{path} {name}")
    assert isinstance(found, CliCommand)
    return f"{path} {found.example}".rstrip()
