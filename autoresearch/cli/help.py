"""The help: which commands belong together, and an example of each."""

import sys
from collections.abc import Iterable, Iterator

import click

from autoresearch.views.terminal import layout

# Every command, by group, with the arguments of its example.
GROUPS = {
    "Starting": {
        "demo": "bin-packing",
        "init": "--metric loss -- python train.py",
        "evaluator add": "bench.toml",
        "evaluator list": "",
        "evaluator show": "parser-bench@2",
        "evaluator remove": "parser-bench",
        "trust": "battery.toml",
        "check": "--time 5m",
        "schema": "objective",
        "completion": "zsh",
    },
    "Running": {
        "run": "--background",
        "wait": "--timeout 1h",
        "stop": "--after",
        "resume": "--attempts 200",
        "steer": '"Leave the lexer alone."',
        "submit": 'my-branch -m "Cache the tokens."',
    },
    "Looking": {
        "runs": "--all",
        "status": "--watch",
        "history": "--last 20",
        "show": "7",
        "diff": "7 --baseline",
        "logs": "--follow",
        "brief": "7",
        "report": "--output report.html",
        "verify": "run.zip",
    },
    "Judging": {
        "compare": "main my-branch",
        "audit": "my-branch --base main",
        "ablate": "--pairs 5",
        "unseal": "--baseline",
    },
    "Adopting": {
        "approve": '--comment "Read it all."',
        "export": "--if-proven --branch faster",
        "rollback": '--reason "Slower on ARM."',
        "measure": "main",
        "gc": "--all",
    },
    "Learning": {
        "evidence record": "records.jsonl",
        "evidence mine": "junit.xml",
        "evidence list": "--last 20",
        "evidence summary": "--no-runs",
        "logbook list": "",
        "logbook update": "junit.xml",
        "logbook show": "f-66a9c789",
        "logbook mark": "f-66a9c789 resolved",
        "logbook prune": "--min-count 2",
        "logbook export": "logbook.yaml",
        "meta init": "--agent claude",
        "meta step": "--seeds 3",
        "meta run": "--time 8h",
        "meta report": "--runs",
        "meta compare": "4",
    },
}
_WIDEST, _ROOMY = 100, 70


def walk(command: click.Command, path: str = "") -> Iterator[tuple[str, click.Command]]:
    """The command and all below it, each with the words that name it."""
    yield path, command
    for name, each in getattr(command, "commands", {}).items():
        yield from walk(each, f"{path} {name}".lstrip())


def example(path: str) -> str:
    """That of a command with subcommands is its first one's."""
    examples = (
        f"autoresearch {name} {arguments}".rstrip()
        for group in GROUPS.values()
        for name, arguments in group.items()
        if f"{name} ".startswith(f"{path} ")
    )
    return next(examples, "")


class Formatter(click.HelpFormatter):
    def write_dl(self, rows: Iterable[tuple[str, str]], col_max: int = 30, col_spacing: int = 2) -> None:
        """In a narrow terminal an option's help goes under it."""
        super().write_dl(list(rows), col_max if self.width >= _ROOMY else 2, col_spacing)


class Context(click.Context):
    def make_formatter(self) -> click.HelpFormatter:
        columns = layout.width_of(sys.stdout)  # click itself never goes below 50
        return Formatter(
            width=self.terminal_width or (columns and min(columns, _WIDEST) - 2), max_width=_WIDEST
        )

    def get_help(self) -> str:
        command, page = self.command, self.make_formatter()
        path = self.command_path.removeprefix(self.find_root().command_path).strip()
        command.format_usage(self, page)
        command.format_help_text(self, page)
        click.Command.format_options(command, self, page)  # a group's own would list its commands too
        if not isinstance(command, click.Group):
            with page.section("Example"):
                page.write(f"  {example(path)}\n")
        elif path:
            _list(page, "Commands", {f"{path} {name}": each for name, each in command.commands.items()})
        else:
            for title, group in GROUPS.items():
                names = [name.split()[0] for name in group]
                _list(page, title, {name: command.commands[name] for name in names})
        command.format_epilog(self, page)
        return page.getvalue().rstrip("\n")


def _list(page: click.HelpFormatter, title: str, commands: dict[str, click.Command]) -> None:
    with page.section(title), layout.fitting(page.width):
        for path, command in commands.items():
            label, call = f"  {command.name:<12}", f"$ {example(path)}"
            indent = " " * (len(label) if layout.fits(label + call) else 4)
            page.write(f"{layout.hanging(label, command.get_short_help_str(200))}\n{indent}{call}\n")
