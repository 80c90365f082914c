"""`completion`: print a shell's completion script. Each option says itself how its values complete."""

import click
from click.shell_completion import get_completion_class

from autoresearch.terminal import output
from autoresearch.terminal.help import command


@command("completion", example="zsh")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def cli(context: click.Context, shell: str) -> None:
    """Print the script that gives a shell its completions.

    \b
    In ~/.bashrc, or after compinit in ~/.zshrc with zsh for bash:
      eval "$(autoresearch completion bash)"
    In ~/.config/fish/config.fish:
      autoresearch completion fish | source
    """
    kind = get_completion_class(shell)
    assert kind
    script = kind(context.find_root().command, {}, "autoresearch", "_AUTORESEARCH_COMPLETE").source()
    output.print_out(script, end="")
